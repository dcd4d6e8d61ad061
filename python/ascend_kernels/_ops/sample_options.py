"""The sampler's options, each a number or a tensor with a value for each row."""

import math
import numbers
from typing import Any

import torch
from torch import Tensor

from .._tensors.checks import check_beside, check_tensor
from .._tensors.layout import has_shape
from .._tensors.symbolic import holds

Option = Any  # A number or a tensor.
NAMES = ("temperature", "top_k", "top_p", "min_p")
MOST_TOKENS = 2**24  # As for torch.multinomial.
OFF = dict(zip(NAMES, (1.0, 0, 1.0, 0.0), strict=True))


def split(options: tuple[Option, ...]) -> tuple[Any, ...]:
    """As the kernel takes them: a tensor or None for each, and then a number for each."""
    tensors, values = [], []
    for name, option in zip(NAMES, options):  # noqa: B905
        is_tensor = isinstance(option, Tensor)
        tensors.append(option if is_tensor else None)
        values.append(OFF[name] if is_tensor else _as_number(name, option))
    return *tensors, *values


def join(parts: tuple[Any, ...]) -> list[Option]:
    """Undoes `split`."""
    return [parts[i + 4] if parts[i] is None else parts[i] for i in range(4)]


def _as_number(name: str, option: Any) -> float:
    if name != "top_k":
        if type(option) is float:
            return option
        if isinstance(option, numbers.Real) and not isinstance(option, bool):
            return float(option)
    elif type(option) is int or (
        not isinstance(option, bool) and isinstance(option, numbers.Integral)
    ):
        return min(max(int(option), 0), MOST_TOKENS)
    kind = "an integer" if name == "top_k" else "a number"
    raise TypeError(f"sample: {name} must be {kind} or a tensor, got {type(option).__name__}")


def check_options(logits: Tensor, *parts: Any) -> None:
    check_tensor("sample", "logits", logits)
    if logits.dim() != 2 or not (
        holds(logits.shape[1] > 0) and holds(logits.shape[1] <= MOST_TOKENS)
    ):
        raise ValueError(
            "sample: logits must be [batch, vocabulary], with 1 to 2**24 tokens, "
            f"got shape {tuple(logits.shape)}"
        )
    for name, option in zip(NAMES, join(parts)):  # noqa: B905
        if isinstance(option, Tensor):
            _check_column(name, option, logits)
        elif name == "temperature" and not 0 <= option < math.inf:
            raise ValueError(f"sample: temperature must be finite and at least 0, got {option}")
        elif name in ("top_p", "min_p") and not 0 <= option <= 1:
            raise ValueError(f"sample: {name} must be from 0 to 1, got {option}")


def check_column_dtype(operator: str, name: str, column: Tensor) -> None:
    if name != "top_k":
        check_tensor(operator, name, column)
    elif column.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{operator}: top_k must be int32 or int64, got {column.dtype}")


def _check_column(name: str, column: Tensor, logits: Tensor) -> None:
    check_beside("sample", name, column, "logits", logits)
    check_column_dtype("sample", name, column)
    if not has_shape(column, logits.shape[:1]):
        raise ValueError(
            f"sample: {name} must be a number or have shape ({logits.shape[0]},), "
            f"got shape {tuple(column.shape)}"
        )


def in_float32(name: str, column: Option) -> Option:
    """A column for the kernel. Rounding neither mends a bad value nor spoils a good one."""
    if column is None or not column.is_floating_point():
        return column
    if column.dtype is not torch.float64:
        return column.float()
    limits = torch.finfo(torch.float32)
    valid = (column >= 0) & (column.isfinite() if name == "temperature" else column <= 1)
    inside = torch.where(column == 0, 0, column.clamp(limits.tiny * limits.eps, limits.max))
    return torch.where(valid, inside, math.nan).float()
