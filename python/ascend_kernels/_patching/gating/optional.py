"""Clamps that a setting turns on, as `if self.limit is not None:` does, before their product."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator

from ..code.branching import blocks_in
from ..code.paths import writes_nothing
from ..code.scope import Scope
from ..code.syntax import clone, is_divisible, names
from .formula import CLAMPS

_SIMPLE = (ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr, ast.Return)


def join_clamps(scope: Scope, kinds: frozenset[str]) -> tuple[()]:
    """Gives each branch a whole gating. It finds nothing itself."""
    for body in blocks_in(scope.tree):
        for choice in [it for it in body if isinstance(it, ast.If) and len([*_clamps(it)]) > 1]:
            rest = body[body.index(choice) + 1 :]
            after = [*itertools.takewhile(lambda it: isinstance(it, _SIMPLE), rest)]
            if any(_multiplies(node) for it in after for node in ast.walk(it)):
                _absorb(scope, body, choice, after)
    return ()


def _absorb(scope: Scope, body: list[ast.stmt], choice: ast.If, after: list[ast.stmt]) -> None:
    """Moves the statements after an `if` into its branches, and those before it that can wait."""
    start = index = body.index(choice)
    while start and _can_follow(scope, body[start - 1], choice.test):
        start -= 1
    for branch in (choice.body, choice.orelse):
        has_left = bool(branch) and isinstance(branch[-1], ast.Return | ast.Raise)
        branch[:] = [
            *map(clone, body[start:index]),
            *branch,
            *map(clone, [] if has_left else after),
        ]
    body[start : index + 1 + len(after)] = [choice]


def _can_follow(scope: Scope, statement: ast.stmt, test: ast.expr) -> bool:
    if not isinstance(statement, ast.Assign) or set(names(test)) & set(names(*statement.targets)):
        return False
    return is_divisible(statement) and writes_nothing(scope, [statement, ast.Expr(test)])


def _clamps(statement: ast.stmt) -> Iterator[ast.AST]:
    return (it for it in ast.walk(statement) if getattr(it, "attr", "") in (*CLAMPS, "clip"))


def _multiplies(node: ast.AST) -> bool:
    return isinstance(node, ast.Mult) or getattr(node, "attr", "") in ("mul", "multiply")
