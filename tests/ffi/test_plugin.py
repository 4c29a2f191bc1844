"""Handlers that are registered with `jax.ffi` give the same results on the plugin as on XLA."""

import gc
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import serialize_executable
from library import CUBE, NUMBER_TYPES, OURS, TEXT, C, assert_same, count, everything, like, on_xla, scale


def assert_agrees(function: Callable[..., Any], *arguments: Any) -> None:
    found = jax.jit(function)(*arguments)
    assert all(leaf.device == OURS for leaf in jax.tree.leaves(found))
    assert_same(found, on_xla(function, *arguments))


def test_attributes_tokens_layouts_and_aliases() -> None:
    assert_agrees(everything, CUBE)


def test_buffers_of_every_type() -> None:
    names = [*NUMBER_TYPES, "bool", "float16", "bfloat16", "complex64", "complex128"]
    with jax.enable_x64():
        arrays = [np.arange(2).astype(jnp.dtype(name)) for name in names]
        assert_agrees(jax.ffi.ffi_call("Describe", TEXT), *arrays, np.zeros([0, 3], np.float32), np.int32(4))


def test_small_types_are_packed_as_in_xla() -> None:
    eight_bits = ["e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
    names = ["int2", "uint2", "int4", "uint4", "float4_e2m1fn", *[f"float8_{name}" for name in eight_bits]]

    def function(*arrays: Any) -> Any:
        reversed_ = [like("ReverseBytes", x)(x).astype(np.float32) for x in arrays]
        return jax.ffi.ffi_call("Describe", TEXT)(*arrays), reversed_

    values = np.array([[1, 2, -1, 1], [3, -2, 1, 2]])
    assert_agrees(function, *[(abs(values) if "e8m0" in name else values).astype(jnp.dtype(name)) for name in names])


def test_an_alias_leaves_its_operand_alone_in_a_loop() -> None:
    def step(x: Any, _: None) -> Any:
        return like("AddPosition", x, input_output_aliases={0: 0})(x, in_place=True), x

    assert_agrees(lambda x: jax.lax.scan(step, x, length=20), CUBE)


@pytest.mark.parametrize("method", ["sequential", "sequential_unrolled", "expand_dims", "broadcast_all"])
def test_vmap(method: str) -> None:
    def one(x: Any) -> Any:
        return like("AddPosition", x, vmap_method=method, input_layouts=[(1, 0)])(x, in_place=False)

    assert_agrees(jax.vmap(one, in_axes=1), CUBE)


@pytest.mark.parametrize("target", ["SquareAndWait", "SquareInTasks", "AddPositionLater"])
def test_tasks_and_futures(target: str) -> None:
    function = jax.jit(lambda x: like(target, x, output_layouts=(2, 1, 0))(x) + 1)
    # Other threads are called from the second time on.
    for _ in range(3):
        assert_same(function(CUBE), on_xla(function, CUBE))


def test_errors_arrive_whole_and_leave_the_program_usable() -> None:
    with pytest.raises(jax.errors.JaxRuntimeError, match="INVALID_ARGUMENT: the factor is negative!{200} indeed"):
        scale(CUBE, -1).block_until_ready()
    with pytest.raises(jax.errors.JaxRuntimeError, match="Wrong scalar data type: expected F32 but got F64"):
        like("Scale", CUBE)(CUBE, factor=np.float64(2)).block_until_ready()
    later = jax.jit(lambda x: like("AddPositionLater", x)(x))
    with pytest.raises(jax.errors.JaxRuntimeError, match="DATA_LOSS: it went wrong later"):
        later(CUBE - 1).block_until_ready()
    assert_same(later(CUBE), CUBE * 1001)
    with pytest.raises(jax.errors.JaxRuntimeError, match="OUT_OF_RANGE: the start is negative"):
        count(-1)


def test_each_call_has_a_state_that_ends_with_its_executable() -> None:
    gc.collect()
    before, function = C.LiveCounters(), jax.jit(lambda: (count(5), count(50)))
    assert [tuple(map(int, function())) for _ in range(2)] == [(5, 50), (6, 51)]
    assert C.LiveCounters() == before + 2
    del function
    jax.clear_caches()
    gc.collect()
    assert C.LiveCounters() <= before


def test_the_context() -> None:
    identify = jax.ffi.ffi_call("Identify", jax.ShapeDtypeStruct([3], np.int32), has_side_effect=True)
    twice = jax.jit(lambda: (identify(), identify()))
    (first, same), (second, _) = twice(), twice()
    assert first[0] == same[0] != second[0]
    assert first[1] == 0 and first[2] >= 1
    assert jax.ffi.ffi_call("Probe", jax.ShapeDtypeStruct([5], np.int32))().tolist() == [1] * 5


def test_each_device_of_a_map_makes_its_own_call() -> None:
    def shard(x: Any) -> Any:
        return scale(x), jax.ffi.ffi_call("Identify", jax.ShapeDtypeStruct([3], np.int32))(x)

    mesh, spec = jax.sharding.Mesh(jax.devices("thunkrt"), ["i"]), jax.P("i")
    scaled, facts = jax.jit(jax.shard_map(shard, mesh=mesh, in_specs=spec, out_specs=spec, check_vma=False))(CUBE)
    assert_same(scaled, 2 * CUBE)
    (run, first, _), (same_run, second, _) = np.asarray(facts).reshape(2, 3)
    assert (run, first, second) == (same_run, 0, 1)


def test_a_serialised_executable_finds_its_handlers() -> None:
    saved = serialize_executable.serialize(jax.jit(everything).lower(CUBE).compile())
    loaded = serialize_executable.deserialize_and_load(*saved, backend=OURS.client, execution_devices=[OURS])
    assert_same(loaded(CUBE), on_xla(everything, CUBE))


def test_a_target_that_cannot_run_says_what_to_do_in_jax() -> None:
    with pytest.raises(jax.errors.JaxRuntimeError, match="`missing` has no handler.*jax.ffi.register_ffi_target"):
        like("missing", CUBE)(CUBE)
    jax.ffi.register_ffi_target("untyped", jax.ffi.pycapsule(C.Scale), api_version=0)
    with pytest.raises(jax.errors.JaxRuntimeError, match="`untyped` was refused.*api_version=0"):
        like("untyped", CUBE)(CUBE)
