"""What the operators that normalise rows share."""

import math
from numbers import Real

import torch
from torch import Tensor

from .checks import check_beside, check_has_rows, check_tensor
from .layout import has_shape

_NUMBERS = (float, int, Real, torch.SymFloat)


def check_rows(operator: str, x: Tensor, weight: Tensor | None, offset: float = 0.0) -> None:
    check_has_rows(operator, "x", x)
    check_offset(operator, offset)
    check_column_values(operator, "weight", weight, x)


def check_column_values(operator: str, name: str, values: Tensor | None, x: Tensor) -> None:
    """Checks an optional tensor, of any floating dtype, with a value for each column of x."""
    if values is None:
        return
    check_tensor(operator, name, values)
    check_beside(operator, name, values, "x", x)
    if not has_shape(values, x.shape[-1:]):
        raise ValueError(
            f"{operator}: {name} must have shape {tuple(x.shape[-1:])}, for x of shape "
            f"{tuple(x.shape)}, got {tuple(values.shape)}"
        )


def check_row_values(operator: str, name: str, values: Tensor, x: Tensor) -> None:
    """Checks a tensor that must be like the one that `new_row_values` makes."""
    check_beside(operator, name, values, "x", x)
    if values.dtype is not row_value_dtype(x):
        raise TypeError(f"{operator}: {name} must be {row_value_dtype(x)}, got {values.dtype}")
    shape = (*x.shape[:-1], 1)
    if not has_shape(values, shape):
        raise ValueError(f"{operator}: {name} must have shape {shape}, got {tuple(values.shape)}")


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
