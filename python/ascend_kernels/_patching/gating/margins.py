"""Growing a clamped gating over the steps around it that our operator can also do without."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import torch

from ..casts import cast_of, only_user
from ..code.graph import Graph
from ..code.steps import Step
from .formula import Stretch
from .packing import along_channels, is_private


def grown(graph: Graph, stretch: Stretch) -> Stretch:
    """With the cutting of a packed tensor, and a detour through float32 if it comes back."""
    widest = _widened(graph, _packed(graph, _widened(graph, stretch)))
    packed = _packed(graph, stretch)
    return _narrowed(graph, widest) or _narrowed(graph, packed) or packed


def _with(graph: Graph, stretch: Stretch, more: list[Step], **changes: Any) -> Stretch:
    """Nothing changes if other code runs on the way, since that could write what they read."""
    steps = [step for step in graph.steps if step in (*stretch.steps, *more)]
    if any(it.op is None and it not in steps for it in graph.between(steps[0], steps[-1])):
        return stretch
    longer = replace(stretch, steps=steps, **changes)
    # A tensor that only gave its dtype to a cast may have become an operand.
    return replace(longer, settings=[it for it in longer.settings if it not in longer.operands])


def has_one_dtype(graph: Graph, stretch: Stretch) -> bool:
    """False if only one operand has been widened. Only the plain gating takes two dtypes."""
    makers = map(graph.producer, stretch.operands)
    return len({bool(it and _widens(graph, it)) for it in makers}) == 1


def _packed(graph: Graph, stretch: Stretch) -> Stretch:
    gate, up = stretch.operands
    if (packing := along_channels(graph, gate, up, stretch.steps)) is None:
        return stretch
    sizes = graph.scope.variables(packing.half) if packing.half else []
    changes = dict(operands=[packing.packed], settings=[*dict.fromkeys(stretch.settings + sizes)])
    return _with(graph, stretch, packing.steps, packing=packing, **changes)


def _widened(graph: Graph, stretch: Stretch) -> Stretch:
    casts = [it for it in map(graph.producer, stretch.operands) if it and _widens(graph, it)]
    operands = [*dict.fromkeys(name for cast in casts for name in graph.inputs(cast))]
    is_whole = len(casts) == len(operands) == len(stretch.operands)
    if not (is_whole and all(is_private(graph, it.name, stretch.steps) for it in casts)):
        return stretch
    return _with(graph, stretch, casts, operands=operands, widens=True)


def _widens(graph: Graph, step: Step) -> bool:
    cast = cast_of(graph, step)
    return cast is not None and cast[1] is torch.float32


def _narrowed(graph: Graph, stretch: Stretch) -> Stretch | None:
    """With a last cast to the dtype of one of its own tensors."""
    last = only_user(graph, result := stretch.steps[-1].name)
    cast = cast_of(graph, last)
    if not (last and cast and cast[0] == result and isinstance(like := cast[1], str)):
        return None
    more = [last]
    if (dtype := graph.producer(like)) and dtype.op == "dtype":
        more, like = [dtype, last], "".join(graph.inputs(dtype))
    own = {*stretch.operands, *(name for step in stretch.steps for name in step.targets)}
    longer = _with(graph, stretch, more) if like in own else stretch
    return None if longer is stretch else longer
