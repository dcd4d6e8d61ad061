"""A denoising step, and the ways in which a user could speed Wan up without this package."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from types import MethodType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from ..models.denoisers import Denoiser
from . import operators, vendor
from .steps import Way
from .trace import Trace


def _attend(layer: Any, x: Tensor, text: Tensor | None, mask: None, tables: Any) -> Tensor:
    source = x if text is None else text
    parts = layer.norm_q(layer.to_q(x)), layer.norm_k(layer.to_k(source)), layer.to_v(source)
    q, k, v = [each.unflatten(2, (layer.heads, -1)) for each in parts]
    if tables is not None:
        q, k = operators.rotary(q, *tables), operators.rotary(k, *tables)
    heads = functional.scaled_dot_product_attention(*[each.transpose(1, 2) for each in (q, k, v)])
    return layer.to_out[0](heads.transpose(1, 2).flatten(2))


def _modulation(block: Any, time: Tensor, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """One sample's shift, factor and gate, for attention and then for the MLP."""
    rows = block.scale_shift_table[0] + time[0]
    rows[1::3] += 1
    return rows.to(dtype).unbind()


def _norm(x: Tensor, *affine: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], *[each.to(x.dtype) for each in affine])


def with_addcmul(block: Any, x: Tensor, text: Tensor, time: Tensor, tables: Any) -> Tensor:
    """No tensor of tokens is widened, and each product and its sum are one call."""
    shift, factor, gate, mlp_shift, mlp_factor, mlp_gate = _modulation(block, time, x.dtype)
    x = x.addcmul(block.attn1(shift.addcmul(_norm(x), factor), None, None, tables), gate)
    x = x + block.attn2(_norm(x, block.norm2.weight, block.norm2.bias), text)
    return x.addcmul(block.ffn(mlp_shift.addcmul(_norm(x), mlp_factor)), mlp_gate)


def at_best(block: Any, x: Tensor, text: Tensor, time: Tensor, tables: Any) -> Tensor:
    """For one sample and one timestep, the modulation can be the norm's weight and bias."""
    shift, factor, gate, mlp_shift, mlp_factor, mlp_gate = _modulation(block, time, x.dtype)
    x = x.addcmul(block.attn1(_norm(x, factor, shift), None, None, tables), gate)
    attended = block.attn2(_norm(x, block.norm2.weight, block.norm2.bias), text)
    normed, x = operators.add_layer_norm(x, attended, mlp_factor, mlp_shift)
    return x.addcmul(block.ffn(normed), mlp_gate)


@contextmanager
def fused(model: Any, *, block: Callable[..., Tensor] | None = None) -> Iterator[None]:
    """`npu_rms_norm`, and `npu_rotary_mul` with tables that are narrowed once for all layers."""
    model.rope.register_forward_hook(lambda _, args, tables: [x.bfloat16() for x in tables])
    for each in model.blocks:
        for layer in (each.attn1, each.attn2):
            layer.set_processor(_attend)
            for norm in (layer.norm_q, layer.norm_k):
                norm.forward = MethodType(vendor.norm, norm)
        if block is not None:
            each.forward = MethodType(block, each)
    yield


@dataclass(frozen=True, eq=False)
class Denoising:
    """One call of the transformer. With classifier-free guidance, a pipeline's step makes two."""

    denoiser: Denoiser
    fused: Way = fused

    def build(self) -> Any:
        return self.denoiser.without_weights()

    def run(self, model: Any, trace: Trace) -> None:
        given = self.denoiser.inputs(model.config)
        with torch.no_grad(), trace:
            model(**given)
