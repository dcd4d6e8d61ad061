"""DTensor rules. An operator runs on the shards along any axis that its maths does not mix.

They go straight to DTensor's propagator. `register_sharding` does the same, but importing it pulls
in much of torch.distributed, which may be only half imported when `_sharding` loads this module.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard
from torch.distributed.tensor._op_schema import OpSchema, OpStrategy, RuntimeSchemaInfo
from torch.distributed.tensor._ops.utils import expand_to_full_mesh_op_strategy
from torch.distributed.tensor.placement_types import _StridedShard


@dataclass(frozen=True)
class _Rule:
    # For each output, the argument that has its shape, or None if all broadcast to it.
    outputs: tuple[str | None, ...]
    # The axis along which elements are paired. Halving a shard of it would pair the wrong ones.
    paired: Callable[[dict[str, Any]], int] | None = None
    # Linear in the first argument, so a pending sum of that can stay pending.
    linear: bool = False


def _dim(arguments: dict[str, Any]) -> int:
    return int(arguments.get("dim", -1))


def _last(arguments: dict[str, Any]) -> int:
    return -1


_RULES = {
    "geglu": _Rule((None,), _dim),
    "geglu_grad": _Rule(("x",), _dim, linear=True),
    "gelu_mul": _Rule((None,)),
    "gelu_mul_grad": _Rule(("gate", "up"), linear=True),
    "erf": _Rule((None,)),
    "erf_grad": _Rule(("x",), linear=True),
    "add_relu": _Rule((None,)),
    "add_relu_grad": _Rule(("result",), linear=True),
    "rotary_mul": _Rule(("x",), _last, linear=True),
    "rotary_mul_grad": _Rule(("grad",), _last, linear=True),
    "rotary_table_grad": _Rule(("cos", "sin"), _last, linear=True),
}


def _strategy(rule: _Rule, call: OpSchema) -> OpStrategy:
    """Lists, for one axis of the mesh, the placements of outputs then inputs that are valid."""
    names = [parameter.name for parameter in call.op._schema.arguments]
    arguments = dict(zip(names, call.args_schema, strict=False))
    inputs = {
        name: x.strategies[0].output_spec
        for name, x in arguments.items()
        if isinstance(x, OpStrategy)
    }
    rank = max(x.ndim for x in inputs.values())
    choices: list[list[Any]] = [[Replicate()] * (len(rule.outputs) + len(inputs))]

    # Flattening a sharded axis into the one before it gives a strided shard.
    placements = [placement for x in inputs.values() for placement in x.placements]
    factors = sorted({p.split_factor for p in placements if isinstance(p, _StridedShard)})
    kinds: list[Callable[[int], Placement]] = [Shard]
    kinds += [partial(_StridedShard, split_factor=factor) for factor in factors]
    for axis in range(-rank, 0):
        if rule.paired and (rule.paired(arguments) - axis) % rank == 0:
            continue
        # Where each input has this axis, unless it broadcasts along it.
        found: dict[str | None, int] = {
            name: x.ndim + axis for name, x in inputs.items() if _spans(x.shape, axis)
        }
        if not found:
            continue
        found[None] = rank + axis
        for shard in kinds:
            # An output without the axis is a sum over it, which each rank does in part.
            outputs = [shard(found[n]) if n in found else Partial() for n in rule.outputs]
            choices.append(
                outputs + [shard(found[n]) if n in found else Replicate() for n in inputs]
            )

    first = next(iter(inputs.values()))
    if rule.linear and Partial() in first.placements:
        choices.append([Partial()] * (len(rule.outputs) + 1) + [Replicate()] * (len(inputs) - 1))
    return expand_to_full_mesh_op_strategy(first.mesh, call, choices, input_index=len(rule.outputs))


def _spans(shape: Sequence[int], axis: int) -> bool:
    return len(shape) >= -axis and shape[axis] != 1


def _check_target(operator: str, x: Any) -> None:
    if not isinstance(x, DTensor):
        raise TypeError(f"{operator}: x must be a DTensor if another argument is one")
    if any(placement.is_partial() for placement in x.placements):
        raise ValueError(
            f"{operator}: x is written in place, so it must be sharded or replicated, "
            f"got placements {x.placements}"
        )


def _add_relu_(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    x, y = args
    _check_target("add_relu_", x)
    x.copy_(torch.ops.ascend.add_relu(x, y))


def _exponential_(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    """Every rank draws the whole tensor and keeps its shard, as the stream depends on its size."""
    x, *source = args
    _check_target("exponential_", x)
    whole = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)
    op(whole, *source)
    everywhere = [Replicate()] * x.device_mesh.ndim
    x.copy_(DTensor.from_local(whole, x.device_mesh, everywhere, run_check=False))


_dispatcher: Any = DTensor._op_dispatcher
for _name, _rule in _RULES.items():
    _dispatcher.sharding_propagator.register_op_strategy(
        getattr(torch.ops.ascend, _name).default,
        partial(_strategy, _rule),
        RuntimeSchemaInfo(static_argnum=1),  # Decisions are cached by the options too.
    )
_dispatcher._custom_op_handlers[torch.ops.ascend.add_relu_.default] = _add_relu_
_dispatcher._custom_op_handlers[torch.ops.ascend._exponential_.default] = _exponential_
