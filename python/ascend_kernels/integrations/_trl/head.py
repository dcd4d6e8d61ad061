"""What TRL's `ChunkedLogProbFunction` computes, from our operators."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import torch
from torch import Tensor

from ..._ops.linear_loss import linear_logprobs, linear_statistics

# TRL's names for its results after the log-probabilities, in the order of `TokenStatistics`.
OUTPUTS = ("entropy", "log_sum_sq_probs", "mean_logits", "is_top1")


def chunked_logprobs(
    hidden: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    targets: Tensor,
    temperature: float,
    chunk_size: int,
    final_logit_softcapping: float | None = None,
    logit_scale: float = 1.0,
    outputs: Collection[str] = OUTPUTS,
    support_ids: Tensor | None = None,
    score_ids: Tensor | None = None,
    vocab_size: int | None = None,
) -> tuple[Tensor | None, ...]:
    """Takes the arguments of `ChunkedLogProbFunction.apply`, and gives its six results.

    `chunk_size` has no effect, since our operators choose their own chunks.
    """
    if support_ids is not None or score_ids is not None:
        raise NotImplementedError(
            "chunked_logprobs: only TRL's head takes support_ids or score_ids"
        )
    # Even a slice of every row would cost a copy of the weight's gradient.
    if vocab_size is not None and vocab_size != weight.shape[0]:
        weight, bias = weight[:vocab_size], None if bias is None else bias[:vocab_size]
    # TRL multiplies in hidden's dtype. If that is float32, our operators need no wide copy.
    if hidden.dtype != torch.float32 and not torch.is_autocast_enabled(hidden.device.type):
        weight, bias = weight.to(hidden.dtype), None if bias is None else bias.to(hidden.dtype)

    arguments = hidden, weight, targets, bias
    options: dict[str, Any] = {
        "scale": logit_scale,
        "softcap": final_logit_softcapping,
        "temperature": temperature,
    }
    found: Any
    if any(name in outputs for name in OUTPUTS[1:]):
        found = linear_statistics(*arguments, **options)
    elif "entropy" in outputs:
        found = linear_logprobs(*arguments, **options, return_entropy=True)
    else:
        found = [linear_logprobs(*arguments, **options)]
    # TRL's values are float32 even for a float64 model.
    found = [x.float() if x.is_floating_point() else x for x in found]
    asked = [found[1 + index] if name in outputs else None for index, name in enumerate(OUTPUTS)]
    return found[0], *asked, None
