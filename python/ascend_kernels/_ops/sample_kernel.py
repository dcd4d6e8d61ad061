"""The sampler's native call, and its formula where there is no kernel."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._backends.kernel import Detour, Kernel
from .._random.cuda_grid import check_resident_threads, float32_advance
from .._random.fill import Reserve, check_state, fill, fill_rows
from .._random.generator import Source, check_source, is_per_row, reserve
from .sample_formula import pick_tokens
from .sample_options import NAMES, check_options, in_float32, join

# In this file `args` is: logits, the eight parts of the options, the GPU's resident threads, and
# whether log-probabilities are wanted. If they are not, their tensor holds nothing of use.


def infer(logits: Tensor, *args: Any) -> tuple[Tensor, Tensor]:
    check_options(logits, *args[:8])
    check_resident_threads("sample", args[8])
    batch = logits.shape[:1]
    return logits.new_empty(batch, dtype=torch.int64), logits.new_empty(batch, dtype=torch.float32)


def _infer(*args: Any) -> tuple[Tensor, Tensor]:
    outputs = infer(*args)
    if (rows := args[-2]) is not None:
        check_state("sample", "logits", args[0], rows)
    return outputs


def _formula(logits: Tensor, *args: Any) -> tuple[Tensor, Tensor]:
    *parts, resident, _, rows, take = args
    noise = logits.new_empty(logits.shape, dtype=torch.float32)
    if noise.numel() and rows is not None:
        fill_rows(noise, 1.0, resident, rows)
    elif noise.numel():
        fill(noise, 1.0, resident, lambda advance: take())
    return pick_tokens(logits, noise, *join(tuple(parts)))


def _needs_copies(logits: Tensor, *args: Any) -> bool:
    kinds = (torch.float32, torch.int32, torch.int64)
    is_dense = logits.stride(1) == 1 or logits.shape[1] == 1
    return not is_dense or any(x is not None and x.dtype not in kinds for x in args[:4])


def _run_on_copies(kernel: Kernel, logits: Tensor, *args: Any) -> Any:
    dense = logits if logits.stride(1) == 1 else logits.contiguous()
    return kernel(dense, *map(in_float32, NAMES, args[:4]), *args[4:])


KERNEL = Kernel(
    "sample", _infer, _formula, written=(11,), detour=Detour(_needs_copies, _run_on_copies)
)


def _reserve_whole(source: Source, logits: Tensor, resident: int) -> tuple[int, int]:
    return reserve(source, logits.device, float32_advance(logits.numel(), resident), "sample")


def _check_rows(source: Source, logits: Tensor) -> tuple[int, int]:
    check_source(source, logits.device, "sample")
    return 0, 0


def streams(source: Source, logits: Tensor, resident: int) -> tuple[Tensor | None, Reserve]:
    """The kernel's last two arguments: the state of RowGenerators, or where one stream starts."""
    if is_per_row(source):
        return source, partial(_check_rows, source, logits)
    return None, partial(_reserve_whole, source, logits, resident)
