"""Deciding a test such as `self.scale is None` from what a layer stores, for the report."""

from __future__ import annotations

import ast
import dis
from types import FunctionType
from typing import Any

from .objects import ABSENT, UNKNOWN, peek
from .scope import Reader, Scope
from .syntax import clone, is_literal, load

_PLAIN = (type(None), bool, int, float, str)
_COMBINING = (ast.Compare, ast.BoolOp, ast.UnaryOp, ast.BinOp, ast.Tuple, ast.List)


def decider(scope: Scope, test: ast.expr) -> Reader | None:
    """A function of an instance: True, False, or None where only running code would tell."""
    readers: dict[str, Reader] = {}

    def hollow(node: Any) -> Any:
        """The test, with a name in place of each value that it reads."""
        if not isinstance(node, ast.expr) or is_literal(node):
            return node
        if isinstance(node, _COMBINING):
            for field, child in ast.iter_fields(node):
                setattr(
                    node, field, [*map(hollow, child)] if type(child) is list else hollow(child)
                )
            return node
        readers[name := f"value_{len(readers)}"] = _reader(scope, node)  # type: ignore[assignment]
        return load(name)

    code = compile(ast.unparse(hollow(clone(test))), "<setting>", "eval")
    if None in readers.values():
        return None

    def decide(instance: Any) -> bool | None:
        values = {name: read(instance) for name, read in readers.items()}
        if any(value is UNKNOWN or value is ABSENT for value in values.values()):
            return None
        try:
            return bool(eval(code, {}, {name: _tame(value) for name, value in values.items()}))
        except (TypeError, ArithmeticError):
            return None

    return decide


class _Opaque:
    """Stands for an object of which a test may learn only that it is not None."""

    def __eq__(self, other: object = None) -> bool:
        raise TypeError

    __bool__ = __eq__
    __hash__ = None  # type: ignore[assignment]


def _tame(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_tame, value))
    return value if type(value) in _PLAIN else _Opaque()


def _reader(scope: Scope, node: ast.expr) -> Reader | None:
    match node:
        case ast.Call(ast.Name("hasattr" | "getattr" as verb), [owner, ast.Constant(name), *rest]):
            read = scope.reader(owner)
            if read is None or not all(isinstance(it, ast.Constant) for it in rest):
                return None
            defaults = [ast.literal_eval(it) for it in rest]
            return lambda it: _attribute(verb, peek(read(it), str(name)), *defaults)
        case ast.Call(callee, [], []) if function := scope.reader(callee):
            return lambda it: _returned(function(it))
    return scope.reader(node)


def _attribute(verb: str, value: Any, default: Any = UNKNOWN) -> Any:
    if value is UNKNOWN:
        return UNKNOWN
    if verb == "hasattr":
        return value is not ABSENT
    return default if value is ABSENT else value


def _returned(function: Any) -> Any:
    """The result of a function that only returns a literal or a global, as `is_available` does."""
    if type(function) is not FunctionType:
        return UNKNOWN
    steps = [
        it for it in dis.get_instructions(function) if it.opname not in ("RESUME", "RETURN_VALUE")
    ]
    if len(steps) == 1 and steps[0].opname == "LOAD_GLOBAL":
        return function.__globals__.get(steps[0].argval, UNKNOWN)
    return steps[0].argval if len(steps) == 1 and steps[0].opcode in dis.hasconst else UNKNOWN
