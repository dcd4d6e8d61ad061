"""A sum that goes straight into a patched norm of the same module."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from ..._private import is_in_selective_checkpoint
from ..._torch.context import needs_gradient
from ...integrations._layers import can_skip
from ..code.graph import Graph
from ..code.objects import is_a
from ..code.scope import Reader
from ..code.steps import Step
from ..findings import Condition, Finding
from ..fusion import Fusion
from ..layer import Layer, finder
from ..plan import Plan, running_forward
from .norm import TAKE_SUMS, Sum

_Site = tuple[Step, Step, Reader]  # The sum, the call that takes it, and the way to its callee.


def _match(graph: Graph) -> Iterator[_Site]:
    for total in list(graph.steps):
        is_sum = total.op == "add" and isinstance(total.value, ast.BinOp)
        if not (is_sum and all(isinstance(term, ast.Name) for term in total.operands)):
            continue
        for step in graph.users(total.name)[:1]:
            match step.value:
                case ast.Call(callee, [ast.Name(total.name)], []):
                    is_next = all(it.op in ("read", "getitem") for it in graph.between(total, step))
                    if is_next and (find := finder(graph, callee)):
                        yield total, step, find


def _confirm(graph: Graph, site: _Site) -> _Site | None:
    find = site[2]

    def takes_sums(layer: Layer) -> bool:
        norm = find(layer.instance)
        plan: Plan | None = layer.plan_of(norm) if is_a(norm, nn.Module) else None
        forward = plan.methods.get("forward") if plan else None
        return forward is not None and forward.hands_input_to in TAKE_SUMS

    return site if graph.scope.subject.ask(takes_sums, takes_sums) else None


def _replace(graph: Graph, site: _Site) -> Iterator[Finding]:
    total, step, find = site
    conditions = [Condition("", lambda layer: can_skip(find(layer), own_hooks_only=True))]
    call = graph.scope.call(add_rms_norm, step.value.func, *total.operands)  # type: ignore[attr-defined]
    if graph.is_exposed(total.name, [step]):
        call.keywords = [ast.keyword("in_training", ast.Constant(False))]
        conditions.append(Condition("the sum needs no gradient", None))
    step.value, step.targets, step.unpacks = call, [step.name, total.name], True
    graph.steps.remove(total)
    yield Finding("residual", "add_rms_norm", conditions=tuple(conditions))


def add_rms_norm(norm: Any, x: Any, residual: Any, in_training: bool = True) -> tuple[Any, Any]:
    """The norm of the sum, and the sum. Fused, the norm's gradient does not pass through it."""
    ours, is_frozen = running_forward(norm), False
    can_fuse = ours is not None and ours.hands_input_to in TAKE_SUMS and can_skip(norm)
    if can_fuse and torch.is_grad_enabled():
        is_frozen = not needs_gradient((x, residual))
        # A selective checkpoint must meet the same operators whether or not a hook is there.
        can_fuse = (in_training or is_frozen) and not is_in_selective_checkpoint()
    if ours is None or not can_fuse:
        total = x + residual
        return norm(total), total
    both: Any = Sum(x, residual)
    y, total = ours.function(norm, both), both.value
    return y, total.detach() if is_frozen and needs_gradient((total,)) else total


FUSION: Fusion[_Site, _Site] = Fusion(
    kind="residual", listed=2, order=6, match=_match, confirm=_confirm, replace=_replace
)
