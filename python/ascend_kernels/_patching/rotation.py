"""The conventions of rotary embedding, each as a call of our operators, and how to tell them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .._ops.rotary import rotary_mul
from .._ops.rotary_qk import ROTARY_QK, rotary_qk
from .._tensors.precision import concatenate, stack
from .guards import FLOATS, dtype_of
from .probe import attempt, isolated, same, samples

_RANKS = range(2, 6)


@dataclass(frozen=True)
class Convention:
    mode: str
    tables: str  # An entry for each "channel" or each "pair", or one "complex" table.
    separates: bool = False  # DeepSeek reads neighbours, and writes halves.
    backwards: bool = False  # NanoChat turns the other way.

    def rotate(self, inputs: Sequence[Tensor], tables: Sequence[Tensor]) -> Sequence[Tensor]:
        cos, sin = (tables[0].real, tables[0].imag) if self.tables == "complex" else tables
        if cos.dtype is not inputs[0].dtype:
            wide = torch.promote_types(inputs[0].dtype, torch.float32)
            cos, sin = cos.to(wide), sin.to(wide)
        if self.backwards:
            sin = -sin
        if self.tables != "channel" and self.mode == "half":
            cos, sin = concatenate((cos, cos), -1), concatenate((sin, sin), -1)
        elif self.tables != "channel":
            cos, sin = [stack((table, table), -1).flatten(-2) for table in (cos, sin)]
        if self.separates:
            inputs = [x.unflatten(-1, (-1, 2)).transpose(-1, -2).flatten(-2) for x in inputs]
        if len(inputs) == 2:
            return rotary_qk(inputs[0], inputs[1], cos, sin, self.mode)
        return [rotary_mul(inputs[0], cos, sin, self.mode)]


_CONVENTIONS = {
    1: [Convention("interleave", "complex")],
    2: [
        Convention("half", "channel"),
        Convention("interleave", "channel"),
        Convention("half", "channel", backwards=True),
    ],
    4: [
        Convention("half", "pair"),
        Convention("interleave", "pair"),
        Convention("half", "pair", separates=True),
        Convention("half", "pair", backwards=True),
    ],
}


@dataclass(frozen=True)
class Rotation:
    """What a piece of code was seen to compute, and for which inputs."""

    convention: Convention
    ranks: tuple[int, ...]
    partial: bool
    contiguous: bool
    dtypes: dict[tuple[torch.dtype | None, torch.dtype | None], torch.dtype]

    def result_dtype(self, x: Any, tables: Sequence[Any], casts: Any) -> torch.dtype | None:
        """None unless these arguments are of a kind that was probed."""
        table = tables[0]
        dtype = self.dtypes.get((dtype_of(x), dtype_of(table)))
        if dtype is None or dtype_of(tables[-1]) is not table.dtype:
            return None
        for cast in casts:
            if cast is not x.dtype:
                return None
        shape, sizes = x.shape, table.shape
        if len(shape) not in self.ranks or not 0 < len(sizes) <= len(shape):
            return None
        width = sizes[-1] if self.convention.tables == "channel" else 2 * sizes[-1]
        if width % 2 or width == 0 or sizes != tables[-1].shape:
            return None
        if width != shape[-1] and not (self.partial and width < shape[-1]):
            return None
        for axis in range(-len(sizes), -1):
            if sizes[axis] != shape[axis] and sizes[axis] != 1:
                return None
        return dtype

    def try_inference(self, q: Any, k: Any, tables: Sequence[Any]) -> Any:
        """Decoding's short way, on which the operator makes most of the checks above."""
        convention, dtype = self.convention, getattr(q, "dtype", None)
        if convention.tables != "channel" or convention.backwards:
            return None
        cos, sin = tables
        if self.dtypes.get((dtype, getattr(cos, "dtype", None))) is not dtype:
            return None
        pair = ROTARY_QK.try_inference(q, k, cos, sin, convention.mode)
        if pair is None or q.ndim not in self.ranks or k.ndim not in self.ranks or not cos.ndim:
            return None
        width = cos.shape[-1]
        if width == 1 or not (self.partial or q.shape[-1] == width == k.shape[-1]):
            return None
        return [y.contiguous() for y in pair] if self.contiguous else pair

    def apply(self, inputs: Sequence[Tensor], tables: Sequence[Tensor], dtype: torch.dtype) -> Any:
        if dtype is inputs[0].dtype:
            results = self.convention.rotate(inputs, tables)
        else:
            results = self.convention.rotate([x.float() for x in inputs], tables)
            results = [y.to(dtype) for y in results]
        return [y.contiguous() for y in results] if self.contiguous else results


def _arguments(convention: Convention, rank: int, shared: bool, extra: int = 0) -> list[Tensor]:
    """x and the tables. Every axis is longer than any literal that a cut may hold."""
    axes = tuple(range(6, 5 + rank))
    channels = 16 if shared else 20  # Two widths, so that code written for one does not pass.
    width = channels if convention.tables == "channel" else channels // 2
    table = (*((1,) * len(axes) if shared else axes), width)
    x, cos, sin = samples((*axes, channels + extra), table, table)
    return [x, torch.complex(cos, sin)] if convention.tables == "complex" else [x, cos, sin]


@isolated
def identify(original: Callable[..., Any], products: int) -> Rotation | None:
    """`original` takes x and the tables, and multiplies this many times."""
    for convention in _CONVENTIONS[products]:

        def agrees(x: Tensor, *tables: Tensor, convention: Convention = convention) -> bool | None:
            theirs = attempt(original, x, *tables)
            if theirs is None:
                return None
            return same(theirs, attempt(lambda: convention.rotate([x], tables)[0]))

        ranks = tuple(
            rank
            for rank in _RANKS
            if all(agrees(*_arguments(convention, rank, shared)) for shared in (True, False))
        )
        partial = agrees(*_arguments(convention, ranks[0], False, 6)) if ranks else False
        if partial is False:
            continue
        x, *tables = _arguments(convention, ranks[0], True)
        wide = (torch.complex64, torch.complex128) if products == 1 else (*FLOATS, torch.float64)
        results = {
            (a, b): attempt(original, x.to(a), *(table.to(b) for table in tables))
            for a, b in itertools.product(FLOATS, wide)
        }
        dtypes: Any = {key: y.dtype for key, y in results.items() if dtype_of(y) in FLOATS}
        # The code that follows may take a view that only a contiguous result allows.
        x, *tables = _arguments(convention, ranks[-1], True)
        y = attempt(original, x.transpose(0, -2).contiguous().transpose(0, -2), *tables)
        contiguous = y is not None and y.is_contiguous()
        return Rotation(convention, ranks, bool(partial), contiguous, dtypes) if dtypes else None
    return None
