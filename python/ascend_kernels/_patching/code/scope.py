"""What the names in one function mean, and what its rewritten copy needs."""

from __future__ import annotations

import ast
import builtins
import itertools
import sys
from collections.abc import Callable, Hashable, Iterable
from importlib.util import resolve_name
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeVar

from ..._private import constant_while_compiling, traced_as
from ...integrations._lookups import defers_lookup
from . import source
from .objects import ABSENT, UNKNOWN, has_plain_lookup, identity, is_a, peek, state_of
from .syntax import dotted, load, names

_Answer = TypeVar("_Answer")
Reader = Callable[[Any], Any]
_MISSING = (AttributeError, NameError)


class Subject:
    """The object whose methods are being rewritten, and all that was asked about it.

    Another object that gives the same answers can share the result. No answer makes rewritten
    code right: the code checks that for itself, at each call.
    """

    def __init__(self, instance: Any) -> None:
        self.instance = instance
        self.answers: dict[Hashable, tuple[Callable[[Any], object], object]] = {}

    def ask(self, key: Hashable, question: Callable[[Any], _Answer]) -> _Answer:
        """`question` takes a subject. Neither it nor its answer may hold on to one."""
        if key not in self.answers:
            self.answers[key] = question, question(self)
        return self.answers[key][1]  # type: ignore[return-value]


class Scope:
    def __init__(self, function: FunctionType, subject: Subject, is_method: bool) -> None:
        self.function, self.subject = function, subject
        self.tree = source.parse(function)
        self.constants: dict[str, object] = {}
        # The rewritten function runs only while each of these expressions is true.
        self.assumptions: dict[str, None] = {}
        self.functions: list[FunctionType] = []  # And while none of these has been edited.
        # A parameter whose value the caller has put off making, and that a fusion must finish.
        self.postponed: str | None = None
        # Takes a callee, the place of such an argument, and a function that finishes it. If we can
        # rewrite the callee so, it gives a function that swaps it, and what was found there.
        self.hand_over: Callable[[ast.expr, int, Callable[[Any], Any]], Any] = lambda *_: None
        self._count = itertools.count()
        self._taken = {*names(self.tree), *function.__code__.co_freevars}
        self.locals = source.variables_in(function.__code__)
        nodes = [node for statement in self.tree.body for node in ast.walk(statement)]
        self._imports = {
            alias.asname or alias.name: ("." * node.level + (node.module or ""), alias.name)
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            for alias in node.names
        }
        stored = {n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is not ast.Load}
        stored |= {node.arg for node in nodes if isinstance(node, ast.arg)}
        first = next(iter(self.tree.args.posonlyargs + self.tree.args.args), None)
        self.self_name = first.arg if is_method and first and first.arg not in stored else None

    def temporary(self) -> str:
        self.locals.add(name := f"_ascend_{next(self._count)}")
        return name

    def fresh(self, word: str) -> str:
        """A name like `word` that means nothing yet."""
        used = self._taken, self.locals, self.function.__globals__, vars(builtins)
        options = itertools.chain([word], (f"{word}_{n}" for n in itertools.count(2)))
        self._taken.add(name := next(it for it in options if not any(it in u for u in used)))
        return name

    def constant(self, value: object, word: str = "known") -> str:
        """The name by which the rewritten function and its assumptions know this object."""
        name = next((name for name, known in self.constants.items() if known is value), None)
        self.constants[name := name or self.fresh(word)] = value
        return name

    def call(self, function: Callable[..., Any], *arguments: ast.expr) -> ast.Call:
        return ast.Call(load(self.constant(function, function.__name__)), list(arguments), [])

    def variables(self, *nodes: ast.AST) -> list[str]:
        return [name for name in names(*nodes) if name in self.locals]

    def is_self(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and node.id == self.self_name

    def reader(self, node: ast.AST, *, plainly: bool = False) -> Reader | None:
        """For `self.a.b`, or `a.b` from outside the function: what it stands for in an instance.

        With `plainly`, that is UNKNOWN wherever the read itself would run code.
        """
        root, *attributes = dotted(node) or [""]
        function, is_self, imported = self.function, root == self.self_name, self._imports.get(root)
        if not root or (root in self.locals and not (is_self or (imported and not plainly))):
            return None

        def read(instance: Any) -> Any:
            if is_self:
                value = instance
            elif imported:
                home = resolve_name(imported[0], function.__globals__.get("__package__") or "?")
                value = state_of(sys.modules.get(home)).get(imported[1], UNKNOWN)
            else:
                spaces = source.closure_of(function), function.__globals__, vars(builtins)
                value = next((space[root] for space in spaces if root in space), ABSENT)
            for name in attributes:
                if is_a(value, ModuleType):  # A lazy module would import what it lacks.
                    value = state_of(value).get(name, UNKNOWN)
                else:
                    is_plain = has_plain_lookup(value) or defers_lookup(value, name)
                    value = peek(value, name) if is_plain or not plainly else UNKNOWN
            return value

        return read

    def ask(self, node: ast.AST, question: Callable[[Any], _Answer]) -> _Answer:
        """The answer for the value of a plain dotted name, or else for UNKNOWN."""
        if (read := self.reader(node, plainly=True)) is None:
            return question(UNKNOWN)
        key = id(self.function), *dotted(node), question
        return self.subject.ask(key, lambda subject: question(read(subject.instance)))

    def value(self, node: ast.AST) -> Any:
        """What a plain dotted name stands for, or UNKNOWN. Only for code, which layers share."""
        read = self.reader(node, plainly=True)
        found = read(self.subject.instance) if read else UNKNOWN
        if callable(found):
            self.ask(node, identity)
        return found

    def sameness(self, node: ast.expr, value: object) -> list[str]:
        """The assumptions by which a dotted name still stands for `value`."""
        text = ast.unparse(node)
        if type(value) is MethodType:
            owner = ast.unparse(getattr(node, "value", node))
            bound = [f"{text}.__self__ is {owner}"]
            return bound + self.sameness(ast.Attribute(node, "__func__"), value.__func__)
        if type(value) is FunctionType:
            self.functions.append(value)
        word = f"known_{dotted(node)[-1].strip('_')}"
        return [f"{text} is {self.constant(value, word)}"]

    def assume(self, assumptions: Iterable[str]) -> None:
        self.assumptions |= dict.fromkeys(assumptions)

    def check(self) -> Callable[[Any], bool]:
        """A function of an instance, which says whether the assumptions hold now."""
        # A notebook's reload, for one, changes a function where it stands.
        unedited = [
            f"{self.constant(function)}.{part} is {self.constant(getattr(function, part))}"
            for function in dict.fromkeys([self.function, *self.functions])
            for part in ("__code__", "__defaults__", "__kwdefaults__")
            if getattr(function, part)
        ]
        # A compiled model could not be saved with those in it. Dynamo has guards of its own there.
        at_compilation = constant_while_compiling(self._predicate("", unedited))
        instance = self.self_name or self.fresh("instance")
        traced = self._predicate(
            instance, [*self.assumptions, f"{self.constant(at_compilation)}()"]
        )
        return traced_as(traced)(self._predicate(instance, [*self.assumptions, *unedited]))

    def _predicate(self, parameter: str, terms: list[str]) -> Callable[..., bool]:
        text = f"""def assumptions_hold({parameter}):
            try: return {" and ".join(terms)}
            except {self.constant(_MISSING)}: return False"""
        tree: Any = ast.parse(text).body[0]
        return source.build(self.function, tree, self.constants)
