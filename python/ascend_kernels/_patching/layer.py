"""A layer as the fusions see it while it is being planned."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ..integrations._layers import activation_in
from .code.graph import Graph
from .code.objects import UNKNOWN, is_a, peek
from .code.scope import Reader, Subject
from .code.syntax import literal
from .plan import Plan


class Layer(Subject):
    """`trusts` says whether an activation may be read. `plan_of` gives a child's coming plan."""

    def __init__(
        self, instance: Any, trusts: Callable[[Any], bool], plan_of: Callable[[Any], Plan | None]
    ) -> None:
        super().__init__(instance)
        self.trusts, self.plan_of = trusts, plan_of


def finder(graph: Graph, callee: ast.expr) -> Reader | None:
    """Reads a callee from a layer: `self.norm`, `self.norms[0]` or `TABLE[self.name]`."""
    callee = graph.origin(callee)
    if not isinstance(callee, ast.Subscript):
        return graph.scope.reader(callee)
    table, given = graph.scope.reader(graph.origin(callee.value)), literal(callee.slice)
    key = graph.scope.reader(graph.origin(callee.slice)) or (lambda _: given)
    if table is None:
        return None

    def find(layer: Any) -> Any:
        entries, name = table(layer), key(layer)
        if type(name) not in (str, int):
            return UNKNOWN
        return activation_in(entries, name) if is_a(entries, dict) else peek(entries, str(name))

    return find
