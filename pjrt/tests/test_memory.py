"""Transfers, donation, and freeing."""

import gc
import os
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from back_ends import OURS, THEIRS
from jax import lax

needs_proc = pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="resident memory is read from /proc")
increment = jax.jit(lambda x: x + 1, donate_argnums=0)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


def buffer_bytes() -> int:
    gc.collect()
    return jax.devices()[0].memory_stats()["bytes_in_use"]


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, jnp.bfloat16, np.float32, np.complex64])
def test_any_numpy_layout_arrives(dtype: Any) -> None:
    base = (np.arange(60) % 7).reshape(3, 4, 5).astype(dtype)
    for array in (
        base,
        base.T,
        base[::-1, 1:, ::2],
        base[:, 1:3],
        base[:0],
        base[1, 2, 3],
        np.broadcast_to(base[0], base.shape),
    ):
        np.testing.assert_array_equal(np.asarray(jax.device_put(array)), array, strict=True)


def test_arrays_move_between_back_ends() -> None:
    there = jax.device_put(jnp.arange(4), THEIRS) + 1
    back = jax.device_put(there, OURS) + 1
    assert (there.device, back.device, back.tolist()) == (THEIRS, OURS, [2, 3, 4, 5])


def test_a_donated_buffer_is_updated_in_place() -> None:
    x = jnp.zeros(1000)
    address = x.unsafe_buffer_pointer()
    y = increment(x)
    assert x.is_deleted()
    assert y.unsafe_buffer_pointer() == address
    np.testing.assert_array_equal(y, 1)


def test_a_numpy_view_outlives_donation_and_deletion() -> None:
    donated, deleted = jnp.zeros(100_000), jnp.ones(100_000)
    views = np.asarray(donated), np.asarray(deleted)
    np.testing.assert_array_equal(increment(donated), 1)
    deleted.delete()
    assert (views[0].sum(), views[1].sum()) == (0, 100_000)


@pytest.mark.parametrize("donated", [0, 1, (0, 1)], ids=str)
def test_a_buffer_cannot_be_donated_and_passed_again_in_one_call(donated: Any) -> None:
    x = jnp.arange(1000.0)
    with pytest.raises(jax.errors.JaxRuntimeError, match="same buffer"):
        jax.jit(lambda a, b: (a + b, a - b), donate_argnums=donated)(x, x)
    assert x[-1] == 999


def test_dropped_buffers_are_freed() -> None:
    before = buffer_bytes()
    x = jax.device_put(np.zeros(1 << 20, np.uint8))
    view = np.asarray(x)
    assert buffer_bytes() == before + (1 << 20)
    del x, view
    assert buffer_bytes() == before


def test_random_numbers_do_not_start_again_when_a_runner_is_freed() -> None:
    # Each runner is over the whole budget, so a call of the other function frees it.
    unused = jnp.empty(130 << 20)
    functions = [jax.jit(lambda _, n=n: lax.rng_uniform(0.0, 1.0, (n,)), keep_unused=True) for n in (2, 3)]
    draws = np.concatenate([function(unused) for function in functions * 3])
    assert len(np.unique(draws)) == draws.size


@needs_proc
def test_dropped_executables_are_freed() -> None:
    x = jnp.ones((3200, 2))
    before = resident_megabytes()
    for shift in range(6):
        compiled = (
            jax.jit(lambda x, shift=shift: (x @ x.T @ x)[0, 0] + shift + (x @ x.T).max(0).sum()).lower(x).compile()
        )
        assert compiled.memory_analysis().temp_size_in_bytes > 40e6
        assert compiled(x) == 12800 + shift
        del compiled
        gc.collect()
    assert resident_megabytes() - before < 40


@needs_proc
def test_memory_is_flat_over_many_calls() -> None:
    function, weights, x = jax.jit(lambda w, x: jnp.tanh(x @ w)), jnp.eye(16), jnp.ones(16)

    def call(times: int) -> tuple[int, float]:
        for _ in range(times):
            function(weights, x).block_until_ready()
        return buffer_bytes(), resident_megabytes()

    before, after = call(1000), call(100_000)
    assert after[0] == before[0]
    # The smallest allocation, leaked once a call, would be 3 MB.
    assert after[1] - before[1] < 1
