"""Calls, bytes and memory of Llama-3-8B, counted on fake tensors: no weights are needed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch._subclasses import FakeTensorMode
from transformers import AutoModelForCausalLM, LlamaConfig

import ascend_kernels

from .usage import Usage

TOKENS = 2048
LLAMA_3_8B: dict[str, Any] = {
    "vocab_size": 128256,
    "hidden_size": 4096,
    "intermediate_size": 14336,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
}


@dataclass(frozen=True)
class Counts:
    training_bytes: int
    activation_bytes: int
    decode_calls: int


def count(*, patched: bool) -> Counts:
    with FakeTensorMode():
        config = LlamaConfig(**LLAMA_3_8B)
        model: Any = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        if patched:
            ascend_kernels.patch(model)
        tokens = torch.zeros(1, TOKENS, dtype=torch.int64)
        kept: set[torch.UntypedStorage] = set()

        def keep(x: Tensor) -> Tensor:
            kept.add(x.untyped_storage())
            return x

        with Usage() as training:
            with torch.autograd.graph.saved_tensors_hooks(keep, lambda x: x):
                loss = model(tokens, labels=tokens, use_cache=False).loss
            loss.backward()
        kept -= {weight.untyped_storage() for weight in model.parameters()}
        with torch.no_grad(), Usage() as decode:
            model.eval()(tokens[:, :1], use_cache=False)
    return Counts(training.bytes, sum(storage.nbytes() for storage in kept), decode.calls)
