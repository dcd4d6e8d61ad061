"""Running PyTorch's steps for a hook to watch, in a checkpoint that may later run ours.

A checkpoint matches what its two passes save for backward by their order, and a hook may be
present in only one of them. So the watched pass shows the checkpoint what our operator would have
saved. The steps that really run save their tensors out of its sight.
"""

from __future__ import annotations

import functools
import itertools
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._torch.autograd import overwritten, unwritten_tensors

_LAYER = "a patched layer"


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
    if type(y) is not Tensor or y.is_meta or (y.shape, y.device) != (x.shape, x.device):
        return False
    with torch.no_grad(), _private.unseen_by_selective_checkpoints():
        made = function(x)
        return made.dtype is y.dtype and torch.equal(made, y)


def _is_same(x: Any, y: Any) -> bool:
    return type(x) is Tensor and is_result_of(lambda it: it, x, y)


class _Saved:
    def __init__(self, x: Tensor) -> None:
        self.original = weakref.ref(x)
        self.kept: Any = x.detach()
        self.version = None if x.is_inference() else _private.version_of(x)
        self.make: Callable[[], Tensor] | None = None

    def get(self) -> Any:
        if self.make:
            return self.make()
        # Autograd does not look for writes to what a hook has saved.
        if self.version is not None and _private.version_of(self.kept) != self.version:
            raise overwritten(_LAYER)
        return self.kept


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
                saved.kept, saved.make = None, get

    def release_made(
        self, x: Tensor, get: Callable[[], Tensor], *makers: Callable[[Tensor], Tensor]
    ) -> None:
        """Lets x go, and each tensor that one of `makers` gives for it, if it has those values."""
        self.release(x, get)
        for saved in self.saved:
            make = next((it for it in makers if is_result_of(it, x, saved.kept)), None)
            if make:
                saved.kept, saved.make = None, lambda make=make: make(get())

    def release_results(
        self,
        results: list[Any],
        remake: Callable[..., tuple[Any, ...]],
        inputs: list[Tensor],
        saved_inputs: Callable[[], tuple[Tensor, ...]],
    ) -> None:
        """Lets go each result that `remake` gives again from the inputs, as no hook changed it."""
        with torch.no_grad(), _private.unseen_by_selective_checkpoints():
            are_same = [*map(_is_same, results, remake(*inputs))]
        again = functools.cache(lambda: remake(*saved_inputs()))
        for place in itertools.compress(itertools.count(), are_same):
            self.release(results[place], functools.partial(lambda it: again()[it], place))


def saved_by(result: Tensor) -> Callable[[], tuple[Tensor, ...]] | None:
    """What our operator saved for this result. A checkpoint gives each tensor out only once."""
    if not hasattr(type(result.grad_fn), "saved_tensors"):
        return None
    # In torch 2.7 a node lets go of its tensors once no result or other node leads to it.
    with _private.unseen_by_selective_checkpoints():
        owner: Any = result.view_as(result).grad_fn
    return functools.cache(lambda: unwritten_tensors(owner.next_functions[0][0], _LAYER))
