"""The call of a loss. Whatever is not known to be PyTorch's cross-entropy gets plain logits."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..._torch.row_shards import is_dtensor
from ...integrations._layers import can_skip
from ..guards import dtype_of
from ..plan import Rewrite
from .head import Head, pytorchs
from .lazy import Lazy, computed, lazily

CROSS_ENTROPY, _FORWARD = pytorchs(F.cross_entropy), pytorchs(nn.CrossEntropyLoss.forward)
OPTIONS = {"ignore_index": -100, "reduction": "mean", "label_smoothing": 0.0}


def is_cross_entropy(callee: Any) -> bool:
    """Whether it is PyTorch's function, or a module that only calls that, without class weights."""
    if F.cross_entropy is not CROSS_ENTROPY:
        return False
    if type(callee) is not nn.CrossEntropyLoss:
        return callee is CROSS_ENTROPY
    is_plain = nn.CrossEntropyLoss.forward is _FORWARD and callee.weight is None
    return is_plain and can_skip(callee, own_hooks_only=True)


def criterion(cls: Any, /, **options: Any) -> Any:
    """`cls(**options)`. For that call torch 2.7's Dynamo gives a thing that cannot be inspected."""
    if not (torch.compiler.is_dynamo_compiling() and cls is nn.CrossEntropyLoss):
        return cls(**options)
    made = object.__new__(cls)
    cls.__init__(made, **options)
    return made


def _fused(logits: Any, target: Any, options: dict[str, Any]) -> Tensor | None:
    """None for a call that only PyTorch's function can answer, if only with its error."""
    if isinstance(logits, Lazy) and isinstance(logits.form.source, Head) and logits.has_started():
        logits = logits.tensor()
    logits = lazily(logits)
    if not (isinstance(logits, Lazy) and dtype_of(target) is torch.int64) or is_dtensor(target):
        return None
    if target.dim() != 1 or tuple(target.shape) != logits.form.tokens:
        return None
    if target.device != logits.device or options["reduction"] not in ("mean", "sum", "none"):
        return None
    if any(isinstance(value, Tensor) for value in options.values()):
        return None
    return logits.form.loss(target, options)


def fused_cross_entropy(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`callee(*args, **kwargs)`, where the logits may be lazy."""
    loss = None
    if len(args) == 2 and is_cross_entropy(callee):
        if callee is CROSS_ENTROPY and all(name in OPTIONS for name in kwargs):
            loss = _fused(args[0], args[1], {**OPTIONS, **kwargs})
        elif not kwargs:
            loss = _fused(args[0], args[1], {name: getattr(callee, name) for name in OPTIONS})
    if loss is not None:
        return loss
    return callee(*[computed(it) for it in args], **{k: computed(v) for k, v in kwargs.items()})


def knowing(rewrites: list[Rewrite]) -> tuple[Callable[..., Any], Callable[[Any], bool]]:
    """A way to call a loss that may be the original of one of these, and a test that it is."""

    def is_known_loss(callee: Any) -> bool:
        return any(callee is ours.original and ours.holds(None) for ours in rewrites)

    def loss_by_cross_entropy(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        for ours in rewrites:
            if callee is ours.original and ours.holds(None):
                return ours.function(*args, **kwargs)
        return fused_cross_entropy(callee, *args, **kwargs)

    return loss_by_cross_entropy, is_known_loss
