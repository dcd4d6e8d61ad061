"""A call of a model's head that has not been made yet, so that it can be made with the loss."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..._tensors.precision import autocast_dtype
from ..._torch.row_shards import is_dtensor
from ...integrations._layers import can_skip
from ...integrations._losses import only_fetches_weights
from ..code.steps import pure_function
from ..guards import FLOATS, dtype_of

# It takes the hidden states, the weight, the bias and the target, and gives the loss.
Score = Callable[[Tensor, Tensor, Tensor | None, Tensor], Tensor]


def pytorchs(function: Any) -> Any:
    """The function, or None if somebody had put it in the place of PyTorch's before our import."""
    home = getattr(function, "__globals__", {}).get("__name__", "")
    return function if home.startswith("torch.nn.") or pure_function(function) else None


_FORWARD, _LINEAR = pytorchs(nn.Linear.forward), pytorchs(F.linear)


def is_plain(x: Any) -> bool:
    return dtype_of(x) in FLOATS and not is_dtensor(x)


def is_linear(head: Any) -> bool:
    """Whether its class computes `F.linear` of its stored weights. FSDP2's subclass does."""
    cls = type(head)
    if not (isinstance(head, nn.Linear) and cls.forward is _FORWARD and F.linear is _LINEAR):
        return False
    return cls.__call__ is nn.Module.__call__ and not hasattr(cls, "weight")


def has_float_weights(head: nn.Linear) -> bool:
    return all(x is None or dtype_of(x) in FLOATS for x in (head.weight, head.bias))


def can_wait(head: Any, hidden: Any) -> bool:
    if not (is_linear(head) and is_plain(hidden) and has_float_weights(head)):
        return False
    if can_skip(head):
        return is_plain(head.weight) and type(head.forward) is MethodType
    return only_fetches_weights(head)


class _Request(NamedTuple):
    """Goes through a head's hooks in place of the hidden states, and meets the weights there.

    Hooks look into a tuple, so they move, cast and watch its tensors as they would the argument.
    """

    hidden: Tensor
    target: Tensor
    answer: Callable[..., Any]

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any, kwargs: Any = None) -> Any:
        request, weight, bias = args
        return request.answer(request.hidden, weight, bias, request.target)


def _product_dtype(hidden: Tensor) -> torch.dtype:
    return autocast_dtype(hidden) or hidden.dtype


class Head:
    def __init__(self, module: nn.Linear, hidden: Tensor) -> None:
        self.module, self.hidden = module, hidden
        self.is_fused = False

    def logits(self) -> Any:
        return self.module(self.hidden)

    def loss(self, score: Score, target: Tensor) -> tuple[Tensor, torch.dtype]:
        """The loss, and the dtype that the logits would have had."""
        self.is_fused, module = True, self.module
        if can_skip(module):
            loss = score(self.hidden, module.weight, module.bias, target)
            return loss, _product_dtype(self.hidden)
        if torch.compiler.is_dynamo_compiling():  # It does not trace these hooks either.
            return torch.compiler.disable(self._through_hooks)(score, target)  # type: ignore[no-any-return]
        return self._through_hooks(score, target)

    def _through_hooks(self, score: Score, target: Tensor) -> tuple[Tensor, torch.dtype]:
        losses = []

        def answer(hidden: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
            # FSDP2 hooks the gradient of what is returned, which a write to a view would undo.
            losses.append(score(hidden, *rest).clone())
            return losses[0], hidden.new_empty(0, dtype=_product_dtype(hidden))

        # A cast of the head's output is meant for the logits, so the loss is taken from before it.
        _, no_logits = self.module(_Request(self.hidden, target, answer))
        return losses.pop(), no_logits.dtype
