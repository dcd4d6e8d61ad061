"""DTensor rules. An operator runs on the shards along any axis that its maths does not mix.

They go straight to DTensor's propagator. `register_sharding` does the same, but importing it pulls
in much of torch.distributed, which may be only half imported when `sharding` loads this module.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch.distributed.tensor import Partial, Placement, Replicate, Shard

from .. import _private
from .._backends.kernel import as_tuple
from .entry import Entry
from .kind import Kind

_dtensor = _private.dtensor_internals()


def _strategy(entry: Entry, kind: Kind, call: Any) -> Any:
    """Lists, for one axis of the mesh, the placements of outputs then inputs that are valid."""
    given = (*call.args_schema, *entry.defaults[len(call.args_schema) :])
    arguments = dict(zip(entry.schema.names, given, strict=True))
    inputs = []
    for name, x in arguments.items():
        if isinstance(x, _dtensor.OpStrategy):
            inputs.append(spec := x.strategies[0].output_spec)
            arguments[name] = torch.empty(spec.shape, dtype=spec.tensor_meta.dtype, device="meta")
    outputs = as_tuple(entry.overload(*arguments.values()))
    rank = max(x.ndim for x in inputs)
    mixed = kind.mixed_axis(arguments)
    choices: list[list[Any]] = [[Replicate()] * (len(outputs) + len(inputs))]

    # Flattening a sharded axis into the one before it gives a strided shard.
    placements = [placement for x in inputs for placement in x.placements]
    factors = sorted({p.split_factor for p in placements if isinstance(p, _dtensor.StridedShard)})
    shards: list[Callable[[int], Placement]] = [Shard]
    shards += [partial(_dtensor.StridedShard, split_factor=factor) for factor in factors]
    for axis in range(-rank, 0):
        is_mixed = mixed is not None and (mixed - axis) % rank == 0
        if is_mixed or not any(_spans(x.shape, axis) for x in inputs):
            continue
        for shard in shards:
            # An output without the axis is a sum over it, which each rank does in part.
            choices.append(
                [shard(x.ndim + axis) if _spans(x.shape, axis) else Partial() for x in outputs]
                + [shard(x.ndim + axis) if _spans(x.shape, axis) else Replicate() for x in inputs]
            )

    if kind.linear and Partial() in inputs[0].placements:
        choices.append([Partial()] * (len(outputs) + 1) + [Replicate()] * (len(inputs) - 1))
    return _dtensor.expand_to_mesh(inputs[0].mesh, call, choices, input_index=len(outputs))


def _spans(shape: Sequence[int], axis: int) -> bool:
    return len(shape) >= -axis and shape[axis] != 1


def _handle(entry: Entry, run: Callable[..., Any], op: Any, args: Any, kwargs: Any) -> Any:
    return run(*args, *entry.defaults[len(args) :])


for _entry in Entry.all:
    if isinstance(_entry.sharding, Kind):
        _dtensor.register_strategy(
            _entry.overload,
            partial(_strategy, _entry, _entry.sharding),
            _dtensor.RuntimeSchemaInfo(static_argnum=1),  # Decisions are cached by the options too.
        )
    elif _entry.sharding:
        _dtensor.handlers[_entry.overload] = partial(_handle, _entry, _entry.sharding)
