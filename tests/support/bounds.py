"""The accuracy that every backend promises."""

from typing import NamedTuple

import torch

DTYPES = (torch.float32, torch.float16, torch.bfloat16)
# (rtol, atol). float64 is not part of the promise; its row catches arithmetic done in float32.
TOLERANCES = {
    torch.float32: (2e-6, 2e-6),
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (8e-3, 1e-5),
    torch.float64: (1e-12, 1e-12),
}


class Expected(NamedTuple):
    exact: torch.Tensor  # float64
    scale: torch.Tensor | float = 0.0  # what atol multiplies


def dtype_name(dtype):
    return str(dtype).removeprefix("torch.")


def smallest_positive(dtype):
    return torch.finfo(dtype).smallest_normal * torch.finfo(dtype).eps


def assert_within(actual, exact, allowed, what="result"):
    """A NaN must meet a NaN, and a value too large for the dtype must be that infinity."""
    assert actual.shape == exact.shape, f"{what} has the wrong shape"
    actual = actual.detach().cpu()
    error = (actual.double() - exact).abs()
    good = (error <= allowed) & exact.isfinite()
    if good.all():
        return
    good |= (actual.isnan() & exact.isnan()) | (actual.isinf() & (actual == exact.to(actual.dtype)))
    if not good.all():
        worst = torch.where(good, 0, (error / allowed).nan_to_num(torch.inf)).argmax()
        index = (
            tuple(int(i) for i in torch.unravel_index(worst, exact.shape)) if exact.dim() else ()
        )
        raise AssertionError(
            f"{what}: {int((~good).sum())} of {good.numel()} elements are out of bounds; at "
            f"{index} got {actual[index].item()!r} for {exact[index].item()!r}, "
            f"allowed error {allowed[index].item():.3g}"
        )


def assert_within_bounds(actual, expected, what="result"):
    """|error| <= rtol * |exact| + atol * scale, plus one subnormal step."""
    rtol, atol = TOLERANCES[actual.dtype]
    allowed = rtol * expected.exact.abs() + atol * expected.scale + smallest_positive(actual.dtype)
    assert_within(actual, expected.exact, allowed, what)


def assert_exponential_close(actual, exact, lambd):
    """Within CUDA's fast logarithm, one more rounding step in 16 bits, and never 0."""
    allowed = 1e-6 * (1 / lambd + exact)
    if actual.itemsize == 2:
        allowed += torch.finfo(actual.dtype).eps * exact + smallest_positive(actual.dtype)
    assert_within(actual, exact, allowed, "noise")
    assert (actual.cpu() > 0).all(), "noise must be above 0"


def bits(x):
    integers = {2: torch.int16, 4: torch.int32, 8: torch.int64}
    return x.detach().cpu().view(integers[x.itemsize])


def assert_same_bits(actual, expected, what="result"):
    assert actual.dtype == expected.dtype
    assert torch.equal(bits(actual), bits(expected)), f"{what} differs"
