"""The memory and traffic of one training step, counted on fake tensors: no weights are needed."""

from __future__ import annotations

from typing import Any

import peft
import torch
from torch._subclasses import FakeTensorMode
from transformers import PreTrainedConfig

import ascend_kernels

from ..models import fakes
from ..models.usage import Usage
from . import heads

TOKENS = 4096


def step(
    config: PreTrainedConfig,
    patch_options: dict[str, Any] | None,
    *,
    adapters: torch.dtype | None = None,
    checkpoints: bool = False,
) -> Usage:
    """One forward and backward pass with labels. Without options the model is not patched."""
    model = fakes.without_weights(config)
    with torch.device("meta"):
        if adapters is not None:
            lora = peft.LoraConfig(r=16, target_modules="all-linear")
            model = peft.get_peft_model(model, lora)
            for weight in filter(lambda it: it.requires_grad, model.parameters()):
                weight.data = weight.to(adapters)
    if patch_options is not None:
        ascend_kernels.patch(model, **patch_options)
    if checkpoints:
        model.activation_checkpointing_enable()
    with FakeTensorMode():
        fakes.give_weights(model)
        given = fakes.training_inputs(TOKENS)
        with Usage() as usage:
            with torch.autocast("cpu", enabled=adapters is torch.float32):
                loss = model.train()(**given).loss
            loss.backward()
    return usage


def trl_head(patch_options: dict[str, Any] | None) -> Usage:
    """What TRL's SFT asks of the head of Qwen3-0.6B, whose weight trains."""
    sizes = fakes.QWEN3_06B.hidden_size, fakes.QWEN3_06B.vocab_size
    with torch.device("meta"):
        model = heads.under_trl(*sizes, torch.bfloat16)
    if patch_options is not None:
        ascend_kernels.patch(model, **patch_options)
    with FakeTensorMode():
        fakes.give_weights(model)
        inputs = heads.inputs(model, TOKENS)
        with Usage() as usage:
            heads.train(model, inputs, fused_lm_head=True)
    return usage
