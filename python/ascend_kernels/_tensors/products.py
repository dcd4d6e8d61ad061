"""Torch's matrix products, with any conversion of an operand made a tile at a time.

A whole converted copy of a vocabulary's weight would take more memory than the logits that
`linear_*` save. In each function, b is first rounded to a's dtype, as autocast would round it.
"""

import torch
from torch import Tensor

from .. import _private
from .checks import is_real
from .precision import wide_dtype
from .slabs import cuts

# A float32 tile of these takes 32 MiB, and its product is still far from bound by memory.
TILE_ROWS, _TILE_SIDE = 4096, 2048


def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias, rounded once to a's dtype."""
    is_emulated = _is_emulated(a)
    if _is_usable(b, a.dtype) and not is_emulated:
        return torch.mm(a, b) if bias is None else torch.addmm(bias, a, b)
    result = a.new_empty(a.shape[0], b.shape[1])
    for rows in cuts(a.shape[0], TILE_ROWS):
        for columns in cuts(b.shape[1], _TILE_SIDE):
            added = None if bias is None else bias[columns]
            if is_emulated or b.shape[0] > b.shape[1]:  # The second: its columns are too long.
                result[rows, columns] = wide_product(a[rows], b[:, columns], added)
            else:
                result[rows, columns] = product(a[rows], _tile(b[:, columns], a.dtype), added)
    return result


def wide_product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias in float32 or better."""
    total = a.new_zeros(a.shape[0], b.shape[1], dtype=wide_dtype(a.dtype))
    if bias is not None:
        total += bias
    add_product(total, a, b)
    return total


def add_product(total: Tensor, a: Tensor, b: Tensor) -> None:
    """total += a @ b, where the product is never rounded to less than the total's precision.

    Rounded terms would not do: where they cancel, their errors can be far larger than their sum's.
    """
    dtype = a.dtype if _private.has_widening_addmm(a.device.type) else total.dtype
    if a.dtype is not dtype or not _is_usable(b, dtype):
        for inner in cuts(a.shape[1], _TILE_SIDE):
            for columns in cuts(b.shape[1], _TILE_SIDE):
                right = _tile(b[inner, columns], a.dtype).to(dtype)
                for rows in cuts(a.shape[0], TILE_ROWS):
                    add_product(total[rows, columns], a[rows, inner].to(dtype), right)
    elif dtype is total.dtype:
        torch.addmm(total, a, b, out=total)
    else:
        torch.addmm(total, a, b, total.dtype, out=total)


def _is_usable(matrix: Tensor, dtype: torch.dtype) -> bool:
    """Whether torch can multiply by it without making a copy."""
    (height, width), (down, across) = matrix.shape, matrix.stride()
    is_dense = (across == 1 and down >= width) or (down == 1 and across >= height)
    return matrix.dtype is dtype and (is_dense or matrix.is_contiguous())


def _tile(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    converted = matrix.to(dtype)
    return converted if _is_usable(converted, dtype) else converted.contiguous()


def _is_emulated(a: Tensor) -> bool:
    """On a CPU that lacks 16-bit products, torch's are 3 to 30 times slower than float32 ones."""
    return a.is_cpu and is_real(a) and a.itemsize == 2 and not _private.cpu_multiplies(a.dtype)
