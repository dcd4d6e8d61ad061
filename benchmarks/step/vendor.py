"""torch_npu's fused operators, put into a model where verl 0.9.1 puts them.

They run only on fake tensors. Each declares what the real one reads, writes and keeps for backward.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import MethodType
from typing import Any
from unittest import mock

import torch
from torch import Tensor
from torch.nn import functional

NAMESPACE = "vendor"
_library = torch.library.Library(NAMESPACE, "DEF")


def _declare(schema: str, allocate: Callable[..., Any]) -> Any:
    name = _library.define(schema)
    torch.library.register_fake(f"{NAMESPACE}::{name}", allocate, lib=_library)
    return getattr(getattr(torch.ops, NAMESPACE), name).default


def _differentiate(operator: Any, keep: Callable[..., Any], backward: Callable[..., Any]) -> None:
    """`keep(inputs, output)` gives tensors, and `backward(first output's gradient, *those)`."""

    def setup(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*keep(inputs, output))

    def run(ctx: Any, grad: Tensor, *unused: None) -> Any:
        return backward(grad, *ctx.saved_tensors)

    torch.library.register_autograd(operator, run, setup_context=setup, lib=_library)


_like = torch.empty_like

_rms_norm = _declare(
    "rms_norm(Tensor x, Tensor gamma) -> (Tensor, Tensor)",
    lambda x, gamma: (_like(x), x.new_empty((*x.shape[:-1], 1), dtype=torch.float32)),
)
_rms_norm_grad = _declare(
    "rms_norm_grad(Tensor grad, Tensor x, Tensor gamma, Tensor rstd) -> (Tensor, Tensor)",
    lambda grad, x, gamma, rstd: (_like(x), _like(gamma)),
)
_differentiate(_rms_norm, lambda inputs, output: (*inputs, output[1]), _rms_norm_grad)

_swiglu = _declare(
    "swiglu(Tensor x) -> Tensor", lambda x: x.new_empty((*x.shape[:-1], x.shape[-1] // 2))
)
_swiglu_grad = _declare("swiglu_grad(Tensor grad, Tensor x) -> Tensor", lambda grad, x: _like(x))
_differentiate(_swiglu, lambda inputs, output: inputs, _swiglu_grad)

# The real one first copies a transposed x, which spares attention that copy. Neither is counted.
_rotary = _declare("rotary(Tensor x, Tensor cos, Tensor sin) -> Tensor", lambda x, *_: _like(x))
# It keeps x, although only the tables' gradients would read that.
_differentiate(
    _rotary,
    lambda inputs, output: inputs,
    lambda grad, x, *tables: (_rotary(grad, *tables), None, None),
)

# Its second result is the log-softmax.
_cross_entropy = _declare(
    "cross_entropy(Tensor logits, Tensor target) -> (Tensor, Tensor)",
    lambda logits, target: (logits.new_empty(()), _like(logits)),
)
_cross_entropy_grad = _declare(
    "cross_entropy_grad(Tensor grad, Tensor logprobs, Tensor target) -> Tensor",
    lambda grad, logprobs, target: _like(logprobs),
)
_differentiate(
    _cross_entropy,
    lambda inputs, output: (output[1], inputs[1]),
    lambda *args: (_cross_entropy_grad(*args), None),
)


def _norm(self: Any, x: Tensor) -> Tensor:
    return _rms_norm(x, self.weight)[0]


def _mlp(self: Any, x: Tensor) -> Tensor:
    return self.down_proj(_swiglu(torch.cat([self.gate_proj(x), self.up_proj(x)], -1)))


def _merged_mlp(self: Any, x: Tensor) -> Tensor:
    return self.down_proj(_swiglu(self.gate_up_proj(x)))


def _rotate(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
    return [_rotary(x, cos[:, None], sin[:, None]) for x in (q, k)]


def _loss(logits: Tensor, labels: Tensor, **unused: Any) -> Tensor:
    following = functional.pad(labels, (0, 1), value=-100)[:, 1:]
    return _cross_entropy(logits.flatten(0, 1), following.flatten())[0]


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
            module.forward = MethodType(_norm, module)
        elif type(module).__name__.endswith("MLP"):
            module.forward = MethodType(_merged_mlp if merged else _mlp, module)
            if merged:
                _merge_projections(module)
    if loss:
        model.loss_function = _loss
    with mock.patch.object(inspect.getmodule(type(model)), "apply_rotary_pos_emb", _rotate):
        yield
