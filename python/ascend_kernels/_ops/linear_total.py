"""The sum of the tokens' losses, from hidden states.

Every token gets the same incoming gradient. So forward can make the gradients while it still has
each chunk's logits, and backward only multiplies them by one number.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._tensors.precision import wide_dtype, widen
from .._tensors.slabs import slabs
from .._torch.autograd import Derivative
from .._torch.loop import Loop, runs_at_once
from .linear_chunks import HEAD_OPTIONS, HEAD_TENSORS, Head, Rows, chunk_rows
from .linear_gradients import GRADIENT_DTYPES, Gradients, new_gradients
from .linear_scores import refuse_second_derivative
from .loss_options import losses_of
from .token_scores import Scoring

_FEW, _MOST_WIDE = 1 << 16, 1 << 22  # These count a gradient's elements.
_QUICK = 1 << 33  # So many multiplications take an NPU about 0.2 ms even in float32.
_FEW_LOGITS = 1 << 24


def _assumed_gradient(dtype: torch.dtype, scale: float, smoothing: float) -> float:
    """What forward takes for the incoming gradient, which it cannot know.

    The target's logit has by far the largest gradient. This puts that at a power of two while the
    target is unlikely, where it rounds well. In float16 it is the largest that cannot overflow, so
    that no loss scale would have kept more of the small ones.
    """
    mantissa = math.frexp(abs(scale) * (1 - smoothing))[0] or 1.0
    exponent = 14 - max(math.frexp(scale)[1], -60) if dtype is torch.float16 else 0
    return math.ldexp(1 / mantissa, exponent)


def _with_gradients(hidden: Tensor, weight: Tensor, tokens: Tensor, *rest: Any) -> tuple[Any, ...]:
    """The arguments, with a dtype in which to store each gradient that is needed.

    A narrow one is rounded twice, which raises its error by about 1.4 in all. A few values can
    stray far from that average, so a gradient stays wide where that costs little.
    """
    (bias, kept), smoothing, (dtype, groups), scoring = rest[:2], rest[5], rest[6:8], rest[8:]
    wide, (width, depth) = wide_dtype(dtype), weight.shape
    count = tokens.numel() if kept is None else len(kept)
    is_static = isinstance(count, int) and isinstance(weight.numel(), int)

    is_quick = is_static and (
        _private.has_widening_addmm(hidden.device.type) or count * width * depth <= _QUICK
    )

    def stored(x: Tensor) -> torch.dtype:
        is_small = is_quick and x.numel() <= max(min(2 * count * width, _MOST_WIDE), _FEW)
        return wide if is_small else x.dtype

    of_weight = stored(weight)
    if is_static and chunk_rows(count, scoring[-1], depth, groups, dtype, weight.dtype) < count:
        of_weight = wide  # The sum over the chunks is that already.
    dtypes = [
        it if x is not None and x.requires_grad else None
        for x, it in zip((hidden, weight, bias), (stored(hidden), of_weight, wide), strict=True)
    ]
    return hidden, weight, tokens, bias, kept, *dtypes, smoothing, dtype, groups, *scoring


def _infer(hidden: Tensor, weight: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    gradients = new_gradients(hidden, weight, rest[3:6], rest[7])
    total = hidden.new_empty((), dtype=wide_dtype(rest[7]))
    heights = [x.shape[0] if x.dtype is torch.float16 else 1 for x in gradients[:2]]
    return total, *gradients, *[total.new_empty(height, 1) for height in heights]


def _run(*args: Any) -> tuple[Tensor, ...]:
    head, dtypes, smoothing = Head(*args[:5], *args[9:]), args[5:8], args[8]
    chunks = head.chunks(trains_weight=dtypes[1] is not None)
    gradients = Gradients(head, len(chunks), dtypes, is_provisional=True)
    assumed = _assumed_gradient(head.dtype, head.scoring.scale, smoothing)
    losses = head.zeros(len(head.tokens), 1)
    # The logits' gradient rounds otherwise than it would for the true incoming one. Over a few
    # tokens that could be worse by chance, so a small call does not round it at all.
    count = head.count * len(head.weight)
    is_small = count <= _FEW_LOGITS and count * head.weight.shape[1] <= _QUICK

    def add(rows: Rows) -> None:  # Its return frees the logits before the next are made.
        states = head.states(rows)
        logits = head.logits(states)
        scores = head.score("_with_mean" if smoothing else "", logits, rows)
        losses[rows] = losses_of(scores, smoothing)
        if any(dtypes):
            peak, total = scores["peak"], scores["total"]
            of_logprobs = torch.full_like(peak, -assumed * (1 - smoothing))
            of_mean = torch.full_like(peak, -assumed * smoothing) if smoothing else None
            if is_small:
                states, logits = widen(states), widen(logits)
            gradients.add(rows, states, logits, peak, total, None, of_logprobs, None, of_mean)

    for rows in chunks:
        add(rows)
    return losses.sum(), *gradients.finish()


def _save(out: Sequence[Tensor], hidden: Tensor, weight: Tensor, *rest: Any) -> Sequence[Tensor]:
    # After the tokens come two that hold no memory, and tell backward the inputs' dtypes.
    return *out[1:], rest[0], hidden.new_empty(0), weight.new_empty(0)


def _backward(needed: Sequence[bool], grad: Tensor, *args: Any) -> list[Tensor | None]:
    if any(x is not None for x in args[:3]):  # Only a second derivative reaches those outputs.
        refuse_second_derivative()
    hidden, weight, bias, by_token, by_row, tokens, like_hidden, like_weight = args[3:11]
    smoothing, dtype, scoring = args[14], args[15], Scoring(*args[17:])
    factor = grad / _assumed_gradient(dtype, scoring.scale, smoothing)
    # A caller that divides by a count of zero sends back an infinity, which must meet no zero.
    counts = tokens.reshape(-1, 1).long() != scoring.ignore_index
    factor = factor.masked_fill(~counts.any(), 0)
    found: list[Tensor | None] = [None] * len(needed)
    if needed[0]:
        rows = _multiply(hidden, (by_token * factor).masked_fill(~counts, 0), like_hidden.dtype)
        found[0] = rows.view(*tokens.shape, hidden.shape[1])
    if needed[1]:
        found[1] = _multiply(weight, by_row * factor, like_weight.dtype)
    if needed[3]:
        found[3] = bias * factor
    return found


def _multiply(stored: Tensor, factors: Tensor, dtype: torch.dtype) -> Tensor:
    """The gradient. It takes the place of what was stored, unless backward may need that again."""
    if torch.is_grad_enabled() or not runs_at_once([stored, factors]):
        return (stored * factors).to(dtype)
    is_free = stored.dtype is dtype and not _private.backward_keeps_graph()
    gradient = stored.detach() if is_free else torch.empty_like(stored, dtype=dtype)
    for rows in slabs(stored):  # Mixing dtypes may widen all of each tensor.
        torch.mul(stored[rows], factors.expand(len(stored), 1)[rows], out=gradient[rows])
    return gradient


# It gives the sum, and then what `Gradients.finish` gives.
LINEAR_TOTAL = Loop(
    f"_linear_total({HEAD_TENSORS}, {GRADIENT_DTYPES}, "
    f"float smoothing, {HEAD_OPTIONS}) -> ({', '.join(['Tensor'] * 6)})",
    run=_run,
    infer=_infer,
    derivative=Derivative(save=_save, backward=_backward),
    without_gradient=(4, 5),
    for_training=_with_gradients,
)
