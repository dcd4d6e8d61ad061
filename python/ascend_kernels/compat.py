"""The names, signatures and defaults of torch_npu's and mx_driving's operators, on our kernels.

>>> from ascend_kernels.compat import npu_geglu, npu_rotary_mul  # was: from torch_npu import ...
"""

import torch
from torch import Tensor

from ._generator import PhiloxGenerator
from ._ops.add_relu import add_relu
from ._ops.exponential import exponential_
from ._ops.geglu import GEGLU_GRAD, gate_and_up, geglu
from ._ops.gelu_mul import gelu_mul
from ._ops.precision import widen
from ._ops.rotary import ROTARY_GRAD, ROTARY_TABLE_GRAD, rotary_mul, usable_tables

__all__ = [
    "npu_add_relu",
    "npu_geglu",
    "npu_geglu_grad",
    "npu_rotary_mul",
    "npu_rotary_mul_backward",
    "npu_sim_exponential_",
]

_VENDOR_GPU = (78, 2048)  # SMs, and threads on each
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


def _check_rotary(operator: str, mode: str, x: Tensor, r1: Tensor, r2: Tensor) -> None:
    if mode not in _ROTARY_MODES:
        raise ValueError(f"{operator}: rotary_mode must be one of {_ROTARY_MODES}, got {mode!r}")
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
    return torch.cat((x[..., ::2], x[..., 1::2]), -1)


def npu_rotary_mul(
    input: Tensor, r1: Tensor, r2: Tensor, rotary_mode: str = "half", rotate: Tensor | None = None
) -> Tensor:
    """Returns `input * r1 + rot(input) * r2`. With a matrix `rotate`, rot(x) is `x @ rotate`."""
    _check_rotary("npu_rotary_mul", rotary_mode, input, r1, r2)
    if rotate is not None:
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
        dx = torch.stack(dx.chunk(2, -1), -1)
    return dx.reshape_as(input), dcos.reshape_as(r1).to(r1.dtype), dsin.reshape_as(r2).to(r2.dtype)


def npu_sim_exponential_(
    input: Tensor, lambd: float = 1, *, generator: torch.Generator | PhiloxGenerator | None = None
) -> Tensor:
    """Fills `input` with the exponential noise of a CUDA GPU with 78 SMs, and returns it."""
    return exponential_(input, lambd, generator=generator, gpu=_VENDOR_GPU)


def npu_add_relu(x: Tensor, y: Tensor) -> Tensor:
    """Returns `relu(x + y)`. Unlike the vendor's, it never overwrites x."""
    return add_relu(x, y)
