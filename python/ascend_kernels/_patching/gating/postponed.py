"""A clamped gating that calls its activation, which a hook or a replacement may need to run."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from typing import Any

from torch import nn

from ...integrations._layers import can_skip
from .. import watched
from ..activations import FORMS
from ..code.graph import Cut, Graph
from ..code.steps import Step
from ..code.syntax import load
from ..guards import dtype_of
from .formula import Stretch
from .plain_calls import DTYPES
from .waiting import Called

_Function = Callable[..., Any]


def postpone(
    graph: Graph, stretch: Stretch, called: Called, values: dict[str, ast.Name], fused: _Function
) -> tuple[_Function, list[ast.Name]]:
    """Leaves a check where the activation was called, so that its hooks keep their order.

    If it must run after all, so do the steps up to it, and the product is made from their results.
    This gives the function that then stands for the product, and its arguments.
    """
    leaves, cut = stretch.leaves, stretch.steps.index(called.step) + 1
    early, late = stretch.steps[:cut], stretch.steps[cut:]
    given = [name for name in leaves if any(name in step.reads for step in early)]
    rest, callee = [it for it in leaves if it not in given], graph.scope.variables(called.callee)
    start = _every_result(graph, early, [*callee, *given])
    finish = _every_result(graph, late, [*_made(early), *leaves])
    whole = functools.partial(_every_result(graph, stretch.steps, callee + leaves), FORMS["silu"])
    later = _postponing(called.activation.checks, start)
    graph.replace(Cut(called.step, [], []), later, called.callee, *(values[it] for it in given))
    called.step.op = None
    order = tuple(map([*given, *rest].index, leaves))
    function = _resuming(fused, finish, whole, order, len(stretch.operands))
    return function, [load(called.step.name), *(values[name] for name in rest)]


def _made(steps: list[Step]) -> list[str]:
    return [name for step in steps for name in step.targets]


def _every_result(graph: Graph, steps: list[Step], parameters: list[str]) -> _Function:
    results = ast.Tuple([*map(load, _made(steps))], ast.Load())
    last = Step([graph.scope.temporary()], results, steps[-1].line)
    return graph.function(Cut(last, parameters, [*steps, last]))


class _Pending:
    """The leaves so far. If the activation has run after all, also the results of those steps."""

    def __init__(
        self, leaves: tuple[Any, ...], results: Any = None, aside: watched.Aside | None = None
    ) -> None:
        self.leaves, self.results, self.aside = leaves, results, aside


def _postponing(
    checks: tuple[Callable[[Any], bool], ...], start: Callable[..., Any]
) -> Callable[..., Any]:
    def activate_later(activation: Any, *leaves: Any) -> _Pending:
        """Runs nothing, if this is the activation that was read and nobody needs to see it run."""
        for check in checks:
            if not check(activation):
                return _Pending(leaves, start(activation, *leaves))
        if dtype_of(leaves[0]) not in DTYPES:
            return _Pending(leaves, start(activation, *leaves))
        if not isinstance(activation, nn.Module) or can_skip(activation):
            return _Pending(leaves)
        if not watched.may_be_recomputed():
            return _Pending(leaves, start(activation, *leaves))
        with (aside := watched.Aside()).saving():
            return _Pending(leaves, start(activation, *leaves), aside)

    return activate_later


def _resuming(
    fused: _Function, finish: _Function, whole: _Function, order: tuple[int, ...], operands: int
) -> _Function:
    def gated(pending: _Pending, *rest: Any) -> Any:
        given = (*pending.leaves, *rest)
        leaves = [given[place] for place in order]
        if pending.results is None:
            return fused(*leaves)
        if pending.aside is None:
            return finish(*pending.results, *leaves)[-1]
        return beside(pending.aside, pending.results, leaves[:operands], leaves[operands:])

    def beside(aside: watched.Aside, early: Any, tensors: list[Any], settings: list[Any]) -> Any:
        with aside.saving():
            *late, y = finish(*early, *tensors, *settings)
        # The checkpoint sees what its other pass would save, if that has no hook.
        ours = fused(*tensors, *settings)
        if ours.dtype is tensors[0].dtype and (saved := watched.saved_by(ours)):

            def remake(*given: Any) -> Any:
                return *given, *whole(*given, *settings)[:-1]

            aside.release_results([*tensors, *early, *late], remake, tensors, saved)
        return y

    gated.__name__ = fused.__name__
    return gated
