"""Rewriting one function, and the helpers and methods that it calls."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from types import FunctionType, MethodType
from typing import Any

from ..integrations._layers import idle_while, wrapped_function
from . import vendor
from .code import source
from .code.blocks import Tests, Walker, has_hidden_variables
from .code.graph import Graph
from .code.objects import identity, member
from .code.paths import first_uses, straighten
from .code.scope import Reader, Scope, Subject
from .code.settings import decider
from .code.syntax import load
from .findings import Condition, Finding
from .fusions import FUSIONS
from .options import belongs_to
from .plan import Rewrite, finishing, swapping


@dataclass
class Reading:
    rewrite: Rewrite | None = None  # None where the original serves.
    findings: list[Finding] = field(default_factory=list)
    names: set[str] = field(default_factory=set)
    obstacle: str | None = None


class Rewriter:
    """Rewrites the methods of `cls`, as far as they are reached. It runs none of them."""

    def __init__(self, cls: type, subject: Subject, kinds: frozenset[str]) -> None:
        self.cls, self.subject, self.kinds = cls, subject, kinds
        self.fusions = [fusion for fusion in FUSIONS if fusion.kind in kinds]
        self._done: dict[tuple[int, bool, int | None], Reading] = {}

    def method(self, name: str) -> Reading:
        cls = self.cls
        self.subject.ask(name, lambda _: identity(member(cls, name)))
        return self.read(source.wrapped_by(member(cls, name)), is_method=True)

    def read(self, chain: list[Any], is_method: bool, postponed: int | None = None) -> Reading:
        """`chain` is a function, or its decorators and then the function.

        `postponed` is the place of a parameter that gets a value which is yet to be made.
        """
        function = chain[-1]
        is_read = type(function) is FunctionType and belongs_to(function, self.cls)
        unread = chain[:-1] if is_read else chain
        theirs = [found for each in unread for found in vendor.called_by(each, 1 if is_read else 2)]
        if theirs or not is_read:
            return Reading(findings=theirs)
        if (key := (id(chain[0]), is_method, postponed)) not in self._done:
            self._done[key] = result = Reading(names=source.names_in(function.__code__))
            try:
                result.rewrite = _Function(self, chain, is_method, result).rewrite(postponed)
            except source.UnreadableError as error:
                result.obstacle = str(error)
                kinds = [found.kind for found in result.findings if not found.is_vendors]
                result.findings = [Finding(kind, str(error), taken=False) for kind in kinds]
                result.findings += vendor.called_by(function)
        return self._done[key]


class _Function:
    def __init__(self, rewriter: Rewriter, chain: list[Any], is_method: bool, result: Reading):
        self._rewriter, self._chain, self._result = rewriter, chain, result
        self._scope = Scope(chain[-1], rewriter.subject, is_method)
        self._helpers: list[tuple[Reader, Rewrite]] = []
        self._checked: list[object] = []
        self._swaps: list[Callable[..., Any]] = []  # Those that `_hand_over` has made.

    def rewrite(self, postponed: int | None) -> Rewrite | None:
        scope, function = self._scope, self._scope.function
        chain, scope.hand_over = self._chain, self._hand_over
        if postponed is not None:
            if len(chain) > 1 or postponed >= function.__code__.co_argcount:
                return None  # A decorator, or a tuple of arguments, would get hold of the value.
            scope.postponed = function.__code__.co_varnames[postponed]
        while len(chain) > 1 and scope.self_name and (checks := idle_while(chain[0])) is not None:
            scope.assume(f"{scope.constant(check)}({scope.self_name})" for check in checks)
            self._checked += checks
            chain = chain[1:]
        is_hidden = has_hidden_variables(scope.tree)
        for fusion in self._rewriter.fusions:
            for finding, tests in fusion.across_branches(scope, self._rewriter.kinds):
                self._add([finding], tests)
        scope.tree.body = straighten(scope, scope.tree.body)
        Walker(scope, self._fuse, self._follow).function(scope.tree)
        if not any(finding.taken for finding in self._result.findings):
            return None
        if is_hidden:
            raise source.UnreadableError(
                f"{function.__name__} shares its variables, by `global`, `nonlocal` or `locals`"
            )
        new = source.redecorate(chain, source.build(function, scope.tree, scope.constants))
        scope.functions += self._chain
        text = f"# {vendor.home_of(function)}.{function.__qualname__}\n{source.text(scope.tree)}"
        consumer = _first_consumer(scope, scope.tree.body) if len(self._chain) == 1 else None
        return Rewrite(self._chain[0], new, scope.check(), text, self._helpers, consumer)

    def _add(self, findings: list[Finding], tests: Tests) -> None:
        # Each term of an `and` must hold, and a setting may decide one of them.
        terms = [term for test in tests for term in _terms(test)] if findings else []
        conditions = tuple(Condition(ast.unparse(it), decider(self._scope, it)) for it in terms)
        self._result.findings += [finding.under(conditions) for finding in findings]

    def _fuse(self, graph: Graph, tests: Tests) -> bool:
        found = [finding for fusion in self._rewriter.fusions for finding in fusion.apply(graph)]
        self._add(found, tests)
        return any(finding.taken for finding in found)

    def _follow(self, code: ast.AST, tests: Tests) -> None:
        """Rewrites what the code calls, or hands to a call, and has it use the result."""
        for call in [node for node in ast.walk(code) if isinstance(node, ast.Call)]:
            if self._scope.constants.get(getattr(call.func, "id", "")) in self._swaps:
                continue
            name = getattr(call.func, "attr", None) or vendor.name_of(self._scope.value(call.func))
            self._add([*vendor.named([name], vendor.home_of(self._scope.function))], tests)
            takes_self = any(map(self._scope.is_self, call.args[:1]))
            call.func = self._swapped(call.func, tests, call.args[: int(takes_self)])
            for index, argument in enumerate(call.args):
                if isinstance(argument, ast.Attribute) and self._scope.is_self(argument.value):
                    call.args[index] = self._swapped(argument, tests, [])

    def _swapped(self, callee: ast.expr, tests: Tests, layer: list[ast.expr]) -> ast.expr:
        """`layer` has `self`, if that is the callee's first argument."""
        rewrites, result = [], self._result
        for read in self._readers(callee):
            inner = self._read_helper(read, bool(layer))
            self._add(inner.findings or self._suspicions(callee, inner), tests)
            result.names |= inner.names
            result.obstacle = result.obstacle or inner.obstacle
            if inner.rewrite:
                rewrites.append(inner.rewrite)
                self._helpers.append((read, inner.rewrite))
        return self._scope.call(swapping(rewrites), callee, *layer) if rewrites else callee

    def _hand_over(self, callee: ast.expr, index: int, finish: Callable[[Any], Any]) -> Any:
        read = self._scope.reader(callee)
        inner = self._read_helper(read, False, index) if read else Reading()
        if read is None or inner.rewrite is None:
            return None
        self._helpers.append((read, inner.rewrite))
        self._swaps.append(swapping([inner.rewrite], finishing(index, finish)))
        return self._swaps[-1], inner.findings

    def _suspicions(self, callee: ast.expr, inner: Reading) -> list[Finding]:
        name, fusions = ast.unparse(callee), self._rewriter.fusions
        return [fusion.left(inner.obstacle) for fusion in fusions if fusion.helpers.match(name)]

    def _readers(self, callee: ast.expr) -> Iterator[Reader]:
        """For the function that `f(...)` or `super().f(...)` calls, or those that `T[key]` may."""
        scope = self._scope
        match callee:
            case ast.Attribute(ast.Call(ast.Name("super"), given), name) if scope.self_name:
                owner, bases = (
                    scope.value(given[0] if given else load("__class__")),
                    self._rewriter.cls.__mro__,
                )
                later = bases[bases.index(owner) + 1 :] if owner in bases else ()
                if base := next((base for base in later if name in vars(base)), None):
                    yield lambda it: _bound(member(base, name), it)
            case ast.Subscript(table) if type(entries := scope.value(table)) is dict:
                for key in [key for key in entries if type(key) is str]:
                    yield lambda _, key=key: entries.get(key)  # type: ignore[misc]
            case _ if read := scope.reader(callee):
                yield read

    def _read_helper(self, read: Reader, takes_self: bool, postponed: int | None = None) -> Reading:
        rewriter = self._rewriter
        helper = read(rewriter.subject.instance)
        is_method = type(helper) is MethodType and helper.__self__ is rewriter.subject.instance
        function, extended = wrapped_function(helper, self._checked) or (
            helper.__func__ if is_method else helper,
            None,
        )
        if type(function) is not FunctionType:
            return Reading()
        rewriter.subject.ask(read, lambda subject: identity(read(subject.instance)))
        place = None if postponed is None else postponed + is_method
        reading = rewriter.read(source.wrapped_by(function), is_method or takes_self, place)
        if extended and (inner := reading.rewrite):
            outer = replace(inner, original=helper, holds=extended(inner.holds))
            return replace(reading, rewrite=outer)
        return reading


def _first_consumer(scope: Scope, body: list[ast.stmt]) -> str | None:
    """The function of ours that, on every path, is the first and only to get the one argument."""
    parameters = [
        argument.arg for argument in ast.walk(scope.tree.args) if type(argument) is ast.arg
    ]
    takers = {_taker(scope, call) for call in first_uses(scope, body, parameters[-1])}
    return takers.pop() if len(parameters) == 2 and len(takers) == 1 else None


def _taker(scope: Scope, call: ast.Call | None) -> str | None:
    return getattr(
        scope.constants.get(getattr(getattr(call, "func", 0), "id", "")), "__name__", None
    )


def _bound(function: Any, instance: object) -> Any:
    return MethodType(function, instance) if type(function) is FunctionType else None


def _terms(test: ast.expr) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]
