"""Moving one module between its own class and our subclass of it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import MethodType
from typing import Any

from torch import nn

from .. import _patching
from .probe import Replacement, UnrecognisedError

_ORIGINAL = "_ascend_kernels_original"


def original_class(module: nn.Module) -> type[nn.Module] | None:
    """The class that a patched module had; None if it is not patched."""
    return getattr(type(module), _ORIGINAL, None)


def subclass(cls: type[nn.Module], replacement: Replacement) -> type[nn.Module]:
    """One subclass for all layers, so that they share their compiled code."""
    return _subclass(cls, cls.forward, replacement)  # type: ignore[arg-type]


@functools.cache
def _subclass(
    cls: type[nn.Module], forward: Callable[..., Any], replacement: Replacement
) -> type[nn.Module]:
    del forward  # Only a cache key: a class whose forward is replaced needs a new subclass.

    def reduce(module: nn.Module, protocol: int) -> tuple[Any, ...]:
        # Pickle cannot find this class by name. deepcopy comes here too.
        return _patching._unpickle, (cls, replacement.kind), module.__getstate__()

    # The name stays, because device maps and wrapping policies go by it.
    members = {"forward": replacement.forward_for(cls), "__reduce_ex__": reduce, _ORIGINAL: cls}
    return type(cls.__name__, (cls,), members)


def _stored_forward(module: nn.Module) -> str | None:
    """The attribute, if any, in which the instance keeps a forward that hides its class's."""
    # Accelerate's hooks (device_map, offloading) take `forward` and then call `_old_forward`.
    return next((name for name in ("_old_forward", "forward") if name in vars(module)), None)


def _runs_class_forward(module: nn.Module) -> bool:
    name = _stored_forward(module)
    return name is None or vars(module)[name] == MethodType(type(module).forward, module)


def check_forward(module: nn.Module) -> None:
    if not _runs_class_forward(module):
        raise UnrecognisedError("something else has replaced its forward")


def set_class(module: nn.Module, cls: type[nn.Module]) -> None:
    name = _stored_forward(module)
    if name is not None and _runs_class_forward(module):
        vars(module)[name] = MethodType(cls.forward, module)
    module.__class__ = cls


def unpatch(model: nn.Module) -> None:
    patched = [
        (name, module, cls)
        for name, module in model.named_modules()
        if (cls := original_class(module)) is not None
    ]
    for name, module, _ in patched:
        if _ORIGINAL not in vars(type(module)):
            raise RuntimeError(
                f"undo: {name or 'the model'} has become a {type(module).__name__} since it was"
                " patched, and restoring its class would discard that; nothing was undone"
            )
    for _, module, cls in patched:
        set_class(module, cls)
