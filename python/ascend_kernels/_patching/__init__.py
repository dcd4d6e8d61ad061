"""`patch`: switch a loaded Transformers or Diffusers model to our operators.

Each layer gets a plan: its own source, in which each computation that is known to be one of ours
has become a call. Everything else, every call of a child included, stays as written and in its
order. The layer moves to a subclass of its class, which follows the plan while it still holds.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any

from torch import nn

from ..integrations import _trl
from ..integrations._layers import remarks_on
from . import pickles, subclass, walk
from .code.objects import is_a, state_of
from .fusions import KINDS
from .fusions.loss import LOSS
from .options import Options
from .plan import Plan, StoredPlan, plan_of
from .planning import Decision, Planner
from .report import PatchReport

__all__ = ["patch"]


def patch(
    model: Any,
    *,
    kinds: str | Iterable[str] = KINDS,
    include: bool | type | Iterable[type] = False,
    keep_logits: bool = True,
) -> PatchReport:
    """Make `model` use our operators, in place, wherever they compute the same.

    Args:
        model: a module, or a Transformers or TRL trainer or a pipeline, for every model in it.
        kinds: the kinds of fusion to make. The default has them all.
        include: classes to patch besides those of Transformers and Diffusers. True takes every
            class, as a `trust_remote_code` model needs.
        keep_logits: with False, a call with labels in training mode fuses the head into the loss,
            and returns `logits=None`. Every other call still has its logits.

    Returns a report of the modules changed and of those left, with reasons. Its `undo()` restores
    the model. Patching a second time changes nothing.

    Example:
        >>> patch(torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.RMSNorm(8))).changed
        {'1': 'rms_norm'}
    """
    modules, options = walk.named_modules(model), Options.checked(kinds, include, keep_logits)
    planner = Planner()
    # Children first, because a layer may hand work to a child that is patched.
    for module in reversed(modules.values()):
        for layer in walk.parts(module):
            planner.decide(layer, options)
    moving = planner.keep_classes_whole()
    report = PatchReport(model)
    for name, module in modules.items():
        decisions = [planner.decisions[id(layer)] for layer in walk.parts(module)]
        report._add(name, [finding for decision in decisions for finding in decision.findings])
    if not is_a(model, nn.Module):
        report.left |= remarks_on(state_of(model))
    with ExitStack() as rollback:
        if LOSS in options.kinds:
            report._extend(*_trl.install(model, modules, rollback))
        _carry_out(moving, rollback)
        rollback.pop_all()
    return report


def _carry_out(moving: list[list[Decision]], rollback: ExitStack) -> None:
    """If anything raises, `rollback` takes every layer back."""
    for alike in moving:
        classes = [subclass.class_of(decision.layer) for decision in alike]
        record = next(filter(None, map(subclass.record_of, classes)), None)
        record = record or subclass.existing(classes[0]) or subclass.create(classes[0])
        for decision, cls in zip(alike, classes, strict=True):
            had = plan_of(decision.layer)
            plan = record.take(decision.plan) if decision.plan else had
            subclass.move(decision.layer, record.subclass, plan)
            rollback.callback(subclass.move, decision.layer, cls, had)


# Pickles name the functions below, so each must stay. The first three are format 2.
def _restore_class(version: int, cls: type, known: int | None = None) -> subclass.Record | None:
    pickles.check_version(version)
    return pickles.record_for(cls, known)


def _restore_plan(version: int, kinds: tuple[str, ...], activations: tuple[str, ...]) -> StoredPlan:
    pickles.check_version(version)
    return StoredPlan(kinds, activations)


def _restore_layer(
    record: subclass.Record | None,
    plan: Plan | StoredPlan | None,
    has_state: bool,
    make: Callable[..., Any] | None,
    arguments: tuple[Any, ...],
) -> Any:
    """`make` and `arguments` are how the layer's own class has an instance made."""
    layer = pickles.adopt((make or arguments[0].__new__)(*arguments), record, plan)
    if not has_state:
        pickles.resume(layer)
    return layer


def _restore(version: int, cls: type, kinds: list[str]) -> Any:
    """Format 1."""
    record = _restore_class(version, cls)
    return pickles.adopt(object.__new__(cls), record, StoredPlan(tuple(kinds), None))


def _unpickle(cls: type, kind: str) -> Any:
    """From before the format had a version."""
    return _restore(1, cls, ["rotary" if kind == "rotary" else "mlp"])
