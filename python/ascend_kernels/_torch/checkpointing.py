"""Finds the activation checkpoints around a call, and gets a hand on their recomputation.

PyTorch has no interface for this, so they are read from the Python stack.
"""

import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import partial
from types import FrameType, FunctionType
from typing import Any

from torch.autograd.function import FunctionCtx
from torch.utils.checkpoint import checkpoint

from .. import _private

_ATTRIBUTE = "_ascend_kernels_region"
# A thread that is in one of these modules is handing work to another, or waiting for it.
_WAITING = ("threading", "queue", "concurrent.futures.")


@dataclass
class Region:
    """What one checkpointed forward leaves for its recomputation."""

    # None in an autograd function of an unknown kind, whose backward may do anything.
    notes: list[Any] | None
    # The recomputation runs inside one context from each of these, which are named by purpose.
    contexts: dict[str, Callable[[], AbstractContextManager[Any]]] = field(default_factory=dict)


@dataclass
class Surroundings:
    # The owners of the forward passes in progress, from the innermost to the nearest recomputation.
    owners: list[Any] = field(default_factory=list)
    # That recomputation's notes which have not been read yet.
    unread: Iterator[Any] | None = None
    # Inside an autograd function or saved-tensor hooks, of which any checkpoint is made.
    may_repeat: bool = False
    # Inside what looks like a checkpoint of an unknown kind.
    likely_repeats: bool = False
    # The name of one that gives no hand even on its backward.
    out_of_reach: str | None = None
    # In the backward of an autograd function that has a Region without notes.
    in_unknown_backward: bool = False


def look_around() -> Surroundings:
    in_function, hook = _private.is_in_autograd_function(), _private.saved_tensor_hook()
    found = Surroundings(may_repeat=in_function or bool(hook))
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and found.unread is None:
        code = frame.f_code
        if code is _recompute.__code__:
            found.unread = frame.f_locals["unread"]
            found.in_unknown_backward = found.unread is None
        elif code.co_name == "forward" and code.co_argcount and code.co_varnames[0] != "self":
            args = [frame.f_locals.get(name) for name in code.co_varnames[: code.co_argcount]]
            _add_function(found, args, in_function)
        elif hook:
            found.owners += _private.checkpoints_in(frame)
            if hook is True and not found.owners:
                hook = _pack_hook_in(frame) or True
        frame = frame.f_back
    if name := _foreign_checkpoint(hook):
        found.likely_repeats, found.out_of_reach = True, name
    return found


def _foreign_checkpoint(hook: Any) -> str | None:
    """The name of this pack hook, if it belongs to another library's checkpoint."""
    home = str(getattr(hook, "__module__", ""))
    name = f"{home}.{getattr(hook, '__qualname__', '')}"
    return name if "checkpoint" in name.lower() and home != checkpoint.__module__ else None


def _pack_hook_in(frame: FrameType) -> Any:
    """Torch 2.7 does not tell which hook is set. A checkpoint defines its own as it starts."""
    functions = [it for it in frame.f_locals.values() if type(it) is FunctionType]
    own = [it for it in functions if it.__code__ in frame.f_code.co_consts]
    return next((it for it in own if "pack" in it.__name__ and _foreign_checkpoint(it)), None)


def works_for_a_recomputation() -> bool:
    """Whether this is a worker thread, and another waits in the middle of a recomputation."""
    if threading.current_thread() is threading.main_thread():
        return False
    return any(
        _private.is_recomputing(frame)
        for top in sys._current_frames().values()
        if str(top.f_globals.get("__name__")).startswith(_WAITING)
        for frame, _ in traceback.walk_stack(top)
    )


def _add_function(found: Surroundings, args: list[Any], in_function: bool) -> None:
    """From the arguments of a `forward`. A checkpoint is handed the function that it repeats."""
    takes_function = any(map(callable, args))
    if isinstance(args[0], FunctionCtx):
        found.owners.append(args[0])
        found.likely_repeats |= takes_function and not _private.repeated_attribute(args[0])
    elif in_function and takes_function and not hasattr(args[0], "forward"):
        found.likely_repeats = True
        found.out_of_reach = "an autograd function that takes a function, and has no ctx"


def region_of(owner: Any) -> Region:
    """From the first call, the owner recomputes inside the region's contexts, with its notes."""
    if region := getattr(owner, _ATTRIBUTE, None):
        return region  # type: ignore[no-any-return]
    if name := _private.repeated_attribute(owner):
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


@_private.not_compiled_itself
def _recompute(region: Region, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    unread = None if region.notes is None else iter(region.notes)  # noqa: F841 (see look_around)
    with ExitStack() as stack:
        for make in region.contexts.values():
            stack.enter_context(make())
        return function(*args, **kwargs)


def leave_compiled_checkpoint(reason: str) -> None:
    """Under Dynamo, has a checkpoint around this call run eagerly. With `fullgraph` it raises."""
    if _private.dynamo_is_in_checkpoint():
        _private.break_graph(reason)
