"""Records the operator calls of a step, in a form that outlives their tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..models.usage import Usage, moves_data, traffic

LAYERS, HEAD = "layers", "head and loss"


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: torch.dtype


@dataclass(frozen=True)
class Call:
    """Its `args` have a Layout in the place of each tensor."""

    operator: Any
    args: tuple[Any, ...]
    bytes_read: int
    bytes_written: int

    @property
    def name(self) -> str:
        return self.operator.overloadpacket.__name__

    @property
    def bytes_moved(self) -> int:
        return self.bytes_read + self.bytes_written

    @property
    def tensors(self) -> list[Layout]:
        return [x for x in self.args if isinstance(x, Layout)]


class Trace(Usage):
    """counts: how often each call was made, in each part of the model."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[tuple[str, Call]] = Counter()
        self._part = LAYERS

    def restart(self) -> None:
        """Forgets the calls so far. The tensors that they left still count towards the peak."""
        self.counts.clear()
        self.peak_bytes = self.held_bytes

    def split_after(self, backbone: torch.nn.Module) -> None:
        """What runs between this module's result and that result's gradient is the head's."""

        def leave(module: Any, args: Any, outputs: Any) -> None:
            self._part = HEAD
            if outputs[0].requires_grad:
                outputs[0].register_hook(lambda _: setattr(self, "_part", LAYERS))

        backbone.register_forward_hook(leave)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = super().__torch_dispatch__(func, types, args, kwargs)
        if moves_data(func):
            read, written = traffic(func, args, result)
            if written:  # A call on empty tensors launches nothing.
                self.counts[self._part, Call(func, _frozen(args), read, written)] += 1
        return result


def _frozen(value: Any) -> Any:
    if isinstance(value, Tensor):
        return Layout(tuple(value.shape), value.stride(), value.dtype)
    return tuple(map(_frozen, value)) if isinstance(value, (list, tuple)) else value
