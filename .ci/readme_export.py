"""Runs the README's export, and checks that the binary computes what JAX does from it."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np


def main() -> None:
    readme = (Path(__file__).resolve().parent.parent / "README.md").read_text()
    (snippet,) = re.findall(r"```python\n(import jax.*?)```", readme, re.DOTALL)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        names: dict[str, Any] = {}
        exec(snippet, names)  # noqa: S102
        observation = np.linspace(-0.2, 0.3, 12, dtype=np.float32)
        np.save("observation.npy", observation)
        command = [sys.argv[1], "run", "policy.mlir", "--inputs", "observation.npy", "--output", "action.npz"]
        subprocess.run(command, check=True)
        with np.load("action.npz") as results:
            np.testing.assert_allclose(results["arr_0"], names["policy"](observation), atol=1e-5)
    print("the README's export gives JAX's result")


if __name__ == "__main__":
    main()
