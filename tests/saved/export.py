"""Writes tour.mlir, which uses every kind of computing step, and JAX's results for it.

Needs JAX. `thunkrt compile tour.mlir -o format-N.thunkrt` then saves it in the current format.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

HERE = Path(__file__).parent
WEIGHTS = np.sin(np.arange(144, dtype=np.float32) ** 2).reshape(12, 12)


def tour(x: jax.Array) -> jax.Array:
    hidden = jax.nn.relu(x @ WEIGHTS + 0.5)
    blurred = lax.conv(hidden[None, None], WEIGHTS[None, None, :3, :3], (1, 1), "SAME")[0, 0]
    largest, positions = lax.top_k(blurred, 3)
    _, _, carried = lax.sort((positions[:, 0], largest[:, 1], largest[:, 2]), num_keys=2)
    gram = x @ x.T + jnp.eye(12)
    halved = lax.while_loop(lambda v: v.max() > 1, lambda v: v / 2, gram[0])
    _, steps = lax.scan(lambda state, row: (jnp.tanh(state + row), state.sum()), x[0], x)
    parts = [
        carried,
        jnp.sort(x[1]),
        jnp.abs(jnp.fft.rfft(x[2])),
        jnp.linalg.solve(gram, x[3]),
        jnp.linalg.cholesky(gram),
        jnp.linalg.eigvalsh(gram),
        lax.cond(x[0, 1] > 0, jnp.exp, jnp.cos, halved),
        steps.at[positions[0]].add(x[4, positions[1]]),
        blurred.T,
    ]
    return jnp.stack([part.ravel() @ jnp.cos(jnp.arange(part.size, dtype=jnp.float32)) for part in parts])


def main() -> None:
    x = (np.arange(144, dtype=np.float32) ** 2 % 31 / 16 - 1).reshape(12, 12)
    (HERE / "tour.mlir").write_text(jax.jit(tour).lower(x).as_text())
    np.savetxt(HERE / "tour.txt", jax.jit(tour)(x), fmt="%.7g")


if __name__ == "__main__":
    main()
