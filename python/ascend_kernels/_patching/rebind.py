"""Copies of a function that read another global in place of one of theirs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any


def globals_read(function: Callable[..., Any]) -> dict[str, Any]:
    """The globals that `function` names, beneath any decorators."""
    inner = inspect.unwrap(function)
    if not isinstance(inner, FunctionType):
        return {}
    scope = inner.__globals__
    return {name: scope[name] for name in inner.__code__.co_names if name in scope}


def can_rebind(function: Callable[..., Any]) -> bool:
    """Whether every decorator is a closure over the function that it wraps."""
    if not isinstance(function, FunctionType):
        return False
    inner = getattr(function, "__wrapped__", None)
    return inner is None or (CellType(inner) in (function.__closure__ or ()) and can_rebind(inner))


def rebind(function: Any, name: str, value: object) -> Callable[..., Any]:
    """A copy of `function`, decorators included, that sees `value` as its global `name`.

    The copy shares its module's live globals, as torch.compile's guards assume. So `value` is
    stored there, under a private name that only copies read, and `name` keeps its meaning.
    """
    code, closure = function.__code__, function.__closure__
    inner = getattr(function, "__wrapped__", None)
    if inner is None:
        alias = f"_ascend_kernels_{name}"
        function.__globals__[alias] = value
        code = code.replace(co_names=tuple(alias if n == name else n for n in code.co_names))
        attributes = {}
    else:
        rebound = rebind(inner, name, value)
        closure = tuple(CellType(rebound) if c == CellType(inner) else c for c in closure)
        attributes = {"__wrapped__": rebound}
    copy = FunctionType(code, function.__globals__, None, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    copy.__name__, copy.__qualname__ = function.__name__, function.__qualname__
    vars(copy).update(vars(function), **attributes)
    return copy
