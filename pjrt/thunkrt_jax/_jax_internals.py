"""Everything that the plugin takes from JAX's private modules, or changes in them.

Only `xla_bridge` is touched before the version has been checked. Each replacement passes other platforms through.
"""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
from jax._src import xla_bridge

from . import _callbacks

PLATFORM = "thunkrt"
# The CPU back end has 0, so the plugin is the default only when it is asked for.
PRIORITY = -100


def register(library: Path, check_version: Callable[[], None]) -> None:
    try:
        check_version()
        xla_bridge.register_plugin(PLATFORM, priority=PRIORITY, library_path=str(library))
        _callbacks.connect(library)
        _lower_as_for_the_cpu()
        _lower_callbacks()
        _pass_tokens_as_arrays()
    except Exception as error:
        problem = str(error)

        def refuse() -> None:
            raise RuntimeError(problem)

        # JAX would only log an error from here. From a factory it reaches whoever asks for this back end.
        xla_bridge.register_backend_factory(PLATFORM, refuse, priority=PRIORITY, fail_quietly=True)
        return

    # JAX starts every installed back end unless it is told which, and ours must not trouble those who do not use it.
    registration = xla_bridge._backend_factories[PLATFORM]
    registration.fail_quietly, registration.experimental = True, False

    # JAX puts the arguments of callbacks, and some constants of `scan`, on a CPU device. The first stays the default.
    platforms = (jax.config.jax_platforms or "").split(",")
    if PLATFORM in platforms and "cpu" not in platforms:
        jax.config.update("jax_platforms", ",".join([*platforms, "cpu"]))


def _lower_as_for_the_cpu() -> None:
    """Gives the plugin the programs that an export for the CPU holds, with LAPACK calls and donation."""
    from jax._src.interpreters import mlir
    from jax._src.lax.control_flow import conditionals

    # A view and not a copy, since modules that are imported later add rules.
    rules: Any = mlir._platform_specific_lowerings
    rules[PLATFORM] = ChainMap(rules[PLATFORM], rules["cpu"])
    mlir._platforms_with_donation.append(PLATFORM)

    def take_the_cpu_branch(primitive: Any, parameter: str) -> None:
        """Makes `lax.platform_dependent` choose `cpu`, unless a branch names the plugin."""
        entry = mlir._lowerings[primitive]

        def rule(ctx: Any, *args: Any, **params: Any) -> Any:
            branches = params.get(parameter)
            if branches and not any(PLATFORM in (names or ()) for names in branches):
                params[parameter] = tuple((*names, PLATFORM) if "cpu" in (names or ()) else names for names in branches)
            return entry.rule(ctx, *args, **params)

        rules[PLATFORM][primitive] = mlir.LoweringRuleEntry(rule, entry.inline)

    take_the_cpu_branch(conditionals.platform_index_p, "platforms")
    take_the_cpu_branch(conditionals.cond_p, "branches_platforms")


def _lower_callbacks() -> None:
    """JAX refuses callbacks on platforms that it does not know, so they become a custom call of ours."""
    from jax._src import callback as callback_module
    from jax._src.interpreters import mlir

    original = callback_module.emit_python_callback

    @functools.wraps(original)
    def emit(
        ctx: Any,
        callback: Callable[..., Any],
        token: Any,
        operands: Sequence[Any],
        operand_avals: Sequence[Any],
        result_avals: Sequence[Any],
        **options: Any,
    ) -> Any:
        module = ctx.module_context
        if tuple(module.platforms) != (PLATFORM,):
            return original(ctx, callback, token, operands, operand_avals, result_avals, **options)
        numbered = _callbacks.Callback(callback, operand_avals, result_avals)
        module.add_host_callback(numbered)  # The executable keeps it alive.
        call = mlir.custom_call(
            _callbacks.TARGET,
            result_types=[mlir.aval_to_ir_type(module, aval) for aval in result_avals],
            operands=operands,
            backend_config={"number": mlir.i64_attr(numbered.number)},
            has_side_effect=options["has_side_effect"],
        )
        # thunkrt runs calls with side effects in program order, so the token need not pass through.
        return call.results, token, numbered

    callback_module.emit_python_callback = mlir.emit_python_callback = emit
    jax.interpreters.mlir.emit_python_callback = emit


def _pass_tokens_as_arrays() -> None:
    """JAX passes an empty array for each token of an ordered effect, and thunkrt's signatures leave tokens out."""
    from jax._src import compiler

    original = compiler.backend_compile_and_load

    @functools.wraps(original)
    def compile_and_load(backend: Any, module: Any, *args: Any, **kwargs: Any) -> Any:
        return original(backend, _without_tokens(module) if backend.platform == PLATFORM else module, *args, **kwargs)

    compiler.backend_compile_and_load = compile_and_load


def _without_tokens(module: Any) -> Any:
    """The module, or a copy whose main function takes and returns `bool[0]` in place of each token."""
    import numpy as np
    from jax._src.interpreters import mlir
    from jax._src.lib.mlir import ir
    from jax._src.lib.mlir.dialects import hlo

    with module.context, ir.Location.unknown():
        token, empty = hlo.TokenType.get(), ir.RankedTensorType.get([0], ir.IntegerType.get_signless(1))
        signature = ir.SymbolTable(module.operation)["main"].type
        if token not in [*signature.inputs, *signature.results]:
            return module
        module = ir.Module.parse(mlir.module_to_bytecode(module))
        main = ir.SymbolTable(module.operation)["main"]
        block = main.entry_block
        with ir.InsertionPoint.at_block_begin(block):
            fresh, nothing = hlo.create_token(), mlir.ir_constant(np.zeros(0, np.bool_))
        for argument in block.arguments:
            if argument.type == token:
                argument.replace_all_uses_with(fresh)
                argument.set_type(empty)
        results = block.operations[len(block.operations) - 1].operands
        for index, result in enumerate(list(results)):
            if result.type == token:
                results[index] = nothing
        signature = ir.FunctionType.get([one.type for one in block.arguments], [one.type for one in results])
        main.attributes["function_type"] = ir.TypeAttr.get(signature)
        return module
