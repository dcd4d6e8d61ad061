"""A finished run, and cutting a computation out of it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from . import source
from .run import Run
from .steps import FRESH, METADATA, Step
from .syntax import load, names, substitute

_SIZES = (*METADATA, "size", "dim", "floor_divide")


@dataclass
class Cut:
    """The steps that make `root` from `leaves`, and nothing else."""

    root: Step
    leaves: list[str]
    steps: list[Step]


class Graph:
    """`closing` is a last statement. `later` is the code that may run after it, in some order.

    That code may read the variables in `live`.
    """

    def __init__(
        self, run: Run, closing: ast.stmt | None, later: Sequence[ast.AST], live: Collection[str]
    ) -> None:
        self.run, self.scope, self.closing, self.later = run, run.scope, closing, later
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

    def plain_operands(self, step: Step | None, op: str) -> list[str]:
        """Those of a step of this operation, if they are all variables and it has no options."""
        if step is None or step.op != op or getattr(step.value, "keywords", None):
            return []
        found = [getattr(node, "id", "") for node in step.operands]
        return found if self.scope.locals.issuperset(found) else []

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
        if any(step.op is None for step in self.between(steps[0], root)):
            return None
        inner = [name for step in steps[:-1] if step.op not in _SIZES for name in step.targets]
        is_seen = any(self.is_exposed(name, found) for name in inner)
        return None if is_seen else Cut(root, list(leaves), steps)

    def is_exposed(self, name: str, ignoring: Collection[Step] = ()) -> bool:
        """Whether other code gets hold of a tensor, and so could ask for its gradient.

        That gradient would lack the part of whatever no longer reads the tensor.
        """
        if self.closing and name in names(self.closing):
            return True
        for step in self.users(name):
            may_alias = step.op not in (*FRESH, *_SIZES, "ours") and step not in ignoring
            if may_alias and (step.op is None or any(map(self.is_exposed, step.targets))):
                return True
        holders = [variable for variable, value in self.kept.items() if names(value) == [name]]
        return any(_is_handed_on(variable, self.later) for variable in holders)

    def function(self, cut: Cut) -> Callable[..., Any]:
        """The original code of a cut, as a function of its leaves."""
        tree: Any = ast.parse(f"def cut({', '.join(cut.leaves)}): return {cut.root.name}").body[0]
        tree.body[:0] = [statement for step in cut.steps for statement in step.statements()]
        return source.build(self.scope.function, tree)

    def _call(
        self, step: Step, function: Callable[..., Any], arguments: Sequence[ast.expr]
    ) -> ast.Call:
        """Assumptions are checked as a function starts, and again after unknown code has run."""
        call, earlier = self.scope.call(function, *arguments), self.steps[: self.steps.index(step)]
        if self.run.assumptions and (self.run.is_late or any(it.op is None for it in earlier)):
            test = ast.parse(" and ".join(dict.fromkeys(self.run.assumptions)), mode="eval").body
            call.func = ast.IfExp(test, call.func, self.scope.call(replaced_meanwhile).func)
        return call

    def replace(self, cut: Cut, function: Callable[..., Any], *arguments: ast.expr) -> None:
        """Makes the root a call of `function`, and drops the steps that only it needed."""
        root = cut.root
        root.value, root.op, root.before = self._call(root, function, arguments), "ours", []
        root.operands = list(arguments)
        for step in reversed(cut.steps[:-1]):
            is_used = any(name in self.outputs or self.users(name) for name in step.targets)
            if step in self.steps and not is_used:
                self.steps.remove(step)

    def skip(self, step: Step, value: ast.expr) -> None:
        """Drops a step, whose users read `value` in place of its result."""
        self.steps.remove(step)
        for user in self.users(step.name):
            user.value = substitute(user.value, {step.name: value})
            user.operands = [substitute(it, {step.name: value}) for it in user.operands]

    def wrap_callee(self, step: Step, function: Callable[..., Any]) -> None:
        """Turns `f(...)` into `function(f)(...)`."""
        call: Any = step.value
        step.value = ast.Call(self.scope.call(function, call.func), call.args, call.keywords)


def replaced_meanwhile(*arguments: Any) -> NoReturn:
    raise RuntimeError(
        "patch: a function that this layer calls was replaced in the middle of the layer's own "
        "call, too late to run the original code; replace it before the call, or undo the patch"
    )


def _is_handed_on(variable: str, code: Sequence[ast.AST]) -> bool:
    """Whether the code does more with the variable than arithmetic, before it assigns it anew."""
    for statement in code:
        nodes = list(ast.walk(statement))
        plain = [part for it in nodes if isinstance(it, ast.BinOp) for part in (it.left, it.right)]
        plain += [it.value for it in nodes if isinstance(it, ast.Attribute) and it.attr in METADATA]
        targets = statement.targets if isinstance(statement, ast.Assign) else []
        if any(getattr(it, "id", "") == variable and it not in (*plain, *targets) for it in nodes):
            return True
        if any(getattr(it, "id", "") == variable for it in targets):
            return False
    return False
