"""Tabulates the model's errors against Huawei's profiles."""

from __future__ import annotations

from collections.abc import Sequence

from ..modelled.pages import markdown
from ..modelled.tables import shape
from . import accuracy
from .predictions import Prediction


def table(every: Sequence[Prediction]) -> str:
    rows = [
        (
            *(it.operator, it.chip, it.dtypes[0], "; ".join(map(shape, it.inputs)), it.cores),
            "held out" if it.is_held_out else "fitted",
            *(f"{it.median_us:.2f}", f"{each.modelled_us:.2f}", f"{each.error:+.0%}"),
        )
        for each in every
        for it in [each.measured]
    ]
    headers = "Operator", "Chip", "Type", "Inputs", "Cores", "Use"
    return markdown(rows, *headers, "Measured µs", "Modelled µs", "Error")


def _figures(chosen: Sequence[Prediction]) -> list[str]:
    worst = max((each.error for each in chosen), key=abs)
    error, bias = accuracy.median_error(chosen), accuracy.bias(chosen)
    return [str(len(chosen)), f"{error:.0%}", f"{bias:+.0%}", f"{worst:+.0%}"]


def summary(vendors: Sequence[Prediction], adds: Sequence[Prediction]) -> str:
    groups = {
        "RmsNorm, AddRmsNorm and SwiGlu": vendors,
        **{f"Those {band}": accuracy.within(band, vendors) for band in accuracy.BANDS},
        "A plain add, for Add and Mul": adds,
    }
    rows = []
    for name, group in groups.items():
        fitted = [each for each in group if not each.measured.is_held_out]
        pairs = zip(_figures(accuracy.held_out(group)), _figures(fitted), strict=True)
        rows.append([name, *(f"{held} ({fit})" for held, fit in pairs)])
    return markdown(rows, "Held out (fitted)", "Shapes", "Median error", "Bias", "Worst")
