"""Adapts the module that JAX lowers for the CPU to the way that the plugin calls it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy, stablehlo

from . import _callbacks, _ir, _ports, _shardings, _small_floats

_PARTITIONED_CALLBACK = "xla_ffi_partitioned_python_cpu_callback"
_BUFFER_CALLBACK = "xla_buffer_python_cpu_callback"
_CALLBACK_TARGETS = ("xla_ffi_python_cpu_callback", _PARTITIONED_CALLBACK, _BUFFER_CALLBACK)
# An old export has these in place of `sdy.manual_computation`.
_MAP_TARGETS = ("xla.sdy.LocalToGlobalShape", "SPMDShardToFullShape")
_CLOSED_OVER = "jax.const"

# The functions that `jax.debug.inspect_array_sharding` wants called, by the key that stands for each in a module.
inspectors: weakref.WeakValueDictionary[bytes, Callable[[Any], None]] = weakref.WeakValueDictionary()


class Call(NamedTuple):
    """A place at which the module calls Python."""

    # The position of the function among those that JAX gives with the module.
    function: int
    operands: Sequence[Any]
    results: Sequence[Any]
    # If it works on the program's memory, the position of the result that each aliased operand shares its own with.
    aliases: dict[int, int] | None
    # If it is called for each device's shards, where those lie in each operand.
    shards: Sequence[Sequence[tuple[slice, ...]]] | None


class Adapted(NamedTuple):
    module: Any
    ports: str | None
    # In the order of the indices by which the module now makes them.
    calls: list[Call]


def adapt(module: Any, count: int, has_callbacks: bool) -> Adapted:
    """Adapts a module for `count` devices. It is copied before any change, since JAX keeps the original."""
    with module.context, ir.Location.unknown():
        main = _ir.main(module)
        arguments, results = _ir.port_attributes(main)
        has_tokens = any(map(_ir.is_token, [*main.type.inputs, *main.type.results]))
        has_closed_over_arrays = any(_CLOSED_OVER in attributes for attributes in arguments)
        has_ports = _ports.need_describing(arguments + results, count)
        if not (has_tokens or has_closed_over_arrays or has_ports or has_callbacks or _small_floats.functions(module)):
            return Adapted(module, None, [])

        propagated = _shardings.propagated(module) if count > 1 else module
        module = _ir.copy(module)
        _small_floats.widen(module)
        running = 1
        if count > 1:
            running = _replicate(module, count)
            _show_shardings(propagated, count)
        calls = _replace_callbacks(module, propagated, count, running) if has_callbacks else []
        _adapt_signature(_ir.main(module))
        return Adapted(module, _ports.describe(module, propagated, count) if has_ports else None, calls)


def _replicate(module: Any, count: int) -> int:
    """thunkrt partitions nothing itself, so whatever no map divides is computed whole. Returns on how many devices."""
    has_maps = _ir.operations(module, sdy.ManualComputationOp) or _ir.custom_calls(module, _MAP_TARGETS)
    running = count if has_maps else 1
    module.operation.attributes["mhlo.num_partitions"] = _ir.integer(running, 32)
    module.operation.attributes["thunkrt.replicate"] = ir.BoolAttr.get(True)
    return running


def _show_shardings(propagated: Any, count: int) -> None:
    for call in _ir.custom_calls(propagated, ["InspectSharding"]):
        if inspector := inspectors.get(call.backend_config.value_bytes):
            inspector(_shardings.of_value(propagated, call.operands[0], count).for_xla())


def _adapt_signature(main: Any) -> None:
    arguments, results = _ir.port_attributes(main)
    for attributes in arguments:
        # thunkrt refuses the mark because a file lacks these arrays' values, but JAX passes them at every call.
        attributes.pop(_CLOSED_OVER, None)
    # JAX passes a `bool[0]` for each token of an ordered effect, and thunkrt's signatures leave tokens out.
    block, empty = main.entry_block, ir.RankedTensorType.get([0], ir.IntegerType.get_signless(1))
    for argument, attributes in zip(block.arguments, arguments):
        if _ir.is_token(argument.type):
            with ir.InsertionPoint.at_block_begin(block):
                argument.replace_all_uses_with(stablehlo.create_token())
            argument.set_type(empty)
            attributes.pop(_shardings.ATTRIBUTE, None)
    returned = _ir.returned(main)
    for index, attributes in enumerate(results):
        if _ir.is_token(returned[index].type):
            with ir.InsertionPoint.at_block_begin(block):
                returned[index] = stablehlo.constant(ir.DenseElementsAttr.get_splat(empty, ir.BoolAttr.get(False)))
            attributes.pop(_shardings.ATTRIBUTE, None)
    _ir.set_signature(main, arguments, results)


def _function_of(call: Any) -> int:
    return call.attributes["mhlo.backend_config"]["index"].value


def _only_device(module: Any, call: Any) -> int | None:
    """The device that makes a call outside any map."""
    shardings = (
        _shardings.each(call.attributes[_shardings.ATTRIBUTE]) if _shardings.ATTRIBUTE in call.attributes else []
    )
    meshes = (_shardings.mesh_of(module, sharding) for sharding in shardings)
    return next((mesh.device_ids[0] for mesh in meshes if mesh.device_ids and not mesh.axes), None)


def _replace_callbacks(module: Any, propagated: Any, count: int, running: int) -> list[Call]:
    shards = {
        _function_of(call): [_slices(propagated, operand, count) for operand in call.operands]
        for call in _ir.custom_calls(propagated, [_PARTITIONED_CALLBACK])
        if count > 1 and _only_device(propagated, call) is not None
    }
    calls: list[Call] = []
    for call in _ir.custom_calls(module, _CALLBACK_TARGETS):
        function = _function_of(call)
        operands, results = ([value.type for value in values] for values in (call.operands, call.results))
        places = list(zip(*shards[function])) if shards.get(function) else None
        aliases = _aliases(call) if call.call_target_name.value == _BUFFER_CALLBACK else None
        calls.append(Call(function, operands, results, aliases, places))
        _replace_callback(call, len(calls) - 1, _only_device(module, call) if running > 1 else None, running)
    return calls


def _aliases(call: Any) -> dict[int, int]:
    aliases = map(stablehlo.OutputOperandAlias, call.attributes.get("output_operand_aliases", ()))
    # An only result has no position.
    return {alias.operand_index: next(iter(alias.output_tuple_indices), 0) for alias in aliases}


def _slices(propagated: Any, value: Any, count: int) -> list[tuple[slice, ...]]:
    """Where each device's shard lies in a value."""
    sharding, shape = _shardings.of_value(propagated, value, count), _ir.shape(value.type)
    lengths = sharding.shard_shape(shape)
    return [tuple(map(slice, start, np.add(start, lengths))) for start, _ in sharding.shards(shape)]


def _replace_callback(call: Any, index: int, device: int | None, count: int) -> None:
    """Puts the plugin's call in place of XLA's. If only one `device` is to make it, that one tells the others."""
    arrays = [result for result in call.results if not _ir.is_token(result.type)]
    config = {"index": index} if device is None else {"index": index, "device": device}
    with ir.InsertionPoint(call), call.location:
        ours = stablehlo.CustomCallOp(
            [array.type for array in arrays],
            [operand for operand in call.operands if not _ir.is_token(operand.type)],
            _callbacks.TARGET,
            has_side_effect="has_side_effect" in call.attributes and call.attributes["has_side_effect"].value,
            backend_config=ir.DictAttr.get({name: _ir.integer(value) for name, value in config.items()}),
            api_version=_ir.integer(4, 32),
            output_operand_aliases=call.attributes.get("output_operand_aliases"),
        )
        for old, new in zip(arrays, ours.results):
            old.replace_all_uses_with(new if device is None else _broadcast(new, device, count))
        for result in call.results:
            if _ir.is_token(result.type):
                # thunkrt runs calls with side effects in program order, so the token need not pass through.
                result.replace_all_uses_with(stablehlo.create_token())
    call.erase()


def _broadcast(value: Any, source: int, count: int) -> Any:
    attributes = {
        "replica_groups": ir.DenseElementsAttr.get(np.roll(np.arange(count, dtype=np.int64), -source)[None]),
        # With a channel, the groups list partitions and not replicas.
        "channel_handle": stablehlo.ChannelHandle.get(1, 1),
    }
    return ir.Operation.create("stablehlo.collective_broadcast", [value.type], [value], attributes).result
