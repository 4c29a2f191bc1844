"""Programs that call Python."""

import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from back_ends import OURS, THEIRS
from jax import lax
from jax.experimental import io_callback
from jax.experimental.buffer_callback import buffer_callback

TABLE = np.arange(1000, dtype=np.float32)


def test_callbacks_run_in_order(capsys: pytest.CaptureFixture[str]) -> None:
    seen = []

    @jax.jit
    def function(x: jax.Array) -> jax.Array:
        jax.debug.print("x is {}", x)
        lax.fori_loop(0, 3, lambda i, _: io_callback(lambda i: seen.append(int(i)), None, i, ordered=True), None)
        io_callback(lambda: seen.append(-1), None, ordered=True)
        return jax.pure_callback(np.outer, jax.ShapeDtypeStruct((2, 3), x.dtype), x, jnp.arange(3.0)).T

    for _ in range(2):
        assert function(jnp.array([1.0, 2.0])).tolist() == [[0, 0], [1, 2], [2, 4]]
    assert seen == [0, 1, 2, -1] * 2
    assert capsys.readouterr().out == "x is [1. 2.]\n" * 2


def test_a_failed_run_raises_and_the_executable_works_on() -> None:
    def positive(x: np.ndarray) -> np.ndarray:
        if x < 0:
            raise ValueError("a negative value")
        return x

    function = jax.jit(lambda x: jax.pure_callback(positive, x, x) + 1)
    with pytest.raises(jax.errors.JaxRuntimeError, match="a negative value"):
        function(-1.0)
    assert function(1.0) == 2


def test_a_buffer_callback_works_on_the_program_s_memory() -> None:
    def add(_, result, start, term):
        assert result.writeable and not term.writeable and np.shares_memory(result, start)
        np.asarray(result)[...] += term

    x = jnp.arange(3.0)
    total = buffer_callback(add, jax.ShapeDtypeStruct(x.shape, x.dtype), input_output_aliases={0: 0})(x, x + 10)
    assert (total.tolist(), x.tolist()) == ([10, 12, 14], [0, 1, 2])


def test_a_callback_must_return_what_it_declared() -> None:
    with pytest.raises(jax.errors.JaxRuntimeError, match=r"Expected: \(2,\), Actual: \(3,\)"):
        jax.jit(lambda x: jax.pure_callback(lambda _: np.zeros(3, np.float32), x, x))(jnp.zeros(2))


def test_effects_closed_over_arrays_and_donation_in_one_signature():
    seen = []

    def step(x):
        io_callback(lambda last: seen.append(float(last)), None, x[-1], ordered=True)
        return x + TABLE

    function, x = jax.jit(step, donate_argnums=0), jnp.zeros(1000)
    for _ in range(3):
        x = function(x)
    assert seen == [0, 999, 1998]
    np.testing.assert_array_equal(x, 3 * TABLE)


def test_a_failed_call_harms_no_array_but_the_one_that_was_donated():
    def check(x):
        assert x >= 0, "a negative step"
        return x

    function = jax.jit(lambda state, x: (state + 1).at[0].add(io_callback(check, x, x)), donate_argnums=0)
    state = jnp.zeros(1000)
    view, copy = np.asarray(state), state.copy()
    with pytest.raises(jax.errors.JaxRuntimeError, match="a negative step"):
        function(state, -1.0)
    assert state.is_deleted()
    assert not view.any()
    assert function(copy, 2.0).sum() == 1002


@pytest.mark.parametrize(
    "make",
    [
        lambda: jax.random.key(7),
        lambda: jax.random.split(jax.random.key(7, impl="rbg"), 3),
        lambda: jax.grad(lambda n: 0.5 * n.sum(), allow_int=True)(jnp.arange(3)),
        lambda: jnp.arange(3, dtype=jnp.bfloat16),
        lambda: jnp.array([[200, 1]], jnp.uint8),
        lambda: jnp.array([1 + 2j]),
        lambda: jnp.zeros((2, 0), bool),
    ],
    ids=["key", "keys", "float0", "bfloat16", "uint8", "complex", "empty"],
)
@pytest.mark.parametrize("ordered", [False, True])
def test_a_callback_is_given_what_the_cpu_back_end_gives_it(make, ordered):
    seen = []
    for device in OURS, THEIRS:
        with jax.default_device(device):
            jax.jit(lambda: jax.debug.callback(lambda *values: seen.append(repr(values)), make(), 5, ordered=ordered))()
        jax.effects_barrier()
    ours, theirs = seen
    assert ours == theirs


def test_callbacks_have_their_callers_settings_on_every_thread():
    callers, threads = set(), set()

    def slow(x):
        threads.add(threading.get_ident())
        time.sleep(0.01)
        return x + (jax.config.jax_numpy_rank_promotion == "raise")

    # The calls are slow and independent, so the pool's workers take some.
    function = jax.jit(lambda x: [jax.pure_callback(slow, x, x * n) for n in (1, 2, 4, 8)])

    def call(dtype):
        callers.add(threading.get_ident())
        x, wide = dtype(1 + 2**-40), dtype is np.float64
        with jax.enable_x64(wide), jax.numpy_rank_promotion("raise" if wide else "allow"):
            np.testing.assert_array_equal(function(x), x * np.array([1, 2, 4, 8], dtype) + wide, strict=True)

    for _ in range(100):
        call(np.float64)
        if threads > callers:
            break
    else:
        pytest.skip("no callback ran on a worker")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(call, [np.float64, np.float32] * 6))


def test_a_callback_that_was_lowered_in_64_bits_is_given_them():
    seen = []
    with jax.enable_x64():
        x = jnp.asarray(1 + 2**-40)
        lowered = jax.jit(lambda x: jax.debug.callback(lambda x: seen.append(float(x)), x)).lower(x)
    compiled = lowered.compile()
    with jax.enable_x64():
        compiled(x)
    assert seen == [1 + 2**-40]


def test_a_callback_lives_as_long_as_its_executable():
    def double(x):
        return 2 * x

    alive = weakref.ref(double)
    compiled = jax.jit(lambda x, double=double: jax.pure_callback(double, x, x)).lower(1.0).compile()
    del double
    jax.clear_caches()
    gc.collect()
    assert compiled(4.0) == 8
    del compiled
    gc.collect()
    assert alive() is None
