"""Proving that some steps compute g * sigmoid(alpha * g) * (u + offset), with g and u clamped."""

from __future__ import annotations

import ast
import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..activations import FORMS
from ..code.formulas import Formula, is_same
from ..code.graph import Cut, Graph
from ..code.steps import CASTS, Step
from ..code.syntax import dotted, is_literal, literal, load
from ..probe import attempt
from .packing import Packing, is_private
from .waiting import Called, called_activation

CLAMPS = ("clamp", "clamp_min", "clamp_max")
SPELLING = {*CLAMPS, *CASTS, "add", "mul", "neg", "sigmoid", "silu"}
# A number that is written out, or the variables that hold it: a setting may be read many times.
Number = float | tuple[str, ...]


@dataclass(frozen=True)
class Stretch:
    """`steps` make a gating from `operands`, which are gate and up or else one packed tensor.

    It `widens` if it casts them to float32 before it clamps them.
    """

    steps: list[Step]
    operands: list[str]
    settings: list[str]
    called: Called | None
    numbers: tuple[Number, ...] = ()  # The limit, alpha and the offset.
    packing: Packing | None = None
    widens: bool = False

    @property
    def leaves(self) -> list[str]:
        return [*self.operands, *self.settings]

    def original(self, graph: Graph) -> Callable[..., Any]:
        """Its code, as a function of its leaves. An activation that it calls is SiLU."""
        callee = graph.scope.variables(self.called.callee) if self.called else []
        code = graph.function(Cut(self.steps[-1], [*callee, *self.leaves], self.steps))
        return functools.partial(code, FORMS["silu"]) if callee else code


def gating(g: Any, u: Any, alpha: Any, offset: Any) -> Any:
    return g * (g * alpha).sigmoid() * (u if offset == 0 else u + offset)


def behind(graph: Graph, product: Step) -> Stretch:
    """The steps that lead from clamps to a product. The operands are what those clamp."""
    found: set[Step] = set()
    calls: list[Called] = []
    operands: list[str] = []
    others: list[str] = []

    def visit(name: str, is_clamped: bool) -> None:
        step = graph.producer(name)
        if is_clamped and not (step and step.op in CLAMPS):
            operands.append(name)
        elif step is None:
            others.append(name)
        elif step in found:
            return
        elif step.op in SPELLING:
            found.add(step)
            clamped = graph.operands(step, *CLAMPS)[:1]
            for each in graph.inputs(step):
                visit(each, each in clamped)
        elif isinstance(called := called_activation(graph, step), Called) and not calls:
            found.add(step)
            calls.append(called)
            visit(called.argument, False)
        else:
            others.append(name)

    visit(product.name, False)
    steps = [step for step in graph.steps if step in found]
    made = [name for step in graph.steps for name in step.targets if name in others]
    settings = [name for name in dict.fromkeys([*made, *others]) if name not in operands]
    return Stretch(steps, [*dict.fromkeys(operands)], settings, next(iter(calls), None))


def proved(graph: Graph, stretch: Stretch) -> Stretch | None:
    """With the gate first and its numbers known, if it has our formula and hides its values."""
    steps, called = stretch.steps, stretch.called
    if len(stretch.operands) != 2 or any(graph.producer(it) in steps for it in stretch.operands):
        return None
    if called and (called.activation.form != "silu" or not graph.scope.variables(called.callee)):
        return None
    tensors = [step for step in steps[:-1] if step.op not in ("neg", "dtype")]
    if not all(is_private(graph, step.name, steps) for step in tensors):
        return None
    texts = {name: _text(graph, name) for name in stretch.settings}
    symbols = [Formula.of(texts.get(name, name)) for name in stretch.leaves]
    theirs = attempt(stretch.original(graph), *symbols)
    numbers: dict[Number, Any] = {number: number for number in _written(steps)}
    for text in texts.values():
        numbers[tuple(name for name in texts if texts[name] == text)] = Formula.of(text)
    for order, limit, alpha, offset in itertools.product((1, -1), numbers, numbers, numbers):
        gate, up = symbols[:2][::order]
        g, bound = gate.clamp_max(numbers[limit]), numbers[limit]
        for u in (up.clamp(-bound, bound), up.clamp_max(bound).clamp_min(-bound)):
            if is_same(theirs, gating(g, u, numbers[alpha], numbers[offset])):
                operands = stretch.operands[::order]
                return Stretch(steps, operands, stretch.settings, called, (limit, alpha, offset))
    return None


def _text(graph: Graph, name: str) -> str:
    """Two reads of `self.limit` are one symbol. Each call checks that they gave one value."""
    return ast.unparse(origin if dotted(origin := graph.origin(name)) else load(name))


def _written(steps: list[Step]) -> list[float]:
    nodes = [node for step in steps for node in ast.walk(step.value) if isinstance(node, ast.expr)]
    values = [literal(node) for node in nodes if is_literal(node)]
    return [*(it for it in values if type(it) is int or type(it) is float), 1, 0]
