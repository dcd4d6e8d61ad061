"""Whole language models on fake tensors, which have shapes and need no memory."""

from __future__ import annotations

import copy
from typing import Any

import torch
from transformers import (
    AutoModelForCausalLM,
    GptOssConfig,
    LlamaConfig,
    PreTrainedConfig,
    Qwen3Config,
)

_SIZES = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads")


def _sized(kind: Any, sizes: tuple[int, ...], **rest: Any) -> PreTrainedConfig:
    return kind(
        **dict(zip(_SIZES, sizes, strict=True)), head_dim=128, num_key_value_heads=8, **rest
    )


LLAMA_3_8B = _sized(LlamaConfig, (4096, 14336, 32, 32), vocab_size=128256)
QWEN3_8B = _sized(Qwen3Config, (4096, 12288, 36, 32), vocab_size=151936)
QWEN3_06B = _sized(Qwen3Config, (1024, 3072, 28, 16), vocab_size=151936, tie_word_embeddings=True)
GPT_OSS_20B = GptOssConfig(
    num_hidden_layers=24, num_local_experts=32
)  # The rest is as in the 120b.


def without_weights(config: PreTrainedConfig) -> Any:
    """A bfloat16 model on the meta device, where it can be wrapped and patched."""
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(copy.deepcopy(config), dtype=torch.bfloat16)


def give_weights(model: torch.nn.Module) -> None:
    """Call it under a FakeTensorMode. Tied weights stay tied."""
    fakes: dict[torch.Tensor, Any] = {}
    for module in model.modules():
        own = [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]
        own += [(name, x) for name, x in vars(module).items() if isinstance(x, torch.Tensor)]
        for name, x in own:
            fake = torch.empty(x.shape, dtype=x.dtype)
            if isinstance(x, torch.nn.Parameter):
                fake = torch.nn.Parameter(fake, x.requires_grad)
            setattr(module, name, fakes.setdefault(x, fake))


def inputs(batch: int, length: int) -> dict[str, Any]:
    # Real tokens need no mask. Transformers cannot see that in fake ones, and would build it.
    tokens = torch.zeros(batch, length, dtype=torch.int64)
    masks = {"full_attention": None, "sliding_attention": None}
    return {"input_ids": tokens, "attention_mask": masks}


def training_inputs(length: int) -> dict[str, Any]:
    given = inputs(1, length)
    return given | {"labels": given["input_ids"], "use_cache": False}
