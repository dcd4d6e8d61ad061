"""Knowing a gate and its `up` as two parts of one tensor, which an operator can read in place."""

from __future__ import annotations

import ast
from collections.abc import Collection
from dataclasses import dataclass

from ..code.graph import Graph
from ..code.steps import Step
from ..code.syntax import literal, load


@dataclass(frozen=True)
class Packing:
    """`steps` take `packed` apart. A call must check that `half` is half of the axis."""

    packed: str
    steps: list[Step]
    dim: int = -1
    gate_first: bool = True
    interleaved: bool = False
    half: ast.expr | None = None


def is_private(graph: Graph, name: str, inside: Collection[Step]) -> bool:
    """Whatever else reads a value may expect a gradient to pass through it."""
    readers = [step for step in graph.users(name) if step.op != "dtype"]
    return name not in graph.outputs and all(step in inside for step in readers)


def chunks(graph: Graph, gate: str, up: str, inside: Collection[Step]) -> Packing | None:
    """For the two results of `x.chunk(2, dim)`, which only the steps `inside` read."""
    packing = _pieces(graph, gate, up, inside)
    return packing if packing and packing.half is None else None


def along_channels(graph: Graph, gate: str, up: str, inside: Collection[Step]) -> Packing | None:
    """For the left and right halves of the last axis, or its even and odd channels."""
    packing = _pieces(graph, gate, up, inside) or _slices(graph, gate, up, inside)
    return packing if packing and packing.dim == -1 and packing.gate_first else None


def _makers(graph: Graph, gate: str, up: str, inside: Collection[Step]) -> tuple[Step, Step] | None:
    first, second = graph.producer(gate), graph.producer(up)
    is_inside = is_private(graph, gate, inside) and is_private(graph, up, inside)
    return (first, second) if first and second and first.operands and is_inside else None


def _pieces(graph: Graph, gate: str, up: str, inside: Collection[Step]) -> Packing | None:
    if (makers := _makers(graph, gate, up, inside)) is None:
        return None
    first, second = makers
    if first is second and len(first.targets) == 2:
        places: list[object] = [first.targets.index(gate), first.targets.index(up)]
    elif graph.operands(first, "getitem") == graph.operands(second, "getitem") != []:
        places = [literal(getattr(step.value, "slice", step.value)) for step in makers]
    else:
        return None
    cutting = graph.producer(first.operands[0])
    if cutting is None or cutting.op not in ("chunk", "split") or places not in ([0, 1], [1, 0]):
        return None
    dim, packed, half = cutting.argument(2, "dim", 0), graph.inputs(cutting), None
    if cutting.op == "split" and first is second and len(cutting.operands) > 1:
        if not _is_size(graph, half := cutting.operands[1]):
            return None
    elif cutting.op != "chunk" or cutting.argument(1, "chunks") != 2:
        return None
    if not (type(dim) is int and packed and is_private(graph, cutting.name, makers)):
        return None
    return Packing(packed[0], [cutting, *makers], dim, places[0] == 0, half=half)


def _is_size(graph: Graph, node: ast.expr) -> bool:
    """As against a list of sizes, which `split` also takes."""
    is_quotient = bool(graph.operands(graph.producer(node), "floor_divide"))
    return is_quotient or _is_int(literal(node)) or graph.scope.ask(graph.origin(node), _is_int)


def _is_int(value: object) -> bool:
    return type(value) is int


def _slices(graph: Graph, gate: str, up: str, inside: Collection[Step]) -> Packing | None:
    makers = _makers(graph, gate, up, inside) or ()
    owners = [graph.operands(step, "getitem") for step in makers]
    if not makers or owners[0] != owners[1] or len(owners[0]) != 1:
        return None
    match [_channels(step.value) for step in makers]:
        case [("0", "", "2"), ("1", "", "2")]:
            return Packing(owners[0][0], [*makers], interleaved=True)
        case [("0", stop, ""), (start, "", "")] if stop == start and stop.isdigit():
            return Packing(owners[0][0], [*makers], half=ast.Constant(int(stop)))
        case [("0", stop, ""), (start, "", "")] if stop == start and stop in graph.scope.locals:
            return Packing(owners[0][0], [*makers], half=load(stop))
    return None


def _channels(node: ast.expr) -> tuple[str, ...] | None:
    """The text of a, b and c in `x[..., a:b:c]`."""
    match node:
        case ast.Subscript(_, ast.Tuple([ast.Constant(rest), ast.Slice(start, stop, step)])):
            parts = start or ast.Constant(0), stop, step
            return tuple(ast.unparse(it) if it else "" for it in parts) if rest is ... else None
    return None
