"""`torch.vmap` rules: a whole batch is one call, with the batch as a new first axis."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._backends.kernel import as_tuple
from .._tensors.precision import stack
from .entry import Entry, library
from .kind import Kind


def register(entry: Entry, kind: Kind) -> None:
    torch.library.register_vmap(entry.overload, partial(_rule, entry, kind), lib=library)


def _sample(x: Any, batch_dim: int | None) -> Any:
    if not isinstance(x, Tensor):
        return x
    shape = [size for axis, size in enumerate(x.shape) if axis != batch_dim]
    return torch.empty(shape, dtype=x.dtype, device="meta")


def _batch_first(x: Tensor, batch_dim: int | None, size: int, rank: int) -> Tensor:
    """Gives x the batch axis, and after it enough axes of size 1 for samples of `rank`."""
    x = x.expand(size, *x.shape) if batch_dim is None else x.movedim(batch_dim, 0)
    return x[(slice(None), *[None] * (rank + 1 - x.dim()))]


def _rule(entry: Entry, kind: Kind, info: Any, dims: tuple[int | None, ...], *args: Any) -> Any:
    samples = list(map(_sample, args, dims))
    # Errors then speak of one sample, and the batch axis cannot stand in for a missing axis.
    like = as_tuple(entry.overload(*samples))
    named = list(zip(entry.schema.names, args, dims, strict=False))
    size = info.batch_size
    if not size:
        outputs = [args[0].new_empty((0, *one.shape), dtype=one.dtype) for one in like]
    elif kind.sums_batch or any(name in kind.shared and dim is not None for name, _, dim in named):
        calls = [[x if d is None else x.select(d, i) for _, x, d in named] for i in range(size)]
        results = [as_tuple(entry.overload(*call)) for call in calls]
        outputs = [stack(parts, 0) for parts in zip(*results, strict=True)]
    else:
        rank = max(x.dim() for x in samples if isinstance(x, Tensor))
        batched = []
        for name, x, dim in named:
            stays = dim is None and name in (*kind.broadcast, *kind.shared)
            if isinstance(x, Tensor) and not stays:
                x = _batch_first(x, dim, size, rank)
            elif isinstance(x, Tensor) and name in kind.broadcast and x.dim() == rank:
                x = x.unsqueeze(0)  # An operator may require that it keeps the rank of the others.
            elif name == kind.mixes and x >= 0:
                x += 1
            batched.append(x)
        whole = as_tuple(entry.overload(*batched))
        outputs = [out.view(size, *one.shape) for out, one in zip(whole, like, strict=True)]
    return (outputs[0] if len(outputs) == 1 else tuple(outputs)), 0
