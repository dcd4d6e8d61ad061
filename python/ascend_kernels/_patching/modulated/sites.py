"""Finding each LayerNorm in a run of statements that has something to be fused with."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from torch import nn

from ..casts import before_widening, cast_of, through_casts
from ..code.graph import Cut, Graph
from ..code.objects import is_a
from ..code.scope import Reader
from ..code.steps import Step
from ..code.syntax import load, names
from ..findings import Finding
from . import children
from .children import Norm
from .normed import layer_norm_later, settled
from .uses import Modulation, uses_of

KIND = "modulation"
APART = "other code reads its LayerNorm's result, or runs before the modulation"
_PARAMETERS = ("input", "normalized_shape", "weight", "bias", "eps")


@dataclass
class Handover:
    """A call of a helper that modulates. `swap` gives the copy that takes a postponed norm."""

    call: Step
    swap: Callable[..., Any]
    findings: list[Finding]


@dataclass
class Site:
    """`postpone` rewrites the norm's step. `find` reads the norm from a layer, if it is a child."""

    modulations: list[Modulation] = field(default_factory=list)
    handover: Handover | None = None
    postpone: Callable[[], None] = lambda: None
    find: Reader | None = None


def match(graph: Graph) -> Iterator[Site | str]:
    for step in list(graph.steps):
        call: Any = step.value
        has_input = isinstance(call, ast.Call) and [*map(type, call.args[:1])] == [ast.Name]
        if not has_input or ast.Starred in map(type, call.args):
            continue
        if step.op == "layer_norm":
            prepare = _function
        elif step.op is not None or len(call.args) != 1 or call.keywords:
            continue
        elif hasattr(graph.scope.constants.get(getattr(call.func, "id", "")), "find_norm"):
            prepare = _carried
        elif graph.scope.ask(graph.origin(call.func), children.may_be_norm):
            prepare = _child
        else:
            continue
        casts: list[Step] = []
        x = before_widening(graph, call.args[0].id, step, casts)
        if isinstance(site := _uses(graph, step, is_widened=bool(casts)), Site):
            site = prepare(graph, Cut(step, [x], [*reversed(casts), step]), site) or site
        if site:
            yield site


def _uses(graph: Graph, norm: Step, is_widened: bool) -> Site | str | None:
    uses = uses_of(graph, norm)
    is_kept = not set(uses.carriers).isdisjoint(graph.outputs)
    if uses.modulations:
        return APART if uses.others or is_kept else Site(uses.modulations)
    if (
        len(uses.others) == 1
        and not is_kept
        and (helper := _helper(graph, uses.others[0], uses.carriers))
    ):
        return Site(handover=helper)
    last = through_casts(graph, norm)[-1]
    cast = cast_of(graph, last)
    return Site([Modulation(cast[0], [last], last)]) if is_widened and cast else None


def _helper(graph: Graph, step: Step, carriers: list[str]) -> Handover | None:
    call = step.value
    if step.op not in (None, "helper") or not isinstance(call, ast.Call):
        return None
    if ast.Starred in map(type, call.args):
        return None
    places = [n for n, it in enumerate(call.args) if getattr(it, "id", "") in carriers]
    rest = [it for n, it in enumerate(call.args) if n not in places[:1]]
    if not places or not set(carriers).isdisjoint(names(call.func, *rest, *call.keywords)):
        return None
    found = graph.scope.hand_over(graph.origin(call.func), places[0], settled)
    is_taken = found and any(it.taken and it.kind == KIND for it in found[1])
    return Handover(step, *found) if found and is_taken else None


def _calls_before(graph: Graph, norm: Step, site: Site) -> list[Step]:
    """The code that we do not know, between the norm and the last step that waits for it."""
    ends = [site.handover.call] if site.handover else [it.root for it in site.modulations]
    return [it for it in graph.between(norm, max(ends, key=graph.steps.index)) if it.op is None]


def _function(graph: Graph, cut: Cut, site: Site) -> str | None:
    """Each of these three completes the site, or says why it cannot."""
    call: Any = cut.root.value
    given = dict(zip(_PARAMETERS, call.args, strict=False)) | {
        k.arg: k.value for k in call.keywords
    }
    if len(given) != len(call.args) + len(call.keywords) or not given.keys() <= set(_PARAMETERS):
        return children.UNKNOWN_FORM
    if len(getattr(given.get("normalized_shape"), "elts", ())) > 1:
        return children.UNKNOWN_FORM
    settings = [
        given.get(it, ast.Constant(1e-5 if it == "eps" else None)) for it in _PARAMETERS[1:]
    ]
    arguments = load(cut.leaves[0]), ast.Constant(len(cut.steps) > 1), *settings
    site.postpone = lambda: graph.replace(cut, layer_norm_later, *arguments)
    return APART if _calls_before(graph, cut.root, site) else None


def _carried(graph: Graph, cut: Cut, site: Site) -> str | None:
    call: Any = cut.root.value
    site.find = vars(graph.scope.constants[call.func.id])["find_norm"]
    site.postpone = lambda: graph.skip(cut.root, call.args[0])
    return APART if _calls_before(graph, cut.root, site) else None


def _child(graph: Graph, cut: Cut, site: Site) -> str | None:
    callee = cut.root.value.func  # type: ignore[attr-defined]
    scope = graph.scope
    site.find, norm = scope.reader(graph.origin(callee)), children.read(scope, graph.origin(callee))
    if isinstance(norm, str):
        return norm
    calls = _calls_before(graph, cut.root, site)
    called_next = [graph.origin(getattr(it.value, "func", it.value)) for it in calls]
    others: list[Norm | None] = []
    for other in called_next:
        if scope.ask(other, children.may_be_norm):
            if isinstance(found := children.read(scope, other), str):
                return APART
            others.append(found)
        elif scope.ask(other, _is_linear):
            others.append(None)
        else:
            return APART
    function = children.postponing(norm, len(cut.steps) > 1, tuple(others))

    def postpone() -> None:
        graph.replace(cut, function, callee, load(cut.leaves[0]), *called_next)
        cut.root.op = None  # It calls the child if that has a hook.

    site.postpone = postpone
    return None


def _is_linear(child: object) -> bool:
    return is_a(child, nn.Module) and "Linear" in type(child).__name__
