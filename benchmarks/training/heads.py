"""A language model that is only its head, so that Transformers and TRL run their own losses."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, LlamaConfig
from trl.trainer.utils import add_fused_lm_head


def alone(depth: int, vocabulary: int, dtype: torch.dtype) -> Any:
    config = LlamaConfig(hidden_size=depth, vocab_size=vocabulary, num_hidden_layers=0)
    model: Any = AutoModelForCausalLM.from_config(config, dtype=dtype)
    model.model.norm = torch.nn.Identity()
    return model.train()


def under_trl(depth: int, vocabulary: int, dtype: torch.dtype) -> Any:
    return with_trl_head(alone(depth, vocabulary, dtype))


def with_trl_head(model: Any) -> Any:
    """With what SFTTrainer asks for."""
    add_fused_lm_head(model, outputs=("log_probs", "entropy", "is_top1"))
    return model


def inputs(model: Any, tokens: int) -> dict[str, Tensor]:
    """No token is masked."""
    vocabulary, depth = model.lm_head.weight.shape
    states = torch.randn(1, tokens, depth, dtype=model.dtype, requires_grad=True)
    labels = torch.randint(vocabulary, (1, tokens))
    # A ready mask keeps Transformers from building one, which no layer would read.
    mask = torch.empty(1, 1, 0, 0)
    return {"inputs_embeds": states, "labels": labels, "attention_mask": mask}


def train(model: Any, given: dict[str, Tensor], **options: Any) -> None:
    loss = model(**given, use_cache=False, **options).loss
    torch.autograd.grad(loss, [given["inputs_embeds"], model.lm_head.weight])
