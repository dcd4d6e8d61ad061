"""What has been done to some logits, in the terms that our loss operators take."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..._ops.cross_entropy import cross_entropy
from ..._ops.linear_loss import linear_cross_entropy
from ..._tensors.precision import autocast_dtype
from .head import Head, is_plain


def _is_whole(part: Any) -> bool:
    return isinstance(part, slice) and all(x is None for x in (part.start, part.stop, part.step))


@dataclass(eq=False)
class Form:
    """The logits are `softcap * tanh(scale * x / softcap)`, or `scale * x` without a cap.

    x is the source plus the bias, in its first `width` columns and in the chosen rows. A method
    gives the form after one more step, or None if there is none.
    """

    source: Tensor | Head
    tokens: tuple[int, ...]  # The shape, without the vocabulary.
    width: int
    rows: Tensor | None = None  # Each token's row of the source. None stands for all, in order.
    bias: Tensor | None = None
    scale: float = 1.0
    softcap: float | None = None
    is_widened: bool = False

    def given(self) -> Tensor:
        return self.source.hidden if isinstance(self.source, Head) else self.source

    def times(self, factor: Any) -> Form | None:
        if not (isinstance(factor, (int, float)) and 0 < factor < math.inf):
            return None
        softcap = None if self.softcap is None else self.softcap * factor
        return replace(self, scale=self.scale * factor, softcap=softcap)

    def through_tanh(self) -> Form | None:
        return replace(self, softcap=1.0) if self.softcap is None else None

    def plus(self, bias: Any) -> Form | None:
        is_first = self.bias is None and self.softcap is None and self.scale == 1
        if not (isinstance(self.source, Head) and is_first and is_plain(bias)):
            return None
        is_row = tuple(bias.shape) in ((self.width,), (1, self.width))
        if not is_row or bias.dtype not in (self.given().dtype, torch.float32):
            return None
        is_widened = self.is_widened or bias.dtype is torch.float32
        return replace(self, bias=bias.reshape(-1), is_widened=is_widened)

    def indexed(self, index: Any) -> Form | None:
        """Slices and masks only, because they take no row twice."""
        parts = list(index) if isinstance(index, tuple) else [index]
        if len(parts) == 1 and isinstance(mask := parts[0], Tensor):
            is_mask = mask.dtype is torch.bool and mask.dim() <= len(self.tokens)
            return self._in_rows(mask) if is_mask else None
        if parts and parts[0] is Ellipsis:
            parts = [slice(None)] * (len(self.tokens) + 2 - len(parts)) + parts[1:]
        if len(parts) > len(self.tokens) + 1 or not all(isinstance(it, slice) for it in parts):
            return None
        rows, form = parts[: len(self.tokens)], self
        if len(parts) > len(rows) and not _is_whole(last := parts[-1]):
            is_start = last.start is None and last.step is None and isinstance(last.stop, int)
            if not (is_start and last.stop > 0):
                return None
            form = replace(self, width=min(last.stop, self.width))
        return form if all(_is_whole(it) for it in rows) else form._in_rows(tuple(rows))

    def _in_rows(self, index: Any) -> Form:
        rows = self.rows
        if rows is None:
            rows = torch.arange(math.prod(list(self.tokens)), device=self.given().device)
        rows = rows.reshape(self.tokens)[index]
        return replace(self, rows=rows, tokens=tuple(rows.shape))

    def loss(self, target: Tensor, options: dict[str, Any]) -> Tensor:
        """`F.cross_entropy` of these logits, in the dtype that it would give."""
        given, source, width = self.given(), self.source, self.width
        options = {**options, "scale": self.scale, "softcap": self.softcap}
        rows = None if self.rows is None else self.rows.reshape(-1)
        if rows is not None:
            # Ignoring the other rows copies nothing. A slice's gradient would be a second tensor.
            ignored = target.new_full((math.prod(list(given.shape[:-1])),), options["ignore_index"])
            target = ignored.scatter(0, rows.to(target.device), target)
        target = target.reshape(given.shape[:-1])

        def score(hidden: Tensor, weight: Tensor, bias: Tensor | None, target: Tensor) -> Tensor:
            if width != weight.shape[0]:
                weight, bias = weight[:width], None if bias is None else bias[:width]
            if self.bias is not None:
                extra = self.bias[:width].to(weight)
                bias = extra if bias is None else bias + extra
            return linear_cross_entropy(hidden, weight, target, bias, **options)

        if isinstance(source, Head):
            loss, dtype = source.loss(score, target)
        else:
            logits = given if width == given.shape[-1] else given[..., :width]
            loss, dtype = cross_entropy(logits, target, **options), given.dtype
        if options["reduction"] == "none":
            loss = loss.reshape(-1) if rows is None else loss.reshape(-1)[rows.to(loss.device)]
        return loss if self.is_widened or autocast_dtype(given) else loss.to(dtype)
