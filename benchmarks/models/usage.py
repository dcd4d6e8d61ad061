"""Counts what a piece of PyTorch code asks of its device. It works on fake tensors too."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

PRODUCTS = ("mm", "addmm", "addmm_", "bmm", "_grouped_mm", "convolution")
ATTENTION = "_scaled_dot_product"
_NO_TRAFFIC = ("_unsafe_view", "empty", "new_empty")
# These take only the shape or the place of their first argument.
_BLIND = {"copy_", "fill_", "zero_", "new_zeros", "new_ones", "new_full"}
_BLIND |= {"zeros_like", "ones_like", "full_like"}
# These read only as much of their first argument as they return, and none of it twice.
_PICKING = {"embedding", "gather", "index", "index_select"}


class Usage(TorchDispatchMode):
    """
    calls, bytes: the operator calls that move data, and what they read and write. Products,
        attention, the embedding and views are left out.
    gradient_sum_bytes: the part of `bytes` with which autograd adds up a tensor's gradients.
    multiplications: those in matrix products.
    peak_bytes: the most memory that tensors made inside the block held at one time.
    """

    def __init__(self) -> None:
        super().__init__()
        self.calls = self.bytes = self.gradient_sum_bytes = self.multiplications = 0
        self.peak_bytes = self.held_bytes = 0

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        result = func(*args, **(kwargs or {}))
        name, inputs, outputs = func.overloadpacket.__name__, _tensors(args), _tensors(result)
        given = {x.untyped_storage() for x in (*inputs, *_tensors(kwargs))}
        for storage in {x.untyped_storage() for x in outputs} - given:
            self._hold(storage)
        if name in PRODUCTS:
            self.multiplications += multiplications(name, inputs, result.numel())
        elif moves_data(func) and not name.startswith((ATTENTION, "embedding")):
            moved = sum(traffic(func, args, result))
            self.calls, self.bytes = self.calls + 1, self.bytes + moved
            self.gradient_sum_bytes += moved * (name == "add" and not torch.is_grad_enabled())
        return result

    def _hold(self, storage: torch.UntypedStorage) -> None:
        self._add(storage.nbytes())
        weakref.finalize(storage, self._add, -storage.nbytes())

    def _add(self, nbytes: int) -> None:
        self.held_bytes += nbytes
        self.peak_bytes = max(self.peak_bytes, self.held_bytes)


def _tensors(tree: Any) -> list[Tensor]:
    return [x for x in tree_leaves(tree) if isinstance(x, Tensor)]


def multiplications(name: str, operands: Sequence[Any], outputs: int) -> int:
    """Those of one of the PRODUCTS, given its tensors and the size of its result."""
    if name == "convolution":
        return outputs * math.prod(operands[1].shape[1:])
    # Each row of a grouped product meets one expert's weight, however the rows are routed.
    left, right = operands[:2] if "grouped" in name else operands[-2:]
    return math.prod(left.shape) * right.shape[-1]


def moves_data(func: Any) -> bool:
    name = func.overloadpacket.__name__
    is_view = func.is_view or torch.Tag.inplace_view in func.tags
    return not (is_view or func.namespace == "prim" or name.startswith(_NO_TRAFFIC))


def traffic(func: Any, args: Sequence[Any], result: Any) -> tuple[int, int]:
    """The bytes that a call must read, and those that it must write."""
    name, read, written = func.overloadpacket.__name__, _tensors(args), _tensors(result)
    if name.startswith("nll_loss"):  # It reads only one element of each row.
        read = []
    elif name in _BLIND:
        read = read[1:]
    elif name in _PICKING:
        read = [*read[1:], min(read[0], written[0], key=_distinct_bytes)]
    elif not written:  # An operator that writes in place need not return what it wrote.
        pairs = zip(func._schema.arguments, args, strict=False)
        written = _tensors([x for it, x in pairs if it.alias_info and it.alias_info.is_write])
    return sum(map(_distinct_bytes, read)), sum(x.nbytes for x in written)


def _distinct_bytes(x: Tensor) -> int:
    """An expanded axis is read once."""
    sizes = [size for axis, size in enumerate(x.shape) if x.stride(axis) or not size]
    return x.itemsize * math.prod(sizes)
