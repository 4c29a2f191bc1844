"""DLPack, layouts, kinds of memory and compiler options."""

import gc
import weakref

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from back_ends import OURS, THEIRS
from jax.experimental.layout import Format, Layout
from jax.sharding import Mesh, NamedSharding

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def aligned(array):
    """JAX shares memory only if it starts at a multiple of 64 bytes."""
    block = np.empty(array.nbytes + 64, np.uint8)
    copy = block[-block.ctypes.data % 64 :][: array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def test_dlpack_shares_a_numpy_array_and_never_writes_to_it():
    source = aligned(X)
    alive, x = weakref.ref(source), jnp.from_dlpack(source, copy=False)
    assert (x.device, x.unsafe_buffer_pointer()) == (OURS, source.ctypes.data)
    np.testing.assert_array_equal(jax.jit(jnp.negative, donate_argnums=0)(x), -X)
    np.testing.assert_array_equal(source, X)
    del source, x
    # Each back end lets go in a collection of its own.
    for _ in range(3):
        gc.collect()
    assert alive() is None


def test_dlpack_copies_only_if_it_may():
    source = aligned(X.ravel())
    x = jnp.from_dlpack(source[1:])
    assert x.device == OURS
    np.testing.assert_array_equal(x, source[1:])
    with pytest.raises(ValueError, match="requires a copy"):
        jnp.from_dlpack(source[1:], copy=False)


def test_dlpack_can_bring_a_constant_into_a_function():
    np.testing.assert_array_equal(jax.jit(lambda x: x + jnp.from_dlpack(X.astype(np.float64)))(X), 2 * X)


def test_dlpack_shares_arrays_between_the_back_ends():
    ours = jnp.asarray(X) + 1
    theirs = jnp.from_dlpack(ours, device=THEIRS, copy=False)
    back = jnp.from_dlpack(theirs, device=OURS, copy=False)
    assert (theirs.device, back.device) == (THEIRS, OURS)
    exported = np.from_dlpack(back, device="cpu", copy=False)
    assert ours.unsafe_buffer_pointer() == theirs.unsafe_buffer_pointer() == exported.ctypes.data


@pytest.mark.parametrize("count", [1, 2])
def test_a_layout_orders_the_memory(count):
    sharding = NamedSharding(Mesh(jax.devices()[:count], "x"), jax.P("x"))
    first, second = (Format(Layout(order), sharding) for order in [(2, 0, 1), (1, 2, 0)])
    x = jax.device_put(X, first)
    assert x.format.layout.major_to_minor == (2, 0, 1)
    np.testing.assert_array_equal(x, X)
    y = jax.jit(jnp.negative, out_shardings=second)(x)
    np.testing.assert_array_equal(y, -X)
    view = np.from_dlpack(y.addressable_data(0))
    assert view.transpose(1, 2, 0).flags.c_contiguous
    np.testing.assert_array_equal(view, -X[: 2 // count])


def test_a_tiled_layout_is_refused():
    tiled = Format(Layout((0, 1, 2), tiling=((2, 2),)), jnp.zeros(()).sharding)
    with pytest.raises(jax.errors.JaxRuntimeError, match="tiling"):
        jax.jit(jnp.negative, out_shardings=tiled)(X)


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
def test_kinds_of_memory(kind):
    host = jnp.zeros(()).sharding.with_memory_kind(kind)
    x = jax.device_put(jnp.asarray(X), host)
    y = jax.jit(lambda x: jax.device_put(x, jax.memory.Space.Device) + 1, out_shardings=host)(x)
    assert x.sharding == y.sharding == host
    np.testing.assert_array_equal(y, X + 1)


def test_compiler_options_are_honoured_or_refused():
    def call(**options):
        return jax.jit(jnp.negative, compiler_options=options)(X)

    np.testing.assert_array_equal(call(thunkrt_native_code=False, xla_cpu_enable_fast_math=True), -X)
    for options, message in [
        ({"thunkrt_vector_bits": 100}, "a vector has 128, 256 or 512 bits"),
        ({"thunkrt_native_code": "perhaps"}, "not a valid bool"),
        ({"xla_dump_to": "dump"}, "No such compile option: 'xla_dump_to'"),
    ]:
        with pytest.raises(jax.errors.JaxRuntimeError, match=message):
            call(**options)


def test_costs_and_text():
    lowered = jax.jit(lambda x: x @ x.T).lower(X[0])
    compiled = lowered.compile()
    assert lowered.cost_analysis()["flops"] == compiled.cost_analysis()["flops"] == 2 * 3 * 3 * 4
    assert " dot(" in compiled.as_text()
