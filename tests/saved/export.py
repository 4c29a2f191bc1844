"""Writes tour.mlir, which uses every kind of step and operation, and JAX's results for it.

Needs JAX. Release 0.1.0 saved it with `thunkrt compile tour.mlir --custom-call scale -o format-1.thunkrt`.
"""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)

HERE = Path(__file__).parent
WEIGHTS = np.sin(np.arange(144, dtype=np.float32) ** 2).reshape(12, 12)


def steps(x: jax.Array) -> list[jax.Array]:
    hidden = jax.nn.relu((x @ WEIGHTS) * 2 + x[0])
    blurred = lax.conv(hidden[None, None], WEIGHTS[None, None, :3, :3], (1, 1), "SAME")[0, 0]
    largest, positions = lax.top_k(blurred, 3)
    _, _, carried = lax.sort((positions[:, 0], largest[:, 1], largest[:, 2]), num_keys=2)
    halved = lax.while_loop(lambda v: v.max() > 1, lambda v: v / 2, hidden[0])
    _, sums = lax.scan(lambda state, row: (jnp.tanh(state + row), state.sum()), x[0], x)
    wide = lax.optimization_barrier(jnp.tile(x, (8, 16)))
    spectrum = jnp.fft.rfft(x[2])
    return [
        carried,
        jnp.sort(x[1]),
        jax.nn.softmax(wide).max(axis=0),
        jnp.abs(jnp.fft.ifft(jnp.fft.fft(spectrum) ** 2)) / 100,
        jnp.fft.irfft(spectrum[::-1]),
        lax.cond(x[0, 1] > 0, jnp.exp, jnp.cos, halved),
        sums.at[positions[0]].add(x[4, positions[1]]),
        lax.optimization_barrier(blurred.T),
    ]


def linear_algebra(x: jax.Array) -> list[jax.Array]:
    gram = x @ x.T + jnp.eye(12, dtype=x.dtype)
    factor, (reflectors, taus) = jnp.linalg.cholesky(gram), jnp.linalg.qr(gram, mode="raw")
    return [
        factor,
        jnp.linalg.solve(gram, x[3]),
        lax.linalg.triangular_solve(factor, x, lower=True, transpose_a=True),
        lax.linalg.triangular_solve(factor * (1 + 1j), x + 0j, lower=True, transpose_a=True, conjugate_a=True).imag,
        jnp.abs(jnp.linalg.qr(gram).Q),
        jnp.abs(lax.linalg.qr(gram + x, pivoting=True)[1]),
        jnp.abs(lax.linalg.ormqr(reflectors.T, taus, x)),
        lax.linalg.tridiagonal_solve(x[0].at[0].set(0), x[1] + 4, x[2].at[-1].set(0), x),
        jnp.linalg.eigvalsh(gram),
        jnp.sort(jnp.abs(jnp.linalg.eigvals(gram))),
        jnp.linalg.svdvals(gram),
    ]


def arithmetic(x: jax.Array) -> list[jax.Array]:
    a, b = x[5] / 4 + 0.5, x[6] + 2
    i, j = (x[7] * 1000).astype(np.int32), (x[8] * 8 + 9).astype(np.int32)
    z = lax.optimization_barrier(lax.complex(a, b))
    unary = """abs acos asin asinh atan atanh bessel_i1e cbrt ceil cos cosh digamma erf erf_inv erfc exp expm1 floor
        is_finite lgamma log log1p neg round rsqrt sign sin sinh sqrt tan tanh"""
    binary = "add atan2 div max min mul nextafter pow rem sub eq ne lt le gt ge"
    bitwise = "bitwise_and bitwise_or bitwise_xor mulhi shift_left shift_right_arithmetic shift_right_logical"
    types = "int8 int16 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float64 complex128"
    return [
        *(getattr(lax, name)(a) for name in unary.split()),
        *(getattr(lax, name)(a, b) for name in binary.split()),
        *(getattr(lax, name)(i, j) % 101 for name in bitwise.split()),
        *(lax.optimization_barrier(j.astype(name)).real for name in types.split()),
        lax.acosh(b + 1),
        lax.round(4 * b, lax.RoundingMethod.TO_NEAREST_EVEN),
        lax.polygamma(jnp.ones_like(b), b),
        lax.zeta(b + 1, b),
        lax.fma(a, b, a),
        lax.reduce_precision(a, 5, 2),
        lax.bitcast_convert_type(a, np.int32) >> 20,
        lax.clz(j) + lax.population_count(~i),
        z.real - z.imag,
    ]


def tour(x: jax.Array) -> jax.Array:
    parts = [part.astype(np.float32).ravel() for part in [*steps(x), *linear_algebra(x), *arithmetic(x)]]
    return jnp.stack([part @ jnp.cos(lax.iota(np.float32, part.size)) for part in parts])


def main() -> None:
    x = (np.arange(144, dtype=np.float32) ** 2 % 31 / 16 - 1).reshape(12, 12)
    expected = jax.jit(tour)(x)
    module = jax.jit(tour).lower(x).as_text().replace("public @main", "private @tour")
    outside = (HERE / "outside.in").read_text().replace("RESULT", f"tensor<{expected.size}xf32>")
    (HERE / "tour.mlir").write_text(module.rstrip().removesuffix("}") + outside + "}\n")
    np.savetxt(HERE / "tour.txt", expected, fmt="%.7g")


if __name__ == "__main__":
    main()
