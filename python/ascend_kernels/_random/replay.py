"""Makes the recomputation of an activation checkpoint draw what its forward pass drew.

A checkpoint rewinds only PyTorch's default generators, and recomputes outside `cuda_sampling`. So
a draw inside one notes the state of its generator, and the context that was in force.
"""

import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from types import FrameType
from typing import Any, NoReturn

import torch
from torch import Tensor

from .. import _private
from .._torch.checkpointing import Surroundings, look_around, region_of, works_for_a_recomputation
from .generator import Source

_ADVICE = "Draw outside the checkpoint and pass the result in, or use torch.utils.checkpoint."


@dataclass(eq=False)
class _Entered:
    """A context that changes what PyTorch's own calls draw."""

    make: Callable[[], AbstractContextManager[Any]]
    inside: list[Any]  # These checkpoints enter it themselves when they recompute.
    backward_pass: int


@dataclass
class _Note:
    """One draw of a forward pass."""

    call: tuple[Any, ...]
    # Gives the generator, or None once it is gone. Compiled code may draw from a passing copy.
    source: Callable[[], Any]
    state: Tensor
    # Whether the recomputed code may have set the generator itself, as the forward pass did.
    is_disturbed: bool


class _Thread(threading.local):
    def __init__(self) -> None:
        self.contexts: list[_Entered] = []


_thread = _Thread()
# Lines that drew where something unknown may run them again, and whether it is likely to.
_repeatable_lines: dict[tuple[str, int], bool] = {}


@contextmanager
def reentered(
    make: Callable[[], AbstractContextManager[Any]], *, is_outermost: bool = False
) -> Iterator[_Entered]:
    """A checkpoint that starts inside this block, and draws, recomputes inside `make()`."""
    inside = [] if is_outermost else look_around().owners
    entered, contexts = _Entered(make, inside, _private.backward_pass()), _thread.contexts
    contexts.append(entered)
    try:
        yield entered
    finally:
        contexts.remove(entered)


def _in_force() -> list[_Entered]:
    return [each for each in _thread.contexts if each.backward_pass == _private.backward_pass()]


def is_in_force(make: Callable[[], AbstractContextManager[Any]]) -> bool | None:
    """None if it was not announced. False in a backward pass, which repeats other draws."""
    if all(each.make != make for each in _thread.contexts):
        return None
    return any(each.make == make for each in _in_force())


def is_ordinary(source: Source) -> bool:
    """Whether `source_for` would have nothing to do."""
    if source is None and not _thread.contexts:
        return True
    is_outside = _private.backward_pass() < 0 and look_around() == Surroundings()
    return is_outside and not works_for_a_recomputation()


def source_for(operator: str, source: Source, x: Tensor) -> Source:
    """What a draw for x must use: `source`, or in a recomputation a copy of its earlier self."""
    if source is None and not _thread.contexts:
        return None
    around = look_around()
    _pass_on_contexts(operator, around)
    if source is None:
        return None
    call, given = (operator, x.shape, type(source)), source
    if around.unread is not None:
        source = _rewound(operator, source, call, next(around.unread, None))
    elif _private.backward_pass() >= 0:
        _check_is_new(operator, around)
    elif works_for_a_recomputation() and not _private.is_default_generator(source):
        _refuse(operator, "a checkpoint cannot rewind a generator that a worker thread draws from")
    elif around.may_repeat:
        line = _calling_line()
        _repeatable_lines[line] = around.likely_repeats or _repeatable_lines.get(line, False)
    for region in map(region_of, around.owners):
        if region.notes is not None:
            held = weakref.ref(given) if isinstance(given, Tensor) else lambda: given
            state = _state_of(source)
            region.notes.append(_Note(call, held, state, is_disturbed=not state.is_cpu))
            region.contexts["generators"] = partial(_restoring, region.notes)
    return source


def check_not_recomputed_by_compiler(operator: str, *, may_be_rewound: bool = False) -> None:
    """A compiler may move a draw into backward by itself, to meet a budget of memory."""
    if _private.is_in_compiled_backward(unless_rewound=may_be_rewound):
        _refuse(operator, "a compiled backward pass is repeating this draw with other numbers")


def _pass_on_contexts(operator: str, around: Surroundings) -> None:
    for entered in _in_force():  # The innermost comes last, and so wins.
        if around.out_of_reach:
            _refuse(operator, f"cuda_sampling cannot reach the backward of {around.out_of_reach}")
        for owner in around.owners:
            if owner not in entered.inside:
                region_of(owner).contexts["cuda_sampling"] = entered.make


def _state_of(source: Tensor | torch.Generator) -> Tensor:
    return source.clone() if isinstance(source, Tensor) else source.get_state()


def _rewound(
    operator: str, source: Tensor | torch.Generator, call: Any, note: _Note | None
) -> Tensor | torch.Generator:
    earlier = note and note.source()
    is_another = isinstance(earlier, Tensor) and earlier is not source
    if note is None or note.call != call or is_another:
        _refuse(operator, "a checkpoint's recomputation makes other draws than its forward did")
    if note.state.is_cpu and torch.equal(_state_of(source), note.state):
        # The code has made or rewound it itself, and what follows may need it to advance again.
        note.is_disturbed = True
        return source
    if isinstance(source, Tensor):
        return note.state.clone()
    return torch.Generator(source.device).set_state(note.state)


@contextmanager
def _restoring(notes: list[_Note]) -> Iterator[None]:
    """Leaves the generators as the recomputation found them, as `torch.random.fork_rng` does."""
    alive = [(note, source) for note in notes if (source := note.source()) is not None]
    before = [(note, source, _state_of(source)) for note, source in alive]
    try:
        yield
    finally:
        for note, source, state in before:
            if note.is_disturbed:
                source.copy_(state) if isinstance(source, Tensor) else source.set_state(state)


def _check_is_new(operator: str, around: Surroundings) -> None:
    if around.in_unknown_backward and _in_force():
        cause = "this backward may have rewound PyTorch's generator, but not that of cuda_sampling"
        _refuse(operator, cause)
    # A recomputation has gradients on, unless the code that it repeats turns them off.
    is_likely = _repeatable_lines.get(_calling_line())
    if is_likely or (is_likely is not None and torch.is_grad_enabled()):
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
