"""Works through a large matrix some rows at a time, so that temporaries stay small."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .. import _private
from .checks import is_real

_SLAB_ELEMENTS = 1 << 22  # That is 16 MiB in float32, and a formula may hold ten such tensors.


def cuts(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def slabs(matrix: Tensor) -> list[slice]:
    return cuts(matrix.shape[0], max(_SLAB_ELEMENTS // max(matrix.shape[1], 1), 1))


def in_slabs(
    formula: Callable[[Tensor, Tensor], Sequence[Tensor]], x: Tensor, of_rows: Tensor
) -> Sequence[Tensor]:
    """`formula(x, of_rows)`, which gives values of x's rows. A tracer is shown the one call."""
    is_eager = not torch.compiler.is_compiling() and is_real(x) and not _private.is_traced(x)
    if not is_eager or x.dim() != 2 or x.numel() <= _SLAB_ELEMENTS:
        return formula(x, of_rows)
    results = [formula(x[rows], of_rows[rows]) for rows in slabs(x)]
    return tuple(torch.cat(parts) for parts in zip(*results, strict=True))
