"""Looking at other people's objects without running any of their code."""

from __future__ import annotations

import inspect
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any, TypeGuard, TypeVar

from torch import nn

from ..._private import MODULE_REGISTRIES

_Class = TypeVar("_Class")
ABSENT: Any = object()  # There is no such attribute.
UNKNOWN: Any = object()  # Only running code would tell.
_DICTIONARIES = (GetSetDescriptorType, MemberDescriptorType)
_PLAIN_LOOKUPS = [vars(kind)["__getattribute__"] for kind in (object, type, ModuleType)]


def is_a(value: object, cls: type[_Class]) -> TypeGuard[_Class]:
    """`isinstance` would ask the value for its `__class__`, and a metaclass for its opinion."""
    return type.__subclasscheck__(cls, type(value))


def is_module(value: object) -> bool:
    return is_a(value, nn.Module)


def member(cls: type, name: str) -> Any:
    """What the class or a base defines under this name, unbound."""
    return next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), ABSENT)


def state_of(owner: object) -> dict[str, Any]:
    """The instance's own attributes."""
    slot = member(type(owner), "__dict__")
    return slot.__get__(owner) if type(slot) in _DICTIONARIES else {}


def peek(owner: object, name: str) -> Any:
    """The stored value that `owner.name` stands for."""
    if owner is UNKNOWN or owner is ABSENT:
        return UNKNOWN
    state, found = state_of(owner), inspect.getattr_static(owner, name, ABSENT)
    if found is ABSENT:
        for registry in MODULE_REGISTRIES if is_a(owner, nn.Module) else ():
            if type(entries := state.get(registry)) is dict and name in entries:
                return entries[name]
        return ABSENT if has_plain_lookup(owner) else UNKNOWN
    if is_a(found, staticmethod):
        return found.__func__
    if state.get(name, ABSENT) is found and not is_a(owner, type):
        return found
    if type(found) is FunctionType:
        return found if is_a(owner, type) else MethodType(found, owner)
    return found if member(type(found), "__get__") is ABSENT else UNKNOWN


def has_plain_lookup(owner: object) -> bool:
    """Whether reading one of its stored attributes runs no code but Python's and PyTorch's."""
    first, last = (member(type(owner), name) for name in ("__getattribute__", "__getattr__"))
    return first in _PLAIN_LOOKUPS and (last is ABSENT or last is nn.Module.__getattr__)


def identity(value: object) -> tuple[int, ...]:
    """Tells one function from another, or from itself after a reload, and keeps neither alive.

    Any other object counts as its class, so that layers with like children are alike.
    """
    function = value.__func__ if type(value) is MethodType else value
    if type(function) is FunctionType:
        return id(function), id(function.__code__)
    is_code = type(function) is BuiltinFunctionType or is_a(function, type)
    return (id(function if is_code else type(function)),)
