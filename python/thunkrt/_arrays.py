"""Converts the values that a run cannot read where they lie."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import ArgumentError

_KINDS = {"i": "int", "u": "uint", "f": "float"}
# NumPy's default types, and what JAX narrows them to.
_NARROWED = {"float64": "float32", "complex128": "complex64", "int64": "int32", "uint64": "uint32"}
# The kinds of input that Python's own numbers may go to, since those have no width. `bfloat16` is of kind V.
_WEAK = {"b": "b", "i": "iufcV", "u": "iufcV", "f": "fcV", "c": "c"}


def dtype_of(name: str) -> np.dtype[Any]:
    """NumPy has no `bf16`. It is that of ml_dtypes, which JAX uses, or without that package two opaque bytes."""
    if name == "bf16":
        try:
            import ml_dtypes
        except ImportError:
            return np.dtype("V2")
        return np.dtype(ml_dtypes.bfloat16)
    return np.dtype(_KINDS[name[0]] + name[1:] if name[0] in _KINDS else name)


def convert(value: Any, wanted: np.dtype[Any], label: str) -> NDArray[Any]:
    """A dense array in the machine's byte order. It has the wanted type if JAX would convert it, and else its own."""
    try:
        array = np.asarray(value)
        dtype = array.dtype.newbyteorder("=")
        is_weak = not hasattr(value, "dtype") and wanted.kind in _WEAK.get(dtype.kind, "")
        if is_weak or _NARROWED.get(dtype.name) == wanted.name:
            dtype = wanted
            if wanted.kind in "iu" and array.size:
                for extreme in int(array.min()), int(array.max()):
                    if not np.iinfo(wanted).min <= extreme <= np.iinfo(wanted).max:
                        raise ValueError(f"{extreme} does not fit in {wanted}")
        return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{label}: {error}") from None
