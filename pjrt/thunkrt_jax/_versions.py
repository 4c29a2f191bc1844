"""Which versions of JAX the plugin runs on. An older one is refused, and a newer one is tried out before its first use."""

from __future__ import annotations

import os
import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

# `pjrt/check` tests both ends.
OLDEST_TESTED = "0.11.0"
NEWEST_TESTED = "0.12.2"

_first_use = threading.Lock()
_problem: str | None = None


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _is_overridden() -> bool:
    return os.environ.get("THUNKRT_ALLOW_UNTESTED_JAX") == "1"


def _situation() -> str:
    return f"thunkrt's plugin is tested with JAX {OLDEST_TESTED} to {NEWEST_TESTED}, and this is JAX {jax.__version__}"


def refuse_older() -> None:
    if _numbers(jax.__version__) < _numbers(OLDEST_TESTED) and not _is_overridden():
        raise RuntimeError(f"{_situation()}. Upgrade JAX, or set THUNKRT_ALLOW_UNTESTED_JAX=1 to try this version.")


def try_newer(device: Any) -> None:
    """Called before each compilation for the plugin, so that those who do not use it neither wait nor are warned."""
    global _problem
    # The lock is never released. The self-check's own compilations find it taken.
    if _numbers(jax.__version__) > _numbers(NEWEST_TESTED) and not _is_overridden() and _first_use.acquire(False):
        try:
            # A new thread is outside the caller's traces and settings.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(_self_check, device).result()
        except Exception as error:
            _problem = f"{_situation()}, on which its self-check failed: {error}\nInstall jax=={NEWEST_TESTED}."
        else:
            advice = "It has passed a quick self-check. Set THUNKRT_ALLOW_UNTESTED_JAX=1 to skip that and this warning."
            warnings.warn(f"{_situation()}. {advice}", stacklevel=2)
    if _problem:
        raise RuntimeError(_problem)


def _self_check(device: Any) -> None:
    """Runs what the plugin adapts in JAX's modules, which is a closed-over array and an ordered callback, and a loop."""
    weights, seen = np.arange(512, dtype=np.float32).reshape(2, 256) % 3, list[float]()

    def function(x: Any) -> Any:
        total = jax.lax.fori_loop(0, 3, lambda _, total: total + (x @ weights).sum(), np.float32(0))
        jax.debug.callback(lambda value: seen.append(float(value)), total, ordered=True)
        return total

    x = np.array([1, 2], np.float32)
    found, expected = float(jax.jit(function)(jax.device_put(x, device))), float(3 * (x @ weights).sum())
    jax.effects_barrier()
    if [found, *seen] != [expected, expected]:
        raise RuntimeError(f"a program gave {found} and its callback saw {seen}, where both should be {expected}")
