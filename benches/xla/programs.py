"""The programs of the race: everyday numerical work, at the sizes of controllers, filters and small models.

Each function returns a JAX function and its arguments. Weights are arguments, so that neither side can fold them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import numpy as np
from jax import Array, lax

Built = tuple[Callable[..., Any], list[np.ndarray]]
Builder = Callable[[np.random.Generator], Built]


@dataclass(frozen=True)
class Program:
    name: str
    kind: str
    description: str
    build: Builder


PROGRAMS: list[Program] = []


def program(kind: str) -> Callable[[Builder], Builder]:
    """Enters a program in the race. Its docstring is its row's label."""

    def register(build: Builder) -> Builder:
        PROGRAMS.append(Program(build.__name__, kind, (build.__doc__ or "").rstrip("."), build))
        return build

    return register


def normal(random: np.random.Generator, *shape: int, scale: float = 1.0) -> np.ndarray:
    return (scale * random.standard_normal(shape)).astype(np.float32)


def weights(random: np.random.Generator, *shape: int) -> np.ndarray:
    """Weights that keep the size of a signal, whose last axis is the outputs."""
    return normal(random, *shape, scale=float(np.prod(shape[:-1])) ** -0.5)


def positive_definite(random: np.random.Generator, *shape: int) -> np.ndarray:
    root = random.standard_normal(shape)
    return root @ root.swapaxes(-1, -2) / shape[-1] + np.eye(shape[-1])


@program("Networks")
def gated_policy(random: np.random.Generator) -> Built:
    """A policy of two gated layers of 192, on one observation."""

    def run(x: Array, first: Array, second: Array, last: Array) -> Array:
        for layer in (first, second):
            value, gate = jnp.split(x @ layer, 2)
            x = value * jax.nn.silu(gate)
        return jnp.tanh(x @ last)

    return run, [normal(random, 60), weights(random, 60, 384), weights(random, 192, 384), weights(random, 192, 16)]


@program("Networks")
def windowed_attention(random: np.random.Generator) -> Built:
    """Masked attention, 6 heads of 48 over 384 tokens."""

    def run(queries: Array, keys: Array, values: Array) -> Array:
        distance = jnp.arange(384)[:, None] - jnp.arange(384)
        scores = jnp.einsum("hqd,hkd->hqk", queries, keys) * 48**-0.5
        return jax.nn.softmax(jnp.where(abs(distance) < 96, scores, -jnp.inf)) @ values

    return run, [normal(random, 6, 384, 48) for _ in range(3)]


@program("Networks")
def autoencoder_step(random: np.random.Generator) -> Built:
    """A step of gradient descent on an autoencoder, 96-64-96, batch 48."""

    def run(encoder: Array, decoder: Array, batch: Array) -> tuple[Array, ...]:
        def loss(layers: tuple[Array, Array]) -> Array:
            return jnp.mean((jax.nn.gelu(batch @ layers[0]) @ layers[1] - batch) ** 2)

        slopes = jax.grad(loss)((encoder, decoder))
        return encoder - 0.5 * slopes[0], decoder - 0.5 * slopes[1]

    return run, [weights(random, 96, 64), weights(random, 64, 96), normal(random, 48, 96)]


@program("Loops")
def echo_state(random: np.random.Generator) -> Built:
    """A leaky recurrent network of 128 over 200 samples."""

    def run(samples: Array, inward: Array, recurrent: Array) -> Array:
        def step(state: Array, sample: Array) -> tuple[Array, Array]:
            state = 0.7 * state + 0.3 * jnp.tanh(sample @ inward + state @ recurrent)
            return state, state.mean()

        return lax.scan(step, jnp.zeros(128, jnp.float32), samples)[1]

    return run, [normal(random, 200, 24), weights(random, 24, 128), 0.8 * weights(random, 128, 128)]


@program("Loops")
def resonant_filter(random: np.random.Generator) -> Built:
    """A state-variable filter with a swept cutoff, 2,048 samples."""

    def run(samples: Array, cutoffs: Array) -> Array:
        def step(state: tuple[Array, Array], given: tuple[Array, Array]) -> tuple[tuple[Array, Array], Array]:
            (low, band), (sample, cutoff) = state, given
            gain = 2 * jnp.sin(cutoff)
            low = low + gain * band
            band = band + gain * (sample - low - 0.5 * band)
            return (low, band), jnp.tanh(low)

        return lax.scan(step, (jnp.float32(0), jnp.float32(0)), (samples, cutoffs))[1]

    return run, [normal(random, 2048), np.linspace(0.01, 0.3, 2048, dtype=np.float32)]


@program("Loops")
def viterbi(random: np.random.Generator) -> Built:
    """Viterbi decoding, 40 states over 300 frames."""

    def run(transitions: Array, emissions: Array) -> Array:
        def forward(best: Array, emission: Array) -> tuple[Array, Array]:
            routes = best[:, None] + transitions
            return routes.max(0) + emission, routes.argmax(0)

        best, origins = lax.scan(forward, emissions[0], emissions[1:])
        return lax.scan(lambda state, origin: (origin[state], state), best.argmax(), origins, reverse=True)[1]

    return run, [normal(random, 40, 40), normal(random, 300, 40)]


@program("Loops")
def sinkhorn(random: np.random.Generator) -> Built:
    """Sinkhorn's iteration on 96 × 96 costs until it converges, `f64`."""

    def run(costs: Array) -> Array:
        kernel = jnp.exp(-costs / 0.05)

        def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            rows = 1 / (kernel @ state[1])
            return rows, 1 / (rows @ kernel), jnp.max(abs(rows / state[0] - 1))

        rows, columns, _ = lax.while_loop(
            lambda state: state[2] > 1e-9, step, (jnp.ones(96), jnp.ones(96), jnp.ones(()))
        )
        return rows[:, None] * kernel * columns

    points = random.random((2, 96, 2))
    return run, [((points[0, :, None] - points[1]) ** 2).sum(-1)]


@program("Linear algebra")
def ridge_regression(random: np.random.Generator) -> Built:
    """Ridge regression by Cholesky, 600 × 150, `f64`."""

    def run(features: Array, targets: Array) -> Array:
        factor = jax.scipy.linalg.cho_factor(features.T @ features + jnp.eye(150))
        return jax.scipy.linalg.cho_solve(factor, features.T @ targets)

    return run, [random.standard_normal((600, 150)), random.standard_normal((600, 4))]


@program("Linear algebra")
def whitening(random: np.random.Generator) -> Built:
    """Whitening 48 channels by `eigh`, `f64`."""

    def run(signals: Array) -> Array:
        variances, axes = jnp.linalg.eigh(jnp.cov(signals))
        return (axes * lax.rsqrt(variances)) @ axes.T @ signals

    return run, [positive_definite(random, 48, 48) @ random.standard_normal((48, 256))]


@program("Linear algebra")
def matrix_sign(random: np.random.Generator) -> Built:
    """Ten Newton steps with the inverse of a 24 × 24 matrix, `f64`."""

    def run(matrix: Array) -> Array:
        return lax.fori_loop(0, 10, lambda _, x: (x + jnp.linalg.inv(x)) / 2, matrix)

    return run, [positive_definite(random, 24, 24) - 1.7 * np.eye(24)]


@program("`vmap`")
def tumbling_bodies(random: np.random.Generator) -> Built:
    """512 rigid bodies tumbling for 40 steps."""

    def one(attitude: Array, spin: Array, inertia: Array) -> tuple[Array, Array]:
        def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            q, w = state
            turn = jnp.concatenate([-(q[1:] @ w)[None], q[0] * w + jnp.cross(q[1:], w)])
            q = q + 0.005 * turn
            return q / jnp.linalg.norm(q), w - 0.01 * jnp.cross(w, inertia * w) / inertia

        return lax.fori_loop(0, 40, step, (attitude, spin))

    return jax.vmap(one), [normal(random, 512, 4), normal(random, 512, 3), 1 + random.random((512, 3), np.float32)]


@program("`vmap`")
def many_trackers(random: np.random.Generator) -> Built:
    """The update of 256 Kalman filters with 6 states and 3 readings."""

    def one(mean: Array, spread: Array, sensor: Array, reading: Array) -> tuple[Array, Array]:
        seen = sensor @ spread
        gain = jnp.linalg.solve(seen @ sensor.T + jnp.eye(3, dtype=jnp.float32), seen).T
        return mean + gain @ (reading - sensor @ mean), spread - gain @ seen

    spreads = positive_definite(random, 256, 6, 6).astype(np.float32)
    return jax.vmap(one), [normal(random, 256, 6), spreads, normal(random, 256, 3, 6), normal(random, 256, 3)]


@program("Sparse")
def page_rank(random: np.random.Generator) -> Built:
    """20 steps of PageRank, 4,000 nodes and 32,000 edges."""

    def run(sources: Array, targets: Array) -> Array:
        degrees = jnp.zeros(4000, jnp.float32).at[sources].add(1)

        def step(_: Array, ranks: Array) -> Array:
            return 0.15 + 0.85 * jax.ops.segment_sum((ranks / jnp.maximum(degrees, 1))[sources], targets, 4000)

        return lax.fori_loop(0, 20, step, jnp.ones(4000, jnp.float32))

    return run, [random.integers(4000, size=32000, dtype=np.int32) for _ in range(2)]


@program("Sparse")
def retrieval(random: np.random.Generator) -> Built:
    """Bags of 20 embeddings of 64, and the best 10 of 2,000 for each of 32."""

    def run(table: Array, bags: Array) -> Array:
        return lax.top_k(table[bags].mean(1) @ table.T, 10)[0]

    return run, [normal(random, 2000, 64), random.integers(2000, size=(32, 20), dtype=np.int32)]


@program("Images")
def corners(random: np.random.Generator) -> Built:
    """Harris corners of a 240 × 320 colour image."""

    def run(image: Array) -> Array:
        grey = image @ jnp.array([0.299, 0.587, 0.114], jnp.float32)
        across, down = grey[1:-1, 2:] - grey[1:-1, :-2], grey[2:, 1:-1] - grey[:-2, 1:-1]
        xx, yy, xy = (
            lax.reduce_window(product, np.float32(0), lax.add, (3, 3), (1, 1), "VALID")
            for product in (across * across, down * down, across * down)
        )
        return xx * yy - xy * xy - 0.05 * (xx + yy) ** 2

    return run, [random.random((240, 320, 3), np.float32)]


@program("Images")
def phase_correlation(random: np.random.Generator) -> Built:
    """Phase correlation of two 128 × 128 images."""

    def run(first: Array, second: Array) -> Array:
        cross = jnp.fft.rfft2(first) * jnp.fft.rfft2(second).conj()
        return jnp.fft.irfft2(cross / (abs(cross) + 1e-3))

    image = normal(random, 128, 128)
    return run, [image, np.roll(image, (5, 9), (0, 1))]


@program("Images")
def residual_block(random: np.random.Generator) -> Built:
    """A residual block of two 3 × 3 convolutions, 32 channels at 28 × 28."""

    def run(image: Array, first: Array, second: Array) -> Array:
        def convolve(x: Array, kernel: Array) -> Array:
            return lax.conv_general_dilated(x, kernel, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

        return jax.nn.relu(image + convolve(jax.nn.relu(convolve(image, first)), second))

    return run, [normal(random, 1, 28, 28, 32), weights(random, 3, 3, 32, 32), weights(random, 3, 3, 32, 32)]
