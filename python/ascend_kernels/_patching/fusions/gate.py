"""A gated residual, `x + y * gate`, with the casts around it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..._ops.gated_add import GATED_ADD
from ..._tensors.layout import same_shape
from ..._tensors.symbolic import surely
from ..casts import Stretch, before_widening, only_user, replace_stretch, through_casts
from ..code.blocks import Tests
from ..code.branching import join_branches
from ..code.graph import Graph
from ..code.scope import Scope
from ..code.steps import Step
from ..code.syntax import load
from ..findings import Condition, Finding
from ..fusion import Fusion
from ..guards import as_rows_of, float_dtype, is_in_order
from ..lineage import Lineage, Width

_IS_WIDE = Condition("the gate has a value for each channel", None)


@dataclass
class _Site:
    steps: list[Step]
    operands: list[str]  # x, and the two factors. Only a call shows which of them is the gate.
    x_first: bool
    is_sure: bool


def _join(scope: Scope, kinds: frozenset[str]) -> list[tuple[Finding, Tests]]:
    def is_product(value: ast.expr) -> bool:
        is_plain = isinstance(value, ast.BinOp) and isinstance(value.op, ast.Mult)
        return is_plain and all(_is_local(scope, it) for it in (value.left, value.right))  # type: ignore[attr-defined]

    join_branches(scope.tree, is_product, ast.Add)
    return []


def _is_local(scope: Scope, node: ast.expr) -> bool:
    return bool(set(scope.variables(node)) - {scope.self_name})


def _sums(graph: Graph) -> Iterator[tuple[list[Step], str, list[str], bool]]:
    """Each `x + a * b`: its steps up to the sum, x, the factors, and whether x comes first."""
    for step in list(graph.steps):
        if len(operands := graph.plain_operands(step, "addcmul")) == 3:
            yield [step], operands[0], operands[1:], True
        elif len(factors := graph.plain_operands(step, "mul")) == 2:
            steps = through_casts(graph, step)
            total = only_user(graph, term := steps[-1].name)
            terms = graph.plain_operands(total, "add")
            if total and len(set(terms)) == 2:
                yield [*steps, total], terms[terms[0] == term], factors, terms[0] != term


def _match(graph: Graph) -> Iterator[_Site]:
    for (*steps, total), x, factors, x_first in _sums(graph):
        lineage = Lineage(graph, total)
        width = min(lineage.width(load(name)) for name in factors)
        is_residual = any(lineage.aliases(x) & lineage.branches_from(it) for it in factors)
        # Beside a factor such as `1 + scale`, a parameter is a shift or a term of some formula.
        is_given = lineage.is_parameter(x) and not any(_is_arithmetic(graph, it) for it in factors)
        if width is Width.NARROW or not (is_residual or is_given):
            continue
        steps += through_casts(graph, total)
        operands = [before_widening(graph, name, total, steps) for name in (x, *factors)]
        if len(set(operands)) == 3:
            yield _Site(steps, operands, x_first, is_residual and width is Width.WIDE)


def _is_arithmetic(graph: Graph, name: str) -> bool:
    return getattr(graph.producer(name), "op", None) in ("add", "sub", "div", "pow", "reciprocal")


def _replace(graph: Graph, site: _Site) -> Iterator[Finding]:
    replace_stretch(graph, site.steps, site.operands, partial(_gating, x_first=site.x_first))
    yield Finding("gate", "gated_add", conditions=() if site.is_sure else (_IS_WIDE,))


def _gating(stretch: Stretch, x_first: bool) -> Callable[..., Any]:
    def gated_add(*arguments: Any) -> Any:
        x, y, gate = arguments[:3]
        dtype = None if float_dtype(x, x) is None else stretch.dtype(arguments, x)
        if dtype is None:
            return stretch.original(*arguments)
        if same_shape(gate.shape, x.shape) and not (
            y.dtype is x.dtype and same_shape(y.shape, x.shape)
        ):
            y, gate = gate, y
        gate = as_rows_of(x, gate)
        if gate is None or not same_shape(y.shape, x.shape):
            return stretch.original(*arguments)
        # A sum is laid out as its first term is, except by torch_npu, which makes it contiguous.
        is_npu, is_expanded = x.device.type == "npu", any([surely(it == 0) for it in x.stride()])
        if not x_first or is_npu or is_expanded:
            has_no_say = is_npu or not x_first or is_in_order(x)
            if not (has_no_say and is_in_order(y) and is_in_order(gate)):
                return stretch.original(*arguments)
            x = x if is_in_order(x) else x.contiguous()
        return GATED_ADD(x if dtype is x.dtype else x.float(), y, gate).to(dtype)

    return gated_add


FUSION: Fusion[_Site, _Site] = Fusion(
    kind="gate",
    listed=6,
    order=5,
    match=_match,
    replace=_replace,
    across_branches=_join,
)
