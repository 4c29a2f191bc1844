"""Registers thunkrt as a back end of JAX. Select it with `JAX_PLATFORMS=thunkrt`; nothing need be imported."""

from __future__ import annotations

from pathlib import Path

LIBRARY = Path(__file__).with_name("libthunkrt_pjrt.so")


def initialize() -> None:
    """The entry point that JAX calls before it starts its back ends."""
    from . import _jax_internals

    _jax_internals.register(LIBRARY)
