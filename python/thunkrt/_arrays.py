"""Converts the values that a run cannot read where they lie."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError

_KINDS = {"i": "int", "u": "uint", "f": "float", "bf": "bfloat"}
# NumPy's default types, and what JAX narrows them to.
_NARROWED = {"float64": "float32", "complex128": "complex64", "int64": "int32", "uint64": "uint32"}
# The kinds of input that Python's own numbers may go to, since those have no width. `bfloat16` is of kind V.
_WEAK = {"b": "b", "i": "iufcV", "u": "iufcV", "f": "fcV", "c": "c"}


def dtype_of(name: str) -> np.dtype[Any]:
    """NumPy lacks `bf16` and the small types. They are those of ml_dtypes, as in JAX, or without it opaque bytes."""
    kind, bits, layout = re.split(r"(\d+)", name, maxsplit=1) if name != "bool" else (name, "", "")
    name = _KINDS.get(kind, kind) + bits + (layout and f"_{layout}")
    if kind != "bf" and not layout and bits not in ("2", "4"):
        return np.dtype(name)
    try:
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))
    except (ImportError, AttributeError):
        return np.dtype("V2" if kind == "bf" else "V1")


def _limits(dtype: np.dtype[Any]) -> range | None:
    """The values of an integer type. The kind of `int4` is V, so this goes by the name."""
    match = re.fullmatch(r"(u?)int(\d+)", dtype.name)
    if match is None:
        return None
    count = 1 << int(match[2])
    return range(count) if match[1] else range(-count // 2, count // 2)


def convert(value: Any, wanted: np.dtype[Any], label: str) -> NDArray[Any]:
    """A dense array in the machine's byte order. It has the wanted type if JAX would convert it, and else its own."""
    try:
        array = np.asarray(value)
        dtype = array.dtype.newbyteorder("=")
        limits = _limits(wanted)
        is_weak = not hasattr(value, "dtype") and ("i" if limits is not None else wanted.kind) in _WEAK.get(
            dtype.kind, ""
        )
        if is_weak or _NARROWED.get(dtype.name) == wanted.name:
            dtype = wanted
            if limits is not None and array.size:
                for extreme in int(array.min()), int(array.max()):
                    if extreme not in limits:
                        raise ValueError(f"{extreme} does not fit in {wanted}")
        return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{label}: {error}") from None
