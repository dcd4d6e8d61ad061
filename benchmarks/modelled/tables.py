"""Outcomes as Markdown. Each table is followed by the model's error."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence

from ..hardware.accuracy import caveat
from .outcomes import Outcome
from .pages import markdown
from .parity import Speedup

ABSENT = "\N{EN DASH}"


def time(time_us: float | None) -> str:
    return ABSENT if time_us is None else f"{time_us:.{1 if time_us < 20 else 0}f}"


def shape(sizes: Iterable[int]) -> str:
    return "x".join(map(str, sizes))


def _speedup(outcome: Outcome) -> str:
    if outcome.speedup is None:
        return ABSENT
    return str(Speedup(outcome.speedup, sum(outcome.bytes_moved)))


_COLUMNS: dict[str, Callable[[Outcome], str]] = {
    "Type": lambda each: each.case.dtype,
    "Chip": lambda each: each.case.chip,
    "First argument": lambda each: shape(each.shape),
    "Modelled µs": lambda each: time(each.run.sustained_us),
    "Vendor µs": lambda each: time(each.vendor_us),
    "Copy µs": lambda each: time(each.floor_us),
    "Time over a copy's": lambda each: f"{each.floor_ratio:.2f}",
    "Speed over the vendor's": _speedup,
    "Vector µs": lambda each: time(sum(launch.pipe_us.vector for launch in each.run.launches)),
    "Bound by": lambda each: max(each.run.launches, key=lambda it: it.sustained_us).bound_by,
}


def with_caveat(rows: Sequence[Mapping[str, str]], chips: Iterable[str], note: str = "") -> str:
    """A column that has nothing in any row is left out."""
    filled = [column for column in rows[0] if any(row[column] != ABSENT for row in rows)]
    cells = [[row[column] for column in filled] for row in rows]
    below = textwrap.fill(f"{note} {caveat(chips)}".strip(), 100)
    return f"{markdown(cells, *filled)}\n\n{below}"


def table(outcomes: Sequence[Outcome], columns: Iterable[str] = tuple(_COLUMNS)) -> str:
    rows = [
        {"Operator": each.case.label} | {name: _COLUMNS[name](each) for name in columns}
        for each in outcomes
    ]
    return with_caveat(rows, (each.case.chip for each in outcomes))


def _by_operator(
    outcomes: Sequence[Outcome], name: Callable[[Outcome], str]
) -> dict[str, list[Outcome]]:
    return {key: [it for it in outcomes if name(it) == key] for key in map(name, outcomes)}


def side_by_side(heading: str, outcomes: Sequence[Outcome], note: str = "") -> str:
    """The cases of one workload on one chip share a row. `heading` says how they differ."""

    def name(outcome: Outcome) -> str:
        case = outcome.case
        return case.record.title(case.workload) + ("" if case.chip == "910B" else f", {case.chip}")

    def cell(column: str, group: Sequence[Outcome]) -> str:
        parts = [_COLUMNS[column](each) for each in group]
        return ABSENT if set(parts) == {ABSENT} else " / ".join(parts)

    columns = "Modelled µs", "Time over a copy's", "Speed over the vendor's"
    rows = [
        {heading: operator} | {column: cell(column, group) for column in columns}
        for operator, group in _by_operator(outcomes, name).items()
    ]
    return with_caveat(rows, (each.case.chip for each in outcomes), note)


def by_chip(outcomes: Sequence[Outcome]) -> str:
    chips = dict.fromkeys((each.case.chip for each in outcomes), ABSENT)
    rows = [
        {"Modelled µs (over a copy's)": operator}
        | chips
        | {it.case.chip: f"{time(it.run.sustained_us)} ({it.floor_ratio:.2f})" for it in group}
        for operator, group in _by_operator(outcomes, lambda each: each.case.label).items()
    ]
    return with_caveat(rows, chips)
