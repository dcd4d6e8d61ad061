"""A training step of gpt-oss, and torch_npu's operators for its attention and its experts."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, PreTrainedConfig
from transformers.integrations.moe import ExpertsInterface

from ..models import fakes
from . import operators, vendor
from .steps import Way, patched
from .trace import Trace

_THEIRS = "stand_in_for_torch_npu"


def _attend(layer: Any, q: Tensor, k: Tensor, v: Tensor, *mask: None, **unused: Any) -> Any:
    window = layer.sliding_window or k.shape[-2]
    return operators.fusion_attention(q, k, v, layer.sinks, window)[0].transpose(1, 2), None


def _route(layer: Any, x: Tensor, experts: Tensor, weights: Tensor) -> Tensor:
    """As verl runs Qwen's experts, but with the biases inside the products."""
    rows, order = operators.permute(x, experts)
    ends = torch.histc(experts.float(), layer.num_experts).cumsum(0)
    rows = operators.grouped_matmul(rows, layer.gate_up_proj, ends, layer.gate_up_proj_bias)
    rows = layer._apply_gate(rows)
    rows = operators.grouped_matmul(rows, layer.down_proj, ends, layer.down_proj_bias)
    return operators.unpermute(rows, weights, order)


AttentionInterface.register(_THEIRS, _attend)
ExpertsInterface.register(_THEIRS, _route)


class _Gating(torch.autograd.Function):
    """With the weights reordered into halves, the clamped input's gradient is SwiGLU's."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return operators.clipped_swiglu(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        (x,) = ctx.saved_tensors
        low, high, factor, offset = x.new_empty(4, x.shape[-1])
        clamped = x.clamp(low, high)
        grad = operators.swiglu_grad(grad, offset.addcmul(clamped, factor))
        return grad.mul_(factor).masked_fill_(clamped != x, 0)


@contextmanager
def fused(model: Any, *, gating: bool = False) -> Iterator[None]:
    """The norm, rotary, the loss and the experts' routing. `gating` adds `npu_clipped_swiglu`."""
    model.config._experts_implementation = _THEIRS
    # torch_npu's rotary wants tables of the full width.
    model.model.rotary_emb.register_forward_hook(
        lambda _, args, tables: [x.repeat(1, 1, 2) for x in tables]
    )
    for layer in model.model.layers if gating else ():
        layer.mlp.experts._apply_gate = _Gating.apply
    with vendor.fused(model, loss=True):
        yield


@contextmanager
def patched_beside(model: Any) -> Iterator[None]:
    """`patch`, on a model whose experts have torch_npu's routing and products."""
    model.config._experts_implementation = _THEIRS
    with patched(model):
        yield


@dataclass(frozen=True, eq=False)
class Training:
    """Forward and backward with checkpoints. Transformers' own attention for sinks is eager."""

    config: PreTrainedConfig
    tokens: int
    eager_attention: bool = False
    fused: Way = fused

    def build(self) -> Any:
        model = fakes.without_weights(self.config).train()
        model.activation_checkpointing_enable()
        model.config._attn_implementation = "eager" if self.eager_attention else _THEIRS
        return model

    def run(self, model: Any, trace: Trace) -> None:
        given = fakes.training_inputs(self.tokens)
        if self.eager_attention:
            mask = torch.empty(1, 1, self.tokens, self.tokens, dtype=model.dtype)
            given["attention_mask"] = dict.fromkeys(given["attention_mask"], mask)
        with trace:
            model(**given).loss.backward()
