"""What stands for a LayerNorm's result while the code runs, and the ways to finish it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..._ops.layer_norm import LAYER_NORM, SAVED_SCALE
from ..._tensors.layout import same_shape
from ..._tensors.symbolic import surely
from .. import watched
from ..casts import Stretch
from ..guards import as_rows_of, float_dtype, is_in_order, keeps_dtype

Settings = tuple[Any, Tensor | None, Tensor | None, float]  # `F.layer_norm`'s, after the input.
_FACTORS = (lambda scale: 1 + scale, lambda scale: 1 + scale.float())


class Normed:
    """The LayerNorm of x, not yet computed. `dtypes` has its input's, its result's, and each cast.

    Where a hook has needed the real call inside a checkpoint, `seen` has that call's result.
    """

    __slots__ = ("aside", "dtypes", "seen", "settings", "x")

    def __init__(self, x: Tensor, settings: Settings, dtypes: tuple[torch.dtype, ...]) -> None:
        self.x, self.settings, self.dtypes = x, settings, dtypes
        self.aside: watched.Aside | None = None
        self.seen: Any = None

    def _like(self) -> Any:
        return self.x if self.aside is None else self.seen

    shape = property(lambda self: self._like().shape)
    ndim = property(lambda self: self._like().ndim)
    device = property(lambda self: self._like().device)
    dtype = property(lambda self: self.dtypes[-1] if self.aside is None else self.seen.dtype)

    def _then(self, step: Callable[[Any], Any], x: Tensor | None, *dtypes: Any) -> Any:
        """After a step. That is done for real unless we have its effect, in x and `dtypes`."""
        if x is None or any([it not in (torch.float32, x.dtype) for it in dtypes]):
            return step(settled(self))
        result = Normed(x, self.settings, (*self.dtypes, *dtypes))
        if self.aside is not None:
            result.aside, result.seen = self.aside, step(self.seen)
        return result

    def to(self, dtype: Any) -> Any:
        return self._then(lambda y: y.to(dtype), self.x, float_dtype(dtype, self.x))

    def type_as(self, other: Any) -> Any:
        return self._then(lambda y: y.type_as(other), self.x, float_dtype(other, self.x))

    def float(self) -> Any:
        return self.to(torch.float32)

    def __getitem__(self, index: Any) -> Any:
        axes = index if isinstance(index, tuple) else (index,)
        keeps_rows = len(axes) < self.x.dim() and all([isinstance(it, slice) for it in axes])
        return self._then(lambda y: y[index], self.x[index] if keeps_rows else None)

    def reshape(self, *shape: Any) -> Any:
        x = self.x.reshape(*shape)
        keeps_rows = x.dim() > 0 and surely(x.shape[-1] == self.x.shape[-1])
        return self._then(lambda y: y.reshape(*shape), x if keeps_rows else None)


def _plain(settings: Settings, dtypes: tuple[torch.dtype, ...], x: Tensor) -> Tensor:
    y = F.layer_norm(x.to(dtypes[0]), *settings)
    for dtype in dtypes[1:]:
        y = y.to(dtype)
    return y


def settled(value: Any) -> Any:
    """The tensor that a value stands for, from PyTorch's LayerNorm."""
    if type(value) is not Normed:
        return value
    # A checkpoint must meet this call in both of its passes, though only one may have the hook.
    y = _plain(value.settings, value.dtypes, value.x)
    return y if value.aside is None else value.seen


def postponed(x: Tensor, dtype: torch.dtype, settings: Settings) -> Normed | None:
    """For x as a tensor of `dtype`. None unless our operator takes what PyTorch's would."""
    shape, weight, bias, eps = settings
    if not (isinstance(shape, (tuple, list)) and x.dim() and same_shape(shape, x.shape[-1:])):
        return None
    if not (isinstance(eps, (float, int)) and 0 <= eps < math.inf and surely(shape[0] > 0)):
        return None
    widens = not keeps_dtype(x)
    if widens and x.device.type not in ("npu", "cuda"):
        return None  # Only their autocast is known to compute a LayerNorm in float32.
    result = torch.float32 if widens else dtype
    for values in (weight, bias):
        if values is not None:
            own = float_dtype(values, x)
            is_taken = own is not None and (widens or own in (dtype, torch.float32))
            if not (is_taken and same_shape(values.shape, shape)):
                return None
    return Normed(x, settings, (dtype, result))


def layer_norm_later(x: Any, widens: bool, *settings: Any) -> Any:
    """`F.layer_norm`, of `x.float()` if it `widens`."""
    own = float_dtype(x, x)
    normed = None if own is None else postponed(x, torch.float32 if widens else own, settings)
    return F.layer_norm(x.float() if widens else x, *settings) if normed is None else normed


def modulating(
    stretch: Stretch, has_scale: bool, has_shift: bool, view: Callable[[Any], Any] | None
) -> Callable[..., Any]:
    """Its operands are the norm's result, any scale and any shift. `view` is for the scale."""

    def operands(x: Tensor, rest: tuple[Any, ...]) -> list[Tensor | None] | None:
        scale = rest[0] if has_scale else None
        scale = scale if view is None else view(scale)
        shift = rest[int(has_scale)] if has_shift else None
        found = [None if it is None else as_rows_of(x, it) for it in (scale, shift)]
        for given, rows in zip((scale, shift), found, strict=True):
            # The original's result would take its layout from one in another order.
            if given is not None and (rows is None or not is_in_order(rows)):
                return None
        return found

    def layer_norm(normed: Any, *rest: Any) -> Any:
        if type(normed) is not Normed:
            return stretch.original(normed, *rest)
        x, (_, weight, bias, eps) = normed.x, normed.settings
        dtype = stretch.dtype((normed.dtypes[-1], *rest), x)
        has_work = has_scale or has_shift or (dtype is x.dtype and dtype is not torch.float32)
        modulation = operands(x, rest) if dtype is not None and has_work else None
        if dtype is None or modulation is None:
            return stretch.original(settled(normed), *rest)
        dense = x if is_in_order(x) else x.contiguous()
        y = LAYER_NORM(dense if dtype is x.dtype else dense.float(), weight, bias, eps, *modulation)
        return y.to(dtype) if normed.aside is None else beside(normed, y, rest, modulation[0])

    def beside(normed: Normed, ours: Tensor, rest: tuple[Any, ...], scale: Tensor | None) -> Any:
        """The checkpoint has seen what our operator saves, and can make the large values again."""
        aside, x = normed.aside, normed.x
        assert aside
        with aside.saving():
            y = stretch.original(normed.seen, *rest)
        if saved := watched.saved_by(ours):
            # Backward runs outside autocast, where the norm might give other values.
            norms = [partial(_plain, normed.settings, normed.dtypes)] if keeps_dtype(x) else []
            own = x.dtype
            aside.release_made(x, lambda: saved()[0].detach().to(own), Tensor.float, *norms)
            if scale is not None:
                aside.release_made(scale, lambda: saved()[SAVED_SCALE].detach(), *_FACTORS)
        return y

    return layer_norm
