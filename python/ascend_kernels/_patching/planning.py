"""Deciding what becomes of each layer. Nothing here changes one, or runs any of its code."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import nn

from ..integrations import _layers, _trl
from . import subclass, vendor
from .code import helpers, source
from .code.objects import ABSENT, is_a, member, peek, state_of
from .findings import Condition, Finding
from .fusion import Looks
from .fusions import FUSIONS
from .fusions.loss import HEAD, LOSS
from .layer import Layer
from .options import Options, full_name, package_of
from .plan import Plan, plan_of
from .rewriting import Rewriter
from .walk import children

_ALREADY = Finding("", "already patched", taken=False)
_BEHIND_TRL = Finding(
    HEAD, "calls that are not TRL's keep their logits; for those, patch before TRL", taken=False
)
_HAS_GATE = Condition("has_gate", lambda experts: peek(experts, "has_gate") is not False)


@dataclass
class Decision:
    layer: Any
    plan: Plan | None  # None if the layer goes on as it is.
    findings: list[Finding]

    def refuse(self, reason: str) -> None:
        # A kind without a refusal loses only a saving, which is not worth a line.
        worth_a_line = {fusion.kind for fusion in FUSIONS if fusion.refusal}
        theirs = [found for found in self.findings if found.is_vendors]
        kinds = worth_a_line - {found.kind for found in theirs}
        ours = [
            Finding(found.kind, reason, False) for found in self.findings if found.kind in kinds
        ]
        self.plan, self.findings = None, theirs + ours


class Planner:
    """It lasts for one call, so that no class outlives its model on our account."""

    def __init__(self) -> None:
        self.decisions: dict[int, Decision] = {}
        self._plans: dict[int, list[Plan]] = {}

    def _coming_plan(self, layer: object) -> Plan | None:
        decision = self.decisions.get(id(layer))
        return (decision.plan if decision else None) or plan_of(layer)

    def plan(self, layer: Any, options: Options, suits: Callable[[Plan], bool]) -> Plan:
        """A known plan that suits and that the layer agrees with, or else a new one."""
        cls, trusted = subclass.original_of(subclass.class_of(layer)), set[str]()

        def trusts(activation: Any) -> bool:
            if options.trusts(activation):
                trusted.add(full_name(activation))
            return full_name(activation) in trusted

        subject = Layer(layer, trusts, self._coming_plan)
        record = subclass.record_of(subclass.class_of(layer)) or subclass.existing(cls)
        plans = self._plans.setdefault(id(cls), list(record.plans.values()) if record else [])
        for plan in filter(suits, plans):
            if all(question(subject) == answer for question, answer in plan.answers.values()):
                return plan
        plan = Plan(options.kinds, answers=subject.answers, activations=trusted)
        rewriter = Rewriter(cls, subject, options.kinds)
        for name in ("forward", "__call__", _layers.EXPERTS_GATE):
            reading = rewriter.method(name)
            conditions = (_HAS_GATE,) if name == _layers.EXPERTS_GATE else ()
            plan.findings += [finding.under(conditions) for finding in reading.findings]
            plan.names |= set() if conditions else reading.names
            plan.obstacle = plan.obstacle or reading.obstacle
            if reading.rewrite:
                plan.methods[name] = reading.rewrite
        vars(subject).clear()  # The trees that were read form cycles, which must not hold a model.
        plans.append(plan)
        return plan

    def decide(self, layer: Any, options: Options) -> None:
        had, cls = plan_of(layer), subclass.class_of(layer)
        if had and not subclass.record_of(cls):  # Something has wrapped it since.
            self.decisions[id(layer)] = Decision(layer, None, [_ALREADY])
            return
        if had:
            options = options.after(had.kinds, had.activations)
        plan = self.plan(layer, options, lambda plan: plan.kinds == options.kinds)
        findings = [found for it in plan.findings if (found := it.in_layer(layer))]
        findings = [it for it in findings + _suspicions(layer, plan) if it.kind in options.kinds]
        is_taken = any(finding.taken for finding in findings)
        self.decisions[id(layer)] = decision = Decision(layer, plan if is_taken else None, findings)
        if not subclass.runs_class_forward(layer):
            state = state_of(layer)
            forward = state[_layers.held_forward(state) or ""]
            # TRL's trainers do not use the model's loss, so nothing is lost with it.
            unused = (LOSS, HEAD) if _trl.trl_forward(state) else ()
            decision.findings = [it for it in findings if not (it.is_vendors or it.kind in unused)]
            decision.findings += [
                it for it in vendor.called_by(forward) if it.kind in options.kinds
            ]
            decision.refuse(f"{vendor.home_of(forward)} has replaced its forward")
            if unused and HEAD in options.kinds and not (had and HEAD in had.kinds):
                decision.findings.append(_BEHIND_TRL)
        elif reason := findings and _refusal(layer, options, was_patched=bool(had)):
            decision.refuse(reason)
        elif had and is_taken and had.sources() == plan.sources():
            decision.findings = [_ALREADY, *(it for it in findings if it.is_vendors)]
        if had and HEAD in had.kinds ^ plan.kinds and LOSS in had.stored().kinds:
            # Whatever stands in the way now, a call may yet reach the plan, and must find this one.
            decision.plan = plan

    def keep_classes_whole(self) -> list[list[Decision]]:
        """The layers that change class. All of a class do, or none."""
        classes: dict[type, list[Decision]] = {}
        for decision in self.decisions.values():
            record = subclass.record_of(subclass.class_of(decision.layer))
            cls = record.original if record else subclass.class_of(decision.layer)
            classes.setdefault(cls, []).append(decision)
        moving = []
        for cls, alike in classes.items():
            planned = [it for it in alike if it.plan]
            plain = [it.layer for it in alike if subclass.class_of(it.layer) is cls]
            can_all_move = all(map(subclass.runs_class_forward, plain))
            if _layers.checkpoints_by_class(cls) and not can_all_move:
                for decision in planned:
                    decision.refuse(f"something has replaced the forward of another {cls.__name__}")
            elif planned:
                moving.append(alike)
        return moving


def _refusal(layer: Any, options: Options, was_patched: bool) -> str | None:
    cls = subclass.class_of(layer)
    original = subclass.original_of(cls)
    if cls is not original and not subclass.record_of(cls):
        return f"something has made it a {cls.__name__}; patch before wrapping it"
    if member(cls, _layers.EXPERTS_GATE) is not ABSENT:
        name = peek(peek(layer, "config"), _layers.EXPERTS_SETTING)
        if type(name) is str and name not in _layers.OPEN_EXPERTS and not _calls_gate(name):
            return f"{name} runs its experts"
    return None if was_patched else options.refusal(original) or subclass.refusal(original)


def _calls_gate(implementation: str) -> bool:
    """Whether that way of running experts leaves the gating to the layer."""
    function = source.wrapped_by(_layers.experts_forward(implementation))[-1]
    tree = helpers.definition(function)
    callees = [it.func for it in ast.walk(tree) if isinstance(it, ast.Call)] if tree else []
    return any(getattr(it, "attr", "") == _layers.EXPERTS_GATE for it in callees)


def _suspicions(layer: Any, plan: Plan) -> list[Finding]:
    """For each kind that the layer seems to have by its names, and that was not found in it."""
    if not is_a(layer, nn.Module):
        return []
    cls = subclass.original_of(subclass.class_of(layer))
    home = vendor.home_of(source.wrapped_by(member(cls, "forward"))[-1])
    is_foreign = home.partition(".")[0] not in map(package_of, cls.__mro__)
    remark = f"{home} has replaced its forward, and " * is_foreign
    titles = " ".join(type(child).__name__ for child in children(layer).values())
    looks = Looks(cls.__name__, titles, {*plan.names, *(children(layer) if is_foreign else ())})
    seen = {finding.kind for finding in plan.findings}
    return [
        fusion.left(remark + (plan.obstacle or fusion.refusal))
        for fusion in FUSIONS
        if fusion.kind not in seen and fusion.resembles(looks)
    ]
