"""What a patched layer holds: the rewritten copies of its methods."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from types import MethodType
from typing import Any, ClassVar

import torch

from .code.objects import ABSENT, member, state_of
from .findings import Finding

PLAN = "_ascend_kernels_plan"
HELD = "_ascend_kernels_held"
RECORD = "_ascend_kernels_record"
PICKLE_VERSION = 2


@dataclass(eq=False)
class Rewrite:
    """`function` stands in for `original`, for as long as `holds(instance)`."""

    original: Any
    function: Callable[..., Any]
    holds: Callable[[Any], bool]
    source: str
    # The helpers that it calls, each with a way to read what the call would reach in an instance.
    helpers: list[tuple[Callable[[Any], Any], Rewrite]]
    # The function of ours that gets its one argument first, if nothing else does.
    hands_input_to: str | None

    def sources(self) -> Iterator[str]:
        yield self.source
        for _, helper in self.helpers:
            yield from helper.sources()


def swapping(
    rewrites: list[Rewrite], otherwise: Callable[[Any], Any] = lambda callee: callee
) -> Callable[..., Any]:
    def patched(callee: Any, layer: Any = None) -> Any:
        """Our copy of a helper. One that has been replaced or changed since is called as it is."""
        is_bound = isinstance(callee, MethodType)
        function, layer = (callee.__func__, callee.__self__) if is_bound else (callee, layer)
        for ours in rewrites:
            if function is ours.original and ours.holds(layer):
                if not is_bound:
                    return ours.function
                if torch.compiler.is_dynamo_compiling():  # It cannot make a method.
                    return functools.partial(ours.function, layer)
                return MethodType(ours.function, layer)
        return otherwise(callee)

    return patched


def finishing(index: int, finish: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """For a helper that is not our copy, and so cannot take the postponed argument at `index`."""

    def call(callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        return callee(*args[:index], finish(args[index]), *args[index + 1 :], **kwargs)

    return lambda callee: functools.partial(call, callee)


@dataclass(frozen=True)
class StoredPlan:
    """What a pickle keeps of a plan. The library that loads it may compute something else."""

    kinds: tuple[str, ...]
    activations: tuple[str, ...] | None  # The ones that were trusted. None stands for any.
    methods: ClassVar[dict[str, Rewrite]] = {}


@dataclass(eq=False)
class Plan:
    """Layers that give the same `answers` share one, and so share their compiled code."""

    kinds: frozenset[str]
    methods: dict[str, Rewrite] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    answers: dict[Hashable, tuple[Callable[[Any], object], object]] = field(default_factory=dict)
    activations: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    obstacle: str | None = None

    def sources(self) -> list[str]:
        return [source for method in self.methods.values() for source in method.sources()]

    def stored(self) -> StoredPlan:
        taken = {finding.kind for finding in self.findings if finding.taken}
        return StoredPlan(tuple(sorted(taken)), tuple(sorted(self.activations)))

    def __deepcopy__(self, memo: object) -> Plan:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        from . import _restore_plan

        return _restore_plan, (PICKLE_VERSION, self.stored().kinds, self.stored().activations)


def plan_of(layer: object) -> Plan | None:
    plan = state_of(layer).get(PLAN)
    return plan if type(plan) is Plan and member(type(layer), RECORD) is not ABSENT else None


def unpatched_class(cls: Any) -> Any:
    """The class that ours was made from, if ours still stands for that one's forward. Else cls."""
    record = getattr(cls, RECORD, None)
    is_ours = record is not None and cls is record.subclass
    return record.original if is_ours and cls.forward is record.members["forward"] else cls  # type: ignore[union-attr]


def running_forward(module: Any) -> Rewrite | None:
    """The rewritten forward, if the forward of the module's class would go straight to it."""
    plan, cls = getattr(module, PLAN, None), type(module)
    ours = None if plan is None else plan.methods.get("forward")
    if ours is None:
        return None
    # Something may have wrapped its class, or replaced the forward in ours or in the original.
    if (original := unpatched_class(cls)) is cls:
        return None
    held = module.__dict__.get(HELD) if "forward" in module.__dict__ else None
    current = original.forward if held is None else held.function
    return ours if current is ours.original and ours.holds(module) else None
