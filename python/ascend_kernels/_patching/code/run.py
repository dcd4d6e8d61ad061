"""Consecutive statements as a list of steps, in the order in which Python evaluates them.

Each step assigns fresh names, so a value keeps its name to the end of the run, and a later step
can be rewritten to read it. A read of a global or an attribute is a step, and so keeps its place.
"""

from __future__ import annotations

import ast
import copy

from . import helpers
from .scope import Scope
from .steps import (
    Step,
    is_dtype,
    is_metadata,
    is_tensor,
    is_tensor_method,
    operation,
    pure_function,
)
from .syntax import dotted, is_divisible, is_literal, load, names, substitute


class Run:
    """It `is_late` if code that may do anything has run before it."""

    def __init__(self, scope: Scope, is_late: bool = False) -> None:
        self.scope, self.is_late = scope, is_late
        self.steps: list[Step] = []
        self.values: dict[str, ast.expr] = {}  # What each variable assigned so far now holds.
        # How many steps came before each assignment, its variable, and its value.
        self.assignments: list[tuple[int, str, ast.expr]] = []
        self.assumptions: list[str] = []  # What the steps take a name from outside to mean.
        self._read: dict[str, ast.expr] = {}
        self._expanding: list[object] = []

    def assign(self, statement: ast.stmt) -> bool:
        """Adds an assignment to plain variables. False, with nothing added, for anything else."""
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value) if (
                value
            ):
                assigned = {name: self._named(self.evaluate(value), value)}
            case ast.Assign([ast.Tuple(items)], value) if all(type(i) is ast.Name for i in items):
                variables, result = [names(item)[0] for item in items], self.evaluate(value)
                assigned = dict(
                    zip(variables, self._unpack(result, len(items), value), strict=True)
                )
            case ast.Assign([ast.Subscript(ast.Name(name), index)], value) if self._is_new(name):
                # Filling a new tensor that nothing has read is as good as making another.
                filling, buffer = self.evaluate(value), self.values[name]
                place = ast.Subscript(buffer, self.evaluate(index), ast.Store())
                store = ast.copy_location(ast.Assign([place], filling), statement)
                is_alone = self._is_new(name) and list(self.values.values()).count(buffer) == 1
                op = "fill" if is_alone else None
                step = Step([self.scope.temporary()], buffer, value, op, [filling], [store])
                self.steps.append(step)
                assigned = {name: load(step.name)}
            case _:
                return False
        self.values.update(assigned)
        if not self._expanding:
            self.assignments += [(len(self.steps), *pair) for pair in assigned.items()]
        return True

    def evaluate(self, node: ast.expr) -> ast.expr:
        """Adds the steps of `node`. What it returns is a name, a literal, or a group of those."""
        scope = self.scope
        if is_literal(node):
            return node
        if isinstance(node, ast.Name) and (node.id in scope.locals or node.id in scope.constants):
            return self.values.get(node.id, node)
        if dotted(node) and not is_metadata(scope, node):
            node = substitute(node, self.values)
            if scope.ask(node, is_dtype) and not scope.variables(node):
                return self._assumed(node)
            return self._add(node)
        node = copy.copy(node)
        match node:
            case _ if _unpacks_before_a_call(node):
                return self._add(substitute(node, self.values), is_opaque=True)
            case ast.Tuple() | ast.List():
                node.elts = [self.evaluate(item) for item in node.elts]
                return node
            case ast.Slice() | ast.Starred():
                return self._evaluate_fields(node)
            case ast.BinOp() | ast.UnaryOp() | ast.Attribute() | ast.Subscript():
                return self._add(self._evaluate_fields(node))
            case ast.Call():
                return self._call(node)
            case _ if self._is_pure_choice(node):
                whole = substitute(node, self.values)
                self.steps.append(Step([scope.temporary()], whole, node, "choice"))
                return load(self.steps[-1].name)
        return self._add(substitute(node, self.values), is_opaque=True)

    def _is_pure_choice(self, node: ast.expr) -> bool:
        """For an expression that stays whole, because it decides which of its parts run."""
        match node:
            case ast.IfExp() | ast.BoolOp() | ast.Compare():
                parts = [it for it in ast.iter_child_nodes(node) if isinstance(it, ast.expr)]
            case ast.GeneratorExp(item, [ast.comprehension(ast.Name(name), ast.Tuple(items), [])]):
                parts = [*items, *(substitute(item, {name: it}) for it in items)]
            case _:
                return False
        trial = Run(self.scope)
        trial.values, trial._expanding = self.values, self._expanding
        for part in parts:
            trial.evaluate(part)
        is_pure = all(step.op for step in trial.steps)
        self.assumptions += trial.assumptions if is_pure else []
        return is_pure

    def _evaluate_fields(self, node: ast.expr) -> ast.expr:
        for field, child in ast.iter_fields(node):
            if isinstance(child, ast.expr):
                setattr(node, field, self.evaluate(child))
        return node

    def _assumed(self, name: ast.expr) -> ast.expr:
        self.assumptions += self.scope.sameness(name, self.scope.value(name))
        return name

    def _call(self, call: ast.Call) -> ast.expr:
        scope, callee = self.scope, substitute(call.func, self.values)
        if scope.ask(callee, pure_function) and not scope.variables(callee):
            call.func = self._assumed(callee)
        elif isinstance(call.func, ast.Attribute) and is_tensor_method(scope, callee):
            call.func = self._evaluate_fields(copy.copy(call.func))
        else:
            call.func = self.evaluate(call.func)
        call.args = [self.evaluate(argument) for argument in call.args]
        call.keywords = [ast.keyword(k.arg, self.evaluate(k.value)) for k in call.keywords]
        if read := next((it for it in self.steps if it.name == getattr(call.func, "id", 0)), None):
            if inlined := self._inline(ast.Call(callee, call.args, call.keywords)):
                self._assumed(callee)
                self.steps[self.steps.index(read)] = Step(
                    read.targets, ast.Constant(None), call, "gone"
                )
                return inlined
            if scope.ask(callee, helpers.only_selects):
                self._assumed(callee)
                self.steps.append(Step([scope.temporary()], call, call, "helper"))
                return load(self.steps[-1].name)
        return self._add(call)

    def _add(self, node: ast.expr, *, is_opaque: bool = False) -> ast.expr:
        op, operands = (not is_opaque and operation(self.scope, node)) or (None, [])
        key = ast.dump(node) if self._is_repeatable(node, op) else ""
        if key in self._read:
            if isinstance(node, ast.Attribute):  # A parametrisation would make it a property.
                has, kind = self.scope.constant(hasattr), self.scope.constant(type)
                self.assumptions.append(f"not {has}({kind}({self.scope.self_name}), {node.attr!r})")
            return self._read[key]
        self.steps.append(Step([self.scope.temporary()], node, node, op, operands))
        result = load(self.steps[-1].name)
        if op is None:
            self._read.clear()
        elif key:
            self._read[key] = result
        return result

    def _is_repeatable(self, node: ast.expr, op: str | None) -> bool:
        """Whether reading it again, with nothing written since, gives the same tensor or view."""
        match node:
            case ast.Attribute(owner) if op == "read":
                return self.scope.is_self(owner) and self.scope.ask(node, is_tensor)
            case ast.Subscript(ast.Name(), ast.Tuple(axes)) if op == "getitem":
                parts = [p for axis in axes for p in ast.iter_child_nodes(axis)]
                return (
                    any(map(_is_slice, axes))
                    and all(isinstance(axis, ast.Slice) or is_literal(axis) for axis in axes)
                    and not names(*parts)
                )
        return False

    def _named(self, value: ast.expr, line: ast.expr) -> ast.expr:
        if is_literal(value) or getattr(value, "id", None) in self.scope.locals:
            return value
        return self._add(ast.copy_location(copy.copy(value), line))

    def _unpack(self, value: ast.expr, count: int, line: ast.expr) -> list[ast.expr]:
        items = getattr(value, "elts", [])
        if len(items) == count and not any(isinstance(item, ast.Starred) for item in items):
            return [self._named(item, line) for item in items]
        targets = [self.scope.temporary() for _ in range(count)]
        self.steps.append(Step(targets, value, line, "unpack", [value], unpacks=True))
        return [load(name) for name in targets]

    def _is_new(self, variable: str) -> bool:
        name = getattr(self.values.get(variable), "id", None)
        is_empty = any(s.name == name and s.op in ("empty_like", "fill") for s in self.steps)
        return is_empty and not any(name in s.reads for s in self.steps)

    def _inline(self, call: ast.Call) -> ast.expr | None:
        """Expands a pure helper of one tensor, such as `rotate_half(x)` or `self._norm(x)`."""
        scope = self.scope
        expansion = helpers.expandable(scope, call)
        if expansion is None or expansion[0] in self._expanding:
            return None
        helper, arguments, body, returned = expansion
        if not (isinstance(arguments[-1], ast.Name) or is_literal(arguments[-1])):
            return None
        added = set(helper.__code__.co_varnames) - scope.locals
        outer, steps, assumed = self.values, len(self.steps), len(self.assumptions)
        self.values = dict(zip(helper.__code__.co_varnames, arguments, strict=False))
        self._expanding.append(helper)
        scope.locals |= added
        result = None
        if all(map(is_divisible, [*body, ast.Return(returned)])) and all(map(self.assign, body)):
            result = self._named(self.evaluate(returned), returned)
        self.values = outer
        self._expanding.pop()
        scope.locals -= added
        if result is None or any(step.op is None for step in self.steps[steps:]):
            del self.steps[steps:], self.assumptions[assumed:]
            self._read.clear()
            return None
        return result


def _is_slice(axis: ast.expr) -> bool:
    return isinstance(axis, ast.Slice) or getattr(axis, "value", 0) in (..., None)


def _unpacks_before_a_call(node: ast.expr) -> bool:
    """As `f(*items, g())` does. With g's step first, g could change the items."""
    parts = [*getattr(node, "elts", ()), *getattr(node, "keywords", ())]
    parts = [*node.args, *parts] if isinstance(node, ast.Call) else parts
    for index, part in enumerate(parts):
        spreads = isinstance(part, ast.Starred) or getattr(part, "arg", "") is None
        if spreads and not isinstance(part.value, ast.Subscript):
            return any(type(n) is ast.Call for later in parts[index + 1 :] for n in ast.walk(later))
    return False
