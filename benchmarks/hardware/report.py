"""Tabulates the model's errors against Huawei's profiles."""

from __future__ import annotations

from collections.abc import Sequence

from ..modelled.pages import markdown
from ..modelled.tables import shape
from . import accuracy
from .predictions import Prediction


def table(fitted: Sequence[Prediction], blind: Sequence[Prediction]) -> str:
    rows = [
        (
            *(it.operator, it.chip, it.dtypes[0], "; ".join(map(shape, it.inputs)), it.cores),
            "blind" if each in blind else "held out" if it.is_held_out else "fitted",
            *(f"{it.median_us:.2f}", f"{each.modelled_us:.2f}", f"{each.error:+.0%}"),
        )
        for each in (*fitted, *blind)
        for it in [each.measured]
    ]
    headers = "Operator", "Chip", "Type", "Inputs", "Cores", "Use"
    return markdown(rows, *headers, "Measured µs", "Modelled µs", "Error")


def _figures(chosen: Sequence[Prediction]) -> list[str]:
    worst = max((each.error for each in chosen), key=abs)
    error, bias = accuracy.median_error(chosen), accuracy.bias(chosen)
    return [str(len(chosen)), f"{error:.0%}", f"{bias:+.0%}", f"{worst:+.0%}"]


def _by_band(name: str, every: Sequence[Prediction]) -> dict[str, Sequence[Prediction]]:
    bands = {f"{name}, {band}": accuracy.within(band, every) for band in accuracy.BANDS}
    return {name: every, **bands}


def summary(
    kernels: Sequence[Prediction], adds: Sequence[Prediction], blind: Sequence[Prediction]
) -> str:
    groups = {
        "The three kernels, fitted": [each for each in kernels if not each.measured.is_held_out],
        **_by_band("Held out", accuracy.held_out(kernels)),
        "A plain add, fitted": [each for each in adds if not each.measured.is_held_out],
        "A plain add, held out": accuracy.held_out(adds),
        **_by_band("Blind", blind),
    }
    rows = [[name, *_figures(group)] for name, group in groups.items()]
    return markdown(rows, "Modelled against measured", "Shapes", "Median error", "Bias", "Worst")
