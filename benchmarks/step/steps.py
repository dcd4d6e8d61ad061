"""The steps that are estimated, and the ways to run one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol
from unittest import mock

import torch
from torch._subclasses import FakeTensorMode
from transformers import DynamicCache, PreTrainedConfig

import ascend_kernels

from ..models import fakes
from ..training.heads import with_trl_head
from . import vendor
from .trace import Trace

# It changes a model that has no weights yet, and the step runs inside it.
Way = Callable[[Any], AbstractContextManager[Any]]
plain: Way = nullcontext


@contextmanager
def patched(model: Any, *, old_cann: bool = False, **options: Any) -> Iterator[None]:
    """From CANN 9.1, an NPU adds a 16-bit product to a float32 sum. A fake CPU would not."""
    ascend_kernels.patch(model, **options)
    with mock.patch("ascend_kernels._private.has_widening_addmm", return_value=not old_cann):
        yield


class Step(Protocol):
    @property
    def fused(self) -> Way:
        """The way that puts torch_npu's operators into its model."""

    def build(self) -> Any:
        """The model, without weights."""

    def run(self, model: Any, trace: Trace) -> None:
        """Enters the trace for one step."""


@dataclass(frozen=True, eq=False)
class Training:
    """One forward and backward pass over one sequence, in which all weights train."""

    config: PreTrainedConfig
    tokens: int
    trl: bool = False
    checkpoints: bool = False
    fused: Way = vendor.fused

    def build(self) -> Any:
        model = fakes.without_weights(self.config).train()
        if self.checkpoints:
            model.activation_checkpointing_enable()
        return with_trl_head(model) if self.trl else model

    def run(self, model: Any, trace: Trace) -> None:
        given = fakes.training_inputs(self.tokens) | ({"fused_lm_head": True} if self.trl else {})
        with trace:
            model(**given).loss.backward()


@dataclass(frozen=True, eq=False)
class Decoding:
    """The logits of one more token for each sequence, with the cache that `generate` would use."""

    config: PreTrainedConfig
    batch: int
    cached: int
    fused: Way = vendor.fused

    def build(self) -> Any:
        return fakes.without_weights(self.config).eval()

    def run(self, model: Any, trace: Trace) -> None:
        config, given = self.config, fakes.inputs(self.batch, 1)
        shape = self.batch, config.num_key_value_heads, self.cached, config.head_dim
        with torch.no_grad(), trace:
            cache = DynamicCache(config=config)
            for layer in range(config.num_hidden_layers):
                cache.update(*[torch.empty(shape, dtype=model.dtype) for _ in "kv"], layer)
            trace.restart()
            model(**given, cache=cache)


def record(step: Step, way: Way) -> tuple[Trace, int]:
    """The trace, and the bytes of the weights."""
    model, trace = step.build(), Trace()
    with way(model), FakeTensorMode():
        fakes.give_weights(model)
        if hasattr(model, "base_model"):  # A denoiser has no head.
            trace.split_after(model.base_model)
        step.run(model, trace)
    return trace, sum(weight.nbytes for weight in model.parameters())
