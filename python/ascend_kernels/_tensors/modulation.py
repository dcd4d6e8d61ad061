"""Tensors that modulate x, with one row, a row for each sample or a row for each token.

Kernels read them at x's width. They sum a gradient over runs of consecutive rows, so its shape is
x's up to some axis, and 1 from there to the last. Any other sum is left to torch.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from .checks import check_beside, check_tensor
from .layout import broadcasts_to
from .symbolic import surely


def check_modulation(operator: str, name: str, values: Tensor | None, x: Tensor) -> None:
    """Checks an optional tensor of any floating dtype."""
    if values is None:
        return
    check_tensor(operator, name, values)
    check_beside(operator, name, values, "x", x)
    # Broadcasting would silently line the samples of a [B, D] tensor up with the tokens of x.
    if values.dim() not in (1, x.dim()):
        raise ValueError(
            f"{operator}: {name} must have one axis or as many as x, of shape {tuple(x.shape)}, "
            f"got shape {tuple(values.shape)}"
        )
    if not broadcasts_to(values.shape, x.shape):
        raise ValueError(
            f"{operator}: {name} must broadcast to x, of shape {tuple(x.shape)}, "
            f"got shape {tuple(values.shape)}"
        )


def summed_shape(x: Tensor, shapes: Sequence[Sequence[int]]) -> tuple[int, ...]:
    """The least shape that a kernel can sum to, and from which each of `shapes` can be summed."""
    if all(len(shape) == 1 for shape in shapes):
        return (x.shape[-1],)
    varying = [axis for shape in shapes for axis, size in enumerate(shape[:-1]) if size != 1]
    kept = max(varying, default=-1) + 1
    return (*x.shape[:kept], *[1] * (x.dim() - 1 - kept), x.shape[-1])


def needs_expanding(values: Tensor | None, x: Tensor) -> bool:
    return values is not None and values.shape != summed_shape(x, [values.shape])


def expanded(values: Tensor | None, x: Tensor) -> Tensor | None:
    """A view whose contiguous copy a kernel can always read, if it refuses the view itself.

    A copy of `values` might still be too narrow, or broadcast along too many separate axes.
    """
    return None if values is None else values.expand(summed_shape(x, [values.shape]))


def sum_to(terms: Tensor, shape: Sequence[int]) -> Tensor:
    """`terms.sum_to_size(shape)`, which compilers can trace even if sizes depend on data."""
    extra = terms.dim() - len(shape)
    axes = [extra + axis for axis, size in enumerate(shape) if surely(size == 1)]
    if axes:  # An empty list would stand for every axis.
        terms = torch.sum(terms, axes, keepdim=True)
    return terms.sum(list(range(extra))) if extra else terms
