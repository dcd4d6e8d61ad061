"""Finds the activation checkpoints around a call, and gets a hand on their recomputation.

PyTorch has no interface for this, so they are read from the Python stack.
"""

import sys
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from types import FrameType
from typing import Any

from torch.autograd.function import FunctionCtx

from . import private

_ATTRIBUTE = "_ascend_kernels_region"


@dataclass
class Region:
    """What one checkpointed forward leaves for its recomputation."""

    # None in an autograd function of an unknown kind, whose backward may do anything.
    notes: list[Any] | None
    context: Callable[[], AbstractContextManager[Any]] = nullcontext


@dataclass
class Surroundings:
    # The owners of the forward passes in progress, from the innermost to the nearest recomputation.
    owners: list[Any] = field(default_factory=list)
    # That recomputation's notes which have not been read yet.
    unread: Iterator[Any] | None = None
    # Whether something that is no known checkpoint could run this code again.
    may_repeat: bool = False
    # The name of what looks like a checkpoint, but gives no hand on its recomputation.
    foreign: str | None = None


def look_around() -> Surroundings:
    in_function = private.is_in_autograd_function()
    found = Surroundings(may_repeat=in_function)
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and found.unread is None:
        code = frame.f_code
        if code is _recompute.__code__:
            found.unread = frame.f_locals["unread"]
        elif frame.f_globals is private.CHECKPOINT_MODULE and code.co_name != "forward":
            found.owners += private.checkpoints_in(frame)
        elif code.co_name == "forward" and code.co_argcount and code.co_varnames[0] != "self":
            args = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount]]
            if isinstance(args[0], FunctionCtx):
                found.owners.append(args[0])
            elif in_function and any(map(callable, args)) and not hasattr(args[0], "forward"):
                found.foreign = "an autograd function that has no ctx in its forward"
        frame = frame.f_back
    if hook := private.saved_tensor_hook():
        _add_hook(found, hook)
    return found


def _add_hook(found: Surroundings, hook: Any) -> None:
    """A checkpoint that is made of module hooks has no frame on the stack, only this."""
    if getattr(hook, "__module__", None) == private.CHECKPOINT_MODULE["__name__"]:
        found.owners += [it for it in private.checkpoints_behind(hook) if it not in found.owners]
        return
    name = f"{getattr(hook, '__module__', '')}.{getattr(hook, '__qualname__', hook)}"
    is_unknown = hook is private.UNKNOWN_HOOK
    if is_unknown and (found.owners or found.unread is not None):
        return
    found.may_repeat = True
    if is_unknown or "checkpoint" in name.lower():
        found.foreign = "saved-tensor hooks" if is_unknown else name


def region_of(owner: Any) -> Region:
    """From the first call, the owner recomputes inside the region's context, with its notes."""
    if region := getattr(owner, _ATTRIBUTE, None):
        return region  # type: ignore[no-any-return]
    # Reentrant checkpoints, DeepSpeed's and Megatron's too, keep their function as `run_function`.
    name = "run_function" if isinstance(owner, FunctionCtx) else "recompute_fn"
    if hasattr(owner, name):
        region = Region(notes=[])
        setattr(owner, name, partial(_recompute, region, getattr(owner, name)))
    else:
        region = Region(notes=None)
        # The owner holds this function, which must not keep the owner alive in turn.
        backward = partial(_call_weakly, weakref.WeakMethod(owner.apply))
        owner.apply = partial(_recompute, region, backward)
    setattr(owner, _ATTRIBUTE, region)
    return region


def _call_weakly(method: Callable[[], Any], *args: Any) -> Any:
    return method()(*args)


@private.not_compiled_itself
def _recompute(region: Region, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    unread = None if region.notes is None else iter(region.notes)  # noqa: F841 (see look_around)
    with region.context():
        return function(*args, **kwargs)


def leave_compiled_checkpoint(reason: str) -> None:
    """Under Dynamo, has a checkpoint around this call run eagerly. With `fullgraph` it raises."""
    if private.dynamo_is_in_checkpoint():
        private.break_graph(reason)
