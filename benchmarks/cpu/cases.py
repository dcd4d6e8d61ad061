"""What is measured: each operator, the PyTorch code that it replaces, and its inputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

import ascend_kernels
from ascend_kernels._cli import plain

ROWS, COLUMNS = 512, 4096  # Of each output.
HEAD_SIZE = 128

Function = Callable[..., object]
Random = Callable[..., Tensor]  # Takes sizes.
Inputs = Callable[[Random, int], list[Tensor]]  # Takes the number of rows.


@dataclass(frozen=True)
class Case:
    name: str
    ours: Function
    plain: Function
    make_inputs: Inputs
    target: float | None = None  # Speed-up over the faster of eager and Inductor.
    differentiable: int = 0  # How many of the first inputs training wants a gradient for.

    def inputs(self, dtype: torch.dtype, rows: int = ROWS) -> list[Tensor]:
        def random(*sizes: int) -> Tensor:
            # Drawing a large tensor would take longer than all that is done with it.
            x = torch.empty(sizes, dtype=dtype)
            pool = torch.randn(min(x.numel(), 2**18)).to(dtype)
            for part in x.view(-1).split(len(pool)):
                part.copy_(pool[: len(part)])
            return x

        return self.make_inputs(random, rows)


def _matrices(*widths: int) -> Inputs:
    return lambda random, rows: [random(rows, width * COLUMNS) for width in widths]


def _queries(count: int, head_size: int = HEAD_SIZE) -> Inputs:
    """As attention has them: (batch, tokens, heads, size) transposed, and a table row a token."""
    return lambda random, rows: [
        *(random(1, rows, COLUMNS // head_size, head_size).transpose(1, 2) for _ in range(count)),
        *(random(rows, head_size) for _ in range(2)),
    ]


# The plain gradients are what autograd would run.
def _geglu_grad(grad: Tensor, x: Tensor, approximate: str) -> Tensor:
    up, gate = x.chunk(2, -1)
    dgate = torch.ops.aten.gelu_backward(grad * up, gate, approximate=approximate)
    return torch.cat((grad * F.gelu(gate, approximate=approximate), dgate), -1)


def _erf_grad(grad: Tensor, x: Tensor) -> Tensor:
    return 1.1283791670955126 * torch.exp(-x.square()) * grad


def _relu_grad(grad: Tensor, result: Tensor) -> object:
    return torch.ops.aten.threshold_backward(grad, result, 0)


def _rotary_grad(grad: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return grad * cos - plain.rotate(grad * sin, "half")


def _table_grad(grad: Tensor, x: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    dcos = (grad * x).sum_to_size(cos.shape)
    return dcos, (grad * plain.rotate(x, "half")).sum_to_size(sin.shape)


def _fill(x: Tensor) -> Tensor:
    return x.exponential_()


def _geglu(suffix: str, approximate: str) -> tuple[Case, Case]:
    forward = Case(
        f"geglu{suffix}",
        partial(ascend_kernels.geglu, approximate=approximate),
        lambda x: plain.geglu(x, approximate, False),
        _matrices(2),
        target=1.8,
        differentiable=1,
    )
    return forward, Case(
        f"geglu_grad{suffix}",
        partial(torch.ops.ascend.geglu_grad, approximate=approximate),
        lambda grad, x: _geglu_grad(grad, x, approximate),
        _matrices(1, 2),
        target=2,
    )


def _rotary(name: str, mode: str, target: float | None) -> Case:
    ours = partial(ascend_kernels.rotary_mul, mode=mode)
    return Case(
        name, ours, lambda *args: plain.rotary_mul(*args, mode=mode), _queries(1), target, 1
    )


GEGLU, GEGLU_GRAD = _geglu("", "none")
ROTARY = _rotary("rotary_mul", "half", target=2)
ERF = Case("erf", ascend_kernels.erf, lambda x: x.erf(), _matrices(1), 1.8, 1)
ADD_RELU = Case("add_relu", ascend_kernels.add_relu, plain.add_relu, _matrices(1, 1), 1, 2)
EXPONENTIAL = Case("exponential_", ascend_kernels.exponential_, _fill, _matrices(1), 5)
MAIN = (GEGLU, GEGLU_GRAD, ERF, ROTARY, ADD_RELU, EXPONENTIAL)
CASES = (
    *MAIN,
    *_geglu(" (tanh)", "tanh"),
    Case("erf_grad", torch.ops.ascend.erf_grad, _erf_grad, _matrices(1, 1)),
    Case("rotary_mul_grad", torch.ops.ascend.rotary_mul_grad, _rotary_grad, _queries(1)),
    Case("rotary_table_grad", torch.ops.ascend.rotary_table_grad, _table_grad, _queries(2)),
    Case("add_relu_grad", torch.ops.ascend.add_relu_grad, _relu_grad, _matrices(1, 1)),
)


def _short_rows(width: int) -> Case:
    def inputs(random: Random, rows: int) -> list[Tensor]:
        return [random(rows * COLUMNS // width, 2 * width)]

    return replace(GEGLU, name=f"geglu, rows of {width}", make_inputs=inputs)


def _one_transposed(random: Random, rows: int) -> list[Tensor]:
    return [random(rows, COLUMNS), random(COLUMNS, rows).T]


def _bias(random: Random, rows: int) -> list[Tensor]:
    return [random(rows, COLUMNS), random(rows, 1)]


LAYOUTS = (
    *(_short_rows(width) for width in (1, 3, 20, 41)),
    replace(ADD_RELU, name="add_relu, y transposed", make_inputs=_one_transposed),
    replace(ADD_RELU, name="add_relu, y one column", make_inputs=_bias),
    replace(ROTARY, name="rotary_mul, heads of 8", make_inputs=_queries(1, 8)),
    replace(ROTARY, name="rotary_mul, heads of 72", make_inputs=_queries(1, 72)),
    _rotary("rotary_mul, interleaved", "interleave", target=None),
)
