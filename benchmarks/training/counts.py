"""The memory and traffic of one training step, counted on fake tensors: no weights are needed."""

from __future__ import annotations

from typing import Any

import peft
import torch
from torch._subclasses import FakeTensorMode
from transformers import AutoModelForCausalLM, Qwen3Config

import ascend_kernels

from ..models.usage import Usage
from . import heads

TOKENS = 4096
_QWEN3 = {"vocab_size": 151936, "head_dim": 128, "num_key_value_heads": 8}
_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")
QWEN3_8B = _QWEN3 | dict(zip(_SIZES, (4096, 12288, 36, 32), strict=True))
QWEN3_06B = _QWEN3 | dict(zip(_SIZES, (1024, 3072, 28, 16), strict=True))
QWEN3_06B["tie_word_embeddings"] = True


def step(
    sizes: dict[str, Any],
    patch_options: dict[str, Any] | None,
    *,
    adapters: torch.dtype | None = None,
    checkpoints: bool = False,
) -> Usage:
    """One forward and backward pass with labels. Without options the model is not patched."""
    with torch.device("meta"):
        config = Qwen3Config(**sizes)
        model: Any = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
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
        _give_fake_weights(model)
        tokens = torch.zeros(1, TOKENS, dtype=torch.int64)
        # Real tokens need no mask. Transformers cannot see that in fake ones, and would build it.
        given = {"labels": tokens, "attention_mask": {"full_attention": None}, "use_cache": False}
        with Usage() as usage:
            with torch.autocast("cpu", enabled=adapters is torch.float32):
                loss = model.train()(tokens, **given).loss
            loss.backward()
    return usage


def trl_head(patch_options: dict[str, Any] | None) -> Usage:
    """What TRL's SFT asks of the head of Qwen3-0.6B, whose weight trains."""
    sizes = QWEN3_06B["hidden_size"], QWEN3_06B["vocab_size"]
    with torch.device("meta"):
        model = heads.under_trl(*sizes, torch.bfloat16)
    if patch_options is not None:
        ascend_kernels.patch(model, **patch_options)
    with FakeTensorMode():
        _give_fake_weights(model)
        inputs = heads.inputs(model, TOKENS)
        with Usage() as usage:
            heads.train(model, inputs, fused_lm_head=True)
    return usage


def _give_fake_weights(model: torch.nn.Module) -> None:
    """Tied weights stay tied."""
    fakes: dict[torch.Tensor, Any] = {}
    for module in model.modules():
        own = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
        for name, x in own:
            fake = torch.empty(x.shape, dtype=x.dtype)
            if isinstance(x, torch.nn.Parameter):
                fake = torch.nn.Parameter(fake, x.requires_grad)
            setattr(module, name, fakes.setdefault(x, fake))
