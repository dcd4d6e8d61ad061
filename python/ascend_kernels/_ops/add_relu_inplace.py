"""add_relu that overwrites x."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._backends.kernel import Detour
from .._tensors.checks import check_like, check_tensor
from .._tensors.layout import broadcasts_to, overlaps
from .._torch.in_place import InPlaceOperator
from .add_relu import ADD_RELU, backward, formula


def _check(x: Tensor, y: Tensor) -> None:
    check_tensor("add_relu_", "x", x)
    check_like("add_relu_", "y", y, "x", x, None)
    if not broadcasts_to(y.shape, x.shape):
        raise ValueError(
            f"add_relu_: y must broadcast to the shape of x, {tuple(x.shape)}, got {tuple(y.shape)}"
        )


def _write_could_change_y(x: Tensor, y: Tensor) -> bool:
    return overlaps(x, y) and (x.data_ptr(), x.shape, x.stride()) != (
        y.data_ptr(),
        y.shape,
        y.stride(),
    )


def _mixes_dtypes(x: Tensor, y: Tensor) -> bool:
    return x.dtype is not y.dtype and x.is_floating_point() and y.is_floating_point()


class AddReluInPlace(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor, write: Callable[[], None]) -> Tensor:
        write()
        ctx.mark_dirty(x)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None) -> tuple[Tensor | None, ...]:
        if grad is None:
            return None, None, None
        return *backward(grad, *ctx.saved_tensors), None


ADD_RELU_: InPlaceOperator = InPlaceOperator(
    "add_relu_(Tensor(a!) x, Tensor y) -> ()",
    check=_check,
    formula=formula,
    pure=ADD_RELU,
    record=AddReluInPlace.apply,
    mixes_dtypes=_mixes_dtypes,
    detour=Detour(_write_could_change_y, lambda kernel, x, y: kernel(x, y.clone())),
    broadcasts=True,
)


def _in_torchscript(x: Tensor, y: Tensor) -> Tensor:
    torch.ops.ascend.add_relu_(x, y)
    return x


@_private.scripted_as(_in_torchscript)
def add_relu_(x: Tensor, y: Tensor) -> Tensor:
    """Overwrites x with `relu(x + y)` and returns it. y broadcasts to x. Autograd sees the write.

    >>> add_relu_(torch.tensor([1.0, -3.0]), torch.tensor(2.0))
    tensor([3., 0.])
    """
    ADD_RELU_(x, y)
    return x
