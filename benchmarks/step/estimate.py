"""Adds up the costs of a step, and carries their errors into its time and into ratios."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .prices import Cost, price
from .steps import Step, Way, record

_record = functools.cache(record)


class Item(NamedTuple):
    """All the calls of one operator on one set of shapes."""

    part: str
    operator: str
    calls: int
    cost: Cost

    @property
    def ms(self) -> float:
        return self.calls * self.cost.us / 1000


class Range(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Estimate:
    items: list[Item]
    peak_bytes: int

    @functools.cached_property
    def ms(self) -> float:
        return sum(item.ms for item in self.items)

    def ms_in(self, part: str) -> float:
        return sum(item.ms for item in self.items if item.part == part)

    @functools.cached_property
    def errors_ms(self) -> dict[str, float]:
        """How far each source of costs may move the time. Errors never average out over calls."""
        errors: dict[str, float] = defaultdict(float)
        for item in self.items:
            errors[item.cost.source] += item.ms * item.cost.margin
        return dict(errors)

    def ms_if(self, signs: Mapping[str, int]) -> float:
        return self.ms + sum(signs[source] * error for source, error in self.errors_ms.items())


def estimate(step: Step, way: Way, *, by_bytes: bool = False) -> Estimate:
    trace, weight_bytes = _record(step, way)
    items = [
        Item(part, call.name, calls, cost)
        for (part, call), calls in trace.counts.items()
        for cost in price(call, by_bytes)
    ]
    return Estimate(items, weight_bytes + trace.peak_bytes)


def speedup(theirs: Estimate, ours: Estimate) -> Range:
    """Its ends are the worst and the best case. A source errs the same way in both steps."""
    sources = list(theirs.errors_ms | ours.errors_ms)
    corners = itertools.product((-1, 1), repeat=len(sources))
    cases = [dict(zip(sources, signs, strict=True)) for signs in corners]
    ratios = [theirs.ms_if(signs) / ours.ms_if(signs) for signs in cases]
    return Range(theirs.ms / ours.ms, min(ratios), max(ratios))
