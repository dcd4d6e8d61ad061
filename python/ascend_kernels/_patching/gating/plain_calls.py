"""What a layer calls in place of `activation(gate) * up`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ..._ops.geglu import GEGLU
from ..._ops.gelu_mul import GELU_MUL
from ..._ops.swiglu import SILU_MUL, SWIGLU
from ..._tensors.layout import memory_order
from ...integrations._layers import can_skip, gives_new_tensors
from .. import watched
from ..activations import FORMS
from ..guards import FLOATS, dtype_of

DTYPES = (*FLOATS, torch.float64)


class _Activated:
    """An activation that has run after all. `gate` and `aside` are for a checkpoint."""

    def __init__(self, value: Any, gate: Any = None, aside: watched.Aside | None = None) -> None:
        self.value, self.gate, self.aside = value, gate, aside


def held(value: Any, maker: Any) -> Any:
    """The value, out of the reach of a child that runs next and could overwrite it."""
    if not isinstance(value, Tensor) or gives_new_tensors(maker):
        return value
    return watched.copied(value)


def postponing(checks: tuple[Callable[[Any], bool], ...]) -> Callable[..., Any]:
    def activate_later(activation: Any, gate: Any, maker: Any = None) -> Any:
        """The gate, if this is the activation that was read and nobody needs to see it run."""
        if checks:
            for check in checks:
                if not check(activation):
                    return _Activated(activation(gate))
            if (gate.dtype if type(gate) is Tensor else dtype_of(gate)) not in DTYPES:
                return _Activated(activation(gate))
            if isinstance(activation, nn.Module) and not can_skip(activation):
                if not watched.may_be_recomputed():
                    return _Activated(activation(gate))
                with (aside := watched.Aside()).saving():
                    return _Activated(activation(gate), gate, aside)
        return gate if maker is None else held(gate, maker)

    return activate_later


@functools.cache
def gating(form: str, up_first: bool, *packing: Any) -> Callable[..., Any]:
    """`packing` is the axis of the halves, and whether the gate is the first."""
    separate, halves = (SILU_MUL, SWIGLU) if form == "silu" else (GELU_MUL, GEGLU)
    activate, options = FORMS[form], () if form == "silu" else (form,)
    packed_options = (*packing[:1], *options, *packing[1:])

    def gated(gate: Any, up: Any, packed: Any = None) -> Any:
        if type(gate) is _Activated:
            return multiply(gate.value, up) if gate.aside is None else beside(gate, up, packed)
        y = None
        if packed is not None:
            y = halves.try_kernel(packed, *packed_options)
        elif not up_first:
            y = separate.try_kernel(gate, up, *options)
        return checked(gate, up, packed) if y is None else y

    def multiply(activated: Any, up: Any) -> Any:
        return up * activated if up_first else activated * up

    def checked(gate: Any, up: Any, packed: Any) -> Any:
        dtype, up_dtype = dtype_of(gate), dtype_of(up)
        if dtype not in DTYPES or up_dtype not in DTYPES or gate.dim() == 0 or up.dim() == 0:
            return multiply(activate(gate), up)
        if gate.shape != up.shape and not (gate.is_contiguous() and up.is_contiguous()):
            return multiply(activate(gate), up)  # Both factors then decide the layout.
        if dtype is not up_dtype or gate.shape != up.shape:
            dtype = torch.promote_types(gate.dtype, up.dtype)
            gate, up = torch.broadcast_tensors(gate.to(dtype), up.to(dtype))
        elif isinstance(packed, Tensor):
            return halves(packed, *packed_options)
        y = separate(gate, up, *options)
        # A product is laid out as its first factor is, and the code that follows may count on it.
        if (
            up_first
            and not (y.is_contiguous() and up.is_contiguous())
            and axes_in_memory(y) != axes_in_memory(up)
        ):
            return torch.empty_like(up).copy_(y)
        return y

    def beside(activated: _Activated, up: Any, packed: Any) -> Any:
        gate, value, aside = activated.gate, activated.value, activated.aside
        assert aside
        with aside.saving():
            y = multiply(value, up)
        saved = watched.saved_by(gated(gate, up, packed))
        if saved and (gate.shape, gate.dtype) == (up.shape, up.dtype):

            def operand(index: int) -> Tensor:
                if not packing:
                    return saved()[index]
                return saved()[0].chunk(2, packing[0])[index if packing[1] else 1 - index]

            aside.release(gate, lambda: operand(0))
            aside.release(up, lambda: operand(1))
            if watched.is_result_of(activate, gate, value):  # The hooks only looked.
                aside.release(value, lambda: activate(operand(0)))
        return y

    titles = ("silu_mul", "swiglu") if form == "silu" else ("gelu_mul", "geglu")
    gated.__name__ = titles[bool(packing)]
    return gated


def axes_in_memory(x: Tensor) -> list[int]:
    return [axis for axis in memory_order(x) if x.shape[axis] != 1]
