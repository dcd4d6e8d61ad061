"""Torch's matrix products, in tiles, so that no operand is ever copied whole.

We convert an operand whose dtype or layout does not suit. CANN also copies one whose rows are long
or unaligned, as logits are, and may copy the sum that a product is added to. Any such copy in full
would undo what `linear_*` save. In each function b is first rounded to a's dtype, as by autocast.
"""

import torch
from torch import Tensor

from .. import _private
from .checks import is_real
from .precision import wide_dtype
from .slabs import cuts

# A float32 tile of these takes 32 MiB, and its product is still far from bound by memory.
_TILE_ROWS, _TILE_SIDE = 4096, 2048
_TILE_BYTES = 160 << 20  # This holds 512 rows of Qwen's 16-bit logits.


def product(a: Tensor, b: Tensor, bias: Tensor | None = None) -> Tensor:
    """a @ b + bias, rounded once to a's dtype."""
    result, is_emulated = a.new_empty(a.shape[0], b.shape[1]), _is_emulated(a)
    if _is_usable(b, a.dtype) and not is_emulated:
        for rows in _bands(a):
            if bias is None:
                torch.mm(a[rows], b, out=result[rows])
            else:
                torch.addmm(bias, a[rows], b, out=result[rows])
        return result
    height, side = tile_sizes(a, b)
    for rows in cuts(a.shape[0], height):
        for columns in cuts(b.shape[1], side):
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
        height, side = tile_sizes(a, b)
        for inner in cuts(a.shape[1], side):
            for columns in cuts(b.shape[1], side):
                right = _tile(b[inner, columns], a.dtype).to(dtype)
                for rows in cuts(a.shape[0], height):
                    add_product(total[rows, columns], a[rows, inner].to(dtype), right)
    else:
        widening = () if dtype is total.dtype else (total.dtype,)
        for rows in _bands(a):
            torch.addmm(total[rows], a[rows], b, *widening, out=total[rows])


def tile_sizes(a: Tensor, b: Tensor) -> tuple[int, int]:
    """The rows and the side of a tile. For a few tokens it is smaller, as their logits are."""
    is_thin = min(*a.shape, b.shape[1]) <= _TILE_SIDE // 8
    return (_TILE_ROWS // 4, _TILE_SIDE // 2) if is_thin else (_TILE_ROWS, _TILE_SIDE)


def _bands(a: Tensor) -> list[slice]:
    """The rows of a left operand that go into each call."""
    fitting = max(_TILE_BYTES // max(a.shape[1] * a.itemsize, 1), 1)
    return cuts(len(a), min(1 << (fitting.bit_length() - 1), _TILE_ROWS))


def _is_usable(matrix: Tensor, dtype: torch.dtype) -> bool:
    """Whether a product takes it as it is."""
    return matrix.dtype is dtype and (matrix.is_contiguous() or matrix.T.is_contiguous())


def _tile(matrix: Tensor, dtype: torch.dtype) -> Tensor:
    converted = matrix.to(dtype)
    return converted if _is_usable(converted, dtype) else converted.contiguous()


def _is_emulated(a: Tensor) -> bool:
    """On a CPU that lacks 16-bit products, torch's are 3 to 30 times slower than float32 ones."""
    return a.is_cpu and is_real(a) and a.itemsize == 2 and not _private.cpu_multiplies(a.dtype)
