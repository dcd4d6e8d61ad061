"""Rotary embedding for serving: in place, with each token's angles looked up in a cache."""

from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._backends.kernel import Kernel
from .._tensors.checks import check_apart, check_indices, check_like, check_option, check_tensor
from .._tensors.layout import has_shape
from .._tensors.precision import widen
from .._tensors.symbolic import holds, surely
from .._torch.context import needs_gradient
from .._torch.entry import Entry, library
from .._torch.in_place import InPlaceOperator
from .rotary import MODES, check_table_type, formula

_NAME = "rotary_cached_"


def _check(q: Tensor, k: Tensor | None, positions: Tensor, cache: Tensor, mode: str) -> None:
    check_tensor(_NAME, "q", q)
    check_option(_NAME, "mode", mode, MODES)
    if q.dim() != 3:
        raise ValueError(
            f"{_NAME}: q must have shape (tokens, heads, channels), got {tuple(q.shape)}"
        )
    tokens, _, channels = q.shape
    if k is not None:
        check_like(_NAME, "k", k, "q", q, None)
        if k.dim() != 3 or not has_shape(k, (tokens, k.shape[1], channels)):
            raise ValueError(
                f"{_NAME}: k must have shape ({tokens}, heads, {channels}), got {tuple(k.shape)}"
            )
    check_indices(_NAME, "positions", positions, "q", q, (tokens,))
    check_table_type(_NAME, "cache", cache, "q", q)
    if not (
        cache.dim() == 2 and holds(cache.shape[1] % 2 == 0) and holds(cache.shape[1] <= channels)
    ):
        raise ValueError(
            f"{_NAME}: cache must have shape (positions, R), with R even and at most the "
            f"{channels} channels of q, got {tuple(cache.shape)}"
        )
    check_apart(_NAME, {"q": q, "k": k}, {"positions": positions, "cache": cache})


def _formula(q: Tensor, k: Tensor | None, positions: Tensor, cache: Tensor, mode: str) -> Any:
    if surely(cache.shape[0] == 0):
        cache = cache.new_full((1, cache.shape[1]), torch.nan)
    nearest = positions.clamp(0, cache.shape[0] - 1)
    rows = torch.where((nearest == positions)[:, None], widen(cache[nearest]), torch.nan)[:, None]
    half = cache.shape[1] // 2
    cos, sin = [
        torch.cat((t, t), -1) if mode == "half" else torch.stack((t, t), -1).flatten(-2)
        for t in (rows[..., :half], rows[..., half:])
    ]
    return formula(False, q, cos, sin, mode), k if k is None else formula(False, k, cos, sin, mode)


def _without_gradient(*args: Any) -> Any:
    if needs_gradient(args):
        raise RuntimeError(
            f"{_NAME} has no gradient, and an argument requires one: "
            "call it under torch.no_grad(), or train with rotary_qk"
        )
    return _formula(*args)


def _mixes_dtypes(q: Tensor, k: Tensor | None, positions: Tensor, cache: Tensor, mode: str) -> bool:
    return cache.dtype is not q.dtype and cache.dtype in (torch.float16, torch.bfloat16)


def _on_shards(q: Any, k: Any, positions: Any, cache: Any, mode: str) -> bool:
    """Along each axis of the mesh, ranks may have their own heads or their own tokens."""
    tensors = [x for x in (cache, positions, q, k) if x is not None]
    if any(getattr(x, "device_mesh", None) != q.device_mesh for x in tensors):
        return False
    for rows, tokens, *turned in zip(*[x.placements for x in tensors], strict=True):
        by_token = tokens.is_shard() and all(x == tokens for x in turned)
        by_head = tokens.is_replicate() and all(x.is_replicate() or x.is_shard(1) for x in turned)
        if not (rows.is_replicate() and (by_token or by_head)):
            return False
    return True


def _pure_form(name: str, tensors: str, returns: str) -> Any:
    """An operator that writes nothing, and returns the turned channels of q, or of q and k."""

    def split(args: Any) -> tuple[Any, ...]:
        q, *k, positions, cache, mode = args
        return q, k[0] if k else None, positions, cache, mode

    def turning(values: Any, cache: Tensor) -> tuple[Tensor, ...]:
        return tuple(x[..., : cache.shape[1]] for x in values if x is not None)

    def infer(*args: Any) -> Any:
        _check(*split(args))
        outputs = tuple(x.new_empty((*x.shape[:2], args[-2].shape[1])) for x in args[:-3])
        return outputs if len(outputs) > 1 else outputs[0]

    entry = Entry(f"{name}({tensors}, Tensor positions, Tensor cache, str pairing) -> {returns}")
    kernel = Kernel(name, infer, lambda *args: turning(_formula(*split(args)), args[-2]))
    entry.register("CompositeExplicitAutograd", kernel)
    entry.register("Fake", infer)
    return entry.overload


_TURN_ONE = _pure_form("_rotary_cached_q", "Tensor q", "Tensor")
_TURN_BOTH = _pure_form("_rotary_cached_qk", "Tensor q, Tensor k", "(Tensor, Tensor)")


def _write_when_compiled(q: Tensor, k: Tensor | None, *rest: Any) -> None:
    results = (_TURN_ONE(q, *rest),) if k is None else _TURN_BOTH(q, k, *rest)
    for x, turned in zip((q, k), results, strict=False):
        assert x is not None
        x[..., : turned.shape[-1]].copy_(turned)


_TENSORS = "Tensor(a!) q, Tensor(b!)? k, Tensor positions, Tensor cache"

# PyTorch cannot compile or export an operator that writes, if it has an argument named `mode`. So
# this one has another name for it, and the public one decomposes into this one.
ROTARY_CACHED_ = InPlaceOperator(
    f'_{_NAME}({_TENSORS}, str pairing="half") -> ()',
    check=_check,
    formula=_formula,
    pure=_without_gradient,
    compiled=_write_when_compiled,
    mixes_dtypes=_mixes_dtypes,
    on_shards=_on_shards,
)
library.define(f'{_NAME}({_TENSORS}, str mode="half") -> ()', tags=torch.Tag.pt2_compliant_tag)
for _key in ("CompositeImplicitAutograd", "FuncTorchDynamicLayerFrontMode"):
    library.impl(_NAME, lambda *args: torch.ops.ascend._rotary_cached_(*args), _key)


def _in_torchscript(
    q: Tensor, k: Tensor | None, positions: Tensor, cache: Tensor, mode: str = "half"
) -> tuple[Tensor, Tensor | None]:
    torch.ops.ascend.rotary_cached_(q, k, positions, cache, mode)
    return q, k


@_private.scripted_as(_in_torchscript)
def rotary_cached_(
    q: Tensor, k: Tensor | None, positions: Tensor, cache: Tensor, mode: str = "half"
) -> tuple[Tensor, Tensor | None]:
    """Turns q and k, each (tokens, heads, D), in place and returns them. It has no gradient.

    Token t takes row `positions[t]` of `cache`: R / 2 cosines and then R / 2 sines, which turn the
    leading R channels. A position outside the cache makes those channels NaN.

    >>> angles = torch.outer(torch.arange(4096), 1e4 ** -(torch.arange(32) / 32))
    >>> cache = torch.cat((angles.cos(), angles.sin()), -1)
    >>> q, k, v = torch.randn(3, 12, 64).split((8, 2, 2), 1)
    >>> q, k = rotary_cached_(q, k, torch.tensor([7, 4095, 0]), cache)
    """
    check_option(_NAME, "mode", mode, MODES)
    ROTARY_CACHED_(q, k, positions, cache, mode)
    return q, k
