"""What one traced call costs: our kernels by the timing model, and all else by the fits."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import torch

import ascend_kernels
from ascend_kernels.simulator import copy_us

from ..hardware import accuracy
from ..models.usage import ATTENTION, PRODUCTS, multiplications
from . import operators
from .fits import CHIP, ELEMENTWISE, FITS, NORM, PRODUCT, SWIGLU, Fit, Work
from .trace import Call, Layout

# Each of these two rests on one shape that msopmodeling has, and that timings.csv has not.
ATTENTION_TFLOPS = 106
# Two squares of 4096 took 837 µs on a 910B1's 24 cores at 1.85 GHz. This chip has 20 at 1.65.
FLOAT32_TFLOPS = 2 * 4096**3 / 837e6 * (20 * 1.65) / (24 * 1.85)
_BACKWARD_ATTENTION = 2.5  # It makes five products, where forward makes two.
_LONGEST_ROW = 65535  # CANN's product first copies an operand whose rows lie further apart.
# A LayerNorm does more than an RMSNorm, and each of its few measured shapes is slower than this.
_LAYER_NORMS = {"native_layer_norm": NORM, "add_layer_norm": NORM}
_MEASURED = {"rms_norm": NORM, "swiglu": SWIGLU} | _LAYER_NORMS
_COPIES = ("_to_copy", "cat", "clone", "copy_")


class Cost(NamedTuple):
    """All costs of one `source` are taken to err in the same direction, each by its `margin`."""

    kind: str
    us: float
    source: str
    margin: float


@functools.cache
def price(call: Call, by_bytes: bool = False) -> tuple[Cost, ...]:
    """With `by_bytes`, every fused kernel, ours or the vendor's, has the elementwise cost."""
    namespace, work = call.operator.namespace, Work(call.bytes_moved)
    if call.name in (*PRODUCTS, "grouped_matmul"):
        return _product(call)
    if call.name.startswith((ATTENTION, "fusion_attention")):
        return (_attention(call),)
    is_ours = namespace not in ("aten", operators.NAMESPACE)
    if namespace == "aten" and call.name not in _LAYER_NORMS:
        is_measured = torch.Tag.pointwise in call.operator.tags or call.name in _COPIES
        if is_measured:
            return (_fitted("elementwise and copies", ELEMENTWISE, work),)
        return (_at_best("reductions and the rest", call),)
    kind = "our kernels" if is_ours else "vendor's kernels"
    if by_bytes:
        return (_fitted(kind, ELEMENTWISE, work),)
    if is_ours:
        return _modelled(kind, call)
    fit = _MEASURED.get(call.name)
    return (_fitted(kind, fit, work) if fit else _at_best(kind, call),)


def _fitted(kind: str, fit: Fit, work: Work) -> Cost:
    us = fit.us(work)
    return Cost(kind, us, fit.name, fit.margin(us))


def _at_best(kind: str, call: Call) -> Cost:
    """For what nobody measured. No kernel of ours can beat the model's plain copy."""
    cost = _fitted(kind, ELEMENTWISE, Work(call.bytes_moved))
    floor_us = copy_us(CHIP, call.bytes_read, call.bytes_written)
    return cost._replace(us=min(cost.us, floor_us))


def _from_one_row(kind: str, us: float) -> Cost:
    """No row is left to hold out, so it gets the error of the worst fit."""
    return Cost(kind, us, kind, max(fit.median_error for fit in FITS))


def _product(call: Call) -> tuple[Cost, ...]:
    dtype = call.tensors[1].dtype  # The first tensor may be a wider sum to add the product to.
    flops = 2 * multiplications(call.name, call.tensors, call.bytes_written // dtype.itemsize)
    # On an NPU, PyTorch's grouped product is a loop over the experts. Each gets as many rows.
    loops = call.tensors[2].shape[0] if call.name == "_grouped_mm" else 1
    work = Work(call.bytes_moved / loops, flops / loops)
    cost = _fitted("products", PRODUCT, work)
    if dtype is torch.float32:
        cost = _from_one_row("float32 products", max(cost.us, work.flops / FLOAT32_TFLOPS / 1e6))
    copied = [x for x in call.tensors[-2:] if max(x.strides[-2:]) > _LONGEST_ROW]
    copies = [Work(2 * math.prod(x.shape) * x.dtype.itemsize) for x in copied]
    cost = cost._replace(us=loops * cost.us)
    return cost, *[_fitted("elementwise and copies", ELEMENTWISE, it) for it in copies]


def _attention(call: Call) -> Cost:
    names = [argument.name for argument in call.operator._schema.arguments]
    given = dict(zip(names, call.args, strict=False))
    keys: float = given["key"].shape[-2]
    if given.get("is_causal") or "window" in given:
        window = min(given.get("window", keys), keys)
        keys = window * (1 - window / keys / 2)  # The first queries see fewer.
    flops = 4 * math.prod(given["query"].shape) * keys
    flops *= _BACKWARD_ATTENTION if call.name.endswith("backward") else 1
    memory_us = ELEMENTWISE.us(Work(call.bytes_moved))
    return _from_one_row("attention", max(flops / ATTENTION_TFLOPS / 1e6, memory_us))


def _modelled(kind: str, call: Call) -> tuple[Cost, ...]:
    with ascend_kernels.simulate(CHIP, timing_only=True) as run:
        call.operator(*map(_argument, call.args))
    sizes = [launch.bytes_read + launch.bytes_written for launch in run.launches]
    # A kernel must not look quick because it skipped work for want of real values.
    if sum(sizes) < 0.95 * call.bytes_moved:
        raise RuntimeError(f"{call.name} moved {sum(sizes)} of its {call.bytes_moved} bytes")
    launches = [
        Cost(kind, launch.sustained_us, "timing model", accuracy.margin(size))
        for launch, size in zip(run.launches, sizes, strict=True)
    ]
    copies = [Work(copy.bytes_read + copy.bytes_written) for copy in run.copies]
    return *launches, *[_fitted("elementwise and copies", ELEMENTWISE, it) for it in copies]


def _argument(x: Any) -> Any:
    """A kernel that is only timed reads no values but its tokens. The rest take no memory."""
    if not isinstance(x, Layout):
        return x
    tensor = torch.empty_strided(x.shape, x.strides, dtype=x.dtype)
    if not tensor.is_floating_point():
        tensor.untyped_storage().fill_(0)  # That token is valid, and is not ignored.
    return tensor
