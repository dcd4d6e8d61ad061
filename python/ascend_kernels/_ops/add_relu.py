"""max(x + y, 0) and its gradient."""

import torch
from torch import Tensor

from .._tensors.checks import check_like, check_tensor
from .._tensors.layout import allocate_like, broadcast_shape, same_shape
from .._tensors.precision import promote_pair, widen
from .._torch.autograd import Derivative
from .._torch.kind import ELEMENTWISE_GRADIENT, Kind
from .._torch.operator import Operator


def _infer(x: Tensor, y: Tensor) -> Tensor:
    check_tensor("add_relu", "x", x)
    check_like("add_relu", "y", y, "x", x, None)
    if same_shape(x.shape, y.shape):
        return allocate_like(x, x.shape)
    shape = broadcast_shape(x.shape, y.shape)
    if shape is None:
        raise ValueError(
            f"add_relu: x and y must broadcast, got shapes {tuple(x.shape)} and {tuple(y.shape)}"
        )
    for source in (x, y):
        if same_shape(source.shape, shape):
            return allocate_like(source, shape)
    return x.new_empty(shape)


def formula(x: Tensor, y: Tensor) -> Tensor:
    return torch.relu(widen(x) + widen(y))


def _infer_grad(grad: Tensor, result: Tensor) -> Tensor:
    check_tensor("add_relu_grad", "result", result)
    check_like("add_relu_grad", "grad", grad, "result", result, result.shape)
    return allocate_like(result, result.shape)


def backward(grad: Tensor, result: Tensor) -> tuple[Tensor, Tensor]:
    passed = ADD_RELU_GRAD.in_backward(grad, result)
    return passed, passed  # autograd sums each over the axes that its input was broadcast along


ADD_RELU_GRAD = Operator(
    "add_relu_grad(Tensor grad, Tensor result) -> Tensor",
    ELEMENTWISE_GRADIENT,
    infer=_infer_grad,
    formula=lambda grad, result: torch.where(result <= 0, 0, grad),
)
ADD_RELU = Operator(
    "add_relu(Tensor x, Tensor y) -> Tensor",
    Kind(broadcast=("x", "y")),
    infer=_infer,
    formula=formula,
    derivative=Derivative(
        save=lambda result, x, y: (result,),
        backward=lambda needed, grad, result: backward(grad, result),
    ),
    autocast=promote_pair,
    broadcasts=True,
)


@ADD_RELU.public
def add_relu(x: Tensor, y: Tensor) -> Tensor:
    """Returns `relu(x + y)`. The inputs broadcast, and NaN propagates.

    >>> add_relu(torch.tensor([1.0, -3.0]), torch.tensor(2.0))
    tensor([3., 0.])
    """
    return ADD_RELU(x, y)
