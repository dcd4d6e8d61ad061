"""GeGLU on the halves of one tensor and on two tensors, and their gradients."""

from functools import partial
from random import Random

import torch
from torch import Tensor
from torch.nn import functional as F

from . import _gated
from ._accuracy import Expected, wide
from ._arguments import Arguments, Shape, doubled, matrices, randn
from ._record import Record
from ._workload import Sweep, Workload

_FORMS = ("none", "tanh")


def _gelu(approximate: str = "none") -> _gated.Activation:
    return partial(F.gelu, approximate=approximate)


def _sample(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    return randn(doubled(shape), dtype, 3), -1, _FORMS[variant % 2], variant >= 2


def _sample_grad(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    x, *options = _sample(shape, dtype, variant)
    grad, gelu = (randn(shape or (1,), dtype) for _ in range(2))
    return grad, x, gelu if variant == 3 else None, *options


def _unusual(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    x, _, *options = _sample(shape, dtype, random.randrange(4))
    return *_gated.along_any_axis(random, shape, (x,)), *options


def _unusual_grad(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    grad, x, _, _, *options = _sample_grad(shape, dtype, random.randrange(4))
    gelu = random.choice((None, randn(shape, dtype)))
    return *_gated.along_any_axis(random, shape, (grad, x, gelu)), *options


def _geglu(
    x: Tensor, dim: int = -1, approximate: str = "none", activate_left: bool = False
) -> tuple[Expected]:
    return _gated.product(_gelu(approximate), *_gated.halves(x, dim, activate_left))


def _geglu_grad(
    grad: Tensor,
    x: Tensor,
    gelu: Tensor | None = None,
    dim: int = -1,
    approximate: str = "none",
    activate_left: bool = False,
) -> tuple[Expected]:
    dgate, dup = _gated.gradients(_gelu(approximate), grad, *_gated.halves(x, dim, activate_left))
    if gelu is not None:
        dup = dup._replace(exact=torch.mul(*wide(grad, gelu)))
    return _gated.joined(dgate, dup, dim, activate_left)


def _gelu_mul_grad(grad: Tensor, gate: Tensor, up: Tensor, *form: str) -> tuple[Expected, ...]:
    return _gated.gradients(_gelu(*form), grad, gate, up)


def _plain_gelu_mul(gate: Tensor, up: Tensor, approximate: str = "none") -> Tensor:
    return F.gelu(gate, approximate=approximate) * up


def _plain_geglu(
    x: Tensor, dim: int = -1, approximate: str = "none", activate_left: bool = False
) -> Tensor:
    first, second = x.chunk(2, dim)
    return _plain_gelu_mul(*((first, second) if activate_left else (second, first)), approximate)


def _plain_gelu_mul_grad(
    grad: Tensor, gate: Tensor, up: Tensor, approximate: str = "none", gelu: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """As autograd does it, but from the inputs alone, where autograd saves the activation."""
    dgate = torch.ops.aten.gelu_backward(grad * up, gate, approximate=approximate)
    return dgate, grad * (F.gelu(gate, approximate=approximate) if gelu is None else gelu)


def _plain_geglu_grad(
    grad: Tensor, x: Tensor, gelu: Tensor | None, dim: int, approximate: str, activate_left: bool
) -> Tensor:
    gradients = _plain_gelu_mul_grad(grad, *_gated.halves(x, dim, activate_left), approximate, gelu)
    return _gated.join(*gradients, dim, activate_left)


def _short_rows(width: int) -> Workload:
    return Workload(
        lambda make, rows, columns: (make(rows * columns // width, 2 * width), -1, "none", False),
        f"rows of {width}",
        awkward=True,
    )


# Only the gradient's peer has a kernel for short rows to compare with.
_SHORT = {width: (2**22 // width, width) for width in range(1, 33)}
_SHORT_SWEEP = Sweep(
    list(_SHORT.values()),
    dtypes=("f32", "f16", "bf16"),
    listed=[_SHORT[width] for width in (1, 3, 8, 17, 32)],
    section="short",
)

GEGLU = Record(
    "geglu",
    sample=_sample,
    reference=_geglu,
    plain=_plain_geglu,
    kernels=["gelu_mul"],
    workloads=[
        Workload(matrices(2, options=(-1, "none", False)), cpu_target=1.8),
        Workload(matrices(2, options=(-1, "tanh", True)), "tanh, left", cpu_target=1.8),
        *map(_short_rows, (1, 3, 20, 41)),
    ],
    token=lambda make, model: (make(1, 2 * model.gated),),
    unusual=_unusual,
    gradients=lambda grad, x, *options: _geglu_grad(grad, x, None, *options),
    backward_kernels=["gelu_mul_grad"],
    vendor=lambda npu, x, dim, form, left: npu.npu_geglu(x, dim, _FORMS.index(form), left)[0],
)
GEGLU_GRAD = Record(
    "geglu_grad",
    sample=_sample_grad,
    reference=_geglu_grad,
    plain=_plain_geglu_grad,
    kernels=["gelu_mul_grad"],
    workloads=[
        Workload(
            matrices(1, 2, options=(None, -1, "none", False)),
            cpu_target=2,
            vendor_speedups=(1.15, 1.4),
            sweeps=[_SHORT_SWEEP],
        ),
        Workload(matrices(1, 2, options=(None, -1, "tanh", False)), "tanh", cpu_target=2),
        Workload(matrices(1, 2, 1, options=(-1, "none", False)), "gelu given"),
    ],
    unusual=_unusual_grad,
)
GELU_MUL = Record(
    "gelu_mul",
    sample=lambda shape, dtype, n: (*(randn(shape, dtype, 3) for _ in range(2)), _FORMS[n % 2]),
    reference=lambda gate, up, *form: _gated.product(_gelu(*form), gate, up),
    plain=_plain_gelu_mul,
    kernels=["gelu_mul"],
    workloads=[Workload(matrices(1, 1)), Workload(matrices(1, 1, options=("tanh",)), "tanh")],
    gradients=_gelu_mul_grad,
    backward_kernels=["gelu_mul_grad"],
    token=lambda make, model: (make(1, model.gated), make(1, model.gated)),
)
GELU_MUL_GRAD = Record(
    "gelu_mul_grad",
    sample=lambda shape, dtype, n: (*(randn(shape, dtype, 3) for _ in range(3)), _FORMS[n % 2]),
    reference=_gelu_mul_grad,
    plain=_plain_gelu_mul_grad,
    kernels=["gelu_mul_grad"],
    workloads=[Workload(matrices(1, 1, 1))],
)
