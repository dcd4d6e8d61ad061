"""Rotary position embedding, and the gradients of x and of the tables."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor

from ._accuracy import Expected, autograd, wide
from ._arguments import Arguments, Make, Shape, broadcast_part, doubled, only_tensors, randn
from ._record import Record
from ._workload import LIGHT_FLOOR_RATIOS, Workload


def _sample(count: int, shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    """`count` tensors like x, the tables and the mode."""
    shape, table_dtype = doubled(shape), torch.float32 if variant >= 2 else dtype
    tables = [randn(shape[-2:], table_dtype) for _ in range(2)]
    mode = ("half", "interleave")[variant % 2]
    return *(randn(shape, dtype) for _ in range(count)), *tables, mode


def _unusual(count: int, random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    """Tables that are narrower than x, and that broadcast along any axes, each on its own."""
    *rows, cos, _, mode = _sample(count, shape, dtype, random.randrange(4))
    width = 2 * random.choice((shape[-1], random.randint(1, shape[-1])))
    first, second = (broadcast_part(random, shape[:-1]) for _ in range(2))
    shapes = first, second if random.randrange(4) == 3 else first
    return *rows, *(randn((*each, width), cos.dtype) for each in shapes), mode


def _rotary(x: Tensor, cos: Tensor, sin: Tensor, mode: str, sign: int = -1) -> Tensor:
    """With sign=1 and magnitudes for inputs, this is the sum of the terms' magnitudes."""
    widths = {table.shape[-1] for table in (cos, sin) if table.dim()} - {1}
    width = widths.pop() if widths else x.shape[-1]
    channel = torch.arange(width)
    if mode == "half":
        partner, leads = (channel + width // 2) % max(width, 1), channel < width // 2
    else:
        partner, leads = channel ^ 1, channel % 2 == 0
    rotated = x[..., partner] * torch.where(leads, sign, 1)
    return torch.cat((x[..., :width] * cos + rotated * sin, x[..., width:]), -1)


def _reference(x: Tensor, cos: Tensor, sin: Tensor, mode: str = "half") -> tuple[Expected]:
    x, cos, sin = wide(x, cos, sin)
    return (Expected(_rotary(x, cos, sin, mode), _rotary(x.abs(), cos.abs(), sin.abs(), mode, 1)),)


def _gradients(
    grad: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str = "half"
) -> list[Expected]:
    tensors = wide(grad, x, cos, sin)
    exact = autograd(partial(_rotary, mode=mode), *tensors)
    scales = autograd(partial(_rotary, mode=mode, sign=1), *map(torch.abs, tensors))
    return list(map(Expected, exact, scales, (grad.dtype, cos.dtype, sin.dtype)))


def rotate(x: Tensor, mode: str) -> Tensor:
    """As models write it."""
    if mode == "half":
        first, second = x.chunk(2, -1)
        return torch.cat((-second, first), -1)
    return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)


def _plain_tables(grad: Tensor, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Arguments:
    return (grad * x).sum_to_size(cos.shape), (grad * rotate(x, mode)).sum_to_size(sin.shape)


def _queries(
    count: int, mode: str = "half", head_size: int = 128, transposed: bool = True
) -> Callable[[Make, int, int], Arguments]:
    """(batch, tokens, heads, size), which attention transposes, and a table row for each token."""

    def arguments(make: Make, rows: int, columns: int) -> Arguments:
        widths = [max(1, columns // head_size)] * count + [1, 1]
        tensors = [make(1, rows, heads, head_size) for heads in widths]
        return *(x.transpose(1, 2) if transposed else x for x in tensors), mode

    return arguments


def _on_310p(x: Tensor, *rest: Any) -> bool | None:
    if x.dtype is torch.bfloat16:
        return False
    plain = all(
        each.is_contiguous()
        and each.storage_offset() == 0
        and each.dtype is x.dtype
        and each.dim() > 0
        and each.shape[-1] * each.itemsize % 64 == 0
        for each in only_tensors((x, *rest))
    )
    return plain or None


def _vendor(npu: Any, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Any:
    # Earlier releases of torch_npu have no mode argument.
    return npu.npu_rotary_mul(x, cos, sin, *(() if mode == "half" else (mode,)))


ROTARY = Record(
    "rotary_mul",
    sample=partial(_sample, 1),
    reference=_reference,
    plain=lambda x, cos, sin, mode="half": x * cos + rotate(x, mode) * sin,
    kernels=["rotary"],
    workloads=[
        Workload(_queries(1, transposed=False), floor_ratios=LIGHT_FLOOR_RATIOS),
        Workload(_queries(1), "transposed", cpu_target=2, floor_ratios=LIGHT_FLOOR_RATIOS),
        Workload(
            _queries(1, "interleave", transposed=False),
            "interleave",
            floor_ratios=LIGHT_FLOOR_RATIOS,
        ),
        *(Workload(_queries(1, head_size=n), f"heads of {n}", awkward=True) for n in (8, 72)),
    ],
    token=lambda make, model: tuple(make(1, n, model.head_size) for n in (model.heads, 1, 1)),
    unusual=partial(_unusual, 1),
    gradients=_gradients,
    backward_kernels=["rotary", "rotary_table_grad"],
    constants=[1, 2],
    on_310p=_on_310p,
    vendor=_vendor,
)
ROTARY_GRAD = Record(
    "rotary_mul_grad",
    sample=partial(_sample, 1),
    reference=lambda grad, *rest: _gradients(grad, torch.zeros(grad.shape), *rest)[:1],
    plain=lambda grad, cos, sin, mode: grad * cos - rotate(grad * sin, mode),
    kernels=["rotary"],
    workloads=[Workload(_queries(1), floor_ratios=LIGHT_FLOOR_RATIOS)],
    unusual=partial(_unusual, 1),
    on_310p=_on_310p,
)
ROTARY_TABLE_GRAD = Record(
    "rotary_table_grad",
    sample=partial(_sample, 2),
    reference=lambda *args: _gradients(*args)[1:],
    plain=_plain_tables,
    kernels=["rotary_table_grad"],
    workloads=[Workload(_queries(2))],
    unusual=partial(_unusual, 2),
    summed=[0, 1],
    traffic=lambda grad, x, cos, sin, *mode: (grad.nbytes + x.nbytes, cos.nbytes + sin.nbytes),
    on_310p=lambda *args: _on_310p(*args) and None,
)
