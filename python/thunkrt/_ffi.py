"""Handlers that were written for `jax.ffi`, in the forms that JAX takes them in."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable, Mapping
from typing import Any

from . import _native
from ._errors import ArgumentError

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)

# An executable can outlive what it was loaded with, so every object that an address came from is kept, as in JAX.
_owners: dict[int, object] = {}


def _address(value: Any) -> int:
    if type(value).__name__ == "PyCapsule":
        address = _capsule_pointer(value, _capsule_name(value))
    elif isinstance(value, ctypes._CFuncPtr | ctypes.c_void_p):  # type: ignore[attr-defined]
        address = ctypes.cast(value, ctypes.c_void_p).value
    else:
        raise ArgumentError(f"expected a capsule, or a function or a `c_void_p` of ctypes, not {type(value).__name__}")
    if not address:
        raise ArgumentError("the address is null")
    _owners.setdefault(address, value)
    return int(address)


def register_ffi_type(registration: Mapping[str, Any]) -> None:
    """Registers the type of a handler's state for the whole process, before a program that uses it is loaded.

    `registration` has the `type_id` and the `type_info` that `jax.ffi.register_ffi_type` takes.
    """
    if "type_id" not in registration:
        raise ArgumentError("the registration of a type needs a `type_id`")
    info = registration.get("type_info")
    _native.Handlers.register_type(_address(registration["type_id"]), None if info is None else _address(info))


def handlers(targets: Mapping[str, Any], libraries: Iterable[str | os.PathLike[str]]) -> _native.Handlers:
    found = _native.Handlers()
    for library in [libraries] if isinstance(libraries, str | os.PathLike) else libraries:
        found.add_library(library)
    for target, handler in targets.items():
        stages = handler if isinstance(handler, Mapping) else {"execute": handler}
        found.add(target, {stage: _address(function) for stage, function in stages.items()})
    return found
