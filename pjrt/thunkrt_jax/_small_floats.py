"""Computes in `float32` the functions of small floats that XLA has an op of its own for.

Before a plugin sees a module, jaxlib spells these out in steps of the operand's own type, each of which would be
rounded to a few bits. It cannot spell out `erf` of such a type at all.
"""

from __future__ import annotations

from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import chlo, stablehlo

from . import _ir

_FUNCTIONS = (chlo.AcosOp, chlo.AcoshOp, chlo.AsinOp, chlo.AsinhOp, chlo.AtanhOp, chlo.CoshOp, chlo.ErfOp, chlo.SinhOp)


def functions(module: Any) -> list[Any]:
    found = (operation for class_ in _FUNCTIONS for operation in _ir.operations(module, class_))
    return [
        one for one in found if isinstance(type_ := one.result.type.element_type, ir.FloatType) and type_.width <= 8
    ]


def widen(module: Any) -> None:
    for function in functions(module):
        narrow = function.result.type
        with ir.InsertionPoint(function), function.location:
            operand = stablehlo.convert(ir.RankedTensorType.get(narrow.shape, ir.F32Type.get()), function.operand)
            function.result.replace_all_uses_with(stablehlo.convert(narrow, type(function)(operand).result))
        function.erase()
