"""Argument checks. Each message names the operator, the argument and what arrived."""

from collections.abc import Sequence

import torch
from torch import Tensor

_DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


def check_tensor(operator: str, name: str, x: Tensor) -> None:
    _check_strided(operator, name, x)
    if x.dtype not in _DTYPES:
        raise TypeError(
            f"{operator}: {name} must be float32, float16, bfloat16 or float64, got {x.dtype}"
        )


def _check_strided(operator: str, name: str, x: Tensor | None) -> None:
    if x is None:  # the dispatcher lets it through
        raise TypeError(f"{operator}: {name} must be a tensor, got None")
    if x.layout is not torch.strided or x.is_nested:
        kind = "a nested tensor" if x.is_nested else x.layout
        raise TypeError(f"{operator}: {name} must be an ordinary strided tensor, got {kind}")


def check_beside(operator: str, name: str, x: Tensor, other_name: str, other: Tensor) -> None:
    """Checks that x is an ordinary tensor on the device of `other`."""
    _check_strided(operator, name, x)
    if x.device != other.device:
        raise ValueError(
            f"{operator}: {name} must be on the device of {other_name}, {other.device}, "
            f"got {x.device}"
        )


def check_like(
    operator: str,
    name: str,
    x: Tensor,
    other_name: str,
    other: Tensor,
    shape: Sequence[int] | None,
) -> None:
    """Checks that x has the dtype and device of `other`, and `shape` unless that is None."""
    check_beside(operator, name, x, other_name, other)
    if x.dtype is not other.dtype:
        raise TypeError(
            f"{operator}: {name} must have the dtype of {other_name}, {other.dtype}, got {x.dtype}"
        )
    if shape is not None and x.shape != shape:
        raise ValueError(f"{operator}: {name} must have shape {tuple(shape)}, got {tuple(x.shape)}")


def check_option(operator: str, name: str, value: str, choices: tuple[str, str]) -> None:
    if value not in choices:
        raise ValueError(
            f"{operator}: {name} must be {choices[0]!r} or {choices[1]!r}, got {value!r}"
        )


def check_writable(operator: str, x: Tensor) -> None:
    """Checks that a kernel may write every element of x."""
    if x.is_inference() and not torch.is_inference_mode_enabled():
        raise RuntimeError(
            f"{operator}: x is an inference tensor, which can only be written in inference mode"
        )
    if x.is_contiguous():
        return
    span = 1
    for stride, size in sorted(zip(x.stride(), x.shape, strict=True)):
        if size > 1 and stride < span:
            raise ValueError(
                f"{operator}: x is written in place, so its elements must not share memory, "
                f"got shape {tuple(x.shape)} with strides {x.stride()}"
            )
        span += (size - 1) * stride
