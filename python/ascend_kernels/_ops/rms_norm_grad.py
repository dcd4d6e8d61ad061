"""The gradients of RMSNorm."""

from typing import Any

import torch
from torch import Tensor

from .._backends.kernel import Detour, Kernel
from .._tensors.checks import check_like, check_tensor
from .._tensors.layout import allocate_like
from .._tensors.precision import widen
from .._tensors.rows import check_row_values, check_rows, scale_by
from .._torch.kind import Kind
from .._torch.operator import Operator

_NAME = "rms_norm_grad"


def _infer_input(
    grad: Tensor,
    x: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    grad_sum: Tensor | None,
    offset: float,
) -> Tensor:
    check_rows(_NAME, x, weight, offset)
    check_like(_NAME, "grad", grad, "x", x, x.shape)
    if grad_sum is not None:
        check_like(_NAME, "grad_sum", grad_sum, "x", x, x.shape)
    check_row_values(_NAME, "rstd", rstd, x)
    return allocate_like(x, x.shape)


def _infer(grad: Tensor, x: Tensor, rstd: Tensor, weight: Tensor, *rest: Any) -> Any:
    check_tensor(_NAME, "weight", weight)
    return _infer_input(grad, x, rstd, weight, *rest), weight.new_empty(weight.shape)


def _formula_input(
    grad: Tensor,
    x: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    grad_sum: Tensor | None,
    offset: float,
) -> Tensor:
    unit, scaled = widen(x) * rstd, scale_by(widen(grad), weight, offset)
    dx = (scaled - unit * (scaled * unit).mean(-1, keepdim=True)) * rstd
    return dx if grad_sum is None else dx + grad_sum


def _formula(grad: Tensor, x: Tensor, rstd: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    terms = widen(grad) * (widen(x) * rstd)
    dweight = terms.unsqueeze(0).sum(list(range(x.dim())))
    return _formula_input(grad, x, rstd, *rest), dweight


def offset_before_rounding(weight: int) -> Detour:
    """Argument `weight` may be float64, and then may nearly cancel the offset, which comes last."""

    def when(*args: Any) -> bool:
        return args[weight] is not None and args[weight].dtype is torch.float64

    def run(kernel: Kernel, *args: Any) -> Any:
        total = (args[weight] + args[-1]).float()
        return kernel(*args[:weight], total, *args[weight + 1 : -1], 0.0)

    return Detour(when, run)


_SAVED = "Tensor grad, Tensor x, Tensor rstd"
_OPTIONS = "Tensor? grad_sum=None, float weight_offset=0.0"

RMS_NORM_GRAD: Operator[tuple[Tensor, Tensor]] = Operator(
    f"rms_norm_grad({_SAVED}, Tensor weight, {_OPTIONS}) -> (Tensor, Tensor)",
    Kind(mixes=-1, sums_batch=True),
    infer=_infer,
    formula=_formula,
    detour=offset_before_rounding(weight=3),
)
_INPUT_GRAD: Operator[Tensor] = Operator(
    f"_rms_norm_input_grad({_SAVED}, Tensor? weight, {_OPTIONS}) -> Tensor",
    Kind(mixes=-1, shared=("weight",)),
    infer=_infer_input,
    formula=_formula_input,
    detour=offset_before_rounding(weight=3),
)


def input_and_weight_gradients(needs_weight: bool, *args: Any) -> tuple[Tensor, Tensor | None]:
    """A frozen weight, as under LoRA, saves the sums and a launch."""
    if needs_weight:
        return RMS_NORM_GRAD.in_backward(*args)  # type: ignore[no-any-return]
    return _INPUT_GRAD.in_backward(*args), None
