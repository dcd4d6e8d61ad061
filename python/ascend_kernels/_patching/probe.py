"""Confirming a match on a small input. What runs is pure PyTorch, never a user's function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from .guards import FLOATS

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def isolated(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Runs in a new thread, which has none of the caller's autocast, fake tensors or tracers."""

    @functools.wraps(function)
    def run(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *args, **kwargs).result()

    return run


def samples(*shapes: tuple[int, ...]) -> list[Tensor]:
    """Fixed values. In float64 they reach no kernel, and the global generator is not advanced."""
    generator = torch.Generator().manual_seed(0)
    return [
        torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu").double()
        for shape in shapes
    ]


def attempt(function: Callable[..., Any], *args: Any) -> Any:
    """The result, or None if the code cannot take these arguments."""
    try:
        return function(*args)
    except Exception:
        return None


def same(theirs: object, ours: object) -> bool:
    """Equal up to a detour through float32, which is far less than the two GELU forms differ."""
    return (
        isinstance(theirs, Tensor)
        and isinstance(ours, Tensor)
        and theirs.shape == ours.shape
        and theirs.is_floating_point()
        and torch.allclose(theirs.double(), ours.double(), rtol=3e-6, atol=3e-6)
    )


def near(theirs: object, exact: Tensor, precision: torch.dtype) -> bool:
    """Equal up to a few roundings to this precision, so that nothing has overflowed."""
    if not (isinstance(theirs, Tensor) and theirs.dtype in FLOATS and theirs.shape == exact.shape):
        return False
    bound = 8 * torch.finfo(precision).eps
    return torch.allclose(theirs.double(), exact, rtol=bound, atol=bound)
