"""The gated residual of diffusion transformers, x + y * gate, and its gradients."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._backends.kernel import Detour, Kernel, as_tuple
from .._tensors.checks import check_beside, check_tensor
from .._tensors.layout import allocate_like, has_shape
from .._tensors.modulation import check_modulation, expanded, needs_expanding, sum_to
from .._tensors.precision import widen
from .._torch.autograd import Derivative, Gradients
from .._torch.kind import Kind
from .._torch.operator import Operator

# A native declaration takes no dtype, so dy's comes as its name.
_DTYPES = {
    "float32": torch.float32,
    "float16": torch.float16,
    "bfloat16": torch.bfloat16,
    "float64": torch.float64,
}
_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_GATED, _SUMMED = Kind(broadcast=("gate",)), Kind(sums_batch=True)


def _check(operator: str, name: str, x: Tensor, y: Tensor, gate: Tensor) -> None:
    """`name` is what the operator calls x."""
    for each, tensor in ((name, x), ("y", y), ("gate", gate)):
        check_tensor(operator, each, tensor)
        check_beside(operator, each, tensor, name, x)
    if not has_shape(y, x.shape):
        raise ValueError(
            f"{operator}: y must have the shape of {name}, {tuple(x.shape)}, got {tuple(y.shape)}"
        )
    check_modulation(operator, "gate", gate, x)


def _infer(x: Tensor, y: Tensor, gate: Tensor) -> Tensor:
    _check("gated_add", "x", x, y, gate)
    return allocate_like(x, x.shape)


def _formula(x: Tensor, y: Tensor, gate: Tensor) -> Tensor:
    x = widen(x)
    return x + y.to(x.dtype) * gate.to(x.dtype)


def _new_dy(grad: Tensor, dtype: torch.dtype) -> Tensor:
    """Kernels write a dy of another dtype only in row-major order."""
    if dtype is grad.dtype:
        return allocate_like(grad, grad.shape)
    return grad.new_empty(grad.shape, dtype=dtype)


def _infer_dy(grad: Tensor, gate: Tensor, dtype: str) -> Tensor:
    _check("_gated_add_y_grad", "grad", grad, grad, gate)
    if dtype not in _DTYPES:
        raise ValueError(f"_gated_add_y_grad: dtype must be one of {list(_DTYPES)}, got {dtype!r}")
    return _new_dy(grad, _DTYPES[dtype])


def _infer_dgate(operator: str, grad: Tensor, y: Tensor, gate: Tensor) -> Tensor:
    _check(operator, "grad", grad, y, gate)
    return grad.new_empty(gate.shape, dtype=gate.dtype)


def _infer_both(grad: Tensor, y: Tensor, gate: Tensor) -> tuple[Tensor, Tensor]:
    dgate = _infer_dgate("_gated_add_grad", grad, y, gate)
    return _new_dy(grad, y.dtype), dgate


def _times(grad: Tensor, factor: Tensor) -> Tensor:
    grad = widen(grad)
    return grad * factor.to(grad.dtype)


def _dgate(grad: Tensor, y: Tensor, gate: Tensor) -> Tensor:
    return sum_to(_times(grad, y), gate.shape)


def _detour(place: int, *, sums: bool = False) -> Detour:
    """For scalars, and for a gate that has no full row for each run of consecutive rows.

    The gate is the argument at `place`. If the operator `sums`, dgate is its last output.
    """

    def when(*args: Any) -> bool:
        return args[0].dim() == 0 or needs_expanding(args[place], args[0])

    def run(kernel: Kernel, *args: Any) -> tuple[Tensor, ...]:
        x, gate = args[0], args[place]
        if x.dim() == 0:
            rows = [each[None] if isinstance(each, Tensor) else each for each in args]
            return tuple(out.squeeze(0) for out in as_tuple(kernel(*rows)))
        # A sum that torch finishes has to stay in float32 until then.
        full = expanded(gate.float() if sums else gate, x)
        *others, last = as_tuple(kernel(*args[:place], full, *args[place + 1 :]))
        return *others, sum_to(last, gate.shape) if sums else last

    return Detour(when, run)


_Y_GRAD: Operator[Tensor] = Operator(
    "_gated_add_y_grad(Tensor grad, Tensor gate, str dtype) -> Tensor",
    _GATED,
    infer=_infer_dy,
    formula=lambda grad, gate, dtype: _times(grad, gate),
    detour=_detour(1),
)
_GATE_GRAD: Operator[Tensor] = Operator(
    "_gated_add_gate_grad(Tensor grad, Tensor y, Tensor gate) -> Tensor",
    _SUMMED,
    infer=partial(_infer_dgate, "_gated_add_gate_grad"),
    formula=_dgate,
    detour=_detour(2, sums=True),
)
_GRAD: Operator[tuple[Tensor, Tensor]] = Operator(
    "_gated_add_grad(Tensor grad, Tensor y, Tensor gate) -> (Tensor, Tensor)",
    _SUMMED,
    infer=_infer_both,
    formula=lambda grad, y, gate: (_times(grad, gate), _dgate(grad, y, gate)),
    detour=_detour(2, sums=True),
)


def _save(out: Tensor, x: Tensor, y: Tensor, gate: Tensor) -> Sequence[Tensor | None]:
    if gate.requires_grad:
        return y, gate
    # Beside a frozen gate, as under LoRA, backward needs only y's dtype.
    return (y.new_empty(0), gate) if y.requires_grad else (None, None)


def _backward(needed: Sequence[bool], grad: Tensor, y: Tensor, gate: Tensor) -> Gradients:
    dy = dgate = None
    if needed[1] and needed[2]:
        dy, dgate = _GRAD.in_backward(grad, y, gate)
    elif needed[1]:
        dy = _Y_GRAD.in_backward(grad, gate, _NAMES[y.dtype])
    elif needed[2]:
        dgate = _GATE_GRAD.in_backward(grad, y, gate)
    return grad if needed[0] else None, dy, dgate


GATED_ADD: Operator[Tensor] = Operator(
    "gated_add(Tensor x, Tensor y, Tensor gate) -> Tensor",
    _GATED,
    infer=_infer,
    formula=_formula,
    derivative=Derivative(save=_save, backward=_backward),
    detour=_detour(2),
)


@GATED_ADD.public
def gated_add(x: Tensor, y: Tensor, gate: Tensor) -> Tensor:
    """Returns `x + y * gate`.

    `y` has x's shape. `gate` broadcasts to it, and has one axis or as many as x. Both may have any
    floating dtype. The result has x's, and is rounded once.

    >>> gated_add(torch.ones(2, 2), torch.tensor([[1.0, 2.0], [3.0, 4.0]]), torch.tensor([0, 0.5]))
    tensor([[1., 2.],
            [1., 3.]])
    >>> (tokens, attended), gates = torch.randn(2, 2, 77, 64), torch.randn(2, 1, 128).chunk(2, -1)
    >>> gated_add(tokens.bfloat16(), attended, gates[0]).dtype
    torch.bfloat16
    """
    return GATED_ADD(x, y, gate)
