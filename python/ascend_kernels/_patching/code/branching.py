"""Statements in and around branches: what may still be read, and moving code into an `if`."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable, Iterator, Sequence

from .syntax import clone, is_divisible, names

_JUMPS = (ast.Break, ast.Continue)
_SETS_A_MODE = re.compile(r"autocast|_grad(_enabled)?|inference_mode|sdpa_kernel|nullcontext")


def may_swallow(statement: ast.stmt) -> bool:
    """Whether it is a `with` that could catch an error, as `try` does."""
    items = statement.items if isinstance(statement, ast.With) else []
    callees = [getattr(it.context_expr, "func", it.context_expr) for it in items]
    return not all(_SETS_A_MODE.search(ast.unparse(it)) for it in callees)


def may_read(variable: str, code: Sequence[ast.AST]) -> bool:
    """Whether the code, run in this order, may read the value that the variable has now."""
    return bool(_reads(variable, code))


def _reads(variable: str, code: Sequence[ast.AST]) -> bool | None:
    """False if every path first assigns it anew, and None if one leaves it as it is."""
    for index, statement in enumerate(code):
        if any(isinstance(node, _JUMPS) for node in ast.walk(statement)):
            return variable in names(*code[index:]) or None
        match statement:
            case ast.If(test, taken, other) if variable not in names(test):
                verdicts = {_reads(variable, taken), _reads(variable, other)}
                if True in verdicts or verdicts == {False}:
                    return True in verdicts
            case ast.Assign([target], value) if variable not in names(value):
                parts = getattr(target, "elts", [target])
                if variable in names(target):
                    return not all(isinstance(it, ast.Name) for it in parts)
            case _ if variable in names(statement):
                return True
    return None


def blocks_in(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """Each list of statements, the outer first. None is nested or has its errors caught."""
    for body in (getattr(node, "body", []), getattr(node, "orelse", [])):
        yield body
        for statement in body:
            is_block = isinstance(statement, ast.If | ast.For | ast.While | ast.With)
            if is_block and not may_swallow(statement):
                yield from blocks_in(statement)


def is_operand(variable: str, code: ast.AST, op: type[ast.operator]) -> bool:
    return any(
        isinstance(node.op, op)
        and variable in [getattr(it, "id", "") for it in (node.left, node.right)]
        for node in ast.walk(code)
        if isinstance(node, ast.BinOp)
    )


def join_branches(
    tree: ast.FunctionDef, begins: Callable[[ast.expr], bool], op: type[ast.operator]
) -> None:
    """`if c: v = a` and then `v + b` becomes `if c: v = a; v + b else: v + b`.

    That is for each `a` that `begins` a computation, which `op` goes on with. All the assignments
    that follow move along, so that no other computation is cut in two.
    """
    for body in blocks_in(tree):
        index = 0
        while (index := index + 1) < len(body):
            first, rest = body[index - 1], body[index:]
            if not (isinstance(first, ast.If) and is_divisible(rest[0])):
                continue
            ends = [*_ends(first)]
            last = [it[-1] for it in ends if it and isinstance(it[-1], ast.Assign)]
            goes_on = (it for it in last if is_operand(ast.unparse(it.targets[0]), rest[0], op))
            if any(begins(it.value) for it in goes_on):
                moved = [rest[0], *itertools.takewhile(_is_plain, rest[1:] * _is_plain(rest[0]))]
                del body[index : index + len(moved)]
                for end in ends:
                    end += map(clone, moved)


def _is_plain(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.Return) and is_divisible(statement)


def _ends(statement: ast.If) -> Iterator[list[ast.stmt]]:
    """The lists of statements in which the paths through an `if` end, unless they leave early."""
    for body in (statement.body, statement.orelse):
        if body and isinstance(body[-1], ast.If):
            yield from _ends(body[-1])
        elif not (body and isinstance(body[-1], (ast.Return, ast.Raise, *_JUMPS))):
            yield body
