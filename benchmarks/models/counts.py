"""Calls, bytes and memory of Llama-3-8B, counted on fake tensors: no weights are needed."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor
from torch._subclasses import FakeTensorMode

import ascend_kernels

from . import fakes
from .usage import Usage

TOKENS = 2048


@dataclass(frozen=True)
class Counts:
    training_bytes: int
    activation_bytes: int
    decode_calls: int


def count(*, patched: bool) -> Counts:
    model = fakes.without_weights(fakes.LLAMA_3_8B)
    if patched:
        ascend_kernels.patch(model)
    with FakeTensorMode():
        fakes.give_weights(model)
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
