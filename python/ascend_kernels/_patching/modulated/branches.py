"""Carrying a LayerNorm's result past an `if`, or into a helper, before the runs are read."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

from ..code.blocks import shared_variables
from ..code.branching import blocks_in, is_operand, join_branches
from ..code.paths import writes_nothing
from ..code.scope import Reader, Scope
from ..code.syntax import clone, load, names
from . import children
from .normed import settled


def settling(find: Reader | None) -> Callable[[Any], Any]:
    """Marks the last moment for the norm that `find` reads. A modulation there takes its place."""

    def normalise(value: Any) -> Any:
        return settled(value)

    vars(normalise)["find_norm"] = find
    return normalise


def carry(scope: Scope) -> None:
    shared, tree = shared_variables(scope.tree), scope.tree
    if variable := scope.postponed:
        settle = _settle(scope, variable, None, tree.body[0])
        is_late = variable not in shared
        tree.body = (
            _as_late(scope, tree.body, variable, settle) if is_late else [settle, *tree.body]
        )
    join_branches(tree, lambda value: _norm_call(scope, value) is not None, ast.Mult)
    for body in blocks_in(tree):
        for index, variable, call in reversed([*_waiting(scope, body)]):
            if variable not in shared and (find := _postpone(scope, call)):
                settle = _settle(scope, variable, find, body[index])
                body[index + 1 :] = _as_late(scope, body[index + 1 :], variable, settle)


def _norm_call(scope: Scope, value: ast.expr) -> ast.Call | None:
    """The call of a norm, in an expression that does no more than cast its result."""
    match value:
        case ast.Call(ast.Attribute(inner, "float"), [], []):
            return _norm_call(scope, inner)
        case ast.Call(ast.Attribute(inner, "type_as" | "to"), [ast.Name()], []):
            return _norm_call(scope, inner)
        case ast.Call(callee, [argument], []) if not isinstance(argument, ast.Starred):
            return value if scope.ask(callee, children.may_be_norm) else None
    return None


def _waiting(scope: Scope, body: list[ast.stmt]) -> Iterator[tuple[int, str, ast.Call]]:
    """Each assignment of a norm's result that an `if` separates from its first product."""
    for index, statement in enumerate(body):
        match statement:
            case ast.Assign([ast.Name(variable)], value) if call := _norm_call(scope, value):
                rest = body[index + 1 :]
                end = next((n for n, it in enumerate(rest) if variable in names(it)), None)
                if end is None or not any(isinstance(it, ast.If) for it in rest[: end + 1]):
                    continue
                if is_operand(variable, rest[end], ast.Mult):
                    yield index, variable, call


def _postpone(scope: Scope, call: ast.Call) -> Reader | None:
    find, norm = scope.reader(call.func), children.read(scope, call.func)
    if isinstance(norm, str):
        return None
    match call.args[0]:
        case ast.Call(ast.Attribute(x, "float"), [], []):
            widens = True
        case x:
            widens = False
    call.func, call.args = scope.call(children.postponing(norm, widens, ())).func, [call.func, x]
    return find


def _settle(scope: Scope, variable: str, find: Reader | None, line: ast.stmt) -> ast.stmt:
    value = scope.call(settling(find), load(variable))
    statement = ast.copy_location(ast.Assign([ast.Name(variable, ast.Store())], value), line)
    return ast.fix_missing_locations(statement)


def _as_late(scope: Scope, body: list[ast.stmt], variable: str, settle: ast.stmt) -> list[ast.stmt]:
    """With `settle` on each path, before the first code that reads the variable or may write."""
    for index, statement in enumerate(body):
        if variable not in names(statement) and writes_nothing(scope, [statement]):
            continue
        match statement:
            case ast.If(test) if variable not in names(test):
                if writes_nothing(scope, [ast.Expr(test)]):
                    statement.body = _as_late(scope, statement.body, variable, settle)
                    statement.orelse = _as_late(scope, statement.orelse, variable, settle)
                    return body
        return [*body[:index], clone(settle), *body[index:]]
    return [*body, clone(settle)]
