"""Draws under `torch.vmap` and on DTensors."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._tensors.precision import stack
from .._torch.entry import Entry, library
from .._torch.sharding import check_target
from .generator import is_per_row

_VMAP_MODE = "FuncTorchVmapMode"


def register_draw(entry: Entry) -> None:
    """For an operator that fills its first argument, or returns noise that is like it."""
    rule = _fill_batch if entry.schema.written else _draw_like_batch
    torch.library.register_vmap(entry.overload, partial(rule, entry.overload), lib=library)
    keys = _private.dispatch_keys(_VMAP_MODE)
    entry.register(_VMAP_MODE, partial(_check_randomness, entry.overload, keys))
    entry.sharding = partial(_draw_sharded, entry.overload)


def _fill_batch(draw: Any, info: Any, dims: tuple[int, ...], x: Tensor, *args: Any) -> Any:
    x = x.movedim(dims[0], 0)  # The only other tensor is a generator's state.
    noise = x.new_empty(x.shape[1:]) if info.randomness == "same" else x
    if noise is x and is_per_row(args[0]):
        for sample in x:  # Each sample is the generators' next draw.
            draw(sample, *args)
    else:
        draw(noise, *args)
    if noise is not x:
        x.copy_(noise)
    return None, None


def _draw_like_batch(draw: Any, info: Any, dims: tuple[int, ...], x: Tensor, *args: Any) -> Any:
    x = x.movedim(dims[0], 0)
    if info.randomness == "same":
        return draw(x.new_empty(x.shape[1:]), *args), None
    if is_per_row(args[0]):
        return stack([draw(sample, *args) for sample in x], 0), 0
    return draw(x, *args), 0


def _check_randomness(draw: Any, vmap_mode: Any, x: Tensor, *args: Any) -> Any:
    """Runs for every draw under vmap. The rules above see only those into a batched tensor."""
    vmap = _private.innermost_transform()
    if vmap.randomness() == "error":
        raise RuntimeError('exponential_: under vmap, pass randomness="different" or "same"')
    if vmap.randomness() == "different" and _private.transform_level(x) != vmap.level():
        raise RuntimeError('exponential_: with randomness="different", x must be batched')
    with _private.without_keys(vmap_mode):
        return draw(x, *args)


def _draw_sharded(draw: Any, x: Any, *args: Any) -> Any:
    """Every rank draws the whole tensor and keeps its shard, as the stream depends on its size."""
    from torch.distributed.tensor import DTensor, Replicate

    check_target("exponential_", "x", x)
    whole = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device=x.device)
    result = draw(whole, *args)
    everywhere = [Replicate()] * x.device_mesh.ndim
    noise = DTensor.from_local(whole if result is None else result, x.device_mesh, everywhere)
    if result is not None:
        return noise
    x.copy_(noise)
    return None
