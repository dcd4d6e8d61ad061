"""The loss and the log-probabilities of a linear head, from its input and its weight."""

from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._torch.composite import Composite
from .._torch.row_shards import on_mesh_of
from .linear_call import LinearCall
from .loss_options import (
    TokenStatistics,
    logprobs_form,
    logprobs_of,
    loss_form,
    losses_of,
    statistics_of,
)


def _linear_cross_entropy(*args: Any) -> Tensor:
    hidden, _, target, _, ignore_index, reduction, smoothing, scale, softcap = args
    form = loss_form("linear_cross_entropy", reduction, smoothing)
    call = LinearCall("linear_cross_entropy", "target", args[:4], ignore_index, scale, softcap, 1.0)
    if reduction == "none":
        return losses_of(call.scores(form), smoothing)
    total = call.total(form, smoothing)
    if reduction == "sum":
        return total
    counted: Tensor = on_mesh_of(hidden, target).long() != ignore_index
    return total / counted.sum()


def _linear_logprobs(*args: Any) -> list[Tensor]:
    form = logprobs_form("linear_logprobs", args[-1])
    return logprobs_of(LinearCall("linear_logprobs", "tokens", args[:4], *args[4:-1]).scores(form))


LINEAR_CROSS_ENTROPY = Composite(
    "linear_cross_entropy(Tensor hidden, Tensor weight, Tensor target, Tensor? bias=None, "
    'int ignore_index=-100, str reduction="mean", float label_smoothing=0.0, float scale=1.0, '
    "float? softcap=None) -> Tensor",
    _linear_cross_entropy,
)
LINEAR_LOGPROBS = Composite(
    "linear_logprobs(Tensor hidden, Tensor weight, Tensor tokens, Tensor? bias=None, "
    "int ignore_index=-100, float scale=1.0, float? softcap=None, float temperature=1.0, "
    "bool return_entropy=False) -> Tensor[]",
    _linear_logprobs,
)


@LINEAR_CROSS_ENTROPY.public
def linear_cross_entropy(
    hidden: Tensor,
    weight: Tensor,
    target: Tensor,
    bias: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    scale: float = 1.0,
    softcap: float | None = None,
) -> Tensor:
    """Returns `cross_entropy(F.linear(hidden, weight, bias), target)`, and keeps no logits.

    It makes the logits for a chunk of the tokens at a time, and none for an ignored token.

    >>> hidden, weight = torch.zeros(2, 3, 16), torch.randn(8, 16)
    >>> labels = torch.tensor([[0, 5, 7], [1, 2, -100]])
    >>> linear_cross_entropy(hidden[:, :-1], weight, labels[:, 1:])
    tensor(2.0794)
    """
    options = ignore_index, reduction, label_smoothing, scale, softcap
    return LINEAR_CROSS_ENTROPY(hidden, weight, target, bias, *options)


def _in_torchscript(
    hidden: Tensor,
    weight: Tensor,
    tokens: Tensor,
    bias: Tensor | None = None,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
) -> Tensor:
    """A scripted function has one return type, so this one cannot give the entropy."""
    found = torch.ops.ascend.linear_logprobs(
        hidden, weight, tokens, bias, ignore_index, scale, softcap, temperature
    )
    return found[0]  # type: ignore[no-any-return]


@_private.scripted_as(_in_torchscript)
def linear_logprobs(
    hidden: Tensor,
    weight: Tensor,
    tokens: Tensor,
    bias: Tensor | None = None,
    *,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
    return_entropy: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Returns `token_logprobs(F.linear(hidden, weight, bias), tokens)`, and keeps no logits.

    It makes the logits for a chunk of the tokens at a time, and again in backward.

    >>> hidden, weight = torch.zeros(2, 16), torch.randn(8, 16)
    >>> linear_logprobs(hidden, weight, torch.tensor([5, -100]), return_entropy=True)
    (tensor([-2.0794,  0.0000]), tensor([2.0794, 0.0000]))
    """
    options = ignore_index, scale, softcap, temperature, return_entropy
    found = LINEAR_LOGPROBS(hidden, weight, tokens, bias, *options)
    return (found[0], found[1]) if return_entropy else found[0]


def linear_statistics(
    hidden: Tensor,
    weight: Tensor,
    tokens: Tensor,
    bias: Tensor | None = None,
    *,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
) -> TokenStatistics:
    """`token_statistics` of `F.linear`'s result, in the way of `linear_logprobs`. It is private."""
    tensors, options = (hidden, weight, tokens, bias), (ignore_index, scale, softcap, temperature)
    scores = LinearCall("linear_logprobs", "tokens", tensors, *options).scores("_in_full")
    return statistics_of(scores, on_mesh_of(hidden, tokens).long() == ignore_index)
