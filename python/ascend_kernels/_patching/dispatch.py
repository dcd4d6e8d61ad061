"""The methods of our subclass. At each call they choose between a layer's plan and its class."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import torch

from .code.objects import member
from .code.source import wrapped_by
from .plan import HELD, PLAN


@dataclass(frozen=True)
class Held:
    """The class's forward at the time when the instance was given one of its own.

    A hook keeps the forward that it wraps, so a later change to the class does not reach it.
    """

    function: Any

    def __deepcopy__(self, memo: object) -> Held:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # Loading a bound method looks it up afresh.


class _Latest:
    """Callers choose arguments by a method's signature, so that must follow a replacement."""

    def __init__(self, cls: type, name: str) -> None:
        self._cls, self._name = cls, name

    @property
    def __wrapped__(self) -> Any:
        return getattr(self._cls, self._name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)


def dispatcher(cls: type, name: str) -> Callable[..., Any]:
    """For our subclass of `cls`. `dispatch` names no global, since it gets another module's."""
    known, plan_name, held_name = member(cls, name), PLAN, HELD
    is_function = type(known) is FunctionType
    advice = (
        f"{cls.__name__}.{name} does not return. If it calls a method that it took from a patched "
        f"layer, that leads back to it: take the old one from {cls.__module__}.{cls.__name__}"
    )

    def dispatch(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        plan, held = getattr(self, plan_name, None), getattr(self, held_name, None)
        is_held = held is not None and name == "forward" and name in self.__dict__
        current = held.function if is_held else getattr(cls, name)  # type: ignore[union-attr]
        ours = None if plan is None else plan.methods.get(name)
        if ours is not None and ours.original is current and ours.holds(self):
            return ours.function(self, *args, **kwargs)
        if is_held or (current is known and is_function):
            return current(self, *args, **kwargs)
        return replacement(self, args, kwargs)

    def replacement(layer: Any, args: Any, kwargs: Any) -> Any:
        if torch.compiler.is_dynamo_compiling():
            return getattr(cls, name)(layer, *args, **kwargs)
        current = member(cls, name)
        bind = getattr(type(current), "__get__", lambda it, *_: it)
        try:
            return bind(current, layer, type(layer))(*args, **kwargs)
        except RecursionError as error:
            # Nothing tells which method the class had when that reference was taken.
            raise RecursionError(advice) from error.__cause__ or error

    # With the original's globals, TorchScript can compile the original's source. With code of
    # its own, each class has its own entries in the cache of torch.compile.
    code = dispatch.__code__.replace(co_name=f"{cls.__name__}_{name}")
    innermost = wrapped_by(known)[-1]
    space = innermost.__globals__ if type(innermost) is FunctionType else globals()
    function = FunctionType(code, space, None, None, dispatch.__closure__)
    if is_function:
        functools.update_wrapper(function, known)
    vars(function)["__wrapped__"] = _Latest(cls, name)
    return function
