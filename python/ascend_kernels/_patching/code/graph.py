"""A finished run, and cutting a computation out of it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

from . import source
from .run import Run
from .steps import Step
from .syntax import load


@dataclass
class Cut:
    """The steps that make `root` from `leaves`, and nothing else."""

    root: Step
    leaves: list[str]
    steps: list[Step]


class Graph:
    """`live` are the variables that later code may read, and `closing` is a last statement."""

    def __init__(self, run: Run, live: Collection[str], closing: ast.stmt | None) -> None:
        self.run, self.scope, self.closing = run, run.scope, closing
        self.steps = [step for step in run.steps if step.op != "gone"]
        self.kept = {name: value for name, value in run.values.items() if name in live}
        self.outputs = self.scope.variables(*self.kept.values(), *filter(None, [closing]))

    def producer(self, node: ast.expr | str) -> Step | None:
        name = getattr(node, "id", node)
        return next((step for step in self.steps if name in step.targets), None)

    def inputs(self, step: Step) -> list[str]:
        return [name for name in step.reads if name in self.scope.locals]

    def users(self, name: str) -> list[Step]:
        return [step for step in self.steps if name in step.reads]

    def operands(self, step: Step | None, *ops: str) -> list[str]:
        """The variables that a step reads, if it is one of `ops`."""
        if step is None or step.op not in ops:
            return []
        return [name for node in step.operands for name in self.scope.variables(node)]

    def origin(self, node: ast.expr | str) -> ast.expr:
        """The expression that gave a value, such as `self.weight`."""
        step = self.producer(node)
        if step and not step.unpacks:
            return step.value
        return load(node) if isinstance(node, str) else node

    def between(self, first: Step, last: Step) -> list[Step]:
        return self.steps[self.steps.index(first) + 1 : self.steps.index(last)]

    def cut(self, root: Step, leaves: Sequence[str], ops: Collection[str]) -> Cut | None:
        """None if root needs another value or operation, or a write could come between.

        A global or an attribute is a step of its own, so it is a leaf or it is not in the cut.
        """
        found, wanted = {root}, self.inputs(root)
        while wanted:
            if (name := wanted.pop()) not in leaves:
                if (step := self.producer(name)) is None or step.op not in ops:
                    return None
                wanted += [] if step in found else self.inputs(step)
                found.add(step)
        steps = [step for step in self.steps if step in found]
        if root.unpacks or root.op not in ops:
            return None
        may_write = any(step.op is None for step in self.between(steps[0], root))
        return None if may_write else Cut(root, list(leaves), steps)

    def function(self, cut: Cut) -> Callable[..., Any]:
        """The original code of a cut, as a function of its leaves."""
        tree: Any = ast.parse(f"def cut({', '.join(cut.leaves)}): return {cut.root.name}").body[0]
        tree.body[:0] = [statement for step in cut.steps for statement in step.statements()]
        return source.build(self.scope.function, tree)

    def replace(self, cut: Cut, function: Callable[..., Any], *arguments: ast.expr) -> None:
        """Makes the root a call of `function`, and drops the steps that only it needed."""
        root = cut.root
        root.value, root.op, root.before = self.scope.call(function, *arguments), "ours", []
        root.operands = list(arguments)
        for step in reversed(cut.steps[:-1]):
            is_used = any(name in self.outputs or self.users(name) for name in step.targets)
            if step in self.steps and not is_used:
                self.steps.remove(step)
