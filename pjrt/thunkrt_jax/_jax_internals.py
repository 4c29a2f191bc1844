"""Everything that the plugin takes from JAX's private modules, or changes in them.

Only `xla_bridge` is touched before the version has been checked. Each replacement passes other back ends through.
"""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
from jax._src import xla_bridge

from . import _callbacks, _ffi, _versions

if TYPE_CHECKING:
    from ._modules import Call

# The name that selects the back end. Its platform is `cpu`, so JAX lowers for it as for its own CPU back end.
BACKEND = "thunkrt"
# The CPU back end has 0, so the plugin is the default only when it is asked for.
PRIORITY = -100


def register(library: Path) -> None:
    try:
        _versions.refuse_older()
        xla_bridge.register_plugin(
            BACKEND,
            priority=PRIORITY,
            library_path=str(library),
            options=lambda: {"device_count": _device_count(), "library": str(library)},
        )
        _callbacks.connect(library)
        _hide_replacements()
        _follow_ffi_registrations(library)
        _adapt_modules_before_compiling()
        _stand_in_for_the_partitioner()
        _exchange_by_dlpack()
        _describe_programs()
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


def _device_count() -> int:
    """As many as JAX's own CPU back end has."""
    from jaxlib import xla_client

    if (count := xla_bridge.num_cpu_devices.value) >= 0:
        return count
    # New options hold what XLA has read from `XLA_FLAGS`.
    return xla_client.CompileOptions().executable_build_options.debug_options.xla_force_host_platform_device_count


def _is_ours(backend: Any) -> bool:
    return BACKEND in getattr(backend, "platform_version", "")


def _replaces(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """Puts a function in place of one of JAX's. It is given the original and then the arguments."""
    original = getattr(owner, name)

    def replace(function: Callable[..., Any]) -> None:
        setattr(owner, name, functools.wraps(original)(lambda *args, **kwargs: function(original, *args, **kwargs)))

    return replace


def _hide_replacements() -> None:
    """They stand among JAX's own frames, and must not be taken for the user's code in tracebacks and locations."""
    from jax._src import source_info_util, traceback_util

    source_info_util.register_exclusion(__file__)
    traceback_util.register_exclusion(__file__)


def _with_overrides(options: Any, overrides: dict[str, Any]) -> Any:
    options = copy.deepcopy(options)
    options.env_option_overrides = list((dict(options.env_option_overrides) | overrides).items())
    return options


def _follow_ffi_registrations(library: Path) -> None:
    """JAX holds them back until its own CPU back end starts, which is later, and then sends them all this way."""
    from jaxlib import _jax

    registry = _ffi.Registry(library)

    @_replaces(_jax, "register_custom_call_target")
    def register_target(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        original(*args, **kwargs)
        registry.add_target(*args, **kwargs)

    @_replaces(_jax, "register_custom_type")
    def register_type(original: Callable[..., None], *args: Any, **kwargs: Any) -> None:
        # XLA goes first, so that the type has the id that it gives.
        original(*args, **kwargs)
        registry.add_type(*args, **kwargs)


def _adapt_modules_before_compiling() -> None:
    from jax._src import cache_key, compiler

    from . import _modules, _ports

    signature = inspect.signature(compiler.compile_or_get_cached)

    @_replaces(compiler, "compile_or_get_cached")
    def compile_or_get_cached(original: Any, backend: Any, *args: Any, **kwargs: Any) -> Any:
        # Other back ends get their arguments as they came, whatever a later JAX makes of them.
        if not _is_ours(backend):
            return original(backend, *args, **kwargs)
        _versions.try_newer(backend.devices()[0])
        call = signature.bind(backend, *args, **kwargs)
        given, functions = call.arguments, call.arguments["host_callbacks"]
        count = given["compile_options"].num_partitions
        module, ports, calls = _modules.adapt(given["computation"], count, bool(functions))
        with module.context:
            callbacks = [_callback(functions[one.function], one) for one in calls]
        overrides: dict[str, Any] = {_ports.OPTION: ports} if ports else {}
        if callbacks:
            overrides[_callbacks.OPTION] = _callbacks.number(callbacks)
        if overrides:
            given["compile_options"] = _with_overrides(given["compile_options"], overrides)
        given["computation"], given["host_callbacks"] = module, ()
        executable = original(*call.args, **call.kwargs)
        executable.keep_alive(callbacks)
        return executable

    @_replaces(cache_key, "_hash_serialized_compile_options")
    def hash_options(original: Any, hasher: Any, options: Any, *args: Any, **kwargs: Any) -> Any:
        # The numbers of the callbacks differ each time, and an executable is given them again as it is loaded.
        if _callbacks.OPTION in dict(options.env_option_overrides):
            options = _with_overrides(options, {_callbacks.OPTION: 0})
        return original(hasher, options, *args, **kwargs)


def _stand_in_for_the_partitioner() -> None:
    """XLA's partitioner calls Python for `inspect_array_sharding` and `custom_partitioning`, and it does not run here."""
    from jax._src import core, custom_partitioning
    from jax._src.interpreters import mlir
    from jaxlib import xla_client

    from . import _modules

    @_replaces(xla_client, "encode_inspect_sharding_callback")
    def encode(original: Any, inspector: Any) -> bytes:
        key = original(inspector)
        _modules.inspectors[key] = inspector
        return key

    def lower(context: Any, *values: Any, **parameters: Any) -> Any:
        if not _is_ours(context.module_context.backend):
            return custom_partitioning._custom_partitioning_lowering_rule(context, *values, **parameters)
        # The tensors are whole, so the function itself applies.
        return mlir.lower_fun(core.jaxpr_as_fun(parameters["call"]), multiple_results=True)(context, *values)

    mlir.register_lowering(custom_partitioning.custom_partitioning_p, lower)


def _exchange_by_dlpack() -> None:
    """JAX takes DLPack's CPU to be its own back end, but the plugin's devices reach the same memory."""
    from jax._src import dlpack
    from jaxlib import _jax

    def counterpart(device: Any, of: Any) -> Any:
        """The plugin's device with the same number, if `of` is the plugin's and `device` is a CPU."""
        is_shared = _is_ours(getattr(of, "client", None)) and device is not None and device.platform == "cpu"
        return of.client.device_from_local_hardware_id(device.local_hardware_id) if is_shared else device

    @_replaces(dlpack, "_to_dlpack")
    def to_dlpack(original: Any, x: Any, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        return original(x, *args, device=counterpart(device, next(iter(x.devices()))), **kwargs)

    @_replaces(dlpack, "_check_device")
    def check_device(original: Any, device: Any, source: Any, *args: Any) -> Any:
        return original(device, counterpart(source, device), *args)

    # JAX has by now checked the array, and made it one of its CPU back end's.
    @_replaces(dlpack, "_place_array")
    def place_array(original: Any, array: Any, device: Any, source: Any, *args: Any) -> Any:
        default = jax.config.jax_default_device
        default = jax.devices(default)[0] if default is None or isinstance(default, str) else default
        if (ours := counterpart(source, device or default)) != source and not isinstance(array, jax.core.Tracer):
            array = _jax.dlpack_managed_tensor_to_buffer(array.__dlpack__(), ours, None)
        return original(array, device, ours, *args)


def _describe_programs() -> None:
    """JAX describes a program by its HLO. thunkrt makes none, so the text and the costs are those of what it was given."""
    from jax._src.interpreters import mlir, pxla
    from jaxlib import _jax

    modules: weakref.WeakKeyDictionary[Any, Any] = weakref.WeakKeyDictionary()

    def hlo(module: Any) -> Any:
        return _jax.mlir.mlir_module_to_xla_computation(mlir.module_to_bytecode(module)).as_hlo_module()

    def costs(module: Any) -> Any:
        return _jax.hlo_module_cost_analysis(xla_bridge.get_backend("cpu"), hlo(module))

    @_replaces(pxla.MeshComputation, "compile")
    def compile_(original: Any, lowered: Any, *args: Any, **kwargs: Any) -> Any:
        compiled = original(lowered, *args, **kwargs)
        if _is_ours(lowered.compile_args["backend"]):
            modules[compiled] = lowered.stablehlo()
        return compiled

    @_replaces(pxla.MeshComputation, "cost_analysis")
    def costs_of_lowered(original: Any, lowered: Any) -> Any:
        return costs(lowered.stablehlo()) if _is_ours(lowered.compile_args["backend"]) else original(lowered)

    @_replaces(pxla.MeshExecutable, "cost_analysis")
    def costs_of_compiled(original: Any, compiled: Any) -> Any:
        return costs(modules[compiled]) if compiled in modules else original(compiled)

    @_replaces(pxla.MeshExecutable, "as_text")
    def text(original: Any, compiled: Any) -> str:
        return hlo(modules[compiled]).to_string() if compiled in modules else original(compiled)


def _callback(function: Callable[..., Any], call: Call) -> _callbacks.Callback:
    """JAX's function for a call, made to run on any thread as it would on the present one."""
    from jax._src import config, mesh, sharding_impls
    from jaxlib._jax import ffi

    arrays = [_array_type(one) for one in [*call.operands, *call.results]]
    # JAX compiles again when one of these settings changes, so they are those of every caller.
    states = [config.config_states[name] for name in config.trace_context_names() if name in config.config_states]
    settings = {state: state.value for state in states}
    # A function may be lowered with 64-bit types, and compiled later without them.
    if any(one and jax.dtypes.canonicalize_dtype(one.dtype) != one.dtype for one in arrays):
        settings[config.enable_x64] = True
    shards = call.shards
    if call.aliases is not None:
        function = functools.partial(function, _callbacks.ExecutionContext(ffi.ExecutionStage.EXECUTE))

    def with_settings(*arguments: Any) -> Any:
        with contextlib.ExitStack() as stack:
            for state, value in settings.items():
                if state.value != value:
                    stack.enter_context(state(value))
            # The caller's thread may be the one that runs it, and JAX 0.11 would apply that thread's mesh to the arguments.
            stack.enter_context(sharding_impls._internal_use_concrete_mesh(mesh.empty_concrete_mesh))
            stack.enter_context(mesh.use_abstract_mesh(mesh.empty_abstract_mesh))
            if shards is None:
                return function(*arguments)
            for places in shards:
                function(*[argument[place] for argument, place in zip(arguments, places)])
            return ()

    parts = with_settings, arrays[: len(call.operands)], arrays[len(call.operands) :]
    return _callbacks.Callback(*parts) if call.aliases is None else _callbacks.BufferCallback(*parts, call.aliases)


def _array_type(type_: Any) -> _callbacks.ArrayType | None:
    """None for a token. A key is its words here, and a `float0` is a `bool`, as on the CPU back end."""
    from jax._src.interpreters import mlir
    from jaxlib.mlir import ir

    if not isinstance(type_, ir.RankedTensorType):
        return None
    dtypes = (dtype for dtype, make in mlir._dtype_to_ir_type.items() if make() == type_.element_type)
    return _callbacks.ArrayType(tuple(type_.shape), next(dtype for dtype in dtypes if dtype != jax.dtypes.float0))
