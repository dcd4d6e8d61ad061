"""The loss and the log-probabilities of tokens, from one pass over the logits."""

from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._tensors.checks import check_has_rows
from .._torch.composite import Composite
from .._torch.row_shards import on_mesh_of
from .loss_options import (
    TokenStatistics,
    check_scoring,
    logprobs_form,
    logprobs_of,
    loss_form,
    losses_of,
    naming_tokens,
    statistics_of,
)
from .token_scores import OUTPUTS, SCORES


def score_rows(
    form: str, operator: str, name: str, logits: Tensor, tokens: Tensor, *options: Any
) -> dict[str, Tensor]:
    """Checks a call of `operator`, to which the tokens are `name`. The scores have their shape."""
    check_has_rows(operator, "logits", logits)
    options = check_scoring(operator, name, tokens, "logits", logits, *options)
    args = logits, on_mesh_of(logits, tokens).unsqueeze(-1), *options, 0, logits.shape[-1]
    found = naming_tokens(operator, name, SCORES[form], *args)
    return {each: found[index].squeeze(-1) for index, each in enumerate(OUTPUTS[form])}


def _cross_entropy(logits: Tensor, target: Tensor, *options: Any) -> Tensor:
    ignore_index, reduction, smoothing, scale, softcap = options
    form = loss_form("cross_entropy", reduction, smoothing)
    scores = score_rows(
        form, "cross_entropy", "target", logits, target, ignore_index, scale, softcap, 1.0
    )
    losses = losses_of(scores, smoothing)
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    counted: Tensor = on_mesh_of(logits, target).long() != ignore_index
    return losses.sum() / counted.sum()


def _token_logprobs(logits: Tensor, tokens: Tensor, *options: Any) -> list[Tensor]:
    form = logprobs_form("token_logprobs", options[-1])
    return logprobs_of(score_rows(form, "token_logprobs", "tokens", logits, tokens, *options[:-1]))


CROSS_ENTROPY = Composite(
    'cross_entropy(Tensor logits, Tensor target, int ignore_index=-100, str reduction="mean", '
    "float label_smoothing=0.0, float scale=1.0, float? softcap=None) -> Tensor",
    _cross_entropy,
)
TOKEN_LOGPROBS = Composite(
    "token_logprobs(Tensor logits, Tensor tokens, int ignore_index=-100, float scale=1.0, "
    "float? softcap=None, float temperature=1.0, bool return_entropy=False) -> Tensor[]",
    _token_logprobs,
)


@CROSS_ENTROPY.public
def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    scale: float = 1.0,
    softcap: float | None = None,
) -> Tensor:
    """Returns `F.cross_entropy` over the last axis, in float32, without widening the logits.

    The logits are first multiplied by `scale`, and then capped as `softcap * tanh(x / softcap)`.

    >>> logits = torch.zeros(2, 3, 8, dtype=torch.bfloat16)
    >>> labels = torch.tensor([[0, 5, 7], [1, 2, -100]])
    >>> cross_entropy(logits[:, :-1], labels[:, 1:])
    tensor(2.0794)
    """
    return CROSS_ENTROPY(logits, target, ignore_index, reduction, label_smoothing, scale, softcap)


def _in_torchscript(
    logits: Tensor,
    tokens: Tensor,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
) -> Tensor:
    """A scripted function has one return type, so this one cannot give the entropy."""
    found = torch.ops.ascend.token_logprobs(
        logits, tokens, ignore_index, scale, softcap, temperature
    )
    return found[0]  # type: ignore[no-any-return]


@_private.scripted_as(_in_torchscript)
def token_logprobs(
    logits: Tensor,
    tokens: Tensor,
    *,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
    return_entropy: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Returns each token's log-probability, and with `return_entropy` each row's entropy too.

    The distribution is the softmax of z = softcap * tanh(scale * logits / softcap) / temperature
    over the last axis, or without a cap of z = scale * logits / temperature. Ignored rows give 0.

    >>> logits, tokens = torch.zeros(2, 8, dtype=torch.bfloat16), torch.tensor([5, -100])
    >>> token_logprobs(logits, tokens, temperature=0.7, return_entropy=True)
    (tensor([-2.0794,  0.0000]), tensor([2.0794, 0.0000]))
    """
    found = TOKEN_LOGPROBS(
        logits, tokens, ignore_index, scale, softcap, temperature, return_entropy
    )
    return (found[0], found[1]) if return_entropy else found[0]


def token_statistics(
    logits: Tensor,
    tokens: Tensor,
    *,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
) -> TokenStatistics:
    """`token_logprobs` and all else that trainers log of a row, from the same pass. It is private.

    Shards of a vocabulary compare their largest z, so between them a tie in z counts as a tie.
    """
    options = ignore_index, scale, softcap, temperature
    scores = score_rows("_in_full", "token_logprobs", "tokens", logits, tokens, *options)
    return statistics_of(scores, on_mesh_of(logits, tokens).long() == ignore_index)
