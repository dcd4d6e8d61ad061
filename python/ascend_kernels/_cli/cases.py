"""What `check` verifies: calls, their results in float64, and the error that each may have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

import ascend_kernels

from . import plain
from .operators import IN_PLACE, OPERATORS, Function, Operator

# (rtol, atol), as documented: |error| <= rtol |exact| + atol scale + one subnormal step.
_TOLERANCES = {
    torch.float32: (2e-6, 2e-6),
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (8e-3, 1e-5),
}
# Both halves of the seed matter, and the counter carries into its high word.
_SEED, _OFFSET = 0x9A3C_51F0_7E22_D6B5, 4 * (2**32 - 1)


@dataclass(frozen=True)
class Case:
    run: Callable[[str], Sequence[Tensor]]  # Our results on a device.
    exact: Sequence[Tensor]
    bounds: Sequence[Tensor]

    def error(self, device: str) -> float:
        """The worst error as a share of its bound. A NaN counts as infinite."""
        shares = []
        for result, exact, bound in zip(self.run(device), self.exact, self.bounds, strict=True):
            if result.shape != exact.shape:
                raise ValueError(f"expected shape {tuple(exact.shape)}, got {tuple(result.shape)}")
            share = (result.detach().cpu().double() - exact).abs_().div_(bound).max()
            shares.append(share.nan_to_num(nan=torch.inf, posinf=torch.inf).item())
        return max(shares)


def _random(shapes: Sequence[Sequence[int]], dtype: torch.dtype) -> list[Tensor]:
    generator = torch.Generator().manual_seed(0)
    return [(1.5 * torch.randn(shape, generator=generator)).to(dtype) for shape in shapes]


def _with_gradients(function: Function, grad: Tensor, *inputs: Tensor) -> list[Tensor]:
    leaves = [x.detach().requires_grad_() for x in inputs]
    output = function(*leaves)
    return [output.detach(), *torch.autograd.grad(output, leaves, grad)]


def _bound(exact: Tensor, scale: Tensor | float, dtype: torch.dtype) -> Tensor:
    (rtol, atol), info = _TOLERANCES[dtype], torch.finfo(dtype)
    return rtol * exact.abs() + atol * scale + info.smallest_normal * info.eps


def _differentiable(operator: Operator, rows: int, columns: int, dtype: torch.dtype) -> Case:
    shapes = operator.shapes(rows, columns)
    output = operator.plain(*(torch.empty(shape, device="meta") for shape in shapes))
    tensors = _random([output.shape, *shapes], dtype)
    wide = [x.double() for x in tensors]
    exact = _with_gradients(operator.plain, *wide)
    scales: Sequence[Tensor | float] = [0.0] * len(exact)
    if operator.magnitude:
        scales = _with_gradients(operator.magnitude, *(x.abs() for x in wide))
    return Case(
        lambda device: _with_gradients(operator.ours, *(x.to(device) for x in tensors)),
        exact,
        [_bound(result, scale, dtype) for result, scale in zip(exact, scales, strict=True)],
    )


def _geglu_grad_given_gelu(rows: int, columns: int, dtype: torch.dtype) -> Case:
    tensors = _random([(rows, columns), (rows, 2 * columns), (rows, columns)], dtype)
    grad, x, gelu = (tensor.double() for tensor in tensors)
    gate, up = plain.halves(x)
    _, dgate, _ = _with_gradients(plain.gelu_mul, grad, gate, up)
    exact, scale = torch.cat([grad * gelu, dgate], -1), torch.cat([grad, grad * up], -1).abs()
    return Case(
        lambda device: [torch.ops.ascend.geglu_grad(*(x.to(device) for x in tensors))],
        [exact],
        [_bound(exact, scale, dtype)],
    )


def _noise(rows: int, columns: int, lambd: float, dtype: torch.dtype) -> tuple[Tensor, Tensor, int]:
    """CUDA's values, the error that ours may have, and the generator's offset afterwards."""
    values, offset = plain.h100_exponential(rows * columns, _SEED, _OFFSET)
    values = values.view(rows, columns) / lambd
    info = torch.finfo(dtype)
    rounding = 0.0 if dtype is torch.float32 else info.eps * (values + info.smallest_normal)
    return values, 1e-6 * (1 / lambd + values) + rounding, offset


def _exponential(rows: int, columns: int, dtype: torch.dtype) -> Case:
    lambd = 2.5
    values, bound, offset = _noise(rows, columns, lambd, dtype)

    def run(device: str) -> list[Tensor]:
        generator = ascend_kernels.PhiloxGenerator(_SEED, _OFFSET)
        x = torch.empty(rows, columns, dtype=dtype, device=device)
        ascend_kernels.exponential_(x, lambd, generator=generator)
        if generator.offset != offset:
            raise ValueError(f"expected the generator at {offset}, got {generator.offset}")
        return [x]

    return Case(run, [values], [bound])


def _multinomial(rows: int, columns: int, dtype: torch.dtype) -> Case:
    weights = _random([(rows, columns)], dtype)[0].abs()
    noise, noise_bound, _ = _noise(rows, columns, 1.0, dtype)
    # The least of these wins. Rounding may settle a near tie, so compare them and not the indices.
    times, bounds = noise / weights, (noise_bound + torch.finfo(dtype).eps * noise) / weights
    exact, winner = times.min(-1, keepdim=True)
    # In float16 a quotient past the largest value is infinite, and ties with every other such.
    floor = 1 / torch.finfo(dtype).max

    def run(device: str) -> list[Tensor]:
        generator = ascend_kernels.PhiloxGenerator(_SEED, _OFFSET)
        chosen = ascend_kernels.multinomial(weights.to(device), generator=generator)
        return [times.gather(-1, chosen.cpu()).clamp(min=floor)]

    return Case(run, [exact.clamp(min=floor)], [2 * bounds.gather(-1, winner)])


# Each makes a case from (rows, columns, dtype).
CASES: dict[str, Callable[[int, int, torch.dtype], Case]] = {
    **{operator.name: partial(_differentiable, operator) for operator in (*OPERATORS, IN_PLACE)},
    "geglu_grad (given gelu)": _geglu_grad_given_gelu,
    "exponential_": _exponential,
    "multinomial": _multinomial,
}
