"""A sum that goes straight into a patched norm of the same module."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from torch import nn

from ...integrations._layers import can_skip
from ..code.graph import Graph
from ..code.objects import is_a
from ..code.scope import Reader
from ..code.steps import Step
from ..findings import Condition, Finding
from ..fusion import Fusion
from ..layer import Layer, finder
from ..plan import Plan, running_forward
from .norm import Sum

_Site = tuple[Step, Step, Reader]  # The sum, the call that takes it, and the way to its callee.


def _match(graph: Graph) -> Iterator[_Site]:
    for total in list(graph.steps):
        is_sum = total.op == "add" and isinstance(total.value, ast.BinOp)
        if not (is_sum and all(isinstance(term, ast.Name) for term in total.operands)):
            continue
        products = [graph.producer(term) for term in total.operands]
        factors = [name for product in products for name in graph.operands(product, "mul")]
        if any(graph.operands(graph.producer(name), "cat", "flatten") for name in factors):
            continue  # It may end a rotation, which saves more.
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
        return forward is not None and forward.hands_input_to == "rms_norm"

    return site if graph.scope.subject.ask(takes_sums, takes_sums) else None


def _replace(graph: Graph, site: _Site) -> Iterator[Finding]:
    total, step, find = site
    step.value = graph.scope.call(add_rms_norm, step.value.func, *total.operands)  # type: ignore[attr-defined]
    step.targets, step.unpacks = [step.name, total.name], True
    graph.steps.remove(total)
    is_bare = Condition("", lambda layer: can_skip(find(layer), own_hooks_only=True))
    yield Finding("residual", "add_rms_norm", conditions=(is_bare,))


def add_rms_norm(norm: Any, x: Any, residual: Any) -> tuple[Any, Any]:
    """The norm of the sum, and the sum."""
    ours = running_forward(norm)
    if ours is not None and ours.hands_input_to == "rms_norm" and can_skip(norm):
        both = Sum(x, residual)
        return ours.function(norm, both), both.value
    total = x + residual
    return norm(total), total


FUSION: Fusion[_Site, _Site] = Fusion(
    kind="residual", order=2, match=_match, confirm=_confirm, replace=_replace
)
