"""Programs for several devices give the values and the shardings that they give on the CPU back end."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import P, lax
from jax._src.lax import parallel
from jax.experimental import io_callback, serialize_executable
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import AxisType, Mesh, NamedSharding

X = np.arange(32, dtype=np.float32).reshape(4, 8) % 7 - 2


def mesh_of(backend="thunkrt", axis_type=AxisType.Auto):
    # The order is not that of the ids, so that no partition is taken for its device.
    devices = np.array(jax.devices(backend))[[2, 0, 3, 1]]
    return Mesh(devices.reshape(2, 2), ("x", "y"), axis_types=(axis_type,) * 2)


def assert_agrees(function, spec=None, axis_type=AxisType.Auto):
    """Compares every shard of the results of a function of `X`."""
    results = []
    for backend in "thunkrt", "cpu":
        with jax.set_mesh(mesh_of(backend, axis_type)):
            results.append(jax.tree.leaves(function(jax.device_put(X, P("x", "y") if spec is None else spec))))
    for ours, theirs in zip(*results, strict=True):
        assert ours.devices() == set(jax.devices("thunkrt"))
        assert ours.sharding.spec == theirs.sharding.spec
        for our_shard, their_shard in zip(ours.addressable_shards, theirs.addressable_shards, strict=True):
            assert our_shard.device.id == their_shard.device.id
            np.testing.assert_allclose(our_shard.data, their_shard.data, rtol=1e-5, atol=1e-5, strict=True)


def mapped(function, in_specs=None, out_specs=None, **options):
    both = P("x", "y")
    in_specs, out_specs = (both if specs is None else specs for specs in (in_specs, out_specs))
    return jax.shard_map(function, in_specs=in_specs, out_specs=out_specs, **options)


def collectives(a):
    return [
        lax.psum(a, "x"),
        lax.pmax(a, ("x", "y")),
        lax.all_gather(a, "y", axis=1, tiled=True),
        lax.psum_scatter(a, "x", scatter_dimension=1, tiled=True),
        lax.all_to_all(a, "y", 1, 0, tiled=True),
        lax.ppermute(a, "x", [(0, 1)]),
        a + lax.axis_index("y"),
    ]


@pytest.mark.parametrize("transform", [jax.jit, lambda function: function], ids=["jit", "eager"])
def test_collectives(transform):
    assert_agrees(transform(mapped(collectives)))


@pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="earlier versions lower them in another way")
def test_asynchronous_collectives():
    def function(a):
        futures = [
            parallel.psum_start(a, "x"),
            parallel.all_gather_start(a, "y", axis=1, tiled=True),
            parallel.psum_scatter_start(a, "x", scatter_dimension=1, tiled=True),
            parallel.all_to_all_start(a, "y", 1, 0, tiled=True),
            parallel.ppermute_start(a, "x", [(0, 1)]),
        ]
        return [future.done() for future in futures]

    assert_agrees(jax.jit(mapped(function)))


@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit], ids=str)
def test_operations_outside_a_map(axis_type):
    def function(x):
        return x * 2, x.T, x.sum(0), x.max(), jnp.zeros((0, 2)), jax.grad(lambda x: jnp.sin(x).sum())(x)

    assert_agrees(jax.jit(function), axis_type=axis_type)
    assert_agrees(jax.jit(lambda x: lax.top_k(lax.composite(lax.square, "a.square")(x), 2)[0]), P("x"), axis_type)
    assert_agrees(lambda x: (x + 1).sum(1), axis_type=axis_type)


def test_the_gradient_of_a_map_among_other_operations():
    def loss(x):
        return jnp.tanh(mapped(lambda a: lax.pmean(a @ a.T, "y"), out_specs=P("x"))(x / 9)).sum()

    assert_agrees(jax.jit(jax.value_and_grad(loss)))


def test_a_map_over_some_of_the_axes():
    inner = mapped(lambda a: lax.psum(a, "x") + lax.axis_index("x"), P("x"), P("x"), axis_names={"x"})
    assert_agrees(jax.jit(inner))


def test_each_device_keeps_its_own_result_when_replication_is_not_checked():
    assert_agrees(jax.jit(mapped(lambda a: a, out_specs=P(), check_vma=False)))


def test_partial_sums_pass_between_calls():
    partial = P("x", None, unreduced={"y"})
    make = jax.jit(mapped(lambda a: lax.pcast(a, "y", to="unreduced"), out_specs=partial))
    add_up = jax.jit(mapped(lambda a: lax.psum(a, "y"), partial, P("x")))
    multiply = jax.jit(lambda x: jnp.einsum("ij,kj->ik", x, jax.reshard(x, P(None, "y")), out_sharding=partial))
    assert_agrees(lambda x: [make(x), add_up(make(x)), add_up(multiply(x))], axis_type=AxisType.Explicit)


def test_pmap():
    result = jax.pmap(lambda row: row / lax.psum(row.sum(), "i"), axis_name="i")(X)
    assert result.devices() == set(jax.devices("thunkrt"))
    np.testing.assert_allclose(result, X / X.sum(), rtol=1e-6)


def test_arrays_move_between_devices_and_shardings():
    last, mesh = jax.devices()[-1], mesh_of()
    x = jax.device_put(jnp.asarray(X), last) + 1
    assert x.device == last
    for spec in P("x", "y"), P(None, ("y", "x")), P():
        x = jax.device_put(x, NamedSharding(mesh, spec))
        assert all(np.array_equal(shard.data, X[shard.index] + 1) for shard in x.addressable_shards)


@pytest.mark.parametrize("spec", [P("x", "y"), P()], ids=str)
def test_donated_shards_hold_the_results(spec):
    increment = jax.jit(lambda x: x + 1, donate_argnums=0)
    x = increment(jax.device_put(X, NamedSharding(mesh_of(), spec)))
    addresses = [shard.data.unsafe_buffer_pointer() for shard in x.addressable_shards]
    y = increment(x)
    assert x.is_deleted()
    assert [shard.data.unsafe_buffer_pointer() for shard in y.addressable_shards] == addresses
    np.testing.assert_array_equal(y, X + 2)


def test_a_callback_runs_on_each_device_in_a_map_and_once_outside():
    inside, outside, parts = [], [], []

    def double(x):
        outside.append(x.shape)
        return 2 * x

    def body(a):
        io_callback(lambda a: inside.append(float(a[0, 0])), None, a, ordered=True)
        return a

    def function(x):
        jax.debug.callback(lambda a: parts.append(float(a[0, 0])), x, partitioned=True)
        return mapped(body)(io_callback(double, jax.ShapeDtypeStruct(x.shape, x.dtype), x, ordered=True))

    with jax.set_mesh(mesh_of()):
        np.testing.assert_array_equal(jax.jit(function)(jax.device_put(X, P("x", "y"))), 2 * X)
    corners = np.sort(X[::2, ::4], axis=None)
    assert (outside, sorted(inside), sorted(parts)) == ([X.shape], list(2 * corners), list(corners))


def test_a_failure_on_one_device_ends_the_call():
    def check(a):
        assert a.min() > -9, "too low"
        return a

    function = jax.jit(mapped(lambda a: lax.psum(jax.pure_callback(check, a, a), "x"), check_vma=False))
    with jax.set_mesh(mesh_of()):
        with pytest.raises(jax.errors.JaxRuntimeError, match="too low"):
            function(np.where(np.arange(32).reshape(X.shape) == 31, np.float32(-9), X))
        np.testing.assert_array_equal(function(X)[:2], X[:2] + X[2:])


def test_the_partitioner_s_hooks():
    seen = []
    sine = custom_partitioning(lambda x: jnp.sin(x))
    sine.def_partition(partition=lambda *_: pytest.fail("nothing is partitioned"), sharding_rule="i j -> i j")

    def function(x):
        jax.debug.inspect_array_sharding(x.T, callback=seen.append)
        return sine(x)

    mesh = mesh_of()
    np.testing.assert_allclose(jax.jit(function)(jax.device_put(X, NamedSharding(mesh, P("x")))), np.sin(X), rtol=1e-6)
    (sharding,) = seen
    assert sharding.is_equivalent_to(NamedSharding(mesh, P(None, "x")), 2)


def test_a_serialised_executable_keeps_its_devices():
    with jax.set_mesh(mesh_of()):
        x = jax.device_put(X, P("x", "y"))
        compiled = jax.jit(mapped(lambda a: lax.psum(a, "x"), out_specs=P(None, "y"))).lower(x).compile()
    devices = list(mesh_of().devices.flat)
    loaded = serialize_executable.deserialize_and_load(*serialize_executable.serialize(compiled), None, devices)
    np.testing.assert_array_equal(loaded(x), X[:2] + X[2:])
    assert loaded.memory_analysis().argument_size_in_bytes == X.nbytes // 4
    assert "all-reduce" in compiled.as_text()
