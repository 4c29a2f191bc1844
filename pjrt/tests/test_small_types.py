"""The floats of at most 8 bits and the integers of fewer give what ml_dtypes and the CPU back end give."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from back_ends import OURS, THEIRS, assert_agrees
from jax import lax

EIGHT_BITS = ["e3m4", "e4m3", "e4m3fn", "e4m3fnuz", "e4m3b11fnuz", "e5m2", "e5m2fnuz", "e8m0fnu"]
FLOATS = ["float4_e2m1fn", *(f"float8_{layout}" for layout in EIGHT_BITS)]
# The CPU back end does not run these.
SIX_BITS = ["float6_e2m3fn", "float6_e3m2fn"]
INTEGERS = ["int2", "uint2", "int4", "uint4"]

pytestmark = pytest.mark.filterwarnings("ignore:(invalid value|overflow) encountered:RuntimeWarning")


def every_value(name: str) -> np.ndarray:
    dtype = np.dtype(getattr(ml_dtypes, name))
    return np.arange(1 << jax.dtypes.itemsize_bits(dtype), dtype=np.uint8).view(dtype)


def assert_same(function: Callable[..., dict[str, Any]], *arguments: np.ndarray) -> None:
    """To the bit, but for which NaN it is."""
    found, expected = (jax.jit(function)(*jax.device_put(arguments, device)) for device in (OURS, THEIRS))
    for name, theirs in expected.items():
        assert found[name].dtype == theirs.dtype, name
        ours, theirs = (np.asarray(result).astype(np.float32) for result in (found[name], theirs))
        np.testing.assert_array_equal(ours, theirs, err_msg=name)
        np.testing.assert_array_equal(np.signbit(ours[ours == 0]), np.signbit(theirs[ours == 0]), err_msg=name)


@pytest.mark.parametrize("name", FLOATS + SIX_BITS)
def test_conversions_are_those_of_ml_dtypes(name: str) -> None:
    codes = every_value(name)
    # Every value and every tie is a `bfloat16`, so these are all the numbers at which the rounding can change.
    edges = np.arange(1 << 16, dtype=np.uint32) << 16
    singles = np.concatenate([edges - 1, edges, edges + 1]).view(np.float32)
    if not np.isnan(codes.astype(np.float32)).any():
        singles = singles[~np.isnan(singles)]
    doubles = np.concatenate([np.nextafter(singles.astype(np.float64), way) for way in (-np.inf, np.inf)])
    with jax.enable_x64():
        convert = jax.jit(lambda x, *wide: (x.astype(np.float32), *(one.astype(x.dtype) for one in wide)))
        widened, *narrowed = convert(codes, singles, doubles)
    np.testing.assert_array_equal(widened, codes.astype(np.float32))
    for found, wide in zip(narrowed, (singles, doubles)):
        np.testing.assert_array_equal(np.asarray(found).view(np.uint8), wide.astype(codes.dtype).view(np.uint8))


def common(x: jax.Array, y: jax.Array) -> dict[str, Any]:
    ops = [lax.add, lax.sub, lax.mul, lax.div, lax.max, lax.lt, lax.eq]
    rows, start = y[::3][:5], x[-1]
    # XLA cannot sort by a key of two bits.
    keys = y[:256] if jax.dtypes.itemsize_bits(y.dtype) > 2 else y.astype(np.int8)
    return {op.__name__: op(x, y) for op in ops} | {
        "constant": lax.mul(x[:4], np.array([1, 2, 1, 1]).astype(x.dtype)),
        "sum": lax.reduce(rows, rows[0], lax.add, (0,)),
        "greatest": lax.reduce(rows, rows[0], lax.max, (0,)),
        "dot": lax.dot(rows, rows),
        "sort": lax.sort_key_val(keys, jnp.arange(len(keys)))[1],
        "pad": lax.pad(rows, start, [(1, 2, 1)]),
        "scatter": rows.at[jnp.array([1, 1, 3])].add(rows[1:4]),
        "iota": lax.iota(x.dtype, 20),
        "from int32": (jnp.arange(60) - 30).astype(x.dtype),
        "bits": lax.bitcast_convert_type(jnp.arange(9, dtype=np.int16) * 0x0123, x.dtype),
    }


@pytest.mark.parametrize("name", FLOATS)
def test_floats_compute_as_on_xla(name: str) -> None:
    def function(x: jax.Array, y: jax.Array) -> dict[str, Any]:
        unary = {op.__name__: op(x) for op in [lax.neg, lax.abs, lax.sign, lax.sqrt, lax.is_finite]}
        return common(x, y) | unary | {"top": lax.top_k(jnp.where(jnp.isnan(y), y[1], y)[:256], 9)[0]}

    values = every_value(name)
    if name == "float8_e8m0fnu":
        values = values[64:191]  # XLA flushes results that are subnormal in `float32`.
    values = np.random.default_rng(0).permutation(values)
    assert_same(function, np.repeat(values, len(values)), np.tile(values, len(values)))


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_compute_as_on_xla(name: str) -> None:
    def function(x: jax.Array, y: jax.Array) -> dict[str, Any]:
        binary = [lax.rem, lax.bitwise_xor, lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic]
        unary = [lax.neg, lax.bitwise_not, lax.clz, lax.population_count]
        results = {op.__name__: op(x, y) for op in binary} | {op.__name__: op(x) for op in unary}
        return common(x, y) | results | {"from float": jnp.array([np.nan, -99, -1.7, 1.7, 99]).astype(x.dtype)}

    values = every_value(name)
    assert_same(function, np.repeat(values, len(values)), np.tile(values, len(values)))


def test_a_function_of_several_steps_is_rounded_once() -> None:
    values = every_value("float8_e4m3fn")
    for op in lax.erf, lax.atanh, lax.asinh:
        expected = op(values.astype(np.float32)).astype(values.dtype)
        np.testing.assert_array_equal(op(values).astype(np.float32), expected.astype(np.float32))


def test_a_scan_multiplies_by_constant_weights_of_four_bits() -> None:
    random = np.random.default_rng(0)
    codes = random.integers(-8, 8, (4, 32, 128)).astype(jnp.int4)
    scales = random.uniform(0, 0.03, (4, 1, 128)).astype(np.float32)

    def step(state: jax.Array, _: None) -> tuple[jax.Array, None]:
        return jnp.tanh(state @ (jnp.asarray(codes).astype(np.float32) * scales).reshape(128, 128)), None

    assert_agrees(jax.jit(lambda x: lax.scan(step, x, length=20)[0]), random.normal(size=128).astype(np.float32))
