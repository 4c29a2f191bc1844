"""Unchanged JAX code gives on the plugin what it gives on the CPU back end."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from back_ends import OURS, assert_agrees
from jax import lax
from jax.experimental import checkify, serialize_executable

MATRIX = np.random.default_rng(0).normal(size=(6, 6)).astype(np.float32)


def gradients(a: jax.Array) -> Any:
    return jax.vmap(jax.value_and_grad(lambda w, x: jnp.tanh(w @ x).sum()), (None, 0))(a, a)


def control_flow(a: jax.Array) -> Any:
    def scanned(x: jax.Array) -> jax.Array:
        return lax.scan(lambda carry, row: (jnp.sin(carry + row @ MATRIX), None), x[0], x)[0].sum()

    doubled = lax.while_loop(lambda x: x < 100, lambda x: 2 * x, jnp.abs(a[0, 0]))
    return jax.grad(scanned)(a), doubled, lax.switch(jnp.argmax(a[0]) % 3, [jnp.sin, jnp.cos, jnp.exp], a)


def random_numbers(a: jax.Array) -> Any:
    first, second = jax.random.split(jax.random.key(3))
    return a + jax.random.normal(first, a.shape), jax.random.randint(second, (5,), 0, 99)


def linear_algebra(a: jax.Array) -> Any:
    square = jnp.dot(a, a.T) + jnp.eye(len(a))
    la = jnp.linalg
    return la.cholesky(square), la.solve(square, a), la.eigvalsh(square), la.svd(a, compute_uv=False), la.qr(a)


def matrix_functions(a: jax.Array) -> Any:
    """The Schur form is not unique, but what is made of it is."""
    la = jax.scipy.linalg
    t, z = la.rsf2csf(*la.schur(a))
    _, vectors = la.eigh_tridiagonal(a[0], a[1, 1:])
    return la.sqrtm(a + 4 * jnp.eye(len(a))), la.funm(a, jnp.exp), z @ jnp.triu(t) @ z.conj().T, jnp.abs(vectors)


def special_functions(a: jax.Array) -> Any:
    return lax.lgamma(jnp.abs(a)), lax.digamma(jnp.abs(a) + 1)


def platform_branches(a: jax.Array) -> Any:
    return lax.platform_dependent(a, cpu=jnp.sin, tpu=jnp.cos)


@pytest.mark.parametrize(
    "function",
    [gradients, control_flow, random_numbers, linear_algebra, matrix_functions, special_functions, platform_branches],
)
def test_jitted_functions(function: Callable[..., Any]) -> None:
    assert_agrees(jax.jit(function), MATRIX)


def test_eager_functions() -> None:
    assert_agrees(lambda a: control_flow(jnp.asarray(a)), MATRIX)


def test_x64() -> None:
    with jax.enable_x64():
        assert_agrees(jax.jit(linear_algebra), MATRIX.astype(np.float64), tolerance=1e-11)
        assert jnp.asarray(2**40) + 1 == 2**40 + 1


def test_a_default_diffrax_solve_and_its_failure() -> None:
    def solve(rate: float, **options: Any) -> jax.Array:
        term = diffrax.ODETerm(lambda t, y, rate: -rate * y)
        return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 1, 0.1, 1.0, jnp.asarray(rate), **options).ys[0]

    np.testing.assert_allclose(solve(2.0), np.exp(-2), rtol=1e-4)
    with pytest.raises(Exception, match="maximum number of solver steps"):
        solve(2.0, max_steps=2)


def test_calls_from_several_threads() -> None:
    function = jax.jit(lambda x: (x @ x).sum())

    def work(value: int) -> set[float]:
        x = jnp.full((128, 128), value, jnp.float32)
        return {float(function(x)) for _ in range(100)}

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [{128**3 * value**2} for value in range(4)]


def test_checkify() -> None:
    error, _ = jax.jit(checkify.checkify(jnp.log, checkify.float_checks))(-1.0)
    assert "nan" in error.get()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: jax.ffi.ffi_call("absent", jax.typeof(MATRIX))(MATRIX), "absent"),
        (lambda: jnp.ones((2**22, 2**23)), "RESOURCE_EXHAUSTED: .* past the limit tensor-bytes"),
    ],
)
def test_what_cannot_run_raises(attempt: Callable[[], Any], message: str) -> None:
    with pytest.raises(jax.errors.JaxRuntimeError, match=message):
        attempt()


def test_ahead_of_time_compilation() -> None:
    compiled = jax.jit(lambda x: x * 2).lower(MATRIX).compile()
    assert compiled.memory_analysis().output_size_in_bytes == MATRIX.nbytes
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled), None, [OURS])
    np.testing.assert_array_equal(loaded(MATRIX), MATRIX * 2)


WEIGHTS = np.random.default_rng(1).normal(0, 0.2, (40, 40)).astype(np.float32)


@pytest.mark.parametrize("place", [np.asarray, jnp.asarray], ids=["numpy", "jax"])
@pytest.mark.parametrize(
    "transform",
    [
        lambda layer: jax.jit(layer),
        lambda layer: jax.jit(lambda x: jax.jit(layer)(layer(x))),
        lambda layer: jax.grad(lambda x: jax.jit(layer)(x).sum()),
        lambda layer: jax.jit(jax.vmap(layer)),
        lambda layer: lambda x: lax.scan(lambda carry, row: (layer(carry + row), None), x[0], x)[0],
        lambda layer: jax.grad(lambda x: lax.scan(lambda carry, row: (layer(carry + row), None), x[0], x)[0].sum()),
        lambda layer: lambda x: jax.jit(layer, donate_argnums=0)(jnp.array(x)),
    ],
    ids=["jit", "nested", "grad", "vmap", "scan", "grad of scan", "donation"],
)
def test_closed_over_weights(place: Any, transform: Any) -> None:
    def apply(x: np.ndarray) -> Any:
        weights, biases = place(WEIGHTS), place(WEIGHTS.T + 1)
        function = transform(lambda x: jnp.tanh(x @ weights + biases[3]))
        # The second call takes JAX's fast path.
        return function(x), function(x + 1)

    assert_agrees(apply, WEIGHTS[:5])


def test_a_saved_executable_keeps_its_closed_over_weights() -> None:
    lowered = jax.jit(lambda x: x @ WEIGHTS).lower(WEIGHTS[0])
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(lowered.compile()), None, [OURS])
    np.testing.assert_allclose(loaded(WEIGHTS[0]), WEIGHTS[0] @ WEIGHTS, atol=1e-6)
    # The text lacks their values, so it must keep the mark by which thunkrt refuses it.
    assert "jax.const" in lowered.as_text() or jax.__version_info__ < (0, 12), "JAX 0.12 passes it as an argument"


def test_callers_never_draw_the_same_random_numbers() -> None:
    together = threading.Barrier(1)

    @jax.jit
    def draw() -> jax.Array:
        # Each call waits for the others, so each has a runner of its own.
        jax.debug.callback(lambda: together.wait())
        return lax.rng_uniform(0.0, 1.0, (4,))

    # JAX holds other callers back until the first call has returned.
    draw()
    together = threading.Barrier(3, timeout=60)
    with ThreadPoolExecutor(3) as threads:
        draws = np.array(list(threads.map(lambda _: draw(), range(6))))
    assert len(np.unique(draws)) == draws.size
