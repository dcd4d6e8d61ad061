"""Argument checks. Each message names the operator, the argument and what arrived."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .layout import has_shape, is_row_major, memory_order, share_bytes, span_bytes
from .symbolic import surely

PLAIN = (Tensor, torch.nn.Parameter)
_DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)


def check_tensor(operator: str, name: str, x: Tensor) -> None:
    _check_strided(operator, name, x)
    if x.dtype not in _DTYPES:
        raise TypeError(
            f"{operator}: {name} must be float32, float16, bfloat16 or float64, got {x.dtype}"
        )


def check_has_rows(operator: str, name: str, x: Tensor) -> None:
    check_tensor(operator, name, x)
    if x.dim() == 0:
        raise ValueError(f"{operator}: {name} must have at least one axis, got shape ()")


def _check_strided(operator: str, name: str, x: Any) -> None:
    if not isinstance(x, Tensor):  # the dispatcher lets None through
        arrived = "None" if x is None else type(x).__name__
        raise TypeError(f"{operator}: {name} must be a tensor, got {arrived}")
    check_not_nested(operator, name, x)
    if x.layout is not torch.strided:
        raise TypeError(f"{operator}: {name} must be an ordinary strided tensor, got {x.layout}")


def check_not_nested(operator: str, name: str, x: Tensor) -> None:
    if x.is_nested:
        raise TypeError(
            f"{operator}: {name} must be an ordinary strided tensor, got a nested tensor"
        )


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
    if shape is not None and not has_shape(x, shape):
        raise ValueError(f"{operator}: {name} must have shape {tuple(shape)}, got {tuple(x.shape)}")


def check_indices(
    operator: str, name: str, x: Tensor, other_name: str, other: Tensor, shape: Sequence[int]
) -> None:
    """Checks that x holds integers, has `shape`, and is on the device of `other`."""
    check_beside(operator, name, x, other_name, other)
    if x.dtype not in (torch.int32, torch.int64):
        raise TypeError(f"{operator}: {name} must be int32 or int64, got {x.dtype}")
    if not has_shape(x, shape):
        raise ValueError(f"{operator}: {name} must have shape {tuple(shape)}, got {tuple(x.shape)}")


def check_option(operator: str, name: str, value: str, choices: tuple[str, str]) -> None:
    if value not in choices:
        raise ValueError(
            f"{operator}: {name} must be {choices[0]!r} or {choices[1]!r}, got {value!r}"
        )


def is_real(x: Any) -> bool:
    """Whether x is a tensor whose own storage holds its values: no fake, and no subclass."""
    return type(x) in PLAIN and not x.is_meta


def check_storage(operator: str, args: Sequence[Any]) -> None:
    """Refuses a tensor whose storage has been shrunk under it, as FSDP does."""
    if torch.compiler.is_dynamo_compiling() or torch.jit.is_tracing():  # type: ignore[attr-defined,no-untyped-call]
        return
    for arg in args:
        x = torch.func.debug_unwrap(arg) if isinstance(arg, Tensor) else None
        if x is None or not is_real(x) or x.layout is not torch.strided or x.is_nested:
            continue
        try:
            stored = x.untyped_storage().nbytes()
        except NotImplementedError:  # a batched gradient has none of its own
            continue
        needed = x.storage_offset() * x.itemsize + span_bytes(x)
        if x.numel() and stored < needed:
            has = (
                f"needs {needed} bytes of storage, and has {stored}" if stored else "has no storage"
            )
            raise ValueError(f"{operator}: a tensor of shape {tuple(x.shape)} {has}")


def is_writable(x: Any) -> bool:
    return type(x) in PLAIN and (not x.is_inference() or torch.is_inference_mode_enabled())


def check_writable(operator: str, name: str, x: Tensor) -> None:
    if x.is_inference() and not torch.is_inference_mode_enabled():
        raise RuntimeError(
            f"{operator}: {name} is an inference tensor, which only inference mode may write"
        )


def check_no_overlap(operator: str, name: str, x: Tensor) -> None:
    """Checks that a kernel may write every element of x."""
    if is_row_major(x):
        return
    span = 1
    for axis in reversed(memory_order(x)):
        if not surely(x.shape[axis] == 1) and surely(x.stride(axis) < span):
            raise ValueError(
                f"{operator}: {name} is written in place, so its elements must not share memory, "
                f"got shape {tuple(x.shape)} with strides {x.stride()}"
            )
        span = span + (x.shape[axis] - 1) * x.stride(axis)


def check_apart(
    operator: str, written: dict[str, Tensor | None], read: dict[str, Tensor | None]
) -> None:
    """Checks that no tensor which is written shares an element with another argument."""
    if torch.compiler.is_dynamo_compiling():
        return
    real = [
        (name, x)
        for name, x in (written | read).items()
        if x is not None and is_real(x) and torch.func.debug_unwrap(x) is x
    ]
    for index, (name, x) in enumerate(real):
        for other_name, other in real[index + 1 :] if name in written else ():
            if share_bytes(x, other):
                raise ValueError(
                    f"{operator}: {name} is written in place, so it must not share memory "
                    f"with {other_name}"
                )
