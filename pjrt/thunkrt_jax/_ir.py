"""Small operations on MLIR modules, for the files that adapt them. All need the module's context to be entered."""

from __future__ import annotations

import io
from collections.abc import Collection
from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo


def copy(module: Any) -> Any:
    bytecode = io.BytesIO()
    module.operation.write_bytecode(bytecode)
    return ir.Module.parse(bytecode.getvalue())


def main(module: Any) -> Any:
    return ir.SymbolTable(module.operation)["main"]


def is_token(type_: Any) -> bool:
    return type_ == stablehlo.TokenType.get()


def shape(type_: Any) -> tuple[int, ...]:
    """JAX passes a `bool[0]` for a token."""
    return (0,) if is_token(type_) else tuple(type_.shape)


def integer(value: int, bits: int = 64) -> Any:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(bits), value)


def operations(module: Any, class_: type | None = None) -> list[Any]:
    found = []

    def visit(operation: Any) -> Any:
        found.append(operation.opview)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit, op_class=class_)
    return found


def custom_calls(module: Any, targets: Collection[str]) -> list[Any]:
    return [call for call in operations(module, stablehlo.CustomCallOp) if call.call_target_name.value in targets]


def returned(function: Any) -> Any:
    """The operands of a function's `return`."""
    block = function.entry_block
    return block.operations[len(block.operations) - 1].operands


def port_attributes(function: Any) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The attributes of each argument, and of each result."""

    def read(name: str, count: int) -> list[dict[str, Any]]:
        return [{one.name: one.attr for one in port} for port in function.attributes.get(name, [()] * count)]

    return read("arg_attrs", len(function.type.inputs)), read("res_attrs", len(function.type.results))


def set_signature(function: Any, arguments: list[dict[str, Any]], results: list[dict[str, Any]]) -> None:
    """Gives a function these attributes, and the types that its body now takes and returns."""
    types = [[value.type for value in values] for values in (function.entry_block.arguments, returned(function))]
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*types))
    for name, ports in ("arg_attrs", arguments), ("res_attrs", results):
        function.attributes[name] = ir.ArrayAttr.get([ir.DictAttr.get(port) for port in ports])
