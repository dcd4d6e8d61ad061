"""Which matrix products a device has."""

import functools

import torch

from .lookup import find, yes

_KEYS = {"cuda": "CUDA", "npu": "PrivateUse1", "meta": "Meta"}
_has_kernel = find("torch._C:_dispatch_has_kernel_for_dispatch_key", lambda *args: False)


@functools.cache
def has_widening_addmm(device_type: str) -> bool:
    """Whether `addmm` there takes 16-bit operands and a float32 sum."""
    is_declared = device_type in _KEYS and hasattr(torch.ops.aten.addmm, "dtype_out")
    return is_declared and bool(_has_kernel("aten::addmm.dtype_out", _KEYS[device_type]))


@functools.cache
def cpu_multiplies(dtype: torch.dtype) -> bool:
    """Whether torch has a fast product of this 16-bit dtype for this CPU."""
    name = "bf16" if dtype is torch.bfloat16 else "fp16"
    return bool(find(f"torch:ops.mkldnn._is_mkldnn_{name}_supported", yes)())
