"""What a run of statements does with a LayerNorm's result."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from ..casts import before_widening, cast_of, only_user, through_casts
from ..code.graph import Graph
from ..code.steps import METADATA, Step
from ..code.syntax import literal


@dataclass
class Modulation:
    """`steps` make `normed * (1 + scale) + shift`. `root` is the one that gives the result.

    `views` are those that the code takes of `1 + scale`, in their order.
    """

    normed: str
    steps: list[Step]
    root: Step
    scale: str | None = None
    shift: str | None = None
    views: list[Step] = field(default_factory=list)


@dataclass
class Uses:
    """`carriers` has the result and its casts, slices and reshapes. `others` has all the rest."""

    carriers: list[str]
    modulations: list[Modulation] = field(default_factory=list)
    others: list[Step] = field(default_factory=list)


def uses_of(graph: Graph, norm: Step) -> Uses:
    uses = Uses([norm.name])
    for name in uses.carriers:
        for step in graph.users(name):
            if step.op in METADATA or any(step in it.steps for it in uses.modulations):
                continue
            if _carries(graph, step, name):
                uses.carriers.append(step.name)
            elif found := _modulation(graph, norm, step, name):
                uses.modulations.append(found)
            else:
                uses.others.append(step)
    # Each step may take the result in one form only, as the others are not tensors.
    groups = [[it] for it in graph.steps if it.name in uses.carriers[1:]]
    for steps in groups + [it.steps for it in uses.modulations]:
        if len({name for it in steps for name in it.reads} & set(uses.carriers)) > 1:
            uses.others += steps
    return uses


def _carries(graph: Graph, step: Step, name: str) -> bool:
    if cast := cast_of(graph, step):
        return cast[0] == name and cast[1] != name
    match step.value:
        case ast.Call(ast.Attribute(ast.Name(owner), "reshape"), _, []) if step.op == "reshape":
            return owner == name
    index = getattr(step.value, "slice", None)
    is_slice = all(isinstance(it, ast.Slice) for it in getattr(index, "elts", [index]))
    return graph.operands(step, "getitem") == [name] and is_slice


def _other_operand(graph: Graph, step: Step | None, op: str, name: str) -> str | None:
    pair = graph.plain_operands(step, op)
    return pair[pair[0] == name] if len(set(pair)) == len(pair) == 2 and name in pair else None


def _modulation(graph: Graph, norm: Step, first: Step, normed: str) -> Modulation | None:
    found = Modulation(normed, through_casts(graph, first), first)
    factor, terms = (
        _other_operand(graph, first, "mul", normed),
        graph.plain_operands(first, "addcmul"),
    )
    if len(set(terms)) == 3 and normed in terms[1:]:
        found.shift, factor = terms[0], terms[1 + (terms[1] == normed)]
    elif factor:
        total = only_user(graph, found.steps[-1].name)
        found.shift = _other_operand(graph, total, "add", found.steps[-1].name)
        found.steps += through_casts(graph, total) if total and found.shift else []
    else:
        # Without a scale, only a new axis tells a shift from a residual or an embedding.
        found.shift = _other_operand(graph, first, "add", normed)
        if not (found.shift and _adds_axis(graph, graph.producer(found.shift))):
            return None
    found.root = found.steps[-1]
    if factor and not _find_scale(graph, norm, factor, found):
        return None
    if found.shift:
        found.shift = before_widening(graph, found.shift, found.root, found.steps)
    operands = [it for it in (normed, found.scale, found.shift) if it]
    return found if len(set(operands)) == len(operands) else None


def _adds_axis(graph: Graph, step: Step | None) -> bool:
    if step is None or len(graph.inputs(step)) != 1:
        return False
    index = getattr(step.value, "slice", ast.Constant(0))
    parts = getattr(index, "elts", [index])
    return step.op == "unsqueeze" or any(literal(it) is None for it in parts)


def _find_scale(graph: Graph, norm: Step, factor: str, found: Modulation) -> bool:
    """Whether the factor is `1 + scale`, with a scale that only the norm could change meanwhile."""
    step = graph.producer(factor)
    while step and _adds_axis(graph, step):
        found.views.insert(0, step)
        step = graph.producer(graph.inputs(step)[0])
    if step is None or step.op != "add" or getattr(step.value, "keywords", None):
        return False
    ones = [it for it in step.operands if type(literal(it)) in (int, float) and literal(it) == 1]
    if len(step.operands) != 2 or len(ones) != 1 or len(graph.inputs(step)) != 1:
        return False
    made = [step, *found.views]
    if any(it.op is None for it in graph.between(step, norm)):
        return False
    if any(graph.is_exposed(it.name, [*made, *found.steps]) for it in made):
        return False
    found.steps[:0] = made
    found.scale = before_widening(graph, graph.inputs(step)[0], found.root, found.steps)
    return True
