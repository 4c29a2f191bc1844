"""Builds the Rust library with Cargo and puts it in the package. THUNKRT_PJRT_LIBRARY names one that is built."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


def build_library() -> Path:
    if prebuilt := os.environ.get("THUNKRT_PJRT_LIBRARY"):
        if not Path(prebuilt).is_absolute():
            raise SystemExit("THUNKRT_PJRT_LIBRARY must be an absolute path")
        return Path(prebuilt)
    cargo = shutil.which(os.environ.get("CARGO", "cargo"))
    if cargo is None:
        raise SystemExit("building thunkrt's plugin needs Rust, and `cargo` was not found")
    command = [cargo, "build", "--release", "--package", "thunkrt-pjrt", "--message-format=json-render-diagnostics"]
    output = subprocess.run(command, cwd=Path(__file__).parent, check=True, stdout=subprocess.PIPE).stdout
    messages = map(json.loads, output.splitlines())
    return next(
        Path(message["filenames"][0])
        for message in messages
        if message["reason"] == "compiler-artifact" and message["target"]["name"] == "thunkrt_pjrt"
    )


class BuildWithLibrary(build_py):
    def run(self) -> None:
        super().run()
        shutil.copy(build_library(), Path(self.build_lib, "thunkrt_jax", "libthunkrt_pjrt.so"))


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class WheelForAnyPython(bdist_wheel):
    """The library depends on the platform, and does not link to Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(distclass=NativeDistribution, cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": WheelForAnyPython})
