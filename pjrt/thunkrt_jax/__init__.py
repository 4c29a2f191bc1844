"""Registers thunkrt as a back end of JAX. Select it with `JAX_PLATFORMS=thunkrt`; nothing need be imported."""

from __future__ import annotations

import os
from pathlib import Path

TESTED_JAX_VERSIONS = ("0.12.1",)
LIBRARY = Path(__file__).with_name("libthunkrt_pjrt.so")


def initialize() -> None:
    """The entry point that JAX calls before it starts its back ends."""
    from . import _jax_internals

    _jax_internals.register(LIBRARY, _check_version)


def _check_version() -> None:
    import jax

    if jax.__version__ not in TESTED_JAX_VERSIONS and os.environ.get("THUNKRT_ALLOW_UNTESTED_JAX") != "1":
        raise RuntimeError(
            f"thunkrt's plugin is tested with JAX {', '.join(TESTED_JAX_VERSIONS)}, and this is JAX {jax.__version__}. "
            f"Install jax=={TESTED_JAX_VERSIONS[-1]}, or set THUNKRT_ALLOW_UNTESTED_JAX=1 to try this version."
        )
