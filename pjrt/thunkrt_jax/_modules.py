"""Adapts the module that JAX lowers for the CPU to the way that the plugin calls it."""

from __future__ import annotations

import io
from collections.abc import Callable, Sequence
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import _callbacks

_CALLBACK_TARGETS = ("xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback")
_CLOSED_OVER = "jax.const"

# Takes a callback's index in the module, and the types of its operands and results, and gives its number.
Numbering = Callable[[int, Sequence[Any], Sequence[Any]], int]


def adapt(module: Any, numbering: Numbering | None) -> Any:
    """The module or a changed copy, since JAX keeps the original. `numbering` is None if it has no callbacks."""
    with module.context, ir.Location.unknown():
        main = _main(module)
        has_tokens = any(map(_is_token, [*main.type.inputs, *main.type.results]))
        has_closed_over_arrays = any(_CLOSED_OVER in attributes for attributes in _argument_attributes(main))
        if not (has_tokens or has_closed_over_arrays or numbering):
            return module
        bytecode = io.BytesIO()
        module.operation.write_bytecode(bytecode)
        module = ir.Module.parse(bytecode.getvalue())
        if numbering:
            for call in _callback_calls(module):
                _call_by_number(call, numbering)
        if has_tokens:
            _pass_tokens_as_arrays(_main(module))
        if has_closed_over_arrays:
            _unmark_closed_over_arrays(_main(module))
        return module


def _main(module: Any) -> Any:
    return ir.SymbolTable(module.operation)["main"]


def _is_token(type_: Any) -> bool:
    return type_ == stablehlo.TokenType.get()


def _argument_attributes(function: Any) -> Sequence[Any]:
    return function.attributes.get("arg_attrs", [])


def _unmark_closed_over_arrays(main: Any) -> None:
    """thunkrt refuses the mark because a file lacks these arrays' values, but JAX passes them at every call."""
    main.attributes["arg_attrs"] = ir.ArrayAttr.get(
        [
            ir.DictAttr.get({one.name: one.attr for one in attributes if one.name != _CLOSED_OVER})
            for attributes in _argument_attributes(main)
        ]
    )


def _pass_tokens_as_arrays(main: Any) -> None:
    """JAX passes a `bool[0]` for each token of an ordered effect, and thunkrt's signatures leave tokens out."""
    block, empty = main.entry_block, ir.RankedTensorType.get([0], ir.IntegerType.get_signless(1))
    with ir.InsertionPoint.at_block_begin(block):
        fresh = stablehlo.create_token()
        nothing = stablehlo.constant(ir.DenseElementsAttr.get_splat(empty, ir.BoolAttr.get(False)))
    for argument in block.arguments:
        if _is_token(argument.type):
            argument.replace_all_uses_with(fresh)
            argument.set_type(empty)
    results = block.operations[len(block.operations) - 1].operands
    for index, result in enumerate(list(results)):
        if _is_token(result.type):
            results[index] = nothing
    signature = ir.FunctionType.get([one.type for one in block.arguments], [one.type for one in results])
    main.attributes["function_type"] = ir.TypeAttr.get(signature)


def _callback_calls(module: Any) -> list[Any]:
    calls = []

    def visit(operation: Any) -> Any:
        if operation.attributes["call_target_name"].value in _CALLBACK_TARGETS:
            calls.append(operation)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit, op_class=stablehlo.CustomCallOp)
    return calls


def _call_by_number(call: Any, numbering: Numbering) -> None:
    """Replaces XLA's call of a Python function with the plugin's."""
    index = call.attributes["mhlo.backend_config"]["index"].value
    number = numbering(index, [one.type for one in call.operands], [one.type for one in call.results])
    arrays = [result for result in call.results if not _is_token(result.type)]
    with ir.InsertionPoint(call), call.location:
        ours = stablehlo.CustomCallOp(
            [array.type for array in arrays],
            [operand for operand in call.operands if not _is_token(operand.type)],
            _callbacks.TARGET,
            has_side_effect="has_side_effect" in call.attributes and call.attributes["has_side_effect"].value,
            backend_config=ir.DictAttr.get({"number": ir.IntegerAttr.get(ir.IntegerType.get_signless(64), number)}),
            api_version=ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 4),
        )
        for result in call.results:
            if _is_token(result.type):
                # thunkrt runs calls with side effects in program order, so the token need not pass through.
                result.replace_all_uses_with(stablehlo.create_token())
    for old, new in zip(arrays, ours.results):
        old.replace_all_uses_with(new)
    call.erase()
