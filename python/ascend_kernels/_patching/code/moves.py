"""Whether code that rearranges channels does the same at every size.

It does if it takes apart only the last axis, by halves or by neighbours, and gets each size from a
tensor. Its result is then a fixed pattern of channels, which a tensor of any one size reveals.
"""

from __future__ import annotations

import ast

import torch

from .graph import Cut, Graph
from .steps import CASTS, Step
from .syntax import is_literal, literal

MOVES = CASTS | {
    *("getitem", "unpack", "sequence", "chunk", "split", "unbind", "cat", "stack"),
    *("view", "reshape", "reshape_as", "flatten", "unflatten", "view_as_complex", "view_as_real"),
    *("neg", "fill", "empty_like", "shape", "size", "ndim", "dim", "floor_divide"),
}
_CHANNELS = ("width", "half")
_SIZES = (*_CHANNELS, "size", "shape")


def is_same_at_every_size(graph: Graph, cut: Cut, dtypes: list[str]) -> bool:
    """Its leaves are tensors, but for `dtypes`."""
    sorts: dict[str, str | None] = dict.fromkeys(dtypes, "dtype")
    for step in cut.steps:
        sort = _Checker(graph, sorts).result(step)
        if sort is None:
            return False
        sorts |= dict.fromkeys(step.targets, sort)
        if step.op == "unpack" and sorts.get(getattr(step.value, "id", "")) == "shape":
            sorts[step.targets[-1]] = "width"
    return True


class _Checker:
    """Sorts values into tensors, shapes, sizes, the last axis's width, half of that, and ranks."""

    def __init__(self, graph: Graph, sorts: dict[str, str | None]) -> None:
        self._graph, self._sorts = graph, sorts

    def _sort(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Starred):
            return self._sort(node.value)
        if isinstance(node, ast.Tuple | ast.List):
            found = {self._sort(item) for item in node.elts}
            return (
                "tensor" if found == {"tensor"} else "shape" if self._are_sizes(node.elts) else None
            )
        if is_literal(node):
            return "literal"
        if self._graph.scope.variables(node):
            return self._sorts.get(getattr(node, "id", ""), "tensor")
        return "dtype" if self._graph.scope.value(node) is torch.float32 else None

    def _are_sizes(self, nodes: list[ast.expr]) -> bool:
        return all(literal(node) in (-1, 1, 2) or self._sort(node) in _SIZES for node in nodes)

    def _is_bound(self, node: ast.expr | None) -> bool:
        return node is None or literal(node) == 0 or self._sort(node) in _CHANNELS

    def _takes_channels(self, index: ast.expr) -> bool:
        *leading, last = getattr(index, "elts", [index])
        if not leading or any(ast.unparse(axis) not in ("...", ":", "None") for axis in leading):
            return False
        match last:
            case ast.Slice(lower, None, ast.Constant(2)):
                return lower is None or literal(lower) in (0, 1)
            case ast.Slice(lower, upper, None):
                return self._is_bound(lower) and self._is_bound(upper)
        return literal(last) in (0, 1, None)

    def result(self, step: Step) -> str | None:
        """The sort of a step's result, or None if it could depend on the size."""
        keywords = {k.arg: k.value for k in getattr(step.value, "keywords", ())}
        nodes = [*step.operands, *keywords.values()]
        first, *rest = sorts = [self._sort(node) for node in nodes]
        are_axes = set(rest) <= {"literal", "rank"}
        match step.op, first:
            case "getitem", "shape":
                index = step.value.slice  # type: ignore[attr-defined]
                if isinstance(index, ast.Slice):
                    return "shape" if not self._graph.scope.variables(index) else None
                return "width" if literal(index) == -1 else "size" if is_literal(index) else None
            case "getitem", "tensor":
                index = step.value.slice  # type: ignore[attr-defined]
                maker = self._graph.producer(nodes[0])
                is_piece = maker and maker.op in ("chunk", "split", "unbind") and is_literal(index)
                return "tensor" if is_piece or self._takes_channels(index) else None
            case "fill", "tensor":
                place = step.before[0].targets[0].slice  # type: ignore[attr-defined]
                return "tensor" if self._takes_channels(place) else None
            case "size", "tensor" if are_axes:
                return "shape" if not rest else "width" if literal(nodes[1]) == -1 else "size"
            case "shape" | "dtype", "tensor":
                return step.op
            case "ndim" | "dim", "tensor":
                return "rank"
            case "sub", "rank" if are_axes:
                return "rank"
            case "floor_divide", "width" if literal(nodes[1]) == 2:
                return "half"
            case "unpack", "shape":
                return "size"
            case "add", "shape" if rest == ["shape"]:
                return "shape"
            case "sequence", _:
                return self._sort(step.value)
            case "view" | "reshape" | "unflatten", "tensor" if self._are_sizes(nodes[1:]):
                return "tensor"
            case "chunk", "tensor" if are_axes and step.argument(1, "chunks") == 2:
                return "tensor"
            case "split", "tensor" if rest[:1] and rest[0] in _CHANNELS and "tensor" not in rest:
                return "tensor"
            case "cat" | "stack" | "unbind" | "flatten", "tensor" if are_axes:
                return "tensor"
            case "to", "tensor" if rest in (["dtype"], ["tensor"]):
                return "tensor"
        is_sized = step.op in ("view", "reshape", "unflatten", "chunk", "split", "floor_divide")
        return "tensor" if set(sorts) == {"tensor"} and not is_sized else None
