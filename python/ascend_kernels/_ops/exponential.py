"""Exponential noise with the numbers that CUDA draws."""

from functools import partial
from typing import Any

import torch
import torch.fx
from torch import Tensor

from .. import _private
from .._backends import choice
from .._random.cuda_grid import (
    MAX_INDEX,
    Gpu,
    check_resident_threads,
    fits_32_bits,
    grid,
    resident_threads,
)
from .._random.fill import LAUNCH, check_fill, check_state, fill_from
from .._random.generator import Source, check_source, is_per_row, reserve
from .._random.operator import TAGS, RandomOperator
from .._random.sources import Generator
from .._random.transforms import register_draw
from .._tensors.checks import check_storage, check_tensor, check_writable, is_real, is_writable
from .._tensors.layout import allocate_like
from .._torch.context import needs_gradient, overwrite, under_transform
from .._torch.entry import Entry

_NAME = "exponential_"


def _infer(state: Tensor | None, x: Tensor, lambd: float, resident: int) -> Tensor:
    check_fill(x, lambd)
    check_resident_threads(_NAME, resident)
    if state is not None:
        check_state(_NAME, "x", x, state)
    return allocate_like(x, x.shape)


def _noise_for(source: Source, x: Tensor, lambd: float, resident: int) -> Tensor:
    noise = allocate_like(x, x.shape)
    # Where CUDA splits a tensor depends on its gaps too.
    is_alike = fits_32_bits(x) or noise.stride() == x.stride()
    spread = noise if is_alike else x.new_empty_strided(x.shape, x.stride())
    fill_from(source, spread, lambd, resident)
    return noise if is_alike else noise.copy_(spread)


def _fill_directly(source: Source, x: Tensor, lambd: float, resident: int) -> bool | None:
    if not is_writable(x) or needs_gradient((x,)):
        return None
    if is_per_row(source) or x.is_nested or x.layout is not torch.strided:
        return None
    if not x.is_contiguous() or not 0 < x.nbytes <= MAX_INDEX:
        return None
    threads, advance = grid(x, resident)
    args = x, lambd, threads, partial(reserve, source, x.device, advance)
    if LAUNCH.try_call(choice.ready, args) is None:
        return None
    torch.autograd.graph.increment_version(x)
    return True


# It returns the noise that x would be filled with.
_NOISE = RandomOperator(
    _NAME,
    ("_exponential_noise", "_exponential_like", "_exponential_from"),
    "Tensor x, {state}, float lambd, int resident_threads",
    outputs=1,
    infer=_infer,
    run=_noise_for,
    run_directly=_fill_directly,
)
# The writing form again, in place.
_FILL = Entry(
    "_exponential_(Tensor(a!) x, Tensor(b!) state, float lambd, int resident_threads,"
    " bool from_torch, Generator? generator=None) -> ()",
    TAGS,
)


def _fill(x: Tensor, *rest: Any) -> None:
    check_writable(_NAME, "x", x)
    _NOISE.serve(fill_from, x, *rest)


def _record(keys: torch.DispatchKeySet, x: Tensor, *rest: Any) -> None:
    if needs_gradient((x,)) or under_transform((x,)):
        _NOISE.check(x, *rest)
        if is_real(x) and not _private.is_transformed():
            _, state, source = _NOISE.split((x, *rest))
            check_writable(_NAME, "x", x)
            check_storage(_NAME, (x, state))
            if x.numel():
                check_source(source, x.device)
        x.zero_()  # autograd checks and records this write, and the draw has the same derivative
    _FILL.below_autograd(keys, x, *rest)


def _fill_when_compiled(x: Tensor, *rest: Any) -> None:
    x.copy_(_NOISE.writing.overload(x, *rest))


_FILL.register("CompositeExplicitAutograd", _fill)
_FILL.register("Autograd", _record, with_keys=True)
_FILL.register_in_place(_NOISE.check, _fill_when_compiled)
register_draw(_FILL)
register_draw(_NOISE.hidden)


def draw(operator: str, x: Tensor, lambd: float, generator: Any, gpu: Any) -> None:
    args = x, lambd, resident_threads(operator, gpu)
    if _NOISE.try_directly(generator, *args, writing=_FILL):
        return
    if not isinstance(x, torch.fx.Proxy):
        check_tensor(operator, "x", x)
    if (noise := _NOISE(generator, *args, writing=_FILL)) is not None:
        overwrite(x, noise)


def _in_torchscript(x: Tensor, lambd: float = 1.0) -> Tensor:
    order = torch.empty(2, dtype=torch.int64, device="cpu")
    torch.ops.ascend._exponential_(x, order, lambd, 132 * 2048, True)  # on the default GPU
    return x


@_private.scripted_as(_in_torchscript)
def exponential_(
    x: Tensor,
    lambd: float = 1.0,
    *,
    generator: Generator = None,
    gpu: Gpu = "H100",
) -> Tensor:
    """Fills x with the exponential noise that `x.exponential_(lambd)` draws on a CUDA GPU.

    CUDA's numbers depend on the size of the GPU, so `gpu` names one, such as "A100" or "L40S",
    or gives its (SM count, threads per SM). With RowGenerators, each x[row] is a one-dimensional
    draw of its own. Returns x.

    >>> exponential_(torch.empty(3), generator=PhiloxGenerator(0))
    tensor([0.9187, 0.6603, 3.6917])
    """
    draw("exponential_", x, lambd, generator, gpu)
    return x
