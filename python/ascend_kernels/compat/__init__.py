"""The names, signatures and defaults of torch_npu's and mx_driving's operators, on our kernels.

>>> from ascend_kernels.compat import npu_geglu, npu_rotary_mul  # was: from torch_npu import ...
"""

import torch
from torch import Tensor

from .._ops.add_relu import add_relu
from .._ops.exponential import exponential_
from .._ops.geglu import GEGLU_GRAD, geglu
from .._ops.gelu_mul import gelu_mul
from .._ops.rotary import ROTARY_GRAD, ROTARY_TABLE_GRAD, rotary_mul, usable_tables
from .._ops.rotary_qk import ROTARY_QK_IN_PLACE
from .._ops.swiglu import SWIGLU_GRAD, swiglu
from .._random.generator import PhiloxGenerator
from .._tensors.checks import check_storage, check_tensor
from .._tensors.gated import gate_and_up
from .._tensors.precision import concatenate, widen
from ._norms import (
    npu_add_rms_norm,
    npu_gemma_rms_norm,
    npu_rms_norm,
    npu_rms_norm_backward,
)

__all__ = [
    "npu_add_relu",
    "npu_add_rms_norm",
    "npu_apply_rotary_pos_emb",
    "npu_geglu",
    "npu_geglu_grad",
    "npu_gelu_mul",
    "npu_gemma_rms_norm",
    "npu_rms_norm",
    "npu_rms_norm_backward",
    "npu_rotary_mul",
    "npu_rotary_mul_backward",
    "npu_sim_exponential_",
    "npu_swiglu",
    "npu_swiglu_backward",
]

_VENDOR_GPU = (78, 2048)  # SMs, and threads on each
_LAYOUTS = ("BSND", "SBND", "BNSD", "TND")
_ROTARY_MODES = ("half", "interleave", "quarter", "interleave-half")


def _gelu_form(operator: str, approximate: int) -> str:
    if approximate not in (0, 1):
        raise ValueError(
            f"{operator}: approximate must be 0 (erf) or 1 (tanh), got {approximate!r}"
        )
    return "tanh" if approximate else "none"


def npu_geglu(
    input: Tensor, dim: int = -1, approximate: int = 1, activate_left: bool = False
) -> tuple[Tensor, Tensor]:
    """Returns GeGLU, by default in the tanh form, and the gate's GELU, which has no gradient.

    The second result costs a second pass. `ascend_kernels.geglu` returns the first alone.
    """
    form = _gelu_form("npu_geglu", approximate)
    out = geglu(input, dim, form, activate_left)
    gate, _ = gate_and_up(input.detach(), dim, activate_left)
    # Not F.gelu, which rounds differently from one device to the next.
    return out, gelu_mul(gate, torch.ones_like(gate), form)


def npu_geglu_grad(
    grad_output: Tensor,
    input: Tensor,
    gelu: Tensor,
    dim: int = -1,
    approximate: int = 1,
    activate_left: bool = False,
) -> Tensor:
    """Returns the gradient of `input`. `gelu` is the second result of `npu_geglu`."""
    form = _gelu_form("npu_geglu_grad", approximate)
    return GEGLU_GRAD(grad_output, input, gelu, dim, form, activate_left)


def npu_gelu_mul(input: Tensor, *, approximate: str = "none") -> Tensor:
    """Returns `gelu(left) * right`, for the halves of the last axis."""
    return geglu(input, -1, approximate, True)


def npu_swiglu(input: Tensor, dim: int = -1) -> Tensor:
    """Returns `silu(left) * right`, for the halves along `dim`."""
    return swiglu(input, dim)


def npu_swiglu_backward(grad_output: Tensor, input: Tensor, dim: int = -1) -> Tensor:
    """Returns the gradient of `input`."""
    return SWIGLU_GRAD(grad_output, input, dim, True)


def _check_tensors(operator: str, **tensors: Tensor) -> None:
    """For a function whose own code reads them before an operator has checked them."""
    for name, x in tensors.items():
        check_tensor(operator, name, x)
    check_storage(operator, list(tensors.values()))


def _check_rotary(operator: str, mode: str, x: Tensor, r1: Tensor, r2: Tensor) -> None:
    if mode not in _ROTARY_MODES:
        raise ValueError(f"{operator}: rotary_mode must be one of {_ROTARY_MODES}, got {mode!r}")
    _check_tensors(operator, input=x, r1=r1, r2=r2)
    step = 4 if mode == "quarter" else 2
    # rotary_mul would take a table with one value for each pair as a partial rotation.
    if x.dim() == 0 or x.shape[-1] % step or not x.shape[-1:] == r1.shape[-1:] == r2.shape[-1:]:
        raise ValueError(
            f"{operator}: in mode {mode!r}, input, r1 and r2 must have one last size, a multiple "
            f"of {step}, got shapes {tuple(x.shape)}, {tuple(r1.shape)} and {tuple(r2.shape)}"
        )


def _as_two_heads(*tensors: Tensor) -> list[Tensor]:
    """Mode "quarter" is mode "half" on each half of the channels."""
    return [torch.unflatten(x, -1, (2, x.shape[-1] // 2)) for x in tensors]


def _evens_then_odds(x: Tensor) -> Tensor:
    return concatenate((x[..., ::2], x[..., 1::2]), -1)


def npu_rotary_mul(
    input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half", rotate: Tensor | None = None
) -> Tensor:
    """Returns `input * r1 + rot(input) * r2`. With a matrix `rotate`, rot(x) is `x @ rotate`."""
    _check_rotary("npu_rotary_mul", rotary_mode, input, r1, r2)
    if rotate is not None:
        check_storage("npu_rotary_mul", (rotate,))
        if rotate.shape != 2 * input.shape[-1:]:
            raise ValueError(
                f"npu_rotary_mul: rotate must have shape {tuple(2 * input.shape[-1:])}, "
                f"got {tuple(rotate.shape)}"
            )
        x = widen(input)
        with torch.autocast(x.device.type, enabled=False):
            turned = x @ rotate.to(x.dtype)
        return (x * r1.expand_as(x) + turned * r2.expand_as(x)).to(input.dtype)
    cos, sin = usable_tables(input, r1, r2)
    if rotary_mode == "quarter":
        x, cos, sin = _as_two_heads(input, cos, sin)
        return rotary_mul(x, cos, sin).flatten(-2)
    if rotary_mode == "interleave-half":
        return rotary_mul(_evens_then_odds(input), cos, sin)
    return rotary_mul(input, cos, sin, rotary_mode)


def npu_rotary_mul_backward(
    grad: Tensor, input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half"
) -> tuple[Tensor, Tensor, Tensor]:
    """Returns the gradients of `input`, `r1` and `r2`."""
    _check_rotary("npu_rotary_mul_backward", rotary_mode, input, r1, r2)
    x = _evens_then_odds(input) if rotary_mode == "interleave-half" else input
    cos, sin = usable_tables(input, r1, r2)
    if rotary_mode == "quarter":
        grad, x, cos, sin = _as_two_heads(grad, x, cos, sin)
    mode = "interleave" if rotary_mode == "interleave" else "half"
    dcos, dsin = ROTARY_TABLE_GRAD(grad, x, cos, sin, mode)
    dx = ROTARY_GRAD(grad, cos, sin, mode)
    if rotary_mode == "interleave-half":
        dx = dx.unflatten(-1, (2, dx.shape[-1] // 2)).mT
    return dx.reshape_as(input), dcos.reshape_as(r1).to(r1.dtype), dsin.reshape_as(r2).to(r2.dtype)


def npu_apply_rotary_pos_emb(
    query: Tensor,
    key: Tensor,
    cos: Tensor,
    sin: Tensor,
    layout: str = "BSND",
    rotary_mode: str = "half",
) -> tuple[Tensor, Tensor]:
    """Turns the leading channels of `query` and `key` in place, and returns them.

    The tables have the axes of `layout` too, with one head. `rotary_qk` leaves its inputs alone.
    """
    name = "npu_apply_rotary_pos_emb"
    if layout not in _LAYOUTS:
        raise ValueError(f"{name}: layout must be one of {_LAYOUTS}, got {layout!r}")
    if rotary_mode not in _ROTARY_MODES[:3]:
        raise ValueError(
            f"{name}: rotary_mode must be one of {_ROTARY_MODES[:3]}, got {rotary_mode!r}"
        )
    _check_tensors(name, query=query, key=key, cos=cos, sin=sin)
    tensors = [query, key, *usable_tables(query, cos, sin)]
    step = 4 if rotary_mode == "quarter" else 2
    if (
        any([x.dim() != len(layout) for x in tensors])
        or cos.shape[-1] % step
        or not cos.shape[-1] == sin.shape[-1] <= min(query.shape[-1], key.shape[-1])
    ):
        raise ValueError(
            f"{name}: query, key, cos and sin must have the axes {layout}, and the tables one D "
            f"that is a multiple of {step} and at most the others', "
            f"got shapes {[tuple(x.shape) for x in tensors]}"
        )
    if rotary_mode == "quarter":
        tensors = _as_two_heads(*[x[..., : cos.shape[-1]] for x in tensors])
    ROTARY_QK_IN_PLACE(*tensors, "interleave" if rotary_mode == "interleave" else "half")
    return query, key


def npu_sim_exponential_(
    input: Tensor, lambd: float = 1, *, generator: torch.Generator | PhiloxGenerator | None = None
) -> Tensor:
    """Fills `input` with the exponential noise of a CUDA GPU with 78 SMs, and returns it."""
    return exponential_(input, lambd, generator=generator, gpu=_VENDOR_GPU)


def npu_add_relu(x: Tensor, y: Tensor) -> Tensor:
    """Returns `relu(x + y)`. Unlike the vendor's, it never overwrites x."""
    return add_relu(x, y)
