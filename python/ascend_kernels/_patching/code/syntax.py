"""Small things to do with syntax trees."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from typing import Any, TypeVar

_Node = TypeVar("_Node", bound=ast.AST)
_LITERAL = (ast.Constant, ast.UnaryOp, ast.unaryop, ast.BinOp, ast.operator)
NESTED = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.FunctionDef)
_INDIVISIBLE = (*NESTED, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await)


def in_order(node: ast.AST) -> list[str]:
    """Each use of a name in an expression, as Python meets them."""
    if isinstance(node, ast.Name):
        return [node.id]
    return [name for child in ast.iter_child_nodes(node) for name in in_order(child)]


def names(*nodes: ast.AST) -> list[str]:
    return list(dict.fromkeys(name for node in nodes for name in in_order(node)))


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def substitute(node: _Node, values: Mapping[str, ast.expr]) -> _Node:
    """A copy, which reads these values in the place of these names."""

    def copied(part: Any) -> Any:
        if isinstance(part, list):
            return [copied(item) for item in part]
        if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Load) and part.id in values:
            return values[part.id]
        if isinstance(part, ast.AST):
            return type(part)(**{field: copied(child) for field, child in vars(part).items()})
        return part

    return copied(node)  # type: ignore[no-any-return]


def clone(node: _Node) -> _Node:
    return substitute(node, {})


def dotted(node: ast.AST) -> list[str]:
    """The parts of `a.b.c`. There are none in any other expression."""
    if isinstance(node, ast.Attribute):
        return [*start, node.attr] if (start := dotted(node.value)) else []
    return [node.id] if isinstance(node, ast.Name) else []


def is_literal(node: ast.AST) -> bool:
    return all(isinstance(inner, _LITERAL) for inner in ast.walk(node))


def literal(node: ast.expr) -> object:
    """Its value, or Ellipsis if it is not written out."""
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ...


def is_divisible(statement: ast.stmt) -> bool:
    """Whether each part of it can be given a statement of its own."""
    return not any(isinstance(node, _INDIVISIBLE) for node in ast.walk(statement))
