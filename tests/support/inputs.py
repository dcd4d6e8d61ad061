"""Arguments for every operator, in every memory layout."""

import math

import torch

# The kernel behind each pure operator, as `run.launches` names it.
KERNELS = {
    "geglu": "gelu_mul",
    "geglu_grad": "gelu_mul_grad",
    "gelu_mul": "gelu_mul",
    "gelu_mul_grad": "gelu_mul_grad",
    "erf": "erf",
    "erf_grad": "erf_grad",
    "add_relu": "add_relu",
    "add_relu_grad": "add_relu_grad",
    "rotary_mul": "rotary",
    "rotary_mul_grad": "rotary",
    "rotary_table_grad": "rotary_table_grad",
}
OPERATORS = list(KERNELS)
FORWARD_OPERATORS = [name for name in OPERATORS if not name.endswith("_grad")]


def randn(shape, dtype=torch.float32, spread=1.0):
    return (spread * torch.randn(shape)).to(dtype)


def arguments(operator, shape, dtype=torch.float32, variant=0):
    """Random arguments of about `shape`. Variants 0 to 3 cover the operator's options.

    The last axis is doubled where it must be even: in GeGLU's x, and throughout rotary.
    """
    doubled = (*shape[:-1], 2 * math.prod(shape[-1:]))
    half = (*doubled[:-1], doubled[-1] // 2)
    approximate, left = ("none", "tanh")[variant % 2], variant >= 2
    if operator == "geglu":
        return randn(doubled, dtype, 3), -1, approximate, left
    if operator == "geglu_grad":
        return randn(half, dtype), randn(doubled, dtype, 3), None, -1, approximate, left
    if operator.startswith("rotary"):
        rows = [randn(doubled, dtype) for _ in range(2 if operator == "rotary_table_grad" else 1)]
        tables = [randn(doubled[-2:], torch.float32 if left else dtype) for _ in range(2)]
        return *rows, *tables, ("half", "interleave")[variant % 2]
    count = {"erf": 1, "gelu_mul_grad": 3}.get(operator, 2)
    tensors = [randn(shape, dtype, 3 if "gelu" in operator else 1.5) for _ in range(count)]
    return (*tensors, approximate) if "gelu" in operator else tuple(tensors)


def map_tensors(function, args):
    return tuple(function(x) if isinstance(x, torch.Tensor) else x for x in args)


def only_tensors(values):
    values = values if isinstance(values, (tuple, list)) else (values,)
    return [x for x in values if isinstance(x, torch.Tensor)]


def requiring_grad(args):
    return map_tensors(lambda x: x.detach().clone().requires_grad_(), args)


def strided_copy(x, order, steps, margins, offset):
    """x's values in a buffer of NaN, which shows a stray read.

    Axes lie in `order`, outermost first. Each has a step between elements and a margin after them.
    """
    strides, extent = [0] * x.dim(), 1
    for axis in reversed(order):
        strides[axis] = extent * steps[axis]
        extent *= max(1, x.shape[axis] * steps[axis] + margins[axis])
    buffer = torch.full((offset + extent + 16,), torch.nan, dtype=x.dtype)
    return buffer.as_strided(x.shape, strides, offset).copy_(x)


def _layout(order=lambda axes: axes, last_step=1, margin=0, offset=0):
    def lay_out(x):
        steps = [1] * (x.dim() - 1) + [last_step]
        return strided_copy(x, order(list(range(x.dim()))), steps, [margin] * x.dim(), offset)

    return lay_out


# Layouts that may be written to.
DISJOINT_LAYOUTS = {
    "offset": _layout(offset=3),
    "sliced": _layout(margin=5, offset=1),
    "every_other": _layout(last_step=2),
    "heads_transposed": _layout(lambda axes: axes[-2::-1] + axes[-1:]),
    "transposed": _layout(lambda axes: axes[::-1]),
}
LAYOUTS = {
    **DISJOINT_LAYOUTS,
    "expanded_rows": lambda x: x[:1].expand(x.shape),
    "expanded_columns": lambda x: x[..., :1].expand(x.shape),
    "expanded_scalar": lambda x: x.flatten()[0].expand(x.shape),
}


def every_value(dtype):
    """All 65,536 bit patterns of a 16-bit dtype."""
    return torch.arange(-(2**15), 2**15, dtype=torch.int32).to(torch.int16).view(dtype)
