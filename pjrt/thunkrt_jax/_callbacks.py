"""Runs the Python callbacks of compiled programs. src/callback.rs is the other side."""

from __future__ import annotations

import ctypes
import dataclasses
import itertools
import math
import secrets
import traceback
import weakref
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

TARGET = "thunkrt_python_callback"
# The compile option that gives the number of a program's first callback.
OPTION = "thunkrt_first_callback"

_Finish = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t)
_Dispatcher = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.POINTER(ctypes.c_void_p), _Finish, ctypes.c_void_p)

_by_number: weakref.WeakValueDictionary[int, Callback] = weakref.WeakValueDictionary()


class ArrayType(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype

    def view(self, address: int) -> np.ndarray:
        size = math.prod(self.shape) * self.dtype.itemsize
        if size == 0:
            return np.empty(self.shape, self.dtype)
        return np.frombuffer((ctypes.c_byte * size).from_address(address), self.dtype).reshape(self.shape)


@dataclasses.dataclass(eq=False)
class Callback:
    """A function of arrays that a program can call by its number, for as long as this object lives.

    A type of None stands for a token, which the function takes or returns and the program has no buffer for.
    """

    function: Callable[..., Sequence[Any]]
    operands: Sequence[ArrayType | None]
    results: Sequence[ArrayType | None]

    def __call__(self, addresses: Any) -> None:
        buffers = (addresses[index] for index in itertools.count())
        values = self.function(*[type_.view(next(buffers)).copy() if type_ else None for type_ in self.operands])
        # JAX's own wrapper has checked them against the declared shapes and types.
        for value, type_ in zip(values, self.results, strict=True):
            if type_:
                # A `float0` has no bytes.
                type_.view(next(buffers))[...] = value if value.itemsize else 0


class Buffer(np.ndarray):
    """What `buffer_callback` gives its function for each operand and result."""

    @property
    def writeable(self) -> bool:
        return self.flags.writeable


class ExecutionContext(NamedTuple):
    """What `buffer_callback` gives its function first."""

    stage: Any

    @property
    def stream(self) -> int:
        raise jax.errors.JaxRuntimeError("XLA FFI GPU context is not available: thunkrt runs on the CPU")


@dataclasses.dataclass(eq=False)
class BufferCallback(Callback):
    """A function that is given the program's own memory, first to read and then to write, and returns nothing."""

    # For each operand that a result starts as, the position of that result.
    aliases: Mapping[int, int]

    def __call__(self, addresses: Any) -> None:
        count = len(self.operands)
        buffers = []
        for index, type_ in enumerate(filter(None, [*self.operands, *self.results])):
            buffer = type_.view(addresses[count + self.aliases[index] if index in self.aliases else index]).view(Buffer)
            buffer.flags.writeable = index >= count
            buffers.append(buffer)
        self.function(*buffers)


def number(callbacks: Sequence[Callback]) -> int:
    """Gives the callbacks consecutive numbers, and returns the first."""
    # It is random so that a program that another process saved cannot reach some other function.
    first = secrets.randbits(62)
    _by_number.update(enumerate(callbacks, first))
    return first


@_Dispatcher
def _dispatch(number: int, addresses: Any, finish: Any, outcome: int) -> None:
    try:
        callback = _by_number.get(number)
        if callback is None:
            raise RuntimeError("the callback no longer exists: a saved executable does not keep its callbacks")
        callback(addresses)
    except BaseException:
        message = f"a Python callback failed:\n{traceback.format_exc()}".encode(errors="replace")
        finish(outcome, message, len(message))
    else:
        finish(outcome, None, 0)


def connect(library: Path) -> None:
    """Lets the library call back."""
    ctypes.CDLL(str(library)).thunkrt_set_callback_dispatcher(_dispatch)
