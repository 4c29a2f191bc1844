"""Everything that the plugin takes from JAX's private modules, or changes in them.

Only `xla_bridge` is touched before the version has been checked. The one replacement passes other back ends through.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
from jax._src import xla_bridge

from . import _callbacks, _versions

# The name that selects the back end. Its platform is `cpu`, so JAX lowers for it as for its own CPU back end.
BACKEND = "thunkrt"
# The CPU back end has 0, so the plugin is the default only when it is asked for.
PRIORITY = -100


def register(library: Path) -> None:
    try:
        _versions.refuse_older()
        xla_bridge.register_plugin(BACKEND, priority=PRIORITY, library_path=str(library))
        _callbacks.connect(library)
        _adapt_modules_before_compiling()
    except Exception as error:
        problem = str(error)

        def refuse() -> None:
            raise RuntimeError(problem)

        # JAX would only log an error from here. From a factory it reaches whoever asks for this back end.
        xla_bridge.register_backend_factory(BACKEND, refuse, priority=PRIORITY, fail_quietly=True)
        return

    # JAX starts every installed back end unless it is told which, and ours must not trouble those who do not use it.
    registration = xla_bridge._backend_factories[BACKEND]
    registration.fail_quietly, registration.experimental = True, False

    # JAX puts the arguments of callbacks, and some constants of `scan`, on a CPU device. The first stays the default.
    platforms = (jax.config.jax_platforms or "").split(",")
    if BACKEND in platforms and "cpu" not in platforms:
        jax.config.update("jax_platforms", ",".join([*platforms, "cpu"]))


def _adapt_modules_before_compiling() -> None:
    from jax._src import compiler

    from . import _modules

    original = compiler.compile_or_get_cached
    signature = inspect.signature(original)

    @functools.wraps(original)
    def compile_or_get_cached(backend: Any, *args: Any, **kwargs: Any) -> Any:
        # Other back ends get their arguments as they came, whatever a later JAX makes of them.
        if BACKEND not in backend.platform_version:
            return original(backend, *args, **kwargs)
        _versions.try_newer(backend.devices()[0])
        call = signature.bind(backend, *args, **kwargs)
        given, host_callbacks = call.arguments, call.arguments["host_callbacks"]
        numbered: list[_callbacks.Callback] = []

        def numbering(index: int, operands: Sequence[Any], results: Sequence[Any]) -> int:
            numbered.append(_callback(host_callbacks[index], operands, results))
            return numbered[-1].number

        given["computation"] = _modules.adapt(given["computation"], numbering if host_callbacks else None)
        if numbered:
            # The executable keeps them alive. Their numbers end with the process, so the persistent cache is left out.
            return compiler.backend_compile_and_load(
                backend, given["computation"], given["executable_devices"], given["compile_options"], numbered
            )
        return original(*call.args, **call.kwargs)

    compiler.compile_or_get_cached = compile_or_get_cached


def _callback(function: Callable[..., Any], operands: Sequence[Any], results: Sequence[Any]) -> _callbacks.Callback:
    """JAX's function for a call with these MLIR types, made to run on any thread as it would on the present one."""
    from jax._src import config

    arrays = [_array_type(one) for one in [*operands, *results]]
    # JAX compiles again when one of these settings changes, so they are those of every caller.
    states = [config.config_states[name] for name in config.trace_context_names() if name in config.config_states]
    settings = {state: state.value for state in states}
    # A function may be lowered with 64-bit types, and compiled later without them.
    if any(one and jax.dtypes.canonicalize_dtype(one.dtype) != one.dtype for one in arrays):
        settings[config.enable_x64] = True

    def with_settings(*arguments: Any) -> Any:
        with contextlib.ExitStack() as stack:
            for state, value in settings.items():
                if state.value != value:
                    stack.enter_context(state(value))
            return function(*arguments)

    return _callbacks.Callback(with_settings, arrays[: len(operands)], arrays[len(operands) :])


def _array_type(type_: Any) -> _callbacks.ArrayType | None:
    """None for a token. A key is its words here, and a `float0` is a `bool`, as on the CPU back end."""
    from jax._src.interpreters import mlir
    from jaxlib.mlir import ir

    if not isinstance(type_, ir.RankedTensorType):
        return None
    dtypes = (dtype for dtype, make in mlir._dtype_to_ir_type.items() if make() == type_.element_type)
    return _callbacks.ArrayType(tuple(type_.shape), next(dtype for dtype in dtypes if dtype != jax.dtypes.float0))
