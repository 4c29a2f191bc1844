"""Describes how the buffers of a call stand for the inputs and outputs of its program. src/ports.rs is the other side."""

from __future__ import annotations

import json
import re
from typing import Any

import jax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy, stablehlo

from . import _ir, _shardings

OPTION = "thunkrt_ports"

_LAYOUT, _MEMORY = "mhlo.layout_mode", "mhlo.memory_kind"
_DONATIONS = ("jax.buffer_donor", "tf.aliasing_output")
# In the order of Shardy's codes.
_REDUCTIONS = (stablehlo.add, stablehlo.maximum, stablehlo.minimum)


def need_describing(ports: list[dict[str, Any]], count: int) -> bool:
    """Whether any buffer of a program for `count` devices may differ from its tensor, or lie outside the default memory."""
    return count > 1 or any(_LAYOUT in port or _memory(port) != "device" for port in ports)


def describe(module: Any, propagated: Any, count: int) -> str:
    """Returns the description, and changes the module to match it."""
    main, spread = _ir.main(module), _ir.main(propagated)
    arguments, results = _ir.port_attributes(main)
    argument_shardings, result_shardings = (
        [_shardings.read(propagated, port.get(_shardings.ATTRIBUTE), type_, count) for port, type_ in zip(*side)]
        for side in zip(_ir.port_attributes(spread), (spread.type.inputs, spread.type.results))
    )
    unchanged = main.operation.clone(ip=False).opview
    inputs = [_input(main, *one) for one in zip(main.entry_block.arguments, arguments, argument_shardings)]
    outputs = [_output(module, index, *one) for index, one in enumerate(zip(results, result_shardings))]
    if count > 1 or any(port["layout"] != sorted(port["layout"], reverse=True) for port in inputs + outputs):
        # The program works on copies, so the plugin takes a donated buffer itself.
        for port, attributes in zip(inputs, arguments):
            port["is_donated"] = bool([attributes.pop(name) for name in _DONATIONS if name in attributes])
    _ir.set_signature(main, arguments, results)
    if main.type != unchanged.type:
        # jaxlib takes the shapes of JAX's arrays from `main`, so that keeps its types, and thunkrt starts elsewhere.
        main.sym_name = module.operation.attributes["thunkrt.entry"] = ir.StringAttr.get("thunkrt_main")
        module.body.append(unchanged)
    return json.dumps({"inputs": inputs, "outputs": outputs})


def _memory(attributes: dict[str, Any]) -> str:
    return attributes[_MEMORY].value if _MEMORY in attributes else "device"


def _layout(attributes: dict[str, Any], rank: int) -> list[int]:
    """The dimensions from minor to major. A size of the elements makes no difference, since each has its own bytes."""
    text = attributes[_LAYOUT].value if _LAYOUT in attributes else "default"
    if text in ("default", "auto"):
        return list(reversed(range(rank)))
    if not (match := re.fullmatch(r"\{([\d,]*)(:E\(\d+\))?\}", text)):
        raise jax.errors.JaxRuntimeError(f"UNIMPLEMENTED: thunkrt does not support the tiling of the layout {text}")
    return [int(dimension) for dimension in match[1].split(",") if dimension]


def _port(type_: Any, attributes: dict[str, Any], sharding: _shardings.Sharding) -> dict[str, Any]:
    shape = type_.shape
    return {
        "dims": sharding.shard_shape(shape),
        "layout": _layout(attributes, len(shape)),
        "memory": _memory(attributes),
        "sharding": list(sharding.for_xla().to_proto().SerializeToString()),
        "starts": [start for start, _ in sharding.shards(shape)],
        "is_local": False,
        "is_donated": False,
    }


def _input(main: Any, argument: Any, attributes: dict[str, Any], sharding: _shardings.Sharding) -> dict[str, Any]:
    port = _port(argument.type, attributes, sharding)
    if sharding.partials > 1:
        port["starts"] = [[partial, *start] for start, partial in sharding.shards(argument.type.shape)]
        del attributes[_shardings.ATTRIBUTE]
        _reduce_on_entry(main, argument, sharding)
    return port


def _reduce_on_entry(main: Any, argument: Any, sharding: _shardings.Sharding) -> None:
    """Makes the function take the partial results of an argument, along a new first dimension."""
    type_, uses = argument.type, [(use.owner, use.operand_number) for use in argument.uses]
    argument.set_type(ir.RankedTensorType.get([sharding.partials, *type_.shape], type_.element_type))
    with ir.InsertionPoint.at_block_begin(main.entry_block):
        total = None
        for index in range(sharding.partials):
            part = stablehlo.slice(
                argument, [index] + [0] * type_.rank, [index + 1, *type_.shape], [1] * (type_.rank + 1)
            )
            total = part if total is None else _REDUCTIONS[sharding.reduction](total, part)
        whole = stablehlo.reshape(type_, total)
    for user, position in uses:
        user.operands[position] = whole


def _output(module: Any, index: int, attributes: dict[str, Any], sharding: _shardings.Sharding) -> dict[str, Any]:
    type_ = _ir.returned(_ir.main(module))[index].type
    port = _port(type_, attributes, sharding)
    if _return_shards(module, index, sharding):
        attributes.pop(_shardings.ATTRIBUTE, None)
        port |= {"is_local": True, "starts": [[0] * type_.rank] * sharding.devices.size}
    elif sharding.reduction == 0:
        # The program has the total, so the other terms of the sum are zeros.
        port["starts"] = [None if partial else start for start, partial in sharding.shards(type_.shape)]
    return port


def _return_shards(module: Any, index: int, sharding: _shardings.Sharding) -> bool:
    """If a result comes straight from a map with this sharding, makes each device return its own part, ungathered."""
    results, constraints = _ir.returned(_ir.main(module)), []
    value = results[index]
    while isinstance(value, ir.OpResult) and len(list(value.uses)) == 1:
        source = value.owner.opview
        if isinstance(source, sdy.ManualComputationOp):
            break
        if not isinstance(source, sdy.ShardingConstraintOp):
            return False
        constraints.append(source)
        value = source.input
    else:
        return False

    attributes = _shardings.each(source.out_shardings)
    own = sdy.TensorShardingAttr(attributes[value.result_number])
    dimensions = [sdy.DimensionShardingAttr(one) for one in own.dimension_shardings]
    axes = {sdy.AxisRefAttr(axis).name for axis in sum((one.axes for one in dimensions), own.unreduced_axes)}
    spread = _shardings.read(module, own, value.type, sharding.devices.size)
    if not axes <= set(sdy.ManualAxesAttr(source.manual_axes)) or spread.for_xla() != sharding.for_xla():
        return False
    whole = sdy.DimensionShardingAttr.get([], is_closed=True)
    attributes[value.result_number] = sdy.TensorShardingAttr.get(own.mesh_or_ref, [whole] * len(dimensions))
    source.out_shardings = sdy.TensorShardingPerValueAttr.get(attributes)
    value.set_type(ir.RankedTensorType.get(sharding.shard_shape(value.type.shape), value.type.element_type))
    results[index] = value
    for constraint in constraints:
        constraint.erase()
    return True
