"""How JAX finds and chooses the plugin. Each case needs a process of its own."""

import os
import subprocess
import sys

UNTESTED = "jax.__version__ = '9.9.9'; "


def python(code: str, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"} | variables
    command = [sys.executable, "-c", f"import jax; {code}"]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_the_variable_selects_the_plugin_quietly() -> None:
    done = python("print(jax.default_backend(), jax.numpy.arange(3) * 2)", JAX_PLATFORMS="thunkrt")
    assert (done.returncode, done.stdout, done.stderr) == (0, "thunkrt [0 2 4]\n", "")


def test_installing_leaves_the_default_alone() -> None:
    done = python("print(jax.default_backend() != 'thunkrt', jax.devices('thunkrt'))")
    assert (done.returncode, done.stdout) == (0, "True [ThunkrtDevice(id=0)]\n")


def test_an_untested_version_is_refused_only_to_those_who_ask_for_the_plugin() -> None:
    done = python(UNTESTED + "print(jax.numpy.ones(1)); jax.devices('thunkrt')")
    assert done.stdout == "[1.]\n"
    assert "tested with JAX 0.12.1, and this is JAX 9.9.9" in done.stderr


def test_an_untested_version_can_be_tried() -> None:
    done = python(UNTESTED + "print(jax.default_backend())", JAX_PLATFORMS="thunkrt", THUNKRT_ALLOW_UNTESTED_JAX="1")
    assert done.stdout == "thunkrt\n"


def test_a_bad_thread_count_is_named() -> None:
    assert 'THUNKRT_THREADS is "0"' in python("jax.devices()", JAX_PLATFORMS="thunkrt", THUNKRT_THREADS="0").stderr


def test_with_the_limits_raised_a_want_of_memory_is_still_an_error() -> None:
    limits = "tensor-bytes=256TiB,arena-bytes=1024TiB"
    done = python("jax.numpy.ones((2**22, 2**23))", JAX_PLATFORMS="thunkrt", THUNKRT_LIMITS=limits)
    assert "RESOURCE_EXHAUSTED: out of memory" in done.stderr
