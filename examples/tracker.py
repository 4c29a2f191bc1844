"""Writes tracker.mlir, a JAX export whose arguments and results are trees. The manual's Python examples run it."""

from pathlib import Path
from typing import Any

import jax
import numpy as np


def tracker(params: Any, state: Any, measured: Any) -> Any:
    """An alpha-beta filter, which estimates a position and a speed from noisy positions."""
    predicted = state["position"] + state["speed"]
    error = measured - predicted
    state = {"position": predicted + params["alpha"] * error, "speed": state["speed"] + params["beta"] * error}
    return {"error": error, "state": state}


if __name__ == "__main__":
    # The file then holds no path of the machine that wrote it.
    jax.config.update("jax_traceback_in_locations_limit", 0)
    gain, point = np.float32(0), np.zeros(2, np.float32)
    exported = jax.export.export(jax.jit(tracker))(
        {"alpha": gain, "beta": gain}, {"position": point, "speed": point}, point
    )
    Path(__file__).with_suffix(".mlir").write_text(exported.mlir_module())
