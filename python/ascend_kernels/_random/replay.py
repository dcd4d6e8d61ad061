"""Makes the recomputation of an activation checkpoint draw what its forward pass drew.

A checkpoint rewinds only PyTorch's default generators, and recomputes outside `cuda_sampling`. So
a draw inside one notes the state of its generator, and the context that was in force.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from types import FrameType
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._torch import private
from .._torch.checkpointing import Surroundings, look_around, region_of
from .generator import Source

_ADVICE = "Draw outside the checkpoint and pass the result in, or use torch.utils.checkpoint."


@dataclass(eq=False)
class _Entered:
    """A context that changes what PyTorch's own calls draw."""

    make: Callable[[], AbstractContextManager[Any]]
    inside: list[Any]  # These checkpoints enter it themselves when they recompute.
    backward_pass: int


class _Thread(threading.local):
    def __init__(self) -> None:
        self.contexts: list[_Entered] = []


_thread = _Thread()
# Lines that drew where something unknown may run them again.
_repeatable_lines: set[tuple[str, int]] = set()


@contextmanager
def reentered(
    make: Callable[[], AbstractContextManager[Any]], *, is_outermost: bool = False
) -> Iterator[_Entered]:
    """A checkpoint that starts inside this block, and draws, recomputes inside `make()`."""
    inside = [] if is_outermost else look_around().owners
    entered, contexts = _Entered(make, inside, private.backward_pass()), _thread.contexts
    contexts.append(entered)
    try:
        yield entered
    finally:
        contexts.remove(entered)


def _in_force() -> list[_Entered]:
    return [each for each in _thread.contexts if each.backward_pass == private.backward_pass()]


def is_in_force(make: Callable[[], AbstractContextManager[Any]]) -> bool | None:
    """None if it was not announced. False in a backward pass, which repeats other draws."""
    if all(each.make != make for each in _thread.contexts):
        return None
    return any(each.make == make for each in _in_force())


def is_ordinary(source: Source) -> bool:
    """Whether `source_for` would have nothing to do."""
    if source is None and not _thread.contexts:
        return True
    return private.backward_pass() < 0 and look_around() == Surroundings()


def source_for(operator: str, source: Source, x: Tensor) -> Source:
    """What a draw for x must use: `source`, or in a recomputation a copy of its earlier self."""
    if source is None and not _thread.contexts:
        return None
    around = look_around()
    _pass_on_contexts(operator, around)
    if source is None:
        return None
    call = operator, x.shape, type(source)
    if around.unread is not None:
        earlier_call, state = next(around.unread, (None, None))
        if state is None or earlier_call != call:
            _refuse(operator, "a checkpoint's recomputation makes other draws than its forward did")
        source = _rewound(source, state)
    elif private.backward_pass() >= 0:
        _check_is_new(operator)
    elif around.may_repeat:
        _repeatable_lines.add(_calling_line())
    if around.owners:
        state = source.clone() if isinstance(source, Tensor) else source.get_state()
        for owner in around.owners:
            if (notes := region_of(owner).notes) is not None:
                notes.append((call, state))
    return source


def check_not_recomputed_by_compiler(operator: str) -> None:
    """For a draw that no compiled backward can repeat, since its generator has moved on."""
    if private.is_in_compiled_backward():
        _refuse(operator, "a compiled backward pass is repeating this draw with other numbers")


def _pass_on_contexts(operator: str, around: Surroundings) -> None:
    for entered in _in_force():  # The innermost comes last, and so wins.
        if around.foreign:
            _refuse(operator, f"cuda_sampling cannot reach a recomputation by {around.foreign}")
        for owner in around.owners:
            if owner not in entered.inside:
                region_of(owner).context = entered.make


def _rewound(source: Tensor | torch.Generator, state: Tensor) -> Tensor | torch.Generator:
    if isinstance(source, Tensor):
        return state.clone()
    if torch.equal(source.get_state(), state):
        return source  # The checkpoint has rewound it, and later draws need it to advance again.
    return torch.Generator(source.device).set_state(state)


def _check_is_new(operator: str) -> None:
    if _calling_line() in _repeatable_lines:
        _refuse(operator, "backward is repeating a forward draw, in a checkpoint of unknown kind")


def _calling_line() -> tuple[str, int]:
    frame: FrameType = sys._getframe(1)
    while frame.f_back and _package(frame) in ("ascend_kernels", "torch", "contextlib"):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _refuse(operator: str, cause: str) -> NoReturn:
    raise RuntimeError(f"{operator}: {cause}, so the gradients would be wrong. {_ADVICE}")
