"""The copies that a row kernel needs."""

from typing import Any

import torch
from torch import Tensor

from .kernel import Detour, Kernel, as_tuple


def dense_rows(name: str, weight: int, values: int | None = None) -> Detour:
    """Kernel `name` takes dense rows, a weight of 32 bits at most, and contiguous values of rows.

    `weight` and `values` are the indices of those arguments.
    """

    def is_strided(index: int, x: Any) -> bool:
        if not isinstance(x, Tensor):
            return False
        return not x.is_contiguous() if index == values else x.shape[-1] > 1 and x.stride(-1) != 1

    def has_wide_weight(args: Any) -> bool:
        return args[weight] is not None and args[weight].dtype is torch.float64

    def when(*args: Any) -> bool:
        return has_wide_weight(args) or any(map(is_strided, range(len(args)), args))

    def run(*args: Any) -> Any:
        kernel = Kernel.all[name]
        dense = [x.contiguous() if is_strided(i, x) else x for i, x in enumerate(args)]
        if has_wide_weight(args):
            dense[weight], dense[-1] = (args[weight] + args[-1]).float(), 0.0
        outputs = tuple(
            found
            if (found.stride(), found.dtype) == (out.stride(), out.dtype)
            else out.copy_(found)
            for out, found in zip(
                as_tuple(kernel.infer(*args)), as_tuple(kernel(*dense)), strict=True
            )
        )
        return outputs if len(outputs) > 1 else outputs[0]

    return Detour(when, run)
