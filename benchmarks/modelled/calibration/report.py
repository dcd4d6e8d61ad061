"""Runs the published rows and tabulates the errors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from tabulate import tabulate

from .published import Row

AIM = 0.10
_JUDGED = ("task", "vector")
_FIGURES = (*_JUDGED, "load", "store")


@dataclass(frozen=True)
class Comparison:
    row: Row
    modelled: dict[str, float]  # Of the figures that are published.

    def error(self, figure: str) -> float:
        published: float = getattr(self.row, figure)
        return self.modelled[figure] / published - 1

    def errors(self, figures: Sequence[str] = _JUDGED) -> list[float]:
        return [self.error(figure) for figure in figures if figure in self.modelled]


def compare(row: Row) -> Comparison:
    launch = row.workload(row.chip, row.cores)
    times = zip(_FIGURES, (launch.time_us, *launch._timing.pipe_us[1:]), strict=True)
    return Comparison(row, {name: time for name, time in times if getattr(row, name) is not None})


def _cell(comparison: Comparison, figure: str) -> str:
    if figure not in comparison.modelled:
        return ""
    error = f"{comparison.error(figure):+.1%}"
    if figure not in _JUDGED:
        return error
    return f"{comparison.modelled[figure]:.4g} / {getattr(comparison.row, figure):.4g} ({error})"


def table(comparisons: Sequence[Comparison]) -> str:
    return tabulate(
        [
            [each.row.name, "fitted" if each.row.fitted else "held out"]
            + [_cell(each, figure) for figure in _FIGURES]
            for each in comparisons
        ],
        headers=[
            *("Chip, cores and kernel", "Use"),
            *("Task µs, modelled / published", "Vector µs, modelled / published"),
            *("Load pipe", "Store pipe"),
        ],
        tablefmt="github",
        disable_numparse=True,
    )


def summary(comparisons: Sequence[Comparison]) -> str:
    lines = []
    for fitted in (True, False):
        for figure in _JUDGED:
            group = [each for each in comparisons if each.row.fitted == fitted]
            if errors := [abs(error) for each in group for error in each.errors([figure])]:
                within = sum(error <= AIM for error in errors)
                label = f"{figure.capitalize()} time, {'fitted' if fitted else 'held out'}"
                lines.append([label, f"{within} of {len(errors)}", mean(errors), max(errors)])
    headers = ["Modelled against published", f"Within {AIM:.0%}", "Mean error", "Worst error"]
    return tabulate(lines, headers=headers, tablefmt="github", floatfmt=".1%")
