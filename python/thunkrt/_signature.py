"""What a program takes and gives."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Port:
    """An input or an output. In `shape`, an open dimension is its name or None, and an unknown rank is None."""

    name: str | None
    dtype: np.dtype[Any]
    shape: tuple[int | str | None, ...] | None
    frozen: bool
    donated: bool
    #: The position of the output that is fed back to it.
    fed_by: int | None
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


@dataclass(frozen=True)
class Signature:
    """The inputs and outputs of a program, in order."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    def __repr__(self) -> str:
        return f"({', '.join(map(str, self.inputs))}) -> ({', '.join(map(str, self.outputs))})"
