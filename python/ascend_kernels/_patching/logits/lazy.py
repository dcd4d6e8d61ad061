"""Logits whose last steps have not been taken, because the loss can take them for nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from .form import Form
from .head import Head, can_wait, is_plain


class Lazy:
    """Stands for `step(parent)`. `form` says what that is, in terms of a tensor or of a head.

    It has only the operations that `code/flow.py` lets it meet. Where the form cannot express one,
    the steps are taken as the model wrote them, and the result is a tensor.
    """

    def __init__(self, form: Form, parent: Lazy | None, step: Callable[[Any], Any]) -> None:
        self.form, self._parent, self._step = form, parent, step
        self._tensor: Any = None

    def tensor(self) -> Any:
        if self._tensor is None:
            self._tensor = self._step(None if self._parent is None else self._parent.tensor())
        return self._tensor

    def has_started(self) -> bool:
        """Whether the first step has been taken, which must not be taken twice."""
        return self._tensor is not None if self._parent is None else self._parent.has_started()

    def _then(self, form: Form | None, step: Callable[[Any], Any]) -> Any:
        return step(self.tensor()) if form is None else Lazy(form, self, step)

    @property
    def shape(self) -> torch.Size:
        return torch.Size((*self.form.tokens, self.form.width))

    @property
    def device(self) -> torch.device:
        return self.form.given().device

    def size(self, dim: int | None = None) -> Any:
        return self.shape if dim is None else self.shape[dim]

    def __mul__(self, factor: Any) -> Any:
        return self._then(self.form.times(factor), lambda x: x * factor)

    def __rmul__(self, factor: Any) -> Any:
        return self._then(self.form.times(factor), lambda x: factor * x)

    def __truediv__(self, divisor: Any) -> Any:
        is_number = isinstance(divisor, (int, float)) and divisor != 0
        form = self.form.times(1 / divisor) if is_number else None
        return self._then(form, lambda x: x / divisor)

    def __add__(self, bias: Any) -> Any:
        return self._then(self.form.plus(bias), lambda x: x + bias)

    def __getitem__(self, index: Any) -> Any:
        return self._then(self.form.indexed(index), lambda x: x[index])

    def tanh(self) -> Any:
        return self._then(self.form.through_tanh(), lambda x: x.tanh())

    def contiguous(self) -> Any:
        return self._then(self.form, lambda x: x.contiguous())

    def view(self, *shape: Any) -> Any:
        return self._then(self._flattened(shape), lambda x: x.view(*shape))

    def reshape(self, *shape: Any) -> Any:
        return self._then(self._flattened(shape), lambda x: x.reshape(*shape))

    def _flattened(self, shape: tuple[Any, ...]) -> Form | None:
        count, width = math.prod(list(self.form.tokens)), self.form.width
        fits = len(shape) == 2 and count > 0 and shape in ((-1, width), (count, width), (count, -1))
        return replace(self.form, tokens=(count,)) if fits else None

    def to(self, where: Any) -> Any:
        if where is torch.float32:
            return self._then(replace(self.form, is_widened=True), lambda x: x.to(where))
        stays = isinstance(where, torch.device) and where == self.device
        return self._then(self.form if stays else None, lambda x: x.to(where))

    def float(self) -> Any:
        return self.to(torch.float32)


def lazily(logits: Any) -> Any:
    """Anything that our operators may not take goes on as it is."""
    if not (isinstance(logits, Tensor) and is_plain(logits) and logits.dim() > 1):
        return logits
    return Lazy(Form(logits, tuple(logits.shape[:-1]), logits.shape[-1]), None, lambda _: logits)


def head_for_loss(module: Any, hidden: Any, is_wanted: bool) -> Any:
    """`module(hidden)`, put off until the loss if that is wanted and nothing could tell."""
    if not (is_wanted and can_wait(module, hidden)):
        return module(hidden)
    head = Head(module, hidden)
    form = Form(head, tuple(hidden.shape[:-1]), module.weight.shape[0])
    return Lazy(form, None, lambda _: head.logits())


def computed(value: Any) -> Any:
    return value.tensor() if isinstance(value, Lazy) else value


def unless_fused(logits: Any) -> Any:
    """What the model returns for its logits: None if the loss has done without them."""
    source = logits.form.source if isinstance(logits, Lazy) else None
    return None if isinstance(source, Head) and source.is_fused else computed(logits)
