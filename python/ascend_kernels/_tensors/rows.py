"""What the operators that normalise rows share. Their last option is the weight's offset."""

import math
from numbers import Real

import torch
from torch import Tensor

from .checks import check_beside, check_tensor
from .layout import has_shape

_NUMBERS = (float, int, Real, torch.SymFloat)


def check_rows(operator: str, x: Tensor, weight: Tensor | None, offset: float) -> None:
    check_tensor(operator, "x", x)
    if x.dim() == 0:
        raise ValueError(f"{operator}: x must have at least one axis, got shape ()")
    check_offset(operator, offset)
    if weight is None:
        return
    check_tensor(operator, "weight", weight)
    check_beside(operator, "weight", weight, "x", x)
    if not has_shape(weight, x.shape[-1:]):
        raise ValueError(
            f"{operator}: weight must have shape {tuple(x.shape[-1:])}, for x of shape "
            f"{tuple(x.shape)}, got {tuple(weight.shape)}"
        )


def check_eps(operator: str, eps: float) -> None:
    if not (isinstance(eps, _NUMBERS) and 0 <= eps < math.inf):
        raise ValueError(f"{operator}: eps must be a finite number, at least 0, got {eps!r}")


def check_offset(operator: str, offset: float) -> None:
    if not (isinstance(offset, _NUMBERS) and -math.inf < offset < math.inf):
        raise ValueError(f"{operator}: weight_offset must be a finite number, got {offset!r}")


def row_value_dtype(x: Tensor) -> torch.dtype:
    return torch.float64 if x.dtype is torch.float64 else torch.float32


def new_row_values(x: Tensor) -> Tensor:
    return x.new_empty((*x.shape[:-1], 1), dtype=row_value_dtype(x))


def scale_by(x: Tensor, weight: Tensor | None, offset: float) -> Tensor:
    """For an x of float32 or float64."""
    if weight is None:
        return x
    weight = weight.to(torch.promote_types(weight.dtype, x.dtype))
    return x * (weight + offset if offset != 0 else weight).to(x.dtype)
