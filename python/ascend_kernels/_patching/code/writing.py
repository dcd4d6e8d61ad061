"""Turning a graph back into statements that read like the ones that it came from.

Variables are assigned where the original assigned them, and a value that is used once goes back
into the expression that uses it. So a tensor lives as long as it did.
"""

from __future__ import annotations

import ast
import copy
from collections import Counter
from dataclasses import replace

from .graph import Graph
from .steps import Step
from .syntax import dotted, in_order, load, names, substitute

# The variables that are assigned after a step, with their values. None stands for the start.
_Assigned = dict[Step | None, dict[str, ast.expr]]


def statements(graph: Graph) -> list[ast.stmt]:
    assigned, closing = _assignments(graph), graph.closing
    ending = [Step([], closing.value, closing)] if closing else []  # type: ignore[attr-defined]
    steps = _nested([*graph.steps, *ending], assigned)
    writer = _Writer(graph, steps, assigned)
    result = writer.write(None, steps, graph.steps[0].line)
    for index, step in enumerate(steps):
        result += writer.write(step, steps[index + 1 :], step.line)
    return result


def _assignments(graph: Graph) -> _Assigned:
    """Each follows the step that it followed, or else the later one that now makes its value."""
    order: list[Step | None] = [None, *graph.steps]
    assigned: _Assigned = {step: {} for step in order}
    dropped = {name for step in graph.run.steps for name in step.targets}
    dropped -= {name for step in graph.steps for name in step.targets}
    for count, variable, value in graph.run.assignments:
        if dropped.isdisjoint(names(value)):
            earlier = [*graph.run.steps[:count], graph.producer(value)]
            place = max(order.index(step) for step in [None, *earlier] if step in assigned)
            for later in order[place:]:
                assigned[later].pop(variable, None)
            assigned[order[place]][variable] = value
    return assigned


def _nested(steps: list[Step], assigned: _Assigned) -> list[Step]:
    """Moves a step into the next, wherever it would be evaluated at the same moment there."""
    values = [value for group in assigned.values() for value in group.values()]
    nodes = [*values, *(node for step in steps for node in (step.value, *step.before))]
    uses = Counter(name for node in nodes for name in in_order(node))
    result: list[Step] = []
    for step in steps:
        inner = {}
        for name in [] if step.before else reversed(in_order(step.value)):
            last = result[-1] if result else None
            is_alone = last and not (last.unpacks or last.before or assigned[last])
            if last and is_alone and last.targets == [name] and uses[name] == 1:
                inner[name] = result.pop().value
        step.value = substitute(step.value, inner)
        result.append(step)
    return result


class _Writer:
    """Keeps track of which variable holds each value."""

    def __init__(self, graph: Graph, steps: list[Step], assigned: _Assigned) -> None:
        self._graph, self._assigned = graph, assigned
        made = {name for step in steps for name in step.targets}
        self._held = {name: name for name in self._needed([None, *steps]) - made}
        self._ours: set[str] = set()

    def _needed(self, steps: list[Step | None]) -> set[str]:
        nodes = [node for step in steps if step for node in (step.value, *step.before)]
        nodes += [value for step in steps for value in self._assigned.get(step, {}).values()]
        return set(self._graph.scope.variables(*nodes))

    def _holders(self) -> dict[str, ast.expr]:
        return {value: load(variable) for variable, value in reversed(self._held.items())}

    def _variable(self, word: str) -> str:
        self._ours.add(name := self._graph.scope.fresh(word))
        self._graph.scope.locals.add(name)
        return name

    def _hold(self, variable: str, value: str) -> None:
        self._held.pop(variable, None)
        self._held[variable] = value

    def write(self, step: Step | None, later: list[Step], line: ast.AST) -> list[ast.stmt]:
        group, still = dict(self._assigned.get(step, {})), self._needed([*later])
        result: list[ast.stmt] = []
        holders = self._holders()
        for variable in group:  # An old value that is still needed moves out of the way.
            old = self._held.get(variable)
            others = {value for name, value in self._held.items() if name not in group}
            if old in {*still, *names(*group.values())} - others:
                result += Step([new := self._variable(variable)], load(variable), line).statements()
                self._hold(new, old)
        for variable in group:
            self._held.pop(variable, None)
        if step:
            result += self._step(step, holders, group)
        for variable, value in group.items():
            result += Step([variable], substitute(value, self._holders()), line).statements()
            self._hold(variable, getattr(value, "id", ""))
        done = [name for name in self._held if name in self._ours and self._held[name] not in still]
        if done and not isinstance(result[-1], ast.Return):
            targets: list[ast.expr] = [ast.Name(name, ast.Del()) for name in done]
            result.append(ast.copy_location(ast.Delete(targets), line))
        self._held = {name: value for name, value in self._held.items() if name not in done}
        return result

    def _step(
        self, step: Step, holders: dict[str, ast.expr], group: dict[str, ast.expr]
    ) -> list[ast.stmt]:
        """Its results go straight into their variables, which then leave the group."""
        value = substitute(step.value, holders)
        if not step.targets:
            closing = copy.copy(self._graph.closing)
            closing.value = value  # type: ignore[union-attr]
            return [closing]  # type: ignore[list-item]
        word = "_".join(dotted(value)) or [*dotted(getattr(value, "func", value)), "value"][-2:][0]
        targets = []
        for target in step.targets:
            variable = next((name for name in group if names(group[name]) == [target]), None)
            group.pop(variable or "", None)
            targets.append(variable or self._variable(word))
            self._hold(targets[-1], target)
        before = [substitute(statement, holders) for statement in step.before]
        return replace(step, targets=targets, value=value, before=before).statements()
