"""What must be known for a gate to wait for its product: its activation, and who can reach it."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Collection
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType
from typing import Any

from ... import _private
from ...integrations._layers import can_skip
from .. import activations
from ..activations import Activation
from ..code.graph import Graph
from ..code.objects import is_module, state_of
from ..code.scope import Reader
from ..code.steps import CASTS, FRESH, VIEWS, Step
from ..code.syntax import names
from ..findings import Condition
from ..layer import Layer, finder

_FUNCTIONS = (FunctionType, BuiltinFunctionType)
_NO_ACTIVATION = re.compile("Norm|Drop|Identity|Pool")


@dataclass(frozen=True)
class Called:
    """An activation that is called, and not written out. `find` reads it from a layer."""

    step: Step
    callee: ast.expr
    argument: str
    activation: Activation
    find: Reader

    def unhooked(self) -> Condition:
        find = self.find

        def decide(layer: Any) -> bool:
            activation = find(layer)
            return not is_module(activation) or can_skip(activation, own_hooks_only=True)

        return Condition("", decide, "a hook on its activation needs the values that fusing skips")


def called_activation(graph: Graph, step: Step) -> Called | str | None:
    """The reason if it cannot be fused; None if it is no activation at all, as a projection is."""
    call = step.value
    if step.op or not isinstance(call, ast.Call) or len(call.args) != 1 or call.keywords:
        return None
    find = finder(graph, call.func)
    if find is None or not isinstance(call.args[0], ast.Name):
        return None
    verdict = graph.scope.subject.ask(step, lambda layer: _verdict(layer, find(layer.instance)))
    if isinstance(verdict, Activation):
        return Called(step, call.func, call.args[0].id, verdict, find)
    # Most of PyTorch's functions that are called by name are no activations.
    return None if names(graph.origin(call.func))[0] in ("torch", "F", "nn") else verdict


def _verdict(layer: Layer, activation: Any) -> Activation | str | None:
    origin = activation.func if type(activation) is functools.partial else activation
    if is_module(activation):
        origin, state = type(activation), state_of(activation)
        has_state = any(len(state.get(it, ())) for it in _private.MODULE_REGISTRIES)
        if has_state or _NO_ACTIVATION.search(origin.__name__):
            return None
    elif type(origin) not in _FUNCTIONS or origin.__module__ in ("math", "builtins"):
        return None
    if not layer.trusts(origin):
        return f"its activation, {origin.__name__}, is not from PyTorch, Transformers or Diffusers"
    known = activations.read(activation)
    return known or f"its activation, {origin.__name__}, is not plain SiLU or GELU"


def calls_child(graph: Graph, step: Step) -> bool:
    callee = graph.origin(getattr(step.value, "func", step.value))
    return graph.scope.ask(callee, is_module)


def maker_of(graph: Graph, name: str, readers: Collection[Step], product: Step) -> ast.expr | None:
    """What each call asks whether a child could overwrite a tensor. None if no child can."""
    source = _source(graph, name, readers, product)
    if source is None:
        return ast.Constant("unknown")
    return None if source.op else source.value.func  # type: ignore[attr-defined]


def _source(graph: Graph, name: str, readers: Collection[Step], product: Step) -> Step | None:
    """The step that made a tensor's memory, if no other code here gets a hold on it in time."""
    early = set(graph.steps[: graph.steps.index(product)])
    while (maker := graph.producer(name)) and not maker.unpacks:
        if any(
            step.op not in (*FRESH, "shape", "dtype")
            for step in early.intersection(graph.users(name)).difference(readers)
        ):
            return None
        if maker.op in (*FRESH, "ours") or (maker.op is None and calls_child(graph, maker)):
            return maker
        if maker.op not in VIEWS | CASTS:
            return None
        name, readers = graph.operands(maker, maker.op)[0], {maker}
    return None
