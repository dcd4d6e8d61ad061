"""Reaches a model's own forward through what Accelerate wraps around it.

A deep copy of a model shares those wrappers, so they are copied and never written.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import pairwise, takewhile
from types import CellType, FunctionType, MethodType
from typing import Any

from .forward import Unknown, copy_of, is_trls

# A device hook keeps the forward that it wraps in the second, and mixed precision in the third.
_HOLDERS = ("forward", "_old_forward", "_original_forward")
_MIXED_PRECISION = ("torch.amp.autocast_mode", "accelerate.utils.operations")


def _layers(forward: Any) -> Iterator[Any]:
    """From the outermost wrapper inwards, as far as TRL's function."""
    seen = set()
    while forward is not None and id(forward) not in seen:
        seen.add(id(forward))
        yield forward
        if is_trls(forward):
            return
        forward = _inside(forward)


def _inside(wrapper: Any) -> Any:
    """A wrapper that does not say what it wraps most often has the bound method in its closure."""
    if type(wrapper) is MethodType:
        return wrapper.__func__
    if hasattr(wrapper, "__wrapped__"):
        return wrapper.__wrapped__
    cells = [it for it in getattr(wrapper, "__closure__", None) or () if it != CellType()]
    return next((it.cell_contents for it in cells if type(it.cell_contents) is MethodType), None)


def _is_device_hook(layer: Any) -> bool:
    """Such a wrapper looks `_old_forward` up on each call, so it need not change."""
    space = getattr(layer.func, "__globals__", {}) if type(layer) is partial else {}
    return space.get("__name__") == "accelerate.hooks"


def trl_forward(state: dict[str, Any]) -> FunctionType | None:
    """From a module's attributes: the function of TRL's that a call reaches first."""
    for name in _HOLDERS:
        for layer in takewhile(lambda it: not _is_device_hook(it), _layers(state.get(name))):
            if is_trls(layer):
                return layer  # type: ignore[no-any-return]
    return None


def replaced(state: dict[str, Any], old: FunctionType, new: FunctionType) -> dict[str, Any]:
    """The attributes that must change for the module to run `new` wherever it runs `old`."""
    changes, copies = {}, {id(old): new}
    for name in _HOLDERS:
        layers = list(_layers(state.get(name)))
        if any(map(_is_device_hook, layers)):
            continue
        if layers and layers[-1] is old:
            for inner, wrapper in pairwise(reversed(layers)):
                if id(wrapper) not in copies:  # Accelerate compares these by identity.
                    copies[id(wrapper)] = _around(wrapper, inner, copies[id(inner)])
            changes[name] = copies[id(layers[0])]
        elif name == "forward":
            raise Unknown("another forward hides TRL's, so patch before wrapping it")
    return changes


def _around(wrapper: Any, old: Any, new: Any) -> Any:
    """A copy of `wrapper` that wraps `new` in place of `old`."""
    if type(wrapper) is MethodType:
        return MethodType(new, wrapper.__self__)
    is_function = type(wrapper) is FunctionType
    home = wrapper.__globals__.get("__name__") if is_function else type(wrapper).__module__
    if home not in _MIXED_PRECISION:
        raise Unknown(f"code of {home} wraps TRL's forward, so patch before wrapping it")
    if is_function:
        cells = [CellType(new) if it.cell_contents is old else it for it in wrapper.__closure__]
        copy = copy_of(wrapper, wrapper.__code__, cells)
    else:
        copy = object.__new__(type(wrapper))  # It refuses to be copied in the usual way.
    vars(copy).update({name: new if it is old else it for name, it in vars(wrapper).items()})
    return copy
