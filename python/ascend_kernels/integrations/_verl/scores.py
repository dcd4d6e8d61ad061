"""verl's log-probabilities and entropy from our operators. The parameters have verl's names.

Results are float32 whatever the inputs' dtype, and no input is written. `chunk_size` has no
effect: our operators on logits make no wide copy of them, and the others choose their own chunks.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from ..._ops.cross_entropy import token_logprobs
from ..._ops.linear_loss import linear_logprobs
from . import shards


def logprobs(logits: Tensor, labels: Tensor) -> Any:
    # verl's own NPU function flattens both, and so takes labels of any shape.
    return token_logprobs(logits, labels.reshape(logits.shape[:-1]))


def entropy(logits: Tensor) -> Tensor:
    # A row's entropy does not depend on its token.
    tokens = torch.zeros(logits.shape[:-1], dtype=torch.int32, device=logits.device)
    return token_logprobs(logits, tokens, return_entropy=True)[1]


def entropy_in_chunks(logits: Tensor, chunk_size: int = 2048) -> Tensor:
    return entropy(logits)


def fused(
    hidden_states: Tensor,
    vocab_weights: Tensor,
    input_ids: Tensor,
    temperature: float = 1.0,
    chunk_size: int = 512,
) -> Any:
    tokens = input_ids.reshape(hidden_states.shape[:-1])
    return linear_logprobs(
        hidden_states, vocab_weights, tokens, temperature=temperature, return_entropy=True
    )


def fused_forward(
    self: Any,
    hidden_states: Tensor,
    vocab_weights: Tensor,
    input_ids: Tensor,
    temperature: float = 1.0,
) -> Any:
    return fused(hidden_states, vocab_weights, input_ids, temperature)


def fused_flat(
    hidden: Tensor,
    weight: Tensor,
    labels: Tensor,
    temperature: float = 1.0,
    reduction: str = "none",
    dist_process_group: Any = None,
) -> tuple[Tensor, Tensor]:
    """verl's Triton head. Its results have one axis, and it reduces only the log-probabilities.

    With a group, `weight` holds this rank's part of the vocabulary.
    """
    reductions: dict[str, Any] = {"none": lambda x: x, "sum": torch.sum, "mean": torch.mean}
    if reduction.lower() not in reductions:
        raise ValueError(
            f"linear_cross_entropy: reduction must be 'none', 'sum' or 'mean', got {reduction!r}"
        )
    hidden, group = hidden.flatten(0, -2), dist_process_group
    found = fused(
        shards.shared(hidden, group), shards.part_of(weight, 0, group), labels, temperature
    )
    return reductions[reduction.lower()](shards.local(found[0])), shards.local(found[1])


def parallel_logprobs(logits: Tensor, labels: Tensor) -> Tensor:
    """The functions from here on take this rank's columns of Megatron's logits."""
    return shards.local(logprobs(shards.part_of(logits, -1, shards.megatron_group()), labels))


def parallel_entropy(vocab_parallel_logits: Tensor) -> Tensor:
    return shards.local(entropy(shards.part_of(vocab_parallel_logits, -1, shards.megatron_group())))


def parallel_entropy_in_chunks(vocab_parallel_logits: Tensor, chunk_size: int = 2048) -> Tensor:
    return parallel_entropy(vocab_parallel_logits)
