"""LayerNorm, with the modulation of diffusion transformers, and its gradients."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._backends.kernel import Detour, Kernel
from .._tensors.checks import check_like
from .._tensors.layout import allocate_like, same_shape
from .._tensors.modulation import check_modulation, expanded, needs_expanding, sum_to, summed_shape
from .._tensors.precision import widen
from .._tensors.rows import (
    check_column_values,
    check_eps,
    check_row_values,
    check_rows,
    new_row_values,
)
from .._torch.autograd import Derivative, Gradients
from .._torch.kind import Kind
from .._torch.operator import Operator

_Optional = Tensor | None
_ROWS = Kind(mixes=-1, broadcast=("scale", "shift"), shared=("weight", "bias"))


def _check(
    name: str, x: Tensor, weight: _Optional, bias: _Optional, scale: _Optional, shift: _Optional
) -> None:
    check_rows(name, x, weight)
    check_column_values(name, "bias", bias, x)
    check_modulation(name, "scale", scale, x)
    check_modulation(name, "shift", shift, x)


def _infer(
    x: Tensor, weight: _Optional, bias: _Optional, eps: float, scale: _Optional, shift: _Optional
) -> Tensor:
    _check("layer_norm", x, weight, bias, scale, shift)
    check_eps("layer_norm", eps)
    return allocate_like(x, x.shape)


def _normalise(x: Tensor, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """The normalised x, its mean and rstd."""
    x = widen(x)
    # The first mean's rounding error would count as variance, so a second one takes it out.
    rough = x.detach().mean(-1, keepdim=True)
    centred = x - rough
    rest = centred.mean(-1, keepdim=True)
    centred = centred - rest
    rstd = torch.rsqrt(centred.square().mean(-1, keepdim=True) + eps)
    return centred * rstd, rough + rest, rstd


def _affine(x: Tensor, weight: _Optional, bias: _Optional) -> Tensor:
    x = x if weight is None else x * weight.to(x.dtype)
    return x if bias is None else x + bias.to(x.dtype)


def _modulate(x: Tensor, scale: _Optional, shift: _Optional) -> Tensor:
    return _affine(x, None if scale is None else 1 + scale.to(x.dtype), shift)


def _formula(
    x: Tensor, weight: _Optional, bias: _Optional, eps: float, scale: _Optional, shift: _Optional
) -> tuple[Tensor, Tensor, Tensor]:
    unit, mean, rstd = _normalise(x, eps)
    return _modulate(_affine(unit, weight, bias), scale, shift), mean, rstd


def _needs_expanding(x: Tensor, *rest: Any) -> bool:
    return needs_expanding(rest[-2], x) or needs_expanding(rest[-1], x)


def _run_expanded(kernel: Kernel, *args: Any) -> Any:
    """The first argument has x's shape, and the last two are scale and shift."""
    return kernel(*args[:-2], *[expanded(each, args[0]) for each in args[-2:]])


_EXPANDED = Detour(_needs_expanding, _run_expanded)


def _templates(x: Tensor, first: _Optional, second: _Optional) -> list[tuple[Any, torch.dtype]]:
    """The shape and dtype of each one's gradient. An absent tensor takes after the other."""
    given = [(each.shape, each.dtype) for each in (first, second) if each is not None]
    return [given[0], given[-1]] if given else [(x.shape[-1:], x.dtype)] * 2


def _infer_gradients(
    name: str, affine: bool, modulation: bool, grad: Tensor, x: Tensor, *rest: Any
) -> Any:
    mean, rstd, weight, bias, scale, shift = rest
    _check(name, x, weight, bias, scale, shift)
    check_like(name, "grad", grad, "x", x, x.shape)
    check_row_values(name, "mean", mean, x)
    check_row_values(name, "rstd", rstd, x)
    templates = _templates(x, weight, bias) if affine else []
    templates += _templates(x, scale, shift) if modulation else []
    sums = [x.new_empty(shape, dtype=dtype) for shape, dtype in templates]
    return (allocate_like(x, x.shape), *sums) if sums else allocate_like(x, x.shape)


def _formula_gradients(affine: bool, modulation: bool, grad: Tensor, x: Tensor, *rest: Any) -> Any:
    mean, rstd, weight, bias, scale, shift = rest
    grad, unit = widen(grad), (widen(x) - mean) * rstd
    modulated = _modulate(grad, scale, None)
    scaled = _affine(modulated, weight, None)
    along_unit = (scaled * unit).mean(-1, keepdim=True)
    dx = (scaled - scaled.mean(-1, keepdim=True) - unit * along_unit) * rstd
    sums = []
    if affine:
        sums += [sum_to(modulated * unit, x.shape[-1:]), sum_to(modulated, x.shape[-1:])]
    if modulation:
        (scale_shape, _), (shift_shape, _) = _templates(x, scale, shift)
        sums += [sum_to(grad * _affine(unit, weight, bias), scale_shape), sum_to(grad, shift_shape)]
    return (dx, *sums) if sums else dx


def _needs_second_sum(grad: Tensor, x: Tensor, *rest: Any) -> bool:
    shapes = [shape for shape, _ in _templates(x, *rest[-2:])]
    return any(shape != summed_shape(x, shapes) for shape in shapes)


def _sum_in_two_steps(kernel: Kernel, grad: Tensor, x: Tensor, *rest: Any) -> Any:
    """The kernel sums both gradients to one shape. Any further sum has to stay in float32."""
    shapes = [shape for shape, _ in _templates(x, *rest[-2:])]
    common = summed_shape(x, shapes)
    wide = [each if each is None else each.float().expand(common) for each in rest[-2:]]
    *others, dscale, dshift = kernel(grad, x, *rest[:-2], *wide)
    return *others, sum_to(dscale, shapes[0]), sum_to(dshift, shapes[1])


def _gradient_operator(name: str, *, affine: bool, modulation: bool) -> Operator[Any]:
    """It gives dx; then dweight and dbias if `affine`; then dscale and dshift if `modulation`."""
    sums = 2 * affine + 2 * modulation
    returns = f"(Tensor{', Tensor' * sums})" if sums else "Tensor"
    return Operator(
        f"{name}(Tensor grad, Tensor x, Tensor mean, Tensor rstd, Tensor? weight, Tensor? bias, "
        f"Tensor? scale, Tensor? shift) -> {returns}",
        Kind(mixes=-1, sums_batch=True) if sums else _ROWS,
        infer=partial(_infer_gradients, name, affine, modulation),
        formula=partial(_formula_gradients, affine, modulation),
        detour=Detour(_needs_second_sum, _sum_in_two_steps) if modulation else _EXPANDED,
    )


_INPUT_GRAD = _gradient_operator("_layer_norm_input_grad", affine=False, modulation=False)
_AFFINE_GRAD = _gradient_operator("_layer_norm_affine_grad", affine=True, modulation=False)
_MODULATION_GRAD = _gradient_operator("_layer_norm_modulation_grad", affine=False, modulation=True)
_GRAD = _gradient_operator("_layer_norm_grad", affine=True, modulation=True)


SAVED_SCALE = 5  # Its place in what `_save` gives.


def _save(out: Sequence[Tensor], x: Tensor, *rest: Any) -> Sequence[_Optional]:
    weight, bias, _, scale, shift = rest
    # Backward needs only shift's shape and dtype, and scale usually has the same.
    if scale is not None and shift is not None and scale.dtype is shift.dtype:
        shift = None if same_shape(scale.shape, shift.shape) else shift
    return x, out[1], out[2], weight, bias, scale, shift


def _backward(needed: Sequence[bool], grad: Tensor, x: Tensor, *rest: Any) -> Gradients:
    mean, rstd, weight, bias, scale, shift, eps = rest
    if torch.is_grad_enabled():  # A second derivative must see how the statistics depend on x.
        _, mean_again, rstd_again = _normalise(x, eps)
        mean = mean + (mean_again - mean_again.detach())
        rstd = rstd + (rstd_again - rstd_again.detach())
    args = grad, x, mean, rstd, weight, bias, scale, shift if needed[4] else None
    # A pair of frozen tensors, as under LoRA, saves its sums.
    affine, modulation = needed[1] or needed[2], needed[3] or needed[4]
    if affine and modulation:
        found = _GRAD.in_backward(*args)
    elif affine:
        found = (*_AFFINE_GRAD.in_backward(*args), None, None)
    elif modulation:
        dx, dscale, dshift = _MODULATION_GRAD.in_backward(*args)
        found = dx, None, None, dscale, dshift
    else:
        found = _INPUT_GRAD.in_backward(*args), None, None, None, None
    return [found[index] if is_needed else None for index, is_needed in enumerate(needed)]


_ARGUMENTS = (
    "Tensor x, Tensor? weight=None, Tensor? bias=None, float eps=1e-05, "
    "Tensor? scale=None, Tensor? shift=None"
)
# Training runs this one, which also gives each row's mean and rstd.
WITH_STATISTICS: Operator[tuple[Tensor, Tensor, Tensor]] = Operator(
    f"_layer_norm_with_statistics({_ARGUMENTS}) -> (Tensor, Tensor, Tensor)",
    _ROWS,
    infer=lambda x, *rest: (_infer(x, *rest), new_row_values(x), new_row_values(x)),
    formula=_formula,
    derivative=Derivative(save=_save, backward=_backward),
    without_gradient=(1, 2),
    detour=_EXPANDED,
)
LAYER_NORM: Operator[Tensor] = Operator(
    f"layer_norm({_ARGUMENTS}) -> Tensor",
    _ROWS,
    infer=_infer,
    formula=lambda *args: _formula(*args)[0],
    training=WITH_STATISTICS,
    detour=_EXPANDED,
)


@LAYER_NORM.public
def layer_norm(
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    *,
    scale: Tensor | None = None,
    shift: Tensor | None = None,
) -> Tensor:
    """Returns `F.layer_norm(x, x.shape[-1:], weight, bias, eps) * (1 + scale) + shift`.

    `scale` and `shift` broadcast to x, and have one axis or as many as x. They, `weight` and `bias`
    may each be absent or have any floating dtype. The result has x's, and is rounded once.

    >>> layer_norm(torch.tensor([[103.0, 97.0]]), torch.tensor([1.0, 2.0]))
    tensor([[ 1.0000, -2.0000]])
    >>> tokens, (shift, scale) = torch.randn(2, 77, 64), torch.randn(2, 1, 128).chunk(2, -1)
    >>> layer_norm(tokens, scale=scale, shift=shift).shape
    torch.Size([2, 77, 64])
    """
    return LAYER_NORM(x, weight, bias, eps, scale, shift)
