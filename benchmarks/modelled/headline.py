"""The README's table: a few large cases, in float32 and bfloat16 side by side."""

from __future__ import annotations

from collections.abc import Sequence

from tabulate import tabulate

from .cases import PARITY
from .outcomes import Outcome
from .vendor import peers

_OPERATORS = (
    *("cross_entropy", "layer_norm", "rms_norm", "add_rms_norm"),
    *("swiglu", "rotary_qk", "rotary_mul"),
    *("geglu", "geglu_grad", "erf", "add_relu", "exponential_"),
)


def _speedup(speedup: float | None) -> str:
    if speedup is None:
        return "\N{EN DASH}"
    return "parity" if abs(speedup - 1) <= PARITY else f"{speedup:.2f}\N{MULTIPLICATION SIGN}"


def _row(operator: str, outcomes: Sequence[Outcome]) -> list[str]:
    by_type = {
        each.case.dtype: each
        for each in outcomes
        if each.case.label == operator and each.case.chip == peers.chip_of(each.case.record)
    }
    pair = by_type["f32"], by_type["bf16"]
    chip = pair[0].case.chip
    return [
        f"`{operator}`" + ("" if chip == "910B" else f", on the {chip} (unvalidated)"),
        " / ".join(f"{each.run.sustained_us:.0f}" for each in pair),
        " / ".join(f"{each.floor_ratio:.2f}" for each in pair),
        " / ".join(_speedup(each.speedup) for each in pair),
    ]


def table(outcomes: Sequence[Outcome]) -> str:
    """Takes the outcomes of the section "large"."""
    headers = (
        "float32 / bfloat16",
        "Sustained µs",
        "Time over a plain copy's",
        "Speed over the vendor's",
    )
    rows = [_row(operator, outcomes) for operator in _OPERATORS]
    return tabulate(rows, headers=headers, tablefmt="github", disable_numparse=True)
