"""Gives the plugin the handlers and types that are registered with `jax.ffi`. src/ffi.rs is the other side."""

from __future__ import annotations

import ctypes
from pathlib import Path
from typing import Any

_STAGES = ("instantiate", "prepare", "initialize", "execute")

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _pointer(capsule: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(None if capsule is None else _capsule_pointer(capsule, _capsule_name(capsule)))


class Registry:
    """Its methods take the arguments of jaxlib's functions, once those have accepted them."""

    def __init__(self, library: Path) -> None:
        self._plugin = ctypes.CDLL(str(library))

    def add_target(self, fn_name: Any, fn: Any, platform: str, api_version: int = 0, *_: Any, **__: Any) -> None:
        if platform.lower() in ("host", "cpu"):
            stages = {} if api_version == 0 else fn if isinstance(fn, dict) else {"execute": fn}
            name = fn_name.encode() if isinstance(fn_name, str) else fn_name
            self._plugin.thunkrt_register_ffi_target(name, *[_pointer(stages.get(stage)) for stage in _STAGES])

    def add_type(self, type_name: str, type_id: Any, *_: Any, **__: Any) -> None:
        parts = type_id if isinstance(type_id, dict) else {"type_id": type_id}
        self._plugin.thunkrt_register_ffi_type(_pointer(parts["type_id"]), _pointer(parts.get("type_info")))
