"""torch_npu's fused operators, put into a language model where verl 0.9.1 puts them."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.nn import functional

from . import operators


def norm(self: Any, x: Tensor) -> Tensor:
    return operators.rms_norm(x, self.weight)[0]


def _mlp(self: Any, x: Tensor) -> Tensor:
    return self.down_proj(operators.swiglu(torch.cat([self.gate_proj(x), self.up_proj(x)], -1)))


def _merged_mlp(self: Any, x: Tensor) -> Tensor:
    return self.down_proj(operators.swiglu(self.gate_up_proj(x)))


def _rotate(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    return [operators.rotary(x, cos[:, None], sin[:, None]) for x in (q, k)]


def _loss(logits: Tensor, labels: Tensor, *size: int, **unused: Any) -> Tensor:
    following = functional.pad(labels, (0, 1), value=-100)[:, 1:]
    return operators.cross_entropy(logits.flatten(0, 1), following.flatten())[0]


def _merge_projections(mlp: Any) -> None:
    outputs, depth = mlp.gate_proj.weight.shape
    del mlp.gate_proj, mlp.up_proj
    mlp.gate_up_proj = torch.nn.Linear(
        depth, 2 * outputs, False, "meta", mlp.down_proj.weight.dtype
    )


@contextmanager
def fused(model: Any, *, loss: bool = False, merged: bool = False) -> Iterator[None]:
    """The options go further than verl's patch.

    loss: `npu_cross_entropy_loss` takes the place of Transformers' loss.
    merged: the gate and the up projection have one weight, so SwiGLU needs no concatenation.
    """
    for module in list(model.modules()):
        if type(module).__name__.endswith("RMSNorm"):
            module.forward = MethodType(norm, module)
        elif type(module).__name__.endswith("MLP") and hasattr(module, "gate_proj"):
            module.forward = MethodType(_merged_mlp if merged else _mlp, module)
            if merged:
                _merge_projections(module)
    if loss:
        model.loss_function = _loss
    with mock.patch.object(inspect.getmodule(type(model)), "apply_rotary_pos_emb", _rotate):
        yield
