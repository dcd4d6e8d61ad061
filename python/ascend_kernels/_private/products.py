"""Which matrix products a device has."""

import functools
from typing import Any

import torch

from .lookup import find, yes

_KEYS = {"cuda": "CUDA", "npu": "PrivateUse1", "meta": "Meta"}
_has_kernel = find("torch._C:_dispatch_has_kernel_for_dispatch_key", lambda *args: False)


@functools.cache
def has_widening_addmm(device_type: str) -> bool:
    """Whether `addmm` there takes 16-bit operands and a float32 sum."""
    is_declared = device_type in _KEYS and hasattr(torch.ops.aten.addmm, "dtype_out")
    if not (is_declared and _has_kernel("aten::addmm.dtype_out", _KEYS[device_type])):
        return False
    # torch_npu takes such a call on any CANN, but before 9.1 some products are rounded to 16 bits.
    return device_type != "npu" or bool(_is_cann_at_least("9.1.0"))


def _is_cann_at_least(version: str) -> Any:
    return find("torch_npu.npu.utils:_is_gte_cann_version", lambda _: False)(version)


@functools.cache
def cpu_multiplies(dtype: torch.dtype) -> bool:
    """Whether torch has a fast product of this 16-bit dtype for this CPU."""
    name = "bf16" if dtype is torch.bfloat16 else "fp16"
    return bool(find(f"torch:ops.mkldnn._is_mkldnn_{name}_supported", yes)())
