"""How a module's tensors are spread over its devices. Shardy, which jaxlib holds, decides that as it does for XLA."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxlib import xla_client
from jaxlib.mlir import ir, passmanager
from jaxlib.mlir.dialects import func, sdy

from . import _ir

ATTRIBUTE = "sdy.sharding"


class Sharding(NamedTuple):
    # The devices' numbers, by the shard's position in each dimension, then by replica, and then by partial result.
    devices: np.ndarray
    # Shardy's code for what makes a shard of its partial results: the sum, the maximum or the minimum.
    reduction: int = 0

    @property
    def partials(self) -> int:
        return self.devices.shape[-1]

    def shard_shape(self, shape: Sequence[int]) -> list[int]:
        return [length // count for length, count in zip(shape, self.devices.shape)]

    def shards(self, shape: Sequence[int]) -> list[tuple[list[int], int]]:
        """For each device, the index at which its shard starts, and which of the partial results it has."""
        positions = sorted(np.ndindex(self.devices.shape), key=self.devices.item)
        lengths = self.shard_shape(shape)
        return [([index * length for index, length in zip(position, lengths)], position[-1]) for position in positions]

    def for_xla(self) -> Any:
        *tiles, replicas, partials = self.devices.shape
        if replicas == self.devices.size:
            return xla_client.HloSharding.replicate()
        kinds = {xla_client.OpSharding.Type.REPLICATED: replicas, xla_client.OpSharding.Type.UNREDUCED: partials}
        groups = {kind: size for kind, size in kinds.items() if size > 1}
        devices = np.ascontiguousarray(self.devices.reshape(*tiles, *groups.values()))
        sharding = xla_client.HloSharding.subgroup_with_device_ordering(devices, subgroup_types=list(groups))
        if self.reduction:
            sharding.set_reduction_op(self.reduction)
        return sharding


def replicated(rank: int, count: int) -> Sharding:
    return Sharding(np.arange(count).reshape(*[1] * rank, count, 1))


def propagated(module: Any) -> Any:
    """A copy of the module in which every tensor that should be split has a sharding."""
    module = _ir.copy(module)
    # Shardy stops at these ops, because XLA has replaced them by the time that it runs.
    for operation in _ir.operations(module):
        if operation.operation.name == "stablehlo.composite":
            _replace_with_call(operation)
        elif operation.operation.name.startswith("chlo."):
            _pass_leading_dimensions(operation)
    passmanager.PassManager.parse("builtin.module(sdy-propagation-pipeline)").run(module.operation)
    return module


def _replace_with_call(composite: Any) -> None:
    with ir.InsertionPoint(composite):
        types = [result.type for result in composite.results]
        call = func.CallOp(types, composite.decomposition.value, list(composite.operands))
    for old, new in zip(composite.results, call.results):
        old.replace_all_uses_with(new)
    composite.erase()


def _pass_leading_dimensions(operation: Any) -> None:
    """Links the first dimensions that all its tensors have alike: all for `erf`, and all but the last for `top_k`."""
    shapes = [value.type.shape for value in [*operation.operands, *operation.results]]
    sizes = [lengths[0] for lengths in itertools.takewhile(lambda lengths: len(set(lengths)) == 1, zip(*shapes))]
    shared, mappings = len(sizes), []
    for shape in shapes:
        factors = [*range(shared), *range(len(sizes), len(sizes) + len(shape) - shared)]
        sizes += shape[shared:]
        mappings.append(sdy.TensorMappingAttr.get([sdy.DimMappingAttr.get([factor]) for factor in factors]))
    count = len(operation.operands)
    operation.attributes["sdy.sharding_rule"] = sdy.OpShardingRuleAttr.get(sizes, mappings[:count], mappings[count:])


def mesh_of(module: Any, attribute: Any) -> Any:
    mesh = sdy.TensorShardingAttr(attribute).mesh_or_ref
    is_named = isinstance(mesh, ir.FlatSymbolRefAttr)
    return sdy.MeshAttr(ir.SymbolTable(module.operation)[mesh.value].attributes["mesh"] if is_named else mesh)


def each(attribute: Any) -> list[Any]:
    """The shardings in an attribute that has one for each of an op's values."""
    return sdy.TensorShardingPerValueAttr(attribute).shardings


def read(module: Any, attribute: Any | None, type_: Any, count: int) -> Sharding:
    """A value that has no sharding is whole on every one of the `count` devices."""
    if attribute is None or _ir.is_token(type_) or not (mesh := mesh_of(module, attribute)).axes:
        return replicated(len(_ir.shape(type_)), count)
    sharding = sdy.TensorShardingAttr(attribute)
    sizes = {axis.name: axis.size for axis in map(sdy.MeshAxisAttr, mesh.axes)}
    # An axis, or a factor of one, is a span of the running product of the mesh's sizes.
    starts = dict(zip(sizes, itertools.accumulate(sizes.values(), lambda a, b: a * b, initial=1)))

    def spans(axes: Sequence[Any]) -> list[tuple[int, int]]:
        found = []
        for axis in map(sdy.AxisRefAttr, axes):
            part = axis.sub_axis_info and sdy.SubAxisInfoAttr(axis.sub_axis_info)
            start = starts[axis.name] * (part.pre_size if part else 1)
            found.append((start, start * (part.size if part else sizes[axis.name])))
        return found

    named = [spans(sdy.DimensionShardingAttr(one).axes) for one in sharding.dimension_shardings]
    named.append(sorted(spans(sharding.unreduced_axes)))
    factors = list(itertools.pairwise(sorted({1, count, *(end for group in named for span in group for end in span)})))
    groups = [[factors.index(span) for span in group if span in factors] for group in named]
    groups.insert(-1, [index for index in range(len(factors)) if not any(index in group for group in groups)])
    devices = np.array(mesh.device_ids or range(count)).reshape([end // start for start, end in factors])
    counts = [math.prod(devices.shape[index] for index in group) for group in groups]
    devices = devices.transpose([index for group in groups for index in group]).reshape(counts)
    return Sharding(devices, sharding.reduction_op.value)


def of_value(module: Any, value: Any, count: int) -> Sharding:
    """The sharding of a value in a module that has been propagated."""
    is_result = isinstance(value, ir.OpResult)
    owner = value.owner.opview if is_result else value.owner.owner
    position = value.result_number if is_result else value.arg_number
    if isinstance(owner, func.FuncOp):
        attribute = _ir.port_attributes(owner)[0][position].get(ATTRIBUTE)
    elif isinstance(owner, sdy.ManualComputationOp):
        attribute = each(owner.out_shardings)[position] if is_result else None
    elif ATTRIBUTE in owner.attributes:
        attribute = each(owner.attributes[ATTRIBUTE])[position]
    else:
        attribute = owner.attributes.get("sharding")
    return read(module, attribute, value.type, count)
