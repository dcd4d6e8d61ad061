"""Finding the layers of a model, a trainer or a pipeline, without running their code."""

from __future__ import annotations

from collections.abc import Iterator
from types import FunctionType
from typing import Any

from torch import nn

from .._private import MODULE_REGISTRIES
from ..integrations._layers import holds_models
from .code.objects import is_a, member, state_of


def named_modules(target: object) -> dict[str, nn.Module]:
    """As PyTorch names them. In a trainer or a pipeline, a name starts with its model's."""
    if is_a(target, nn.Module):
        waiting = [("", target)]
    elif holds_models(type(target)):
        waiting = sorted(_models(target), key=lambda pair: pair[0] != "model")
    else:
        raise TypeError(
            "patch: model must be a torch.nn.Module, got "
            f"{type(target).__name__} (a trainer or a pipeline would do too)"
        )
    found: dict[int, tuple[str, nn.Module]] = {}
    while waiting:
        name, module = waiting.pop(0)
        if id(module) not in found:
            found[id(module)] = name, module
            prefix = f"{name}." if name else ""
            waiting[:0] = [(prefix + key, child) for key, child in children(module).items()]
    return dict(found.values())


def _models(holder: object) -> Iterator[tuple[str, nn.Module]]:
    """Reward models, for one, are kept in a list."""
    for name, value in state_of(holder).items():
        entries: Any = enumerate(value) if type(value) in (list, tuple) else ()
        entries = value.items() if type(value) is dict else entries
        named = [(name, value), *((f"{name}.{key}", entry) for key, entry in entries)]
        yield from ((path, it) for path, it in named if is_a(it, nn.Module))


def children(module: nn.Module) -> dict[str, nn.Module]:
    entries = state_of(module).get(MODULE_REGISTRIES[-1], {})
    return {name: child for name, child in entries.items() if child is not None}


def parts(module: nn.Module) -> list[Any]:
    """A module, and the plain objects that work for it, such as Diffusers' attention processors."""
    return [module] + [
        value
        for value in state_of(module).values()
        if callable(value)
        and type(member(type(value), "__call__")) is FunctionType
        and "__dict__" in {name for base in type(value).__mro__ for name in vars(base)}
        and not (is_a(value, nn.Module) or is_a(value, type))
    ]
