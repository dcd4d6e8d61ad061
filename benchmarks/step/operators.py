"""Stand-ins for torch_npu's fused operators.

They run only on fake tensors. Each declares what the real one reads, writes and keeps for backward.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

NAMESPACE = "vendor"
_library = torch.library.Library(NAMESPACE, "DEF")


def _declare(schema: str, allocate: Callable[..., Any]) -> Any:
    name = _library.define(schema)
    torch.library.register_fake(f"{NAMESPACE}::{name}", allocate, lib=_library)
    return getattr(getattr(torch.ops, NAMESPACE), name).default


def _differentiate(operator: Any, keep: Callable[..., Any], backward: Callable[..., Any]) -> None:
    """Backward is `backward(first output's gradient, *keep(inputs, output))`."""

    def setup(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.set_materialize_grads(False)
        kept = keep(inputs, output)
        ctx.numbers = {at: x for at, x in enumerate(kept) if not isinstance(x, Tensor)}
        ctx.save_for_backward(*[x if isinstance(x, Tensor) else None for x in kept])

    def run(ctx: Any, grad: Tensor, *unused: None) -> Any:
        return backward(grad, *[ctx.numbers.get(*each) for each in enumerate(ctx.saved_tensors)])

    torch.library.register_autograd(operator, run, setup_context=setup, lib=_library)


def _halved(x: Tensor) -> Tensor:
    return x.new_empty((*x.shape[:-1], x.shape[-1] // 2))


_like = torch.empty_like

rms_norm = _declare(
    "rms_norm(Tensor x, Tensor gamma) -> (Tensor, Tensor)",
    lambda x, gamma: (_like(x), x.new_empty((*x.shape[:-1], 1), dtype=torch.float32)),
)
_rms_norm_grad = _declare(
    "rms_norm_grad(Tensor grad, Tensor x, Tensor gamma, Tensor rstd) -> (Tensor, Tensor)",
    lambda grad, x, gamma, rstd: (_like(x), _like(gamma)),
)
_differentiate(rms_norm, lambda inputs, output: (*inputs, output[1]), _rms_norm_grad)

swiglu = _declare("swiglu(Tensor x) -> Tensor", _halved)
swiglu_grad = _declare("swiglu_grad(Tensor grad, Tensor x) -> Tensor", lambda grad, x: _like(x))
_differentiate(swiglu, lambda inputs, output: inputs, swiglu_grad)

# The real one first copies a transposed x, which spares attention that copy. Neither is counted.
rotary = _declare("rotary(Tensor x, Tensor cos, Tensor sin) -> Tensor", lambda x, *_: _like(x))
# It keeps x, although only the tables' gradients would read that.
_differentiate(
    rotary,
    lambda inputs, output: inputs,
    lambda grad, x, *tables: (rotary(grad, *tables), None, None),
)

# Its second result is the log-softmax.
cross_entropy = _declare(
    "cross_entropy(Tensor logits, Tensor target) -> (Tensor, Tensor)",
    lambda logits, target: (logits.new_empty(()), _like(logits)),
)
_cross_entropy_grad = _declare(
    "cross_entropy_grad(Tensor grad, Tensor logprobs, Tensor target) -> Tensor",
    lambda grad, logprobs, target: _like(logprobs),
)
_differentiate(
    cross_entropy,
    lambda inputs, output: (output[1], inputs[1]),
    lambda *args: (_cross_entropy_grad(*args), None),
)

# torch_npu has no gradient for this one.
clipped_swiglu = _declare("clipped_swiglu(Tensor x) -> Tensor", _halved)

# Its second result is the sum.
add_layer_norm = _declare(
    "add_layer_norm(Tensor x, Tensor y, Tensor gamma, Tensor beta) -> (Tensor, Tensor)",
    lambda x, *_: (_like(x), _like(x)),
)

# It is causal, and a query sees at most `window` keys. Its second result is the rows' statistics.
fusion_attention = _declare(
    "fusion_attention(Tensor query, Tensor key, Tensor value, Tensor sinks, int window)"
    " -> (Tensor, Tensor)",
    lambda query, *_: (_like(query), query.new_empty((*query.shape[:-1], 16), dtype=torch.float32)),
)
_fusion_attention_backward = _declare(
    "fusion_attention_backward(Tensor grad, Tensor query, Tensor key, Tensor value, Tensor sinks,"
    " int window, Tensor out, Tensor statistics) -> (Tensor, Tensor, Tensor, Tensor)",
    lambda grad, *kept: tuple(map(_like, kept[:4])),
)
_differentiate(
    fusion_attention,
    lambda inputs, output: (*inputs, *output),
    lambda *args: (*_fusion_attention_backward(*args), None),
)

# It gives each token a row for each of its experts, in the experts' order, and that order.
permute = _declare(
    "permute(Tensor tokens, Tensor experts) -> (Tensor, Tensor)",
    lambda x, experts: (x.new_empty(experts.numel(), x.shape[1]), _like(experts).flatten()),
)
_permute_grad = _declare(
    "permute_grad(Tensor grad, Tensor experts) -> Tensor",
    lambda grad, experts: grad.new_empty(len(experts), grad.shape[1]),
)
_differentiate(permute, lambda inputs, _: inputs[1:], lambda *args: (_permute_grad(*args), None))

unpermute = _declare(
    "unpermute(Tensor rows, Tensor weights, Tensor order) -> Tensor",
    lambda rows, weights, order: rows.new_empty(len(weights), rows.shape[1]),
)
_unpermute_grad = _declare(
    "unpermute_grad(Tensor grad, Tensor rows, Tensor weights, Tensor order) -> (Tensor, Tensor)",
    lambda grad, rows, weights, order: (_like(rows), _like(weights)),
)
_differentiate(unpermute, lambda inputs, _: inputs, lambda *args: (*_unpermute_grad(*args), None))

# With a right operand of rank 2, the groups cut the inner axis, as in a weight's gradient.
grouped_matmul = _declare(
    "grouped_matmul(Tensor left, Tensor right, Tensor ends, Tensor? bias) -> Tensor",
    lambda left, right, ends, bias: left.new_empty(
        *[len(ends)] * (right.ndim == 2), len(left), right.shape[-1]
    ),
)


def _grouped_matmul_grad(grad: Tensor, x: Tensor, weight: Tensor, ends: Tensor) -> Any:
    """The bias's gradient takes one pass over `grad`."""
    of_bias = grad.unflatten(0, (len(ends), -1)).sum(1)
    of_x = grouped_matmul(grad, weight.mT, ends, None)
    return of_x, grouped_matmul(x.T, grad, ends, None), None, of_bias


_differentiate(grouped_matmul, lambda inputs, _: inputs[:3], _grouped_matmul_grad)
