"""GeGLU on separate gate and up tensors, and its gradients."""

from torch import Tensor

from .checks import check_like, check_tensor
from .gelu import check_approximate, gated, gated_gradients
from .launch import Launch
from .layout import allocate_like
from .operator import Operator
from .precision import promote_pair


def _check(operator: str, gate: Tensor, up: Tensor, approximate: str) -> None:
    check_tensor(operator, "gate", gate)
    check_like(operator, "up", up, "gate", gate, gate.shape)
    check_approximate(operator, approximate)


def _infer(gate: Tensor, up: Tensor, approximate: str) -> Tensor:
    _check("gelu_mul", gate, up, approximate)
    return allocate_like(gate, gate.shape)


def _native(launch: Launch, out: Tensor, gate: Tensor, up: Tensor, approximate: str) -> None:
    launch("gelu_mul", (out,), (gate, up), approximate == "tanh")


def _infer_grad(grad: Tensor, gate: Tensor, up: Tensor, approximate: str) -> tuple[Tensor, Tensor]:
    _check("gelu_mul_grad", gate, up, approximate)
    check_like("gelu_mul_grad", "grad", grad, "gate", gate, gate.shape)
    return allocate_like(gate, gate.shape), allocate_like(up, up.shape)


def _native_grad(
    launch: Launch,
    dgate: Tensor,
    dup: Tensor,
    grad: Tensor,
    gate: Tensor,
    up: Tensor,
    approximate: str,
) -> None:
    launch("gelu_mul_grad", (dgate, dup), (grad, gate, up), approximate == "tanh")


GELU_MUL_GRAD = Operator(
    'gelu_mul_grad(Tensor grad, Tensor gate, Tensor up, str approximate="none")'
    " -> (Tensor, Tensor)",
    infer=_infer_grad,
    formula=gated_gradients,
    native=_native_grad,
)
GELU_MUL = Operator(
    'gelu_mul(Tensor gate, Tensor up, str approximate="none") -> Tensor',
    infer=_infer,
    formula=gated,
    native=_native,
    save=lambda out, gate, up, approximate: (gate, up),
    backward=lambda needed, *args: GELU_MUL_GRAD.in_backward(*args),
    autocast=promote_pair,
)


def gelu_mul(gate: Tensor, up: Tensor, approximate: str = "none") -> Tensor:
    """Returns `gelu(gate) * up`, for two tensors of one shape.

    >>> hidden = gelu_mul(gate_proj(x), up_proj(x), approximate="tanh")
    """
    check_approximate("gelu_mul", approximate)
    return GELU_MUL(gate, up, approximate)
