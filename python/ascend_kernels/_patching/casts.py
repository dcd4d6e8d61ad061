"""The casts around a computation: looking through them, and the dtype that they leave it with."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .code.graph import Cut, Graph
from .code.steps import Step, is_dtype
from .code.syntax import load
from .guards import FLOATS, float_dtype

# A dtype, or the place among a stretch's arguments of a dtype or of a tensor that has it.
_Source = torch.dtype | int


def cast_of(graph: Graph, step: Step | None) -> tuple[str, torch.dtype | str] | None:
    """For a change of dtype alone: the variable, and the dtype or the variable that gives it."""
    if step is None or step.op not in ("float", "to", "type_as"):
        return None
    keywords = getattr(step.value, "keywords", [])
    match [*step.operands, *(it.value if it.arg == "dtype" else None for it in keywords)]:
        case [ast.Name(name)] if step.op == "float":
            return name, torch.float32
        case [ast.Name(name), ast.Name(target)] if target in graph.scope.locals:
            return None if "device" in ast.unparse(graph.origin(target)) else (name, target)
        case [ast.Name(name), ast.expr() as target] if is_dtype(dtype := graph.scope.value(target)):
            return (name, dtype) if dtype in FLOATS else None
    return None


def before_widening(graph: Graph, name: str, reader: Step, steps: list[Step]) -> str:
    """What `reader` could read in place of its float32 copy. The casts are added to `steps`."""
    while (step := graph.producer(name)) and (cast := cast_of(graph, step)):
        may_change = any(it.op is None for it in graph.between(step, reader))
        if cast[1] is not torch.float32 or may_change or graph.is_exposed(name, [*steps, reader]):
            break
        name = cast[0]
        steps.append(step)
    return name


def only_user(graph: Graph, name: str) -> Step | None:
    """The one step that needs this value, if it follows with no unknown code in between."""
    maker, users = graph.producer(name), graph.users(name)
    if maker is None or len(users) != 1 or name in graph.outputs:
        return None
    return None if any(it.op is None for it in graph.between(maker, users[0])) else users[0]


def through_casts(graph: Graph, step: Step) -> list[Step]:
    """The step, and then each cast that alone takes the value before it."""
    user = only_user(graph, step.name)
    cast = cast_of(graph, user)
    return [step, *through_casts(graph, user)] if user and cast and cast[0] == step.name else [step]


@dataclass(frozen=True)
class Stretch:
    """Arithmetic and casts, as a function whose first arguments are the operands.

    The result has the promoted dtype of `deciding`. On the way, values are cast to `passing`.
    """

    original: Callable[..., Any]
    deciding: tuple[_Source, ...]
    passing: tuple[_Source, ...]

    def dtype(self, arguments: Sequence[Any], x: Tensor) -> torch.dtype | None:
        """The original's. None if it needs a value of another kind, or rounds on purpose."""
        dtypes: list[Any] = [float_dtype(it, x) for it in arguments]
        found = [dtypes[it] if isinstance(it, int) else float_dtype(it, x) for it in self.deciding]
        if None in dtypes or None in found:
            return None
        result = found[0] if len(set(found)) == 1 else torch.float32
        for source in self.passing:
            dtype = dtypes[source] if isinstance(source, int) else source
            if dtype not in (torch.float32, x.dtype, result):
                return None
        return result


def replace_stretch(
    graph: Graph,
    steps: Collection[Step],
    operands: Sequence[str],
    make: Callable[[Stretch], Callable[..., Any]],
) -> None:
    """Calls `make`'s function in place of `steps`. One that unknown code follows stays as it is."""
    *earlier, root = ordered = [step for step in graph.steps if step in steps]
    moved = [it for it in earlier if all(step.op for step in graph.between(it, root))] + [root]
    made = [step.name for step in moved]
    needed = [name for step in moved for name in graph.inputs(step) if name not in made]
    arguments = list(dict.fromkeys([*operands, *needed]))

    def deciding(name: str) -> list[_Source]:
        if name in arguments:
            return [arguments.index(name)]
        step = graph.producer(name)
        assert step
        if cast := cast_of(graph, step):
            return deciding(cast[1]) if isinstance(cast[1], str) else [cast[1]]
        return [source for each in graph.inputs(step) for source in deciding(each)]

    passing = [it for step in moved[:-1] if cast_of(graph, step) for it in deciding(step.name)]
    cut = Cut(root, arguments, moved)
    stretch = Stretch(graph.function(cut), tuple(deciding(root.name)), tuple(passing))
    graph.replace(Cut(root, arguments, ordered), make(stretch), *map(load, arguments))
