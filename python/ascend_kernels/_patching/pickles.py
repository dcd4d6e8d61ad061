"""Patching a layer again as it is loaded, with what the original took and no more."""

from __future__ import annotations

from typing import Any

from . import subclass
from .options import Options
from .plan import PICKLE_VERSION, PLAN, Plan, StoredPlan
from .planning import Planner


def check_version(version: int) -> None:
    if not 1 <= version <= PICKLE_VERSION:
        raise ValueError(
            f"this model was patched in format {version}, and this release of ascend_kernels reads"
            f" formats up to {PICKLE_VERSION}"
        )


def record_for(cls: type, known: int | None) -> subclass.Record | None:
    return subclass.existing(cls, known) or (
        None if subclass.refusal(cls) else subclass.create(cls)
    )


def adopt(layer: Any, record: subclass.Record | None, plan: Plan | StoredPlan | None) -> Any:
    """Moves a layer that has no state yet. Its `__setstate__` then calls `resume`."""
    if record:
        object.__setattr__(layer, "__class__", record.subclass)
        if plan:
            vars(layer)[PLAN] = plan
    return layer


def resume(layer: Any) -> None:
    """Turns a stored plan into one that runs."""
    stored, record = vars(layer).get(PLAN), subclass.record_of(type(layer))
    if not isinstance(stored, StoredPlan):
        return
    del vars(layer)[PLAN]
    if record is None:
        return
    trusted = stored.activations
    options = Options(frozenset(stored.kinds), trusted is None, frozenset(trusted or ()))
    plan = Planner().plan(
        layer,
        options,
        lambda it: stored == it.stored() or (trusted is None and it.kinds == options.kinds),
    )
    if plan.methods:
        vars(layer)[PLAN] = record.take(plan)
