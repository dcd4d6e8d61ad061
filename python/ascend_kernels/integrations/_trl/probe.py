"""Confirms that the installed TRL's head takes the arguments of ours, and gives its results."""

from __future__ import annotations

import inspect
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from .head import OUTPUTS, chunked_logprobs


def difference_from(theirs: Any) -> str | None:
    """How this autograd function differs from `chunked_logprobs`, if it does."""
    try:
        _, *parameters = inspect.signature(theirs.forward).parameters.values()
        known = inspect.signature(chunked_logprobs).parameters.values()
        if [(p.name, p.default) for p in parameters] != [(p.name, p.default) for p in known]:
            return "takes other arguments"
        # A new thread has none of the caller's autocast, fake tensors or inference mode.
        with ThreadPoolExecutor(1) as pool:
            return None if pool.submit(_agrees, theirs).result() else "gives other results"
    except Exception as error:
        return f"fails on a small call, with {error!r}"


def _agrees(theirs: Any) -> bool:
    # In float64 these reach no kernel, and a generator of their own leaves the global one alone.
    generator = torch.Generator().manual_seed(0)
    hidden, weight, bias = [
        torch.randn(shape, generator=generator, dtype=torch.float64, device="cpu").requires_grad_()
        for shape in [(6, 4), (7, 4), (7,)]
    ]
    targets = torch.arange(6, device="cpu")
    for options in [
        (1.0, 4, None, 1.0, ("log_probs",), None, None, None),
        (0.7, 4, 3.0, 1.5, OUTPUTS, None, None, 6),
    ]:
        expected = theirs.apply(hidden, weight, bias, targets, *options)
        found = chunked_logprobs(hidden, weight, bias, targets, *options)
        if len(expected) != len(found) or not all(map(_same, expected, found)):
            return False
    return True


def _same(theirs: Any, ours: Any) -> bool:
    if theirs is None or ours is None:
        return theirs is ours
    kinds = {(x.shape, x.dtype, x.requires_grad) for x in (theirs, ours)}
    return len(kinds) == 1 and torch.allclose(theirs.float(), ours.float(), rtol=0, atol=1e-4)
