"""The small functions that a layer calls, where their source shows all that they do."""

from __future__ import annotations

import ast
from types import FunctionType, MethodType

import torch

from .scope import Scope
from .source import UnreadableError, names_in, parse
from .syntax import names

_RESHAPING = {"view", "reshape", "unsqueeze", "shape", "ndim", "dim"}
_BUILTINS = {"enumerate", "len", "range"}
_WRITES = (ast.AugAssign, ast.Delete, ast.Global, ast.Nonlocal)


def definition(helper: object) -> ast.FunctionDef | None:
    if type(helper) is not FunctionType or helper.__closure__ is not None:
        return None
    try:
        return parse(helper)
    except UnreadableError:
        return None


def body_and_result(tree: ast.FunctionDef) -> tuple[list[ast.stmt], ast.expr] | None:
    """The statements of a function that ends by returning something, and what it returns."""
    *body, last = tree.body[bool(ast.get_docstring(tree)) :] or [tree]
    return (body, last.value) if isinstance(last, ast.Return) and last.value else None


def expandable(
    scope: Scope, call: ast.Call
) -> tuple[FunctionType, list[ast.expr], list[ast.stmt], ast.expr] | None:
    """A helper of one tensor, its arguments, its statements and what it returns."""
    callee, arguments = call.func, call.args
    if len(arguments) != 1 or call.keywords or isinstance(arguments[0], ast.Starred):
        return None
    helper = scope.value(callee)
    if type(helper) is MethodType and isinstance(callee, ast.Attribute):
        if not (scope.is_self(callee.value) and helper.__self__ is scope.subject.instance):
            return None
        helper, arguments = helper.__func__, [callee.value, *arguments]
    # The helper's globals must mean the same where its statements are going.
    hiding = scope.locals | set(scope.function.__code__.co_freevars)
    if (
        type(helper) is FunctionType
        and helper.__globals__ is scope.function.__globals__
        and helper.__code__.co_argcount == len(arguments)
        and (tree := definition(helper))
        and hiding.isdisjoint(set(names(tree)) - set(helper.__code__.co_varnames))
        and not (tree.args.vararg or tree.args.kwarg or tree.args.kwonlyargs)
        and (parts := body_and_result(tree))
    ):
        return helper, arguments, *parts
    return None


def only_selects(helper: object) -> bool:
    """Whether a call can do no more than read shapes, take views and choose with `torch.where`."""
    if type(helper) is not FunctionType or not _BUILTINS.isdisjoint(helper.__globals__):
        return False
    has_torch = helper.__globals__.get("torch") is torch
    known = _RESHAPING | _BUILTINS | ({"torch", "where"} if has_torch else set())
    if not names_in(helper.__code__) <= known or (tree := definition(helper)) is None:
        return False
    callees = _BUILTINS | {"torch.where"}
    for node in ast.walk(tree):
        stores = isinstance(getattr(node, "ctx", None), ast.Store)
        if isinstance(node, _WRITES) or (stores and not isinstance(node, ast.Name | ast.Tuple)):
            return False
        if isinstance(node, ast.keyword) and node.arg in (None, "out"):
            return False
        if isinstance(node, ast.Call):
            callee = node.func
            if getattr(callee, "attr", "") not in _RESHAPING and ast.unparse(callee) not in callees:
                return False
    return True
