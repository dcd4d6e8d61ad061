"""Running PyTorch's steps for a hook to watch, in a checkpoint that may later run ours.

A checkpoint matches what its two passes save for backward by their order, and a hook may be
present in only one of them. So the watched pass shows the checkpoint what our operator would have
saved. The steps that really run save their tensors out of its sight.
"""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from .. import _private


def may_be_recomputed() -> bool:
    if torch.compiler.is_dynamo_compiling() or not torch.is_grad_enabled():
        return False
    return bool(_private.saved_tensor_hook())


def copied(x: Tensor) -> Tensor:
    """A copy that may be made in only one of a checkpoint's passes."""
    if not _private.is_in_selective_checkpoint():
        return x.clone()
    with _private.unseen_by_selective_checkpoints():
        return x.clone()


def is_result_of(function: Callable[[Tensor], Tensor], x: Tensor, y: Any) -> bool:
    """By value, since a write through `.data` leaves no other trace."""
    if type(y) is not Tensor or y.is_meta or (y.dtype, y.device) != (x.dtype, x.device):
        return False
    with torch.no_grad(), _private.unseen_by_selective_checkpoints():
        return torch.equal(function(x), y)


class _Saved:
    def __init__(self, x: Tensor) -> None:
        detached = x.detach()
        self.original = weakref.ref(x)
        self.get: Callable[[], Tensor] = lambda: detached


class Aside:
    """The tensors that were saved out of the checkpoint's sight."""

    def __init__(self) -> None:
        self.saved: list[_Saved] = []

    @contextmanager
    def saving(self) -> Iterator[None]:
        # Autograd keeps this function, which must not keep every saved tensor in turn.
        owner = weakref.ref(self)

        def pack(x: Tensor) -> _Saved:
            owner().saved.append(saved := _Saved(x))  # type: ignore[union-attr]
            return saved

        hooks = torch.autograd.graph.saved_tensors_hooks(pack, lambda saved: saved.get())
        with hooks, _private.unseen_by_selective_checkpoints():
            yield

    def release(self, x: Tensor, get: Callable[[], Tensor]) -> None:
        """Lets x go, as the checkpoint would have. Backward gets it again from `get`."""
        for saved in self.saved:
            if saved.original() is x:
                saved.get = get


def saved_by(result: Tensor) -> Callable[[], tuple[Tensor, ...]] | None:
    """What our operator saved for this result. A checkpoint gives each tensor out only once."""
    node: Any = result.grad_fn
    return (
        functools.cache(lambda: node.saved_tensors)
        if hasattr(type(node), "saved_tensors")
        else None
    )
