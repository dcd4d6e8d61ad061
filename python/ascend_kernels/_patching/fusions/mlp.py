"""`activation(gate) * up`, clamped or not, in an MLP, an expert, a gated norm or elsewhere."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .. import activations
from ..code.graph import Cut, Graph
from ..code.steps import CASTS, VIEWS, Step
from ..code.syntax import load
from ..findings import Finding
from ..fusion import Fusion, Looks
from ..gating import clamped, optional, packing
from ..gating.plain_calls import gating, postponing
from ..gating.waiting import Called, called_activation, calls_child, maker_of

_SPELLING = {"add", "mul", "div", "pow", "square", "sigmoid", "tanh", "erf"}
_GATES = re.compile(r"gate_up|up_gate|wi_0|w3$|w12$|\w*(swiglu|geglu)", re.IGNORECASE)
_GATED_CLASS = re.compile(r"\wGLU|Gated\w*(MLP|Mlp|Dense|Linear|Act)|Gating(MLP|Mlp)")


@dataclass
class _Site:
    steps: list[Step]  # The activation's. The last gives its result.
    gate: str
    product: Step
    up: str
    form: str
    called: Called | None = None


def _match(graph: Graph) -> Iterator[_Site | clamped.Site | str]:
    """Each is probed as it is found, so a clamped one that fails can still be a plain one."""
    yield from clamped.match(graph)
    yield from _match_plain(graph)
    yield from clamped.near_misses(graph)


def _match_plain(graph: Graph) -> Iterator[_Site | str]:
    for product in list(graph.steps):
        factors = graph.operands(product, "mul")
        is_plain = len(factors) == len(product.operands) == 2 and factors[0] != factors[1]
        for activated, up in (factors, factors[::-1]) if is_plain else ():
            step, other = graph.producer(activated), graph.producer(up)
            if step is None or (other and other.op == "read"):
                continue
            if site := _activation(graph, step, product, up):
                yield site if isinstance(site, str) else _obstacle(graph, site) or site
                if product.op == "ours":
                    break
    for step in graph.steps:
        may_activate = step.op in (None, "silu", "gelu")
        site = _activation(graph, step, step, "") if may_activate else None
        if isinstance(site, _Site) and _meets_product_later(graph, step):
            yield "other code separates its activation and its product"


def _activation(graph: Graph, step: Step, product: Step, up: str) -> _Site | str | None:
    """The reason if it cannot be fused; None if it is no activation at all, as a projection is."""
    if step.op in ("silu", "gelu", "mul"):
        for gate in _curve_inputs(graph, step):
            cut = graph.cut(step, [gate], {*_SPELLING, "silu", "gelu"})
            if cut and (form := activations.form_of(graph.function(cut))):
                return _Site(cut.steps, gate, product, up, form)
    called = called_activation(graph, step)
    if isinstance(called, Called):
        return _Site([step], called.argument, product, up, called.activation.form, called)
    return called


def _curve_inputs(graph: Graph, step: Step) -> list[str]:
    """What the gate could be, if this step ends an activation that is written out."""
    if step.op != "mul":
        return graph.operands(step, "silu", "gelu")[:1]
    found, has_curve = graph.inputs(step), False
    for name in found:
        if (maker := graph.producer(name)) and maker.op in _SPELLING:
            has_curve |= maker.op in ("sigmoid", "tanh", "erf")
            found += [it for it in graph.inputs(maker) if it not in found]
    return found if has_curve else []


def _obstacle(graph: Graph, site: _Site) -> str | None:
    """Why the activation cannot wait for the product."""
    inside = {*site.steps, site.product}
    for step in site.steps:
        if step.name in graph.outputs or not inside.issuperset(graph.users(step.name)):
            return "it uses the gate or its activation twice"
    calls = [step for step in graph.between(site.steps[-1], site.product) if step.op is None]
    if not all(calls_child(graph, step) for step in calls):
        return "other code, which could change the gate, runs before the product"
    return None


def _meets_product_later(graph: Graph, step: Step) -> bool:
    """Whether a value is multiplied after a cast or a view, or beyond this run of statements."""
    for user in graph.users(step.name):
        is_dropout = ast.unparse(graph.origin(getattr(user.value, "func", user.value))).endswith(
            "dropout"
        )
        if user.op in VIEWS | CASTS or is_dropout:
            multiplied = any(len(graph.operands(s, "mul")) == 2 for s in graph.users(user.name))
            if multiplied or _meets_product_later(graph, user):
                return True
    variables = {name for name, value in graph.kept.items() if graph.producer(value) is step}
    return bool(variables) and any(
        getattr(factor, "id", None) in variables
        for node in ast.walk(graph.scope.tree)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
        for factor in (node.left, node.right)
    )


def _replace(graph: Graph, site: _Site | clamped.Site) -> Iterator[Finding]:
    yield _replace_plain(graph, site) if isinstance(site, _Site) else clamped.replace(graph, site)


def _replace_plain(graph: Graph, site: _Site) -> Finding:
    step, form, called = site.steps[-1], site.form, site.called
    gate, dropped = load(site.gate), site.steps
    up_first = graph.operands(site.product, "mul")[0] == site.up
    must_wait = any(it.op is None for it in graph.between(step, site.product))
    inside = {*site.steps, site.product}
    halves = None if must_wait else packing.chunks(graph, site.gate, site.up, inside)
    maker = maker_of(graph, site.gate, site.steps, site.product) if must_wait else None
    if called or maker:
        # The check stays where the call was, so that hooks and random draws keep their order.
        callee = called.callee if called else ast.Constant(None)
        later = postponing(called.activation.checks if called else ())
        graph.replace(Cut(step, [], site.steps), later, callee, gate, *filter(None, [maker]))
        step.op, gate, dropped = None if called else "ours", load(step.name), []
    function = gating(form, up_first, *((halves.dim, halves.gate_first) if halves else ()))
    packed = [load(halves.packed)] if halves else []
    graph.replace(
        Cut(site.product, [], [*dropped, site.product]), function, gate, load(site.up), *packed
    )
    variant = {"silu": "", "tanh": ", tanh form", "none": ", erf form"}[form]
    conditions = (called.unhooked(),) if called else ()
    return Finding("mlp", function.__name__ + variant, conditions=conditions)


def _resembles(looks: Looks) -> bool:
    used = looks.names
    has_projections = "gate_proj" in used and ("up_proj" in used or "down_proj" in used)
    return has_projections or any(map(_GATES.match, used)) or looks.is_called(_GATED_CLASS)


FUSION: Fusion[_Site | clamped.Site, _Site | clamped.Site] = Fusion(
    kind="mlp",
    listed=3,
    order=3,
    match=_match,
    replace=_replace,
    across_branches=optional.join_clamps,
    subject="gated MLP",
    refusal="its gating is not `activation(gate) * up` with SiLU or GELU",
    resembles=_resembles,
    vendor=re.compile("npu_((clipped_)?swiglu|geglu|gelu_mul)"),
)
