"""Noticing that somebody has put torch_npu's operators into a layer. Those stay."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from types import FunctionType, MethodType
from typing import Any

from .code.objects import is_a, state_of
from .code.source import closure_of, names_in
from .findings import Finding
from .fusions import FUSIONS

_DEPTH = 2  # A forward may call a helper, which calls the operator.


def function_in(thing: Any) -> Any:
    """What a bound method or a partial calls."""
    while type(thing) is MethodType or is_a(thing, functools.partial):
        thing = thing.__func__ if type(thing) is MethodType else thing.func
    return thing


def home_of(thing: Any) -> str:
    """The module that a function was written in, which `functools.wraps` would hide."""
    function = function_in(thing)
    if type(function) is FunctionType:
        return str(function.__globals__.get("__name__"))
    return str(type(function).__module__)


def name_of(thing: Any) -> str:
    """It may have been imported under another."""
    return thing.__name__ if type(thing) is FunctionType else str(state_of(thing).get("__name__"))


def named(names: Iterable[str], home: str) -> Iterator[Finding]:
    """For each of these names that is an operator of the vendor's."""
    for name in sorted(names):
        for fusion in FUSIONS:
            if fusion.vendor.fullmatch(name):
                text = f"already fused: {home} calls {name}"
                yield Finding(fusion.kind, text, taken=False, is_vendors=True)


def called_by(thing: Any, depth: int = _DEPTH) -> Iterator[Finding]:
    """From the names in a function's code, so that it needs no source."""
    function = function_in(thing)
    if type(function) is not FunctionType or not depth:
        return
    names, outside = names_in(function.__code__), function.__globals__
    reached = [
        *(outside[name] for name in names if name in outside),
        *closure_of(function).values(),
    ]
    reached = [it for it in reached if callable(it)]
    yield from named({*names, *map(name_of, reached)}, home_of(function))
    for helper in reached:
        if home_of(helper).partition(".")[0] == home_of(function).partition(".")[0]:
            yield from called_by(helper, depth - 1)
