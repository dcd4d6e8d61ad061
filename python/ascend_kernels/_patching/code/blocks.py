"""Walking a function's body, and offering each straight run of statements for rewriting."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Sequence

from . import writing
from .branching import may_read, may_swallow
from .graph import Graph
from .run import Run
from .scope import Scope
from .syntax import NESTED, is_divisible, load, names

Tests = tuple[ast.expr, ...]
# These stand where the source has no test. Nothing defines such a name, so they stay undecided.
_CAUGHT, _MATCHED = load("an exception is caught"), load("its case matches")


def negated(test: ast.expr) -> ast.expr:
    match test:
        case ast.Compare(left, [ast.Is()], right):
            return ast.Compare(left, [ast.IsNot()], right)
    return ast.UnaryOp(ast.Not(), test)


def has_hidden_variables(tree: ast.FunctionDef) -> bool:
    """Whether a call could read or assign the function's variables without naming them."""
    declared = any(isinstance(node, ast.Global | ast.Nonlocal) for node in ast.walk(tree))
    return declared or not {"locals", "vars", "eval", "exec"}.isdisjoint(names(tree))


def shared_variables(tree: ast.FunctionDef) -> set[str]:
    """Those that another scope, or a handler, may read at any moment."""
    nodes = [node for statement in tree.body for node in ast.walk(statement)]
    scopes = [node for node in nodes if isinstance(node, (*NESTED, ast.ClassDef, ast.Try))]
    return {name for node in scopes for name in set(names(node)) - _parameters(node)}


class Walker:
    """`on_run` edits a graph and says whether it did. `on_code` sees all the resulting code.

    Each gets the tests that must pass for that code to run.
    """

    def __init__(
        self,
        scope: Scope,
        on_run: Callable[[Graph, Tests], bool],
        on_code: Callable[[ast.AST, Tests], None],
    ) -> None:
        self.scope, self.on_run, self.on_code = scope, on_run, on_code
        self._shared: set[str] = set()
        self._is_late = False

    def function(self, tree: ast.FunctionDef, tests: Tests = ()) -> None:
        outer, self._shared = self._shared, shared_variables(tree)  # They are assigned at once.
        tree.body = self._block(tree.body, [], tests)
        self._shared = outer

    def _block(self, body: list[ast.stmt], later: list[ast.AST], tests: Tests) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        start = 0
        while start < len(body):
            statement = body[start]
            new, end = self._run(body, start, later, tests)
            if end == start:
                new, end = [statement], start + 1
                self._compound(statement, [*body[end:], *later], tests)
            else:
                for each in new:
                    self.on_code(each, tests)
            if isinstance(statement, ast.If) and isinstance(statement.body[-1], ast.Return):
                tests = (*tests, negated(statement.test))
            result += new
            start = end
        return result

    def _run(
        self, body: list[ast.stmt], start: int, later: list[ast.AST], tests: Tests
    ) -> tuple[list[ast.stmt], int]:
        run, end, closing = Run(self.scope, self._is_late), start, None
        while end < len(body) and is_divisible(body[end]) and self._shared.isdisjoint(run.values):
            statement = body[end]
            if not run.assign(statement):
                if not _has_one_value(statement):
                    break
                closing = copy.copy(statement)
                closing.value = run.evaluate(statement.value)  # type: ignore[attr-defined]
            end += 1
            if closing:
                break
        targets = [closing.target] if isinstance(closing, ast.AugAssign) else []
        targets += getattr(closing, "targets", [])
        self._is_late |= bool(targets) or any(step.op is None for step in run.steps)
        after = [] if isinstance(closing, ast.Return) else [*targets, *body[end:], *later]
        after = [*map(load, self._shared), *after]
        live = [variable for variable in run.values if may_read(variable, after)]
        graph = Graph(run, closing, after, live)
        if not (graph.steps and self.on_run(graph, tests)):
            return body[start:end], end
        self.scope.assume(run.assumptions)
        return writing.statements(graph), end

    def _compound(self, statement: ast.stmt, later: list[ast.AST], tests: Tests) -> None:
        if isinstance(statement, ast.If):
            self._is_late |= any(isinstance(node, ast.Call) for node in ast.walk(statement.test))
        elif not isinstance(statement, ast.Raise):
            self._is_late = True
        match statement:
            case ast.If(test):
                self.on_code(test, tests)
                statement.body = self._block(statement.body, later, (*tests, test))
                is_check = isinstance(statement.body[-1], ast.Raise)
                otherwise = tests if is_check else (*tests, negated(test))
                statement.orelse = self._block(statement.orelse, later, otherwise)
            case ast.For() | ast.While():
                self.on_code(getattr(statement, "test", None) or statement.iter, tests)  # type: ignore[union-attr]
                again = [*map(load, _read_first(statement)), *later]
                statement.body = self._block(statement.body, again, tests)
                statement.orelse = self._block(statement.orelse, later, tests)
            case ast.With():
                # After an error at any step, the later code could read what was assigned by then.
                outer = self._shared
                self._shared = outer | set(names(*later) if may_swallow(statement) else ())
                statement.body = self._block(statement.body, later, tests)
                self._shared = outer
            case ast.Try(body, handlers, other, last):
                body[:] = self._block(body, later, tests)
                for handler in handlers:
                    handler.body = self._block(handler.body, later, (*tests, _CAUGHT))
                other[:], last[:] = (
                    self._block(other, later, tests),
                    self._block(last, later, tests),
                )
            case ast.Match(_, cases):
                for case in cases:
                    case.body = self._block(case.body, later, (*tests, _MATCHED))
            case ast.FunctionDef():
                self.function(statement, (*tests, *_tests_around(statement.name, later)))
            case _:
                self.on_code(statement, tests)


def _tests_around(name: str, code: Sequence[ast.AST]) -> Tests:
    """The tests that must pass for the code to use this name at all."""
    match [statement for statement in code if name in names(statement)]:
        case [ast.If(test, taken, other)] if name not in names(test, *other):
            return test, *_tests_around(name, taken)
    return ()


def _has_one_value(statement: ast.stmt) -> bool:
    """Whether the statement evaluates its value before it does anything else."""
    if isinstance(statement, ast.AugAssign):
        return isinstance(statement.target, ast.Name)
    return isinstance(statement, ast.Return | ast.Expr | ast.Assign) and statement.value is not None


def _parameters(node: ast.AST) -> set[str]:
    """Those of a nested function hide the outer variables of the same names."""
    arguments = getattr(node, "args", ast.Pass())
    return {inner.arg for inner in ast.walk(arguments) if isinstance(inner, ast.arg)}


def _read_first(loop: ast.For | ast.While) -> list[str]:
    """The variables that a turn of the loop may read before it assigns them."""
    return names(*loop.orelse, getattr(loop, "test", ast.Pass())) + _read_early(loop.body, set())


def _read_early(body: list[ast.stmt], earlier: set[str]) -> list[str]:
    read, assigned = list[str](), set(earlier)
    for statement in body:
        if isinstance(statement, ast.If):
            read += [name for name in names(statement.test) if name not in assigned]
            read += _read_early(statement.body, assigned) + _read_early(statement.orelse, assigned)
            continue
        nodes = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
        is_plain = isinstance(statement, ast.Assign) and is_divisible(statement)
        stored = [node for node in nodes if is_plain and isinstance(node.ctx, ast.Store)]
        read += [node.id for node in nodes if node not in stored and node.id not in assigned]
        assigned |= {node.id for node in stored}
    return read
