"""Loading a program, and what is done with it besides calling it."""

from __future__ import annotations

import functools
import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from . import _ffi, _native
from ._errors import ArgumentError
from ._latencies import Latencies
from ._signature import Signature

Source: TypeAlias = str | os.PathLike[str] | bytes
# A name or a position. The type is not narrower, since that of a mapping's keys must match exactly.
Key: TypeAlias = Any

# Graphviz takes minutes over a graph of thousands of thunks, which nobody could read either.
_DRAWING_SECONDS = 10


class Runner(_native.Runner):
    """Runs a program for one thread at a time, and keeps its state from call to call.

    `runner[name]` reads an input that it holds. `runner[name] = value` sets one, which calls may then leave out.
    """

    # Python would otherwise iterate over it by subscripts.
    __iter__ = None


class Executable(_native.Executable):
    """A compiled program. Calling it gives its result, or the `Results` if it has several. Any threads may share it."""

    def runner(self, *, timeout: float | None = None, report_deadline_only: bool = False) -> Runner:
        """A runner whose state starts as zeros.

        A run that takes over `timeout` seconds raises DeadlineMissed, or with `report_deadline_only` is only counted.
        """
        return Runner(self, timeout, report_deadline_only)

    def bench(
        self, inputs: Mapping[Key, Any] | None = None, *, seconds: float = 1.0, runs: int | None = None
    ) -> Latencies:
        """Times runs with no Python between them, for `seconds` or else `runs` times. State moves on from run to run.

        `inputs` has the arguments by name or position.
        """
        if runs is not None and runs < 1:
            raise ArgumentError(f"`runs` cannot be {runs}")
        runner = self.runner()
        for key, value in (inputs or {}).items():
            runner[key] = value
        return runner._bench(seconds, runs)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes what `to_bytes` gives. If that fails, the old file is left as it was."""
        target = Path(path).resolve()
        with tempfile.TemporaryDirectory(dir=target.parent) as folder:
            written = Path(folder, target.name)
            written.write_bytes(self.to_bytes())
            written.replace(target)

    def __repr__(self) -> str:
        return f"<thunkrt.Executable {self.name}{self.signature}>"

    def _repr_svg_(self) -> str | None:
        """A notebook shows this picture of the thunks, or without Graphviz the text above."""
        if not shutil.which("dot"):
            return None
        try:
            drawn = subprocess.run(
                ["dot", "-Tsvg"], input=self.dot().encode(), capture_output=True, check=True, timeout=_DRAWING_SECONDS
            )
        except subprocess.SubprocessError:
            return None
        return drawn.stdout.decode()


@functools.cache
def _pool(threads: int | None) -> _native.Pool:
    """Programs share their threads, so that loading many starts no more."""
    return _native.Pool(threads)


# A child of `fork` has none of its parent's workers.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _limits(limits: Mapping[str, int | str] | None) -> str:
    return ",".join(f"{name}={value}" for name, value in (limits or {}).items())


def _length(length: int) -> int:
    if length < 0:
        raise ArgumentError(f"a dimension cannot have the length {length}")
    return length


def signature(source: Source, *, limits: Mapping[str, int | str] | None = None) -> Signature:
    """What a program takes and gives, without compiling it. The dimensions that it leaves open have their names."""
    return _native.Program(source, _limits(limits), True, False).signature()


def load(
    source: Source,
    *,
    shapes: Mapping[Key, Sequence[int]] | None = None,
    dims: Mapping[str, int] | None = None,
    freeze: Mapping[Key, Any] | None = None,
    feed_back: Mapping[Key, Key] | None = None,
    threads: int | None = None,
    native_code: bool = True,
    drop_callbacks: bool = False,
    ffi: Mapping[str, Any] | None = None,
    ffi_libraries: Sequence[str | os.PathLike[str]] = (),
    limits: Mapping[str, int | str] | None = None,
) -> Executable:
    """Compiles an ONNX model, a JAX export or a saved executable, from a path or from bytes.

    Args:
        shapes: The shapes of inputs that have open dimensions.
        dims: The lengths of open dimensions, by their names.
        freeze: Values for inputs, or for trees of them, that are compiled in as constants.
        feed_back: For each output or tree of them, the input that it becomes in a runner's next call.
        threads: How many threads work on a run, the caller included. The default is every core.
        native_code: Whether to generate machine code.
        drop_callbacks: Whether to drop the Python callbacks that return no data, such as `jax.debug.print`.
        ffi: For each custom call, its handler as `jax.ffi.register_ffi_target` takes it, or as a function of ctypes.
        ffi_libraries: Shared libraries that register their own handlers, with `XLA_FFI_REGISTER_HANDLER`.
        limits: Other bounds on the program's size, as in `{"tensor-bytes": "32GiB"}`.
    """
    if threads is not None and threads < 1:
        raise ArgumentError(f"`threads` counts the caller, so it cannot be {threads}")
    program = _native.Program(source, _limits(limits), native_code, drop_callbacks)
    program.handlers(_ffi.handlers(ffi or {}, ffi_libraries))
    for key, shape in (shapes or {}).items():
        program.shape(key, [_length(length) for length in shape])
    for name, length in (dims or {}).items():
        program.dimension(name, _length(length))
    for key, value in (freeze or {}).items():
        program.freeze(key, value)
    for output, key in (feed_back or {}).items():
        program.feed_back(output, key)
    try:
        executable = Executable(program, _pool(threads))
    except ArgumentError as error:
        # The library's advice names the flags of the command.
        if program.is_open():
            raise ArgumentError(f"{error}\nIn Python, open dimensions are given by `dims=` and `shapes=`") from None
        raise
    for warning in executable._warnings():
        warnings.warn(warning, stacklevel=2)
    return executable
