"""Runs the Python callbacks of compiled programs. src/callback.rs is the other side."""

from __future__ import annotations

import ctypes
import secrets
import traceback
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

TARGET = "thunkrt_python_callback"

_Finish = ctypes.PYFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t)
_Dispatcher = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.POINTER(ctypes.c_void_p), _Finish, ctypes.c_void_p)

_by_number: weakref.WeakValueDictionary[int, Callback] = weakref.WeakValueDictionary()


class Callback:
    """A function of arrays that a program can call by its number, for as long as this object lives."""

    def __init__(self, function: Callable[..., Sequence[Any]], operands: Sequence[Any], results: Sequence[Any]) -> None:
        self.function = function
        self.operands = list(operands)
        self.results = list(results)
        # It is random so that a program that another process saved cannot reach some other function.
        self.number = secrets.randbits(63)
        _by_number[self.number] = self

    def __call__(self, addresses: Any) -> None:
        import jax

        values = self.function(*(_view(addresses[i], aval).copy() for i, aval in enumerate(self.operands)))
        if len(values) != len(self.results):
            raise RuntimeError(f"the callback returned {len(values)} values, and {len(self.results)} were declared")
        for index, (value, aval) in enumerate(zip(values, self.results)):
            array = np.asarray(value)
            dtype = jax.dtypes.canonicalize_dtype(array.dtype)
            if (array.shape, dtype) != (aval.shape, aval.dtype):
                raise RuntimeError(
                    f"the callback's result {index} is {dtype}{list(array.shape)}, "
                    f"and {aval.dtype}{list(aval.shape)} was declared"
                )
            _view(addresses[len(self.operands) + index], aval)[...] = array


def _view(address: int, aval: Any) -> np.ndarray:
    if aval.size == 0:
        return np.empty(aval.shape, aval.dtype)
    memory = (ctypes.c_byte * (aval.size * aval.dtype.itemsize)).from_address(address)
    return np.frombuffer(memory, aval.dtype).reshape(aval.shape)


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
