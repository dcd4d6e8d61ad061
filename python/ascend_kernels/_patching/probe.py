"""Recognising code by what it computes on a small input, whichever release it comes from."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import Tensor, nn


class UnrecognisedError(Exception):
    """A module must be left alone; the message is the reason given in the report."""


class Replacement(Protocol):
    """One way of moving a module's work to our operators."""

    @property
    def kind(self) -> str:
        """A name that pickles store."""

    def check_instance(self, module: nn.Module) -> None:
        """Raise UnrecognisedError if this module's own state rules the replacement out."""

    def check_class(self, cls: type[nn.Module]) -> None:
        """Raise UnrecognisedError unless `cls` computes what the replacement does."""

    def forward_for(self, cls: type[nn.Module]) -> Callable[..., Any]:
        """The new forward."""

    def describe(self, module: nn.Module) -> str:
        """The module's line in the report."""


def samples(*shapes: tuple[int, ...]) -> list[Tensor]:
    """Fixed values. In float64 they reach no kernel, and the global generator is not advanced."""
    generator = torch.Generator().manual_seed(0)
    return [
        torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu").double()
        for shape in shapes
    ]


def attempt(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The result of someone else's function, or None if it cannot take these arguments."""
    try:
        return function(*args, **kwargs)
    except Exception:
        return None


def same(theirs: object, ours: Tensor | tuple[Tensor, ...]) -> bool:
    """Equal up to a detour through float32, which is far less than the two GELU forms differ."""
    if isinstance(ours, tuple):
        return (
            isinstance(theirs, tuple) and len(theirs) == len(ours) and all(map(same, theirs, ours))
        )
    return (
        isinstance(theirs, Tensor)
        and (theirs.shape, theirs.dtype) == (ours.shape, ours.dtype)
        and torch.allclose(theirs, ours, rtol=1e-6, atol=1e-6)
    )
