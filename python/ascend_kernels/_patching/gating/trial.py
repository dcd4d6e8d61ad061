"""Confirming a clamped gating in each dtype, and learning the dtype of its result."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor

from ..code.graph import Graph
from ..code.syntax import literal
from ..guards import FLOATS
from ..probe import attempt, isolated, near
from . import formula
from .clamped_calls import Form, Number, rounded
from .formula import Stretch
from .plain_calls import DTYPES

_SETTINGS = (2.5, 1.5, 0.75)  # The limit, alpha and the offset, where the layer decides them.
_WIDTH = 50


@isolated
def probed(graph: Graph, stretch: Stretch) -> Form:
    """Its `dtypes` are those in which the original agrees, and so does not overflow."""
    packing, half = stretch.packing, _half(graph, stretch)
    values: dict[str, Any] = {}
    for number, value in zip((half, *stretch.numbers), (_WIDTH, *_SETTINGS), strict=True):
        values |= dict.fromkeys(number if isinstance(number, tuple) else (), value)
    limit, alpha, offset = (values[n[0]] if isinstance(n, tuple) else n for n in stretch.numbers)
    samples = _samples(half if type(half) is int and half > 0 else _WIDTH)
    original, dtypes = stretch.original(graph), {}
    has_casts = any(step.op in ("float", "to", "type_as") for step in stretch.steps)
    for dtype in FLOATS if has_casts else DTYPES:
        gate, up = operands = [it.to(dtype) for it in samples]
        if packing:
            operands = [torch.stack(operands, -1 if packing.interleaved else -2).flatten(-2)]
        y = attempt(original, *operands, *map(values.get, stretch.settings))
        bound = rounded(limit, torch.float32 if stretch.widens else dtype)
        g, u = gate.double().clamp(max=bound), up.double().clamp(-bound, bound)
        precision = torch.float32 if dtype is torch.float64 else dtype
        exact = formula.gating(g, u, alpha, offset)
        if isinstance(y, Tensor) and near(y.float(), exact, precision):
            dtypes[dtype] = y.dtype

    def placed(number: formula.Number) -> Number:
        return tuple(map(stretch.leaves.index, number)) if isinstance(number, tuple) else number

    numbers = tuple(map(placed, stretch.numbers))
    interleaved = packing.interleaved if packing else None
    size = None if half is None else placed(half)
    return Form(original, dtypes, numbers, stretch.widens, interleaved, size, _passes_at_limit())


def _passes_at_limit() -> bool:
    """Calls the node itself, since autograd's engine would start threads that rule out a fork."""
    node: Any = torch.ones((), device="cpu", requires_grad=True).clamp(max=1).grad_fn
    return bool(node(torch.ones((), device="cpu")))


def _half(graph: Graph, stretch: Stretch) -> Any:
    size = stretch.packing.half if stretch.packing else None
    return None if size is None else tuple(graph.scope.variables(size)) or literal(size)


def _samples(width: int) -> tuple[Tensor, ...]:
    """Each of some small and large gates with each such `up`, in rows of this width."""
    small = torch.linspace(-6, 6, 25, dtype=torch.float32, device="cpu")
    pairs: Tensor = torch.cartesian_prod(*[torch.cat([small, 1e4 * small])] * 2)
    places = torch.arange(math.ceil(len(pairs) / width) * width, device="cpu") % len(pairs)
    return pairs[places].view(-1, width, 2).unbind(-1)
