"""What was found in a function: a computation that we took, or one that we left."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class Condition:
    """A test that must pass for some code to run.

    `decide` takes an instance, and gives None if only the call can tell. Where it fails, the report
    says `otherwise`, or else nothing.
    """

    test: str
    decide: Callable[[Any], bool | None] | None
    otherwise: str = ""


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str  # The operator that runs, or else the reason.
    taken: bool = True
    conditions: tuple[Condition, ...] = ()
    is_vendors: bool = False  # Somebody else has fused it.

    def under(self, conditions: tuple[Condition, ...]) -> Finding:
        return replace(self, conditions=(*conditions, *self.conditions))

    def in_layer(self, instance: object) -> Finding | None:
        """With only the conditions that this layer leaves open. None if it cannot come about."""
        undecided = []
        for condition in self.conditions:
            holds = condition.decide(instance) if condition.decide else None
            if holds is None:
                undecided.append(condition)
            elif not holds:
                reason = condition.otherwise
                return Finding(self.kind, reason, taken=False) if reason else None
        return replace(self, conditions=tuple(undecided))


def describe(findings: Iterable[Finding]) -> str:
    """The operators of each kind, with any condition that only the call can decide."""
    kinds: dict[str, list[Finding]] = {}
    for finding in findings:
        kinds.setdefault(finding.kind, []).append(finding)
    lines = []
    for found in kinds.values():
        tests = [[condition.test for condition in finding.conditions] for finding in found]
        shared = [test for test in tests[0] if all(test in other for other in tests)]
        text = " or ".join(dict.fromkeys(finding.text for finding in found))
        lines.append(f"{text}, if {' and '.join(dict.fromkeys(shared))}" if shared else text)
    return "; ".join(lines)
