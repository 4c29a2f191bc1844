"""Times a call of a small policy from Python, on the plugin and on JAX's CPU back end in alternation."""

from __future__ import annotations

import argparse
import time
from itertools import pairwise
from statistics import median
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

WIDTHS = (48, 256, 128, 12)
ROUNDS = 15
CALLS = 1000


@jax.jit
def policy(layers: list[tuple[jax.Array, jax.Array]], x: jax.Array) -> jax.Array:
    for weights, bias in layers[:-1]:
        x = jax.nn.elu(x @ weights + bias)
    return jnp.tanh(x @ layers[-1][0] + layers[-1][1])


def microseconds_per_call(arguments: Any) -> float:
    start = time.perf_counter()
    for _ in range(CALLS):
        policy(*arguments).block_until_ready()
    return (time.perf_counter() - start) / CALLS * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sync-dispatch", action="store_true", help="give the CPU back end its faster dispatch")
    if parser.parse_args().sync_dispatch:
        jax.config.update("jax_cpu_enable_async_dispatch", False)

    rng = np.random.default_rng(0)
    layers = [
        (rng.normal(0, rows**-0.5, (rows, columns)), rng.normal(size=columns)) for rows, columns in pairwise(WIDTHS)
    ]
    arguments = (layers, rng.normal(size=(1, WIDTHS[0])))
    plugin, cpu = (jax.device_put(arguments, jax.devices(platform)[0]) for platform in ("thunkrt", "cpu"))
    np.testing.assert_allclose(policy(*plugin), policy(*cpu), atol=1e-5)
    rounds = [(microseconds_per_call(plugin), microseconds_per_call(cpu)) for _ in range(ROUNDS)]
    ours, theirs = map(median, zip(*rounds))
    print(f"thunkrt {ours:.1f} us, cpu {theirs:.1f} us, cpu / thunkrt {median(b / a for a, b in rounds):.2f}")


if __name__ == "__main__":
    main()
