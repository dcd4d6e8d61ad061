"""The gated residual."""

from collections.abc import Callable
from random import Random

import torch
from torch import Tensor

from ._accuracy import DTYPES, Expected, autograd, wide
from ._arguments import Arguments, Make, Shape, randn
from ._record import Record
from ._workload import LAYER_ELEMENTS, LIGHT_FLOOR_RATIOS, Size, Sweep, Workload


def _sample(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    widest = torch.promote_types(dtype, torch.float32)
    per_sample = (*shape[:-1][:1], *[1] * (len(shape) - 2), *shape[-1:])
    gate_shape = (per_sample, shape, per_sample, shape[-1:])[variant]
    y = randn(shape, widest if variant == 2 else dtype)
    return randn(shape, dtype), y, randn(gate_shape, widest if variant == 1 else dtype)


def _unusual(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    leading = [random.choice((size, 1)) for size in shape[:-1]] if random.randrange(4) else []
    row = [size if random.randrange(6) else 1 for size in shape[-1:]]
    y, gate = (randn(sizes, random.choice(DTYPES)) for sizes in (shape, (*leading, *row)))
    return randn(shape, dtype), y, gate


def _plain(x: Tensor, y: Tensor, gate: Tensor) -> Tensor:
    return (x + y * gate).to(x.dtype)


def _reference(*args: Tensor) -> list[Expected]:
    x, y, gate = wide(*args)
    return [Expected(x + y * gate, x.abs() + (y * gate).abs())]


def _gradients(grad: Tensor, *args: Tensor) -> list[Expected]:
    grad, x, y, gate = wide(grad, *args)
    dx, dy, dgate = autograd(_plain, grad, x, y, gate)
    # A float32 subnormal is no more exact than the smallest normal number.
    terms = (grad * y).abs().clamp(min=torch.finfo(torch.float32).smallest_normal)
    return [
        Expected(dx),
        Expected(dy, dtype=args[1].dtype),
        Expected(dgate, terms.sum_to_size(gate.shape), args[2].dtype),
    ]


def _tokens(*widened: str, per_token: bool = False) -> Callable[[Make, int, int], Arguments]:
    """Two samples, as under guidance. Their gate is a slice, and those `widened` are float32."""

    def arguments(make: Make, rows: int, columns: int) -> Arguments:
        def tensor(name: str, *sizes: int) -> Tensor:
            return make(*sizes).float() if name in widened else make(*sizes)

        x, y = (tensor(name, 2, max(1, rows // 2), columns) for name in "xy")
        return x, y, tensor("gate", 2, x.shape[1] if per_token else 1, 2, columns)[:, :, 1]

    return arguments


def _both_ways(*sizes: Size) -> list[Sweep]:
    return [Sweep(sizes, 1.15, dtypes=["bf16"], backward=way) for way in (False, True)]


def _mixed(arguments: Callable[[Make, int, int], Arguments], label: str, width: int) -> Workload:
    return Workload(
        arguments,
        label,
        cpu_target=1,
        cpu_training_target=(1.0, 1.5),
        floor_ratios=(None, None),
        sweeps=_both_ways((2 * 4096, width)),
    )


GATED_ADD = Record(
    "gated_add",
    sample=_sample,
    reference=_reference,
    plain=_plain,
    kernels=["gated_add"],
    workloads=[
        Workload(
            _tokens(),
            cpu_target=1,
            cpu_training_target=(1.0, 1.5),
            floor_ratios=LIGHT_FLOOR_RATIOS,
            sweeps=_both_ways(*[(LAYER_ELEMENTS // width, width) for width in (1536, 3072, 5120)]),
        ),
        _mixed(_tokens("gate", per_token=True), "float32 gate per token", 1536),
        _mixed(_tokens("x", "gate"), "float32 x", 5120),
        _mixed(_tokens("y"), "float32 y", 3072),
    ],
    unusual=_unusual,
    gradients=_gradients,
    backward_kernels=["gated_add_grad"],
    backward_declarations=["_gated_add_y_grad", "_gated_add_gate_grad", "_gated_add_grad"],
    any_dtype=[1, 2],
)
