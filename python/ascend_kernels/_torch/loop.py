"""An operator that is a Python loop over other operators, with a derivative of its own."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from .. import _private
from .autograd import Derivative, autograd_function
from .context import needs_gradient
from .entry import Entry, without_autocast


def runs_at_once(args: Sequence[Any]) -> bool:
    """Whether no tracer records the work on these, and no vmap over a backward batches it."""
    if torch.compiler.is_compiling() or _private.is_traced(args[0]):
        return False
    return not any(_private.may_be_batched(x) for x in args if isinstance(x, torch.Tensor))


class Loop:
    """A tracer sees one node, since the number of turns may depend on a dynamic size.

    An eager call runs the loop in plain sight, on fake tensors too. So a profiler or a dispatch
    mode meets every operator that really runs. With `*args` for the schema's arguments:

    run(*args): the outputs. Gradients and autocast are off.
    infer(*args): allocates such outputs. Its caller has checked the arguments.
    for_training(*args): the arguments to use when a gradient is needed.
    """

    def __init__(
        self,
        schema: str,
        *,
        run: Callable[..., Any],
        infer: Callable[..., Any],
        derivative: Derivative,
        without_gradient: tuple[int, ...] = (),
        for_training: Callable[..., tuple[Any, ...]] = lambda *args: args,
    ) -> None:
        entry = self._entry = Entry(schema)
        self._overload, self._loop, self._for_training = entry.overload, run, for_training
        self._dispatched, self._direct = (
            autograd_function(entry.schema, call, derivative, without_gradient)
            for call in (entry.below_autograd, lambda _, *args: self._run(*args))
        )
        entry.register("CompositeExplicitAutograd", self._run)
        entry.register("Fake", infer)
        entry.register("Autograd", self._record, with_keys=True)

    def __call__(self, *args: Any) -> Any:
        if not runs_at_once(args):
            return self._overload(*args)
        if needs_gradient(args):
            return self._direct.apply(None, *self._for_training(*args))
        return self._run(*args)

    def _record(self, keys: torch.DispatchKeySet, *args: Any) -> Any:
        if needs_gradient(args):
            return self._dispatched.apply(keys, *self._for_training(*args))
        return self._entry.below_autograd(keys, *args)

    @_private.never_compiled
    def _run(self, *args: Any) -> Any:
        # A selective checkpoint that saves products would keep every turn's.
        with torch.no_grad(), without_autocast(), _private.unseen_by_selective_checkpoints():
            return self._loop(*args)
