"""Straightening small pure code, so that no computation is cut in two by an `if`."""

from __future__ import annotations

import ast

from .run import Run
from .scope import Scope
from .syntax import clone, is_divisible, names

_MOST_BRANCHES = 6


def straighten(scope: Scope, body: list[ast.stmt]) -> list[ast.stmt]:
    """`a; if c: b; d` becomes `if c: a; b; d else: a; d`, where nothing has a side effect."""
    branches = sum(isinstance(node, ast.If) for statement in body for node in ast.walk(statement))
    if 0 < branches <= _MOST_BRANCHES and writes_nothing(scope, body):
        return _split(body)
    for statement in body:
        if isinstance(statement, ast.If):
            statement.body = straighten(scope, statement.body)
            statement.orelse = straighten(scope, statement.orelse)
    return body


def writes_nothing(scope: Scope, body: list[ast.stmt]) -> bool:
    """Whether it only assigns variables. If so, the scope assumes what that rests on."""
    run = Run(scope)
    is_pure = _add(run, body) and all(step.op for step in run.steps)
    scope.assume(run.assumptions if is_pure else ())
    return is_pure


def _add(run: Run, body: list[ast.stmt]) -> bool:
    """Adds the steps of every branch. False if a statement does more than assign variables."""
    for statement in body:
        match statement:
            case ast.If(test, taken, other):
                run.evaluate(test)
                if not _add(run, [*taken, *other]):
                    return False
            case ast.Return(value) | ast.Expr(value) | ast.Assign([ast.Name()], value) if value:
                run.evaluate(value)
            case ast.Assign([ast.Tuple(items)], value) if all(type(i) is ast.Name for i in items):
                run.evaluate(value)
            case ast.Raise():
                pass
            case _:
                return False
    return True


def _split(body: list[ast.stmt]) -> list[ast.stmt]:
    for index, statement in enumerate(body):
        if isinstance(statement, ast.Return | ast.Raise):
            return body[: index + 1]
        if isinstance(statement, ast.If):
            start, tested = index, set(names(statement.test))
            while start and _can_follow(body[start - 1], tested):
                start -= 1
            taken, other = (
                _split([clone(it) for it in (*body[start:index], *branch, *body[index + 1 :])])
                for branch in (statement.body, statement.orelse)
            )
            split = ast.copy_location(ast.If(statement.test, taken, other), statement)
            return [*body[:start], split]
    return body


def _can_follow(statement: ast.stmt, tested: set[str]) -> bool:
    return isinstance(statement, ast.Assign) and tested.isdisjoint(names(*statement.targets))


def first_uses(scope: Scope, body: list[ast.stmt], variable: str) -> list[ast.Call | None]:
    """On each path, the call whose first argument is the variable's only use. Otherwise None.

    Nothing that may write comes before that call.
    """
    run = Run(scope)
    for index, statement in enumerate(body):
        if isinstance(statement, ast.If):
            run.evaluate(statement.test)
            if variable in names(statement.test) or not all(step.op for step in run.steps):
                break
            rest, branches = body[index + 1 :], (statement.body, statement.orelse)
            return [use for it in branches for use in first_uses(scope, [*it, *rest], variable)]
        if not (is_divisible(statement) and _add(run, [statement])):
            break
        if variable not in names(statement) and isinstance(statement, ast.Return):
            break
        if variable in names(statement):
            first = next((step for step in run.steps if variable in names(step.value)), None)
            is_rebound = variable in names(*getattr(statement, "targets", ()))
            is_last = is_rebound or variable not in names(*body[index + 1 :])
            call = first.value if first else None
            uses = [n for n in ast.walk(statement.value) if getattr(n, "id", "") == variable]  # type: ignore[attr-defined]
            if first and isinstance(call, ast.Call) and len(uses) == 1 and is_last:
                is_pure = all(step.op for step in run.steps[: run.steps.index(first)])
                if is_pure and names(*call.args[:1]) == [variable]:
                    return [call]
            break
    return [None]
