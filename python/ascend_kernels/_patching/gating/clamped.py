"""Clamped gating, as in gpt-oss and DeepSeek-V4: finding it, and putting our calls in its place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..code.graph import Cut, Graph
from ..code.objects import UNKNOWN
from ..code.steps import Step
from ..code.syntax import dotted, load
from ..findings import Condition, Finding
from . import clamped_calls, formula, margins
from .clamped_calls import ACCEPTED, Form
from .formula import CLAMPS, Stretch
from .plain_calls import held
from .postponed import postpone
from .trial import probed
from .waiting import calls_child, maker_of

_NEAR_MISS = "its clamped gating is not our formula with one number as the limit, or shares a step"


@dataclass
class Site:
    stretch: Stretch
    form: Form


def match(graph: Graph) -> Iterator[Site]:
    for product in _products(graph):
        stretch = formula.proved(graph, formula.behind(graph, product))
        if stretch and _has_numbers(graph, stretch) and margins.has_one_dtype(graph, stretch):
            stretch = margins.grown(graph, stretch)
            if _can_wait(graph, stretch) and (form := probed(graph, stretch)).dtypes:
                yield Site(stretch, form)


def near_misses(graph: Graph) -> Iterator[str]:
    """For what is still there, once plain gatings have been taken too."""
    for product in _products(graph):
        stretch = formula.behind(graph, product)
        ops = [step.op for step in stretch.steps]
        makers = [graph.producer(name) for name in stretch.operands]
        ops += [op for it in makers if it for op in _ops_behind(graph, it)]
        if len(stretch.operands) > 1 and not {None, "sigmoid", "silu"}.isdisjoint(ops):
            yield _NEAR_MISS


def _ops_behind(graph: Graph, step: Step) -> list[str | None]:
    return [it.op for it in formula.behind(graph, step).steps]


def _products(graph: Graph) -> list[Step]:
    has_clamps = sum(step.op in CLAMPS for step in graph.steps) > 1
    return [step for step in graph.steps if step.op == "mul" and has_clamps]


def _interruptions(graph: Graph, stretch: Stretch, first: Step) -> list[Step]:
    others = [it for it in graph.between(first, stretch.steps[-1]) if it not in stretch.steps]
    return [step for step in others if step.op is None]


def _can_wait(graph: Graph, stretch: Stretch) -> bool:
    """Whether only children come between its steps, and settings such as `config.limit`.

    An activation that is skipped has no result, so no other code may ask even for its dtype.
    """
    steps = stretch.steps
    for step in steps[steps.index(stretch.called.step) : -1] if stretch.called else ():
        if step.name in graph.outputs or not set(steps).issuperset(graph.users(step.name)):
            return False
    others = _interruptions(graph, stretch, steps[0])
    return all(dotted(step.value) or calls_child(graph, step) for step in others)


def _has_numbers(graph: Graph, stretch: Stretch) -> bool:
    """A tensor in the place of one is left to the plain gating."""
    for name in stretch.settings:
        step = graph.producer(name)
        is_computed = step and (
            step.op not in (None, "read", "getitem") or calls_child(graph, step)
        )
        if is_computed or not graph.scope.ask(graph.origin(name), _may_be_number):
            return False
    roles = zip(stretch.numbers, ACCEPTED.values(), strict=True)
    return all(accepts(number) for number, accepts in roles if not isinstance(number, tuple))


def _may_be_number(value: Any) -> bool:
    return value is UNKNOWN or value is None or issubclass(type(value), int | float)


def replace(graph: Graph, site: Site) -> Finding:
    stretch, conditions = site.stretch, [*_conditions(graph, site.stretch)]
    values = {name: load(_hold(graph, stretch, name)) for name in stretch.leaves}
    steps, arguments, function = stretch.steps, [*values.values()], clamped_calls.gating(site.form)
    if called := stretch.called:
        function, arguments = postpone(graph, stretch, called, values, function)
        steps = [step for step in steps if step is not called.step]
        conditions.append(called.unhooked())
    graph.replace(Cut(steps[-1], [], steps), function, *arguments)
    return Finding("mlp", function.__name__, conditions=tuple(conditions))


def _hold(graph: Graph, stretch: Stretch, name: str) -> str:
    """The name of a leaf as its first reader saw it, if other code runs before the product."""
    first = next(step for step in stretch.steps if name in step.reads and step.op != "dtype")
    if first is stretch.steps[-1] or not _interruptions(graph, stretch, first):
        return name
    if (maker := maker_of(graph, name, stretch.steps, stretch.steps[-1])) is None:
        return name
    call = graph.scope.call(held, load(name), maker)
    step = Step([graph.scope.temporary()], call, first.line, "ours", [load(name)])
    graph.steps.insert(graph.steps.index(first), step)
    return step.name


def _conditions(graph: Graph, stretch: Stretch) -> Iterator[Condition]:
    for number, (title, accepts) in zip(stretch.numbers, ACCEPTED.items(), strict=True):
        if isinstance(number, tuple):
            read = graph.scope.reader(graph.origin(number[0]))

            def decide(layer: Any, read: Any = read, accepts: Any = accepts) -> bool | None:
                value = read(layer) if read else UNKNOWN
                return None if value is UNKNOWN else _may_be_number(value) and accepts(value)

            reason = f"the {title} of its clamped gating is not one that our operator takes"
            yield Condition(f"{title} is a number", decide, reason)
