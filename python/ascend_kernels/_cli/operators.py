"""The differentiable operators as `check` and `bench` see them: ours, plain and the vendor's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

import ascend_kernels

from . import plain

Function = Callable[..., Tensor]
Shapes = list[tuple[int, ...]]


@dataclass(frozen=True)
class Operator:
    name: str
    ours: Function
    plain: Function
    # Of the inputs, for an output of so many rows and columns.
    shapes: Callable[[int, int], Shapes]
    # On the inputs' absolute values, this function and its gradients are the scales of the absolute
    # error that each result may have. Without it the bound is purely relative.
    magnitude: Function | None = None
    constants: int = 0  # How many of the last inputs need no gradient in an ordinary model.
    vendor: tuple[str, tuple[object, ...]] | None = None  # A torch_npu function and its options.


def _alike(count: int) -> Callable[[int, int], Shapes]:
    return lambda rows, columns: [(rows, columns)] * count


def _gated_magnitude(gate: Tensor, up: Tensor) -> Tensor:
    return (gate - gate.detach() + 1) * up  # GELU and its derivative both count as 1.


def _geglu(name: str, approximate: str, activate_left: bool) -> Operator:
    return Operator(
        name,
        lambda x: ascend_kernels.geglu(x, -1, approximate, activate_left),
        lambda x: plain.geglu(x, approximate, activate_left),
        lambda rows, columns: [(rows, 2 * columns)],
        lambda x: _gated_magnitude(*plain.halves(x, activate_left)),
        vendor=("npu_geglu", (-1, int(approximate == "tanh"), activate_left)),
    )


def _gelu_mul(name: str, approximate: str) -> Operator:
    ours = partial(ascend_kernels.gelu_mul, approximate=approximate)
    theirs = partial(plain.gelu_mul, approximate=approximate)
    return Operator(name, ours, theirs, _alike(2), _gated_magnitude)


def _rotary_shapes(rows: int, columns: int) -> Shapes:
    heads, head_size = (columns // 128, 128) if columns % 128 == 0 else (3, columns // 6 * 2)
    return [(1, rows, heads, head_size), (1, rows, 1, head_size), (1, rows, 1, head_size)]


def _rotary(name: str, mode: str) -> Operator:
    return Operator(
        name,
        partial(ascend_kernels.rotary_mul, mode=mode),
        partial(plain.rotary_mul, mode=mode),
        _rotary_shapes,
        lambda x, cos, sin: x * cos + plain.rotate(x, mode).abs() * sin,
        constants=2,
        # Earlier releases of torch_npu have no mode argument.
        vendor=("npu_rotary_mul", () if mode == "half" else (mode,)),
    )


GEGLU = _geglu("geglu", "none", False)
ROTARY = _rotary("rotary_mul", "half")
OPERATORS = (
    GEGLU,
    _geglu("geglu (tanh, left)", "tanh", True),
    _gelu_mul("gelu_mul", "none"),
    _gelu_mul("gelu_mul (tanh)", "tanh"),
    ROTARY,
    _rotary("rotary_mul (interleave)", "interleave"),
    Operator("erf", ascend_kernels.erf, torch.erf, _alike(1)),
    Operator("add_relu", ascend_kernels.add_relu, plain.add_relu, _alike(2)),
)
IN_PLACE = Operator(
    "add_relu_", lambda x, y: ascend_kernels.add_relu_(x.clone(), y), plain.add_relu, _alike(2)
)
