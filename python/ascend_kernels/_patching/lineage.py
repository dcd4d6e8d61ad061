"""Where a function's values come from, which tells a gated residual from other arithmetic.

It only decides what is worth rewriting and reporting. Each call checks the values that it gets.
"""

from __future__ import annotations

import ast
import enum
import inspect
from collections.abc import Iterator

from .._tensors.checks import PLAIN
from .code.graph import Graph
from .code.objects import is_module
from .code.steps import CASTS, METADATA, VIEWS, Step, is_tensor, is_tensor_method, pure_function
from .code.syntax import dotted, literal, names

_TO_FEW = ("size", "dim", "mean", "sum")
_Assignment = tuple[list[str], ast.expr]


class Width(enum.IntEnum):
    """Whether a value has a number for each channel. In arithmetic, the widest operand decides."""

    NARROW = 0
    UNKNOWN = 1
    WIDE = 2


class Lineage:
    """The assignments before a step, in the order of the source, whether or not they must run."""

    def __init__(self, graph: Graph, step: Step) -> None:
        self._graph, self._scope = graph, graph.scope
        start = getattr(graph.steps[0].line, "lineno", 0)
        earlier = _assignments_before(graph.scope.tree, start)
        self._assignments: list[_Assignment] = [(names(*it.targets), it.value) for it in earlier]
        self._assignments += [
            (it.targets, it.value) for it in graph.steps[: graph.steps.index(step)]
        ]
        self._parameters = inspect.signature(graph.scope.function, follow_wrapped=False).parameters

    def aliases(self, name: str) -> set[str]:
        """The variable, and each of which it is a copy, a cast or a view."""
        found = {name}
        for targets, value in reversed(self._assignments):
            if len(targets) == 1 and targets[0] in found:
                found.update(self._scope.variables(self._viewed(value) or ast.Pass()))
        return found

    def _viewed(self, value: ast.expr) -> ast.Name | None:
        match value:
            case ast.Subscript(inner):
                return self._viewed(inner)
            case ast.Call(ast.Attribute(inner, method)) if method in VIEWS | CASTS:
                return self._viewed(inner)
        return value if isinstance(value, ast.Name) else None

    def is_parameter(self, name: str) -> bool:
        return not self.aliases(name).isdisjoint(self._parameters)

    def branches_from(self, name: str) -> set[str]:
        """The variables from which a call of other code, such as a child, leads to this one."""
        found = {name: False}
        for targets, value in reversed(self._assignments):
            if reached := [found[it] for it in targets if it in found]:
                calls = [it.func for it in ast.walk(value) if isinstance(it, ast.Call)]
                is_called = any(reached) or not all(map(self._is_pure, calls))
                for source in self._scope.variables(value):
                    found[source] = found.get(source, False) or is_called
        return {variable for variable, is_called in found.items() if is_called}

    def _is_pure(self, callee: ast.expr) -> bool:
        return is_tensor_method(self._scope, callee) or bool(self._scope.ask(callee, pure_function))

    def width(self, node: ast.expr, before: int | None = None) -> Width:
        """`before` is the number of assignments that come before the expression."""
        scope, assignments = self._scope, self._assignments[:before]
        match node:
            case _ if _ends_in_new_axis(node):
                return Width.NARROW
            case ast.Name(name) if name in scope.locals:
                for index, (targets, value) in reversed([*enumerate(assignments)]):
                    if name in targets:
                        found = self.width(value, index)
                        return Width.WIDE if found and len(targets) > 1 else found
                default = getattr(self._parameters.get(name), "default", None)
                return Width.NARROW if type(default) in (int, float) else Width.UNKNOWN
            case ast.Name() | ast.Attribute() if dotted(node):
                is_held = scope.reader(node) is None and getattr(node, "attr", "") not in METADATA
                return Width.UNKNOWN if is_held else Width(2 * scope.ask(node, _is_row))
            case ast.Subscript(inner) | ast.UnaryOp(_, inner):
                return self.width(inner, before)
            case ast.BinOp(left, _, right):
                return max(self.width(left, before), self.width(right, before))
            case ast.Call(ast.Attribute(owner, name) as callee) if is_tensor_method(scope, callee):
                return Width.NARROW if name in _TO_FEW else self.width(owner, before)
            case ast.Call(callee, [first, *_]) if self._is_pure(callee):
                is_few = scope.ask(callee, pure_function) in (*_TO_FEW, "query")
                return Width.NARROW if is_few else self.width(first, before)
            case ast.Call(callee) if scope.ask(self._graph.origin(callee), is_module):
                return Width.WIDE
        return Width.NARROW if isinstance(node, ast.Constant) else Width.UNKNOWN


def _assignments_before(node: ast.AST, line: int) -> Iterator[ast.Assign]:
    """Those in the other branch of an `if` that has this line cannot have run."""
    if isinstance(node, ast.Assign) and (node.end_lineno or 0) < line:
        yield node
    parts = list(ast.iter_child_nodes(node))
    other = node.orelse if isinstance(node, ast.If) else []
    if other and other[0].lineno <= line <= (other[-1].end_lineno or 0):
        parts = [*other]
    for part in parts:
        if not isinstance(part, ast.expr):
            yield from _assignments_before(part, line)


def _ends_in_new_axis(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Attribute(_, "unsqueeze"), [axis]):
            return literal(axis) == -1
        case ast.Subscript(_, ast.Tuple([*before, ast.Constant(None)])):
            return any(getattr(it, "value", None) is ... for it in before)
    return False


def _is_row(value: object) -> bool:
    """Asking a subclass of Tensor would run its author's code."""
    return is_tensor(value) and (type(value) not in PLAIN or value.shape[-1:] > (1,))  # type: ignore[attr-defined]
