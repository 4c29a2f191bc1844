"""How JAX finds and chooses the plugin. Each case needs a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import thunkrt_jax

OLDER = "jax.__version__ = '0.9.2'; "
NEWER = "jax.__version__ = '9.9.9.dev1'; "


def python(code: str, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"} | variables
    command = [sys.executable, "-c", f"import jax; {code}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_the_variable_selects_the_plugin_quietly() -> None:
    done = python("x = jax.numpy.arange(3) * 2; print(x.device, x)", JAX_PLATFORMS="thunkrt")
    assert (done.returncode, done.stdout, done.stderr) == (0, "ThunkrtDevice(id=0) [0 2 4]\n", "")


@pytest.mark.parametrize(
    "variables", [{"JAX_NUM_CPU_DEVICES": "3"}, {"XLA_FLAGS": "--xla_force_host_platform_device_count=3"}], ids=str
)
def test_there_are_as_many_devices_as_the_cpu_back_end_has(variables: dict[str, str]) -> None:
    assert python("print(jax.devices('thunkrt')[-1])", **variables).stdout == "ThunkrtDevice(id=2)\n"


def test_installing_leaves_the_default_alone() -> None:
    done = python("print(jax.numpy.ones(1).device not in jax.devices('thunkrt'), jax.devices('thunkrt'))")
    assert (done.returncode, done.stdout) == (0, "True [ThunkrtDevice(id=0)]\n")


def test_an_older_version_is_refused_only_to_those_who_ask_for_the_plugin() -> None:
    done = python(OLDER + "print(jax.numpy.ones(1)); jax.devices('thunkrt')")
    assert done.stdout == "[1.]\n"
    assert "and this is JAX 0.9.2. Upgrade JAX" in done.stderr


def test_an_older_version_can_be_tried() -> None:
    done = python(OLDER + "print(jax.devices())", JAX_PLATFORMS="thunkrt", THUNKRT_ALLOW_UNTESTED_JAX="1")
    assert done.stdout == "[ThunkrtDevice(id=0)]\n"


def test_a_newer_version_warns_once_and_only_those_who_use_the_plugin() -> None:
    code = """import sys
print(jax.numpy.ones(1) * 2, file=sys.stderr)
x = jax.device_put(3, jax.devices("thunkrt")[0])
print(x * 2, x + 2)
"""
    done = python(NEWER + code)
    assert done.stdout == "6 5\n"
    assert done.stderr.startswith("[2.]\n") and done.stderr.count("It has passed a quick self-check") == 1


def test_a_newer_version_that_fails_the_self_check_is_refused() -> None:
    code = "jax.debug.callback = lambda *_, **__: None; jax.numpy.ones(2) * 2"
    assert "its self-check failed: a program gave" in python(NEWER + code, JAX_PLATFORMS="thunkrt").stderr


def test_a_bad_thread_count_is_named() -> None:
    assert 'THUNKRT_THREADS is "0"' in python("jax.devices()", JAX_PLATFORMS="thunkrt", THUNKRT_THREADS="0").stderr


def test_with_the_limits_raised_a_want_of_memory_is_still_an_error() -> None:
    limits = "tensor-bytes=256TiB,arena-bytes=1024TiB"
    done = python("jax.numpy.ones((2**22, 2**23))", JAX_PLATFORMS="thunkrt", THUNKRT_LIMITS=limits)
    assert "RESOURCE_EXHAUSTED: out of memory" in done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the size of the process is read from /proc")
def test_a_call_that_is_refused_its_memory_keeps_its_donated_argument() -> None:
    code = """import resource
from pathlib import Path
function = jax.jit(lambda x: (x + 1, jax.numpy.full(1 << 26, x[0])), donate_argnums=0)
x = function(jax.numpy.ones(4))[0]
size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + (1 << 27),) * 2)
try:
    function(x)
except ValueError as error:
    print("out of memory" in str(error), x)
"""
    assert python(code, JAX_PLATFORMS="thunkrt").stdout == "True [2. 2. 2. 2.]\n"


def test_the_persistent_cache_keeps_back_ends_apart_and_serves_programs_with_callbacks(tmp_path: Path) -> None:
    code = """import numpy as np
jax.monitoring.register_event_listener(lambda name, **_: name.endswith("cache_hits") and print("hit"))
print(jax.jit(lambda x: (x * np.arange(1000.0)).sum())(2.0))
jax.jit(lambda x: jax.debug.print("{}", x))(3)
"""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    runs = [python(code, JAX_PLATFORMS=name, **cache) for name in ("cpu", "thunkrt", "thunkrt")]
    assert [done.stdout for done in runs] == ["999000.0\n3\n"] * 2 + ["hit\n999000.0\nhit\n3\n"]
    assert runs[1].stderr == runs[2].stderr == ""


def test_another_build_of_the_plugin_has_other_cache_keys(tmp_path: Path) -> None:
    other = tmp_path / "other.so"
    other.write_bytes(thunkrt_jax.LIBRARY.read_bytes() + b"\0")
    code = """import pathlib, thunkrt_jax
thunkrt_jax.LIBRARY = pathlib.Path({!r})
jax.jit(lambda x: x + 1)(1)
"""
    cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "cache"), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    for library in thunkrt_jax.LIBRARY, other:
        python(code.format(str(library)), JAX_PLATFORMS="thunkrt", **cache)
    assert len(list((tmp_path / "cache").glob("*-cache"))) == 2
