"""add_relu that overwrites x."""

from typing import Any

import torch
from torch import Tensor

from .add_relu import ADD_RELU, backward, formula
from .checks import check_like, check_tensor, check_writable
from .dispatch import Entry, needs_gradient, under_transform
from .launch import Launch, run_kernel
from .layout import broadcasts_to, overlaps_partly, same_shape
from .operator import compiles_inline
from .precision import promote_pair

_ENTRY = Entry("add_relu_(Tensor(a!) x, Tensor y) -> ()")


def _check_shapes(x: Tensor, y: Tensor) -> None:
    if not same_shape(x.shape, y.shape) and not broadcasts_to(y.shape, x.shape):
        raise ValueError(
            f"add_relu_: y must broadcast to the shape of x, {tuple(x.shape)}, got {tuple(y.shape)}"
        )


def _check(x: Tensor, y: Tensor) -> None:
    check_tensor("add_relu_", "x", x)
    check_like("add_relu_", "y", y, "x", x, None)
    _check_shapes(x, y)


def _native(launch: Launch, out: Tensor, x: Tensor, y: Tensor) -> None:
    expanded = y if y.shape == x.shape else y.expand(x.shape)
    if overlaps_partly(x, expanded):
        expanded = y.clone().expand(x.shape)
    launch("add_relu", (out,), (x, expanded))


def _run(x: Tensor, y: Tensor) -> None:
    _check(x, y)
    check_writable("add_relu_", x)
    if not run_kernel("add_relu_", _native, (x,), (x, y)):
        x.copy_(formula(x, y))


def _run_through_copy(x: Tensor, y: Tensor) -> None:
    """Costs a temporary, but leaves the write, and all that may refuse it, to PyTorch."""
    check_tensor("add_relu_", "x", x)
    _check_shapes(x, y)
    x.copy_(ADD_RELU(x, y))


class AddReluInPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor, keys: torch.DispatchKeySet) -> Tensor:
        _ENTRY.below_autograd(keys, x, y)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        return *backward(grad, *ctx.saved_tensors), None


def _record(keys: torch.DispatchKeySet, x: Tensor, y: Tensor) -> None:
    if under_transform((x, y)):
        _run_through_copy(x, y)
    elif not needs_gradient((x, y)):
        _ENTRY.below_autograd(keys, x, y)
    elif x._is_view() or (x.is_leaf and x.requires_grad):
        # Autograd may forbid this write, which mark_dirty would report only after it happened.
        _check(x, y)
        check_writable("add_relu_", x)
        _run_through_copy(x, y)
    else:
        AddReluInPlace.apply(x, y, keys)  # type: ignore[no-untyped-call]


def _run_under_autocast(x: Tensor, y: Tensor) -> None:
    if x.dtype is y.dtype:
        _ENTRY.overload(x, y)
    else:
        _check_shapes(x, y)
        x.copy_(ADD_RELU(*promote_pair(x, y)))


_ENTRY.register("CompositeExplicitAutograd", _run)
_ENTRY.register("Fake", _check)
_ENTRY.register("Autograd", _record, with_keys=True)
_ENTRY.register_autocast(_run_under_autocast)
_ENTRY.register_write()


def add_relu_(x: Tensor, y: Tensor) -> Tensor:
    """Overwrites x with `relu(x + y)` and returns it. y broadcasts to x. Autograd sees the write.

    >>> hidden = add_relu_(convolution(image), shortcut)
    """
    if torch.compiler.is_dynamo_compiling() and (compiles_inline(x) or needs_gradient((x, y))):
        _run_through_copy(x, y)  # the compiler removes the copy
    else:
        _ENTRY.overload(x, y)
    return x
