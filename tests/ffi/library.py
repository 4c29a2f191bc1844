"""The handlers of handlers.cc as a library for JAX would offer them. `check` builds them in the current folder."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src.core import abstract_token

PATH = Path("libhandlers.so").resolve()
C = ctypes.CDLL(str(PATH))
C.CounterId.restype = C.CounterInfo.restype = ctypes.c_void_p

COUNTER_TYPE = {"type_id": jax.ffi.pycapsule(C.CounterId()), "type_info": jax.ffi.pycapsule(C.CounterInfo())}
COUNT = {"instantiate": jax.ffi.pycapsule(C.MakeCounter), "execute": jax.ffi.pycapsule(C.Count)}

# These are registered before JAX starts its back ends, as when a library is imported, and the rest after.
jax.ffi.register_ffi_type("counter", COUNTER_TYPE)
jax.ffi.register_ffi_target("Scale", jax.ffi.pycapsule(C.Scale))

(OURS, *_), (THEIRS, *_) = jax.devices("thunkrt"), jax.devices("cpu")

# JAX itself refuses a handler with a state any earlier.
jax.ffi.register_ffi_target("count", COUNT)
SYMBOLS = ["Describe", "Probe", "AddPosition", "AddPositionLater", "Identify", "ReverseBytes"]
for symbol in [*SYMBOLS, "SquareAndWait", "SquareInTasks"]:
    jax.ffi.register_ffi_target(symbol, jax.ffi.pycapsule(getattr(C, symbol)))


class Hashable(dict[str, Any]):
    """JAX hashes the values of a dictionary that is an attribute."""

    def __hash__(self) -> int:  # type: ignore[override]
        return len(self)


TEXT = jax.ShapeDtypeStruct([2000], np.uint8)
CUBE = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
NUMBER_TYPES = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64"]
ATTRIBUTES = {
    **{name: np.array(-3).astype(name)[()] for name in NUMBER_TYPES},
    **{f"{name}_array": np.array([1, -2, 3]).astype(name) for name in NUMBER_TYPES},
    # JAX cannot lower one that needs all its bits.
    "uint64": np.uint64(1 << 62),
    "Upper": True,
    "empty": np.zeros(0, np.int32),
    "infinite": np.float32("-inf"),
    "nested": {"deeper": Hashable(pi=np.float32(np.pi)), "flag": False, "name": "inner"},
    "plain_float": 0.1,
    "plain_integer": 7,
    "splat": np.full(5, 0.5, np.float32),
    "text": 'a "quoted"\n\\ text \u00e9',
}


def like(target: str, x: Any, **options: Any) -> Callable[..., Any]:
    """A call whose result has the type of `x`."""
    return jax.ffi.ffi_call(target, jax.ShapeDtypeStruct(x.shape, x.dtype), **options)


def scale(x: Any, factor: float = 2.0) -> Any:
    return like("Scale", x)(x, factor=np.float32(factor))


def count(start: int = 5, target: str = "count") -> Any:
    return jax.ffi.ffi_call(target, jax.ShapeDtypeStruct([], np.int32), has_side_effect=True)(start=np.int32(start))


def everything(x: Any) -> Any:
    """Has attributes of every kind, tokens, layouts and an alias."""
    describe = jax.ffi.ffi_call("Describe", [TEXT, abstract_token], input_layouts=[(2, 0, 1), None, None])
    text, _ = describe(x, jax.lax.create_token(), x[0] > 5, **ATTRIBUTES)
    moved = like("AddPosition", x, input_layouts=[(1, 2, 0)], output_layouts=(2, 0, 1))(x, in_place=False)
    layout = (0, 2, 1)
    update = like("AddPosition", x, input_layouts=[layout], output_layouts=layout, input_output_aliases={0: 0})
    return text, moved, update(x, in_place=True), x + 1


def on_xla(function: Callable[..., Any], *arguments: Any) -> Any:
    with jax.default_device(THEIRS):
        return jax.jit(function)(*arguments)


def assert_same(found: Any, expected: Any) -> None:
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        if theirs.shape == TEXT.shape:
            assert bytes(np.asarray(ours)).strip() == bytes(np.asarray(theirs)).strip()
            assert b"wrong" not in bytes(np.asarray(ours))
        np.testing.assert_array_equal(np.asarray(ours), np.asarray(theirs), strict=True)
