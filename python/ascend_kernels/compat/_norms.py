"""The part of `compat` that is torch_npu's norms."""

from torch import Tensor

from .._ops.rms_norm import ADDED_WITH_RSTD, WITH_RSTD
from .._ops.rms_norm_grad import RMS_NORM_GRAD
from .._tensors.checks import check_like, check_tensor
from .._tensors.layout import has_shape
from .._tensors.precision import widen


def _normalised_axes(operator: str, name: str, x: Tensor, gamma: Tensor) -> int:
    check_tensor(operator, name, x)
    check_tensor(operator, "gamma", gamma)
    if gamma.dim() == 0 or not has_shape(gamma, x.shape[-gamma.dim() :]):
        raise ValueError(
            f"{operator}: gamma must have the shape of the last axes of {name}, "
            f"{tuple(x.shape)}, got {tuple(gamma.shape)}"
        )
    return gamma.dim()


def _norm(
    operator: str, x: Tensor, gamma: Tensor, epsilon: float, offset: float
) -> tuple[Tensor, Tensor]:
    axes = _normalised_axes(operator, "input", x, gamma)
    if axes == 1:
        return WITH_RSTD(x, gamma, epsilon, offset)
    y, rstd = WITH_RSTD(x.flatten(-axes), gamma.flatten(), epsilon, offset)
    return y.view(x.shape), rstd.view(*rstd.shape[:-1], *[1] * axes)


def npu_rms_norm(input: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Returns RMSNorm over the axes of `gamma`, and float32 rstd, which has no gradient."""
    return _norm("npu_rms_norm", input, gamma, epsilon, 0.0)


def npu_gemma_rms_norm(
    input: Tensor, gamma: Tensor, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor]:
    """`npu_rms_norm` that scales by `1 + gamma`."""
    return _norm("npu_gemma_rms_norm", input, gamma, epsilon, 1.0)


def npu_add_rms_norm(
    x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns both results of `npu_rms_norm(x1 + x2, ...)`, and then that sum."""
    axes = _normalised_axes("npu_add_rms_norm", "x1", x1, gamma)
    if axes == 1:
        y, total, rstd = ADDED_WITH_RSTD(x1, x2, gamma, epsilon, 0.0)
        return y, rstd, total
    _normalised_axes("npu_add_rms_norm", "x2", x2, gamma)
    y, rstd, total = npu_add_rms_norm(
        x1.flatten(-axes), x2.flatten(-axes), gamma.flatten(), epsilon
    )
    return y.view(x1.shape), rstd.view(*rstd.shape[:-1], *[1] * axes), total.view(x1.shape)


def npu_rms_norm_backward(
    dy: Tensor, input: Tensor, gamma: Tensor, rstd: Tensor
) -> tuple[Tensor, Tensor]:
    """Returns the gradients of `input` and, in float32, of `gamma`."""
    operator = "npu_rms_norm_backward"
    axes = _normalised_axes(operator, "input", input, gamma)
    check_like(operator, "dy", dy, "input", input, input.shape)
    check_tensor(operator, "rstd", rstd)
    rows = input.shape[:-axes]
    if not (has_shape(rstd, rows) or has_shape(rstd, (*rows, *[1] * axes))):
        raise ValueError(
            f"{operator}: rstd must have shape {(*rows, *[1] * axes)}, got {tuple(rstd.shape)}"
        )
    dy, x, weight = dy.flatten(-axes), input.flatten(-axes), widen(gamma).flatten()
    dx, dgamma = RMS_NORM_GRAD(dy, x, rstd.reshape(*rows, 1), weight, None, 0.0)
    return dx.view(input.shape), dgamma.view(gamma.shape)
