"""Rotary embedding of queries and keys together: out of place, and in place from a cache."""

import math
from collections.abc import Callable
from random import Random
from typing import Any

import torch
from torch import Tensor

from ._accuracy import Expected
from ._arguments import Arguments, Make, Shape, doubled, randn
from ._record import Record
from ._workload import Model, Workload
from .rotary import ROTARY, ROTARY_GRAD

_HEAD_SIZE = 128


def _with_keys(q: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Arguments:
    """k is shorter along the first axis, if the tables lack that."""
    shape = list(q.shape)
    if q.dim() > max(cos.dim(), sin.dim(), 1):
        shape[0] = (shape[0] + 1) // 2
    return q, randn(shape, q.dtype), cos, sin, mode


def _unusual(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    assert ROTARY.unusual
    return _with_keys(*ROTARY.unusual(random, shape, dtype))


def _of_both(function: Callable[..., Any]) -> Callable[..., list[Any]]:
    return lambda q, k, *rest: [function(x, *rest) for x in (q, k) if x is not None]


def _gradients(q_grad: Tensor, k_grad: Tensor, q: Tensor, k: Tensor, *rest: Any) -> list[Expected]:
    assert ROTARY.gradients
    (dq, *of_q), (dk, *of_k) = (
        ROTARY.gradients(q_grad, q, *rest),
        ROTARY.gradients(k_grad, k, *rest),
    )
    pairs = zip(of_q, of_k, strict=True)
    return [dq, dk, *(Expected(a.exact + b.exact, a.scale + b.scale, a.dtype) for a, b in pairs)]


def _heads(columns: int) -> tuple[int, int]:
    """Four query heads to each key head, as in Llama 3."""
    queries = max(1, columns // _HEAD_SIZE)
    return queries, max(1, queries // 4)


def _attention(make: Make, rows: int, columns: int) -> Arguments:
    tensors = [make(1, rows, heads, _HEAD_SIZE) for heads in (*_heads(columns), 1, 1)]
    return *(x.transpose(1, 2) for x in tensors), "half"


def _token(make: Make, model: Model) -> Arguments:
    return tuple(make(1, n, model.head_size) for n in (model.heads, model.key_heads, 1, 1))


def _on_310p(q: Tensor, k: Tensor, *rest: Any) -> bool | None:
    assert ROTARY.on_310p
    return ROTARY.on_310p(q, k, *rest)


ROTARY_QK = Record(
    "rotary_qk",
    sample=lambda *args: _with_keys(*ROTARY.sample(*args)),
    reference=_of_both(lambda *args: ROTARY.reference(*args)[0]),
    plain=lambda *args: tuple(_of_both(ROTARY.plain)(*args)),
    kernels=["rotary_qk"],
    declarations=["_rotary_qk_"],
    workloads=[Workload(_attention)],
    token=_token,
    unusual=_unusual,
    gradients=_gradients,
    backward_kernels=["rotary_qk", "rotary_table_grad"],
    constants=[2, 3],
    on_310p=_on_310p,
    vendor=lambda npu, *args: tuple(_of_both(lambda *one: ROTARY.vendor(npu, *one))(*args)),  # type: ignore[misc]
)
ROTARY_QK_GRAD = Record(
    "rotary_qk_grad",
    sample=ROTARY_QK.sample,
    reference=_of_both(lambda *args: ROTARY_GRAD.reference(*args)[0]),
    plain=lambda *args: tuple(_of_both(ROTARY_GRAD.plain)(*args)),
    kernels=["rotary_qk"],
    workloads=[Workload(_attention)],
    unusual=_unusual,
    on_310p=_on_310p,
)


def _cached(shape: Shape, dtype: torch.dtype, variant: int, pairs: int | None = None) -> Arguments:
    *rows, channels = doubled(shape)
    heads = rows.pop() if len(rows) > 1 else 1
    tokens = math.prod(rows)
    q, k = (randn((tokens, count, channels), dtype) for count in (heads, (heads + 1) // 2))
    positions = torch.randint(
        11, (tokens,), dtype=torch.int32 if variant in (1, 2) else torch.int64
    )
    width = channels if pairs is None else 2 * pairs
    cache = randn((11, width), torch.float32 if variant >= 2 else dtype)
    return q, None if variant == 3 else k, positions, cache, ("half", "interleave")[variant % 2]


def _tables(positions: Tensor, cache: Tensor, mode: str) -> list[Tensor]:
    pairs = cache.shape[1] // 2
    channel = torch.arange(2 * pairs, device=cache.device)
    pair = channel % max(pairs, 1) if mode == "half" else channel // 2
    rows = cache[positions][:, None]
    return [rows[..., pair], rows[..., pairs + pair]]


def _cached_reference(
    q: Tensor, k: Tensor | None, positions: Tensor, cache: Tensor, mode: str = "half"
) -> list[Expected]:
    positions, cache = positions.cpu().long(), cache.cpu()
    with_nan = torch.cat((cache, cache.new_full((1, cache.shape[1]), torch.nan)))
    inside = (positions >= 0) & (positions < len(cache))
    tables = _tables(torch.where(inside, positions, len(cache)), with_nan, mode)
    return list(ROTARY_QK.reference(q, k, *tables, mode))


def _cached_plain(
    q: Tensor, k: Tensor | None, positions: Tensor, cache: Tensor, mode: str = "half"
) -> Arguments:
    """As vLLM's reference layer does it."""
    cos, sin = cache[positions][:, None].chunk(2, -1)
    for x in (q,) if k is None else (q, k):
        turning = x[..., : cache.shape[1]]
        a, b = turning.chunk(2, -1) if mode == "half" else (turning[..., ::2], turning[..., 1::2])
        pair = a * cos - b * sin, b * cos + a * sin
        turning.copy_(torch.cat(pair, -1) if mode == "half" else torch.stack(pair, -1).flatten(-2))
    return q, k


def _serving(make: Make, rows: int, columns: int) -> Arguments:
    """q and k are slices of one projection's output."""
    queries, keys = _heads(columns)
    q, k, _ = make(rows, queries + 2 * keys, _HEAD_SIZE).split((queries, keys, keys), 1)
    positions = torch.arange(rows, device=q.device) * 37 % 8192
    return q, k, positions, make(8192, _HEAD_SIZE), "half"


def _traffic(q: Tensor, k: Tensor | None, positions: Tensor, cache: Tensor, *_: str) -> Any:
    turned = sum(x[..., : cache.shape[1]].nbytes for x in (q, k) if x is not None)
    return turned + positions.nbytes + len(positions) * cache[:1].nbytes, turned


ROTARY_CACHED = Record(
    "rotary_cached_",
    sample=_cached,
    reference=_cached_reference,
    plain=_cached_plain,
    kernels=["rotary_cached"],
    declarations=["_rotary_cached_", "_rotary_cached_q", "_rotary_cached_qk"],
    workloads=[Workload(_serving)],
    unusual=lambda random, shape, dtype: _cached(
        shape, dtype, random.randrange(4), random.randint(1, shape[-1])
    ),
    differentiable=False,
    writes=[0, 1],
    traffic=_traffic,
    depends_on_values=True,
    on_310p=lambda q, *rest: False if q.dtype is torch.bfloat16 else None,
)
