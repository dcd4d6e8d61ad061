"""Reading an activation, to know whether it is SiLU or a form of GELU, whatever it is called."""

from __future__ import annotations

import ast
import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import torch
from torch import nn
from torch.nn import functional as F

from .code.formulas import Formula, is_same
from .code.helpers import body_and_result
from .code.objects import identity, is_a, member
from .code.scope import Scope, Subject
from .code.source import UnreadableError
from .code.steps import is_dtype, pure_function
from .code.syntax import dotted
from .guards import FLOATS
from .probe import attempt, isolated, near

FORMS: dict[str, Callable[[Any], Any]] = {
    "silu": F.silu,
    "none": F.gelu,
    "tanh": functools.partial(F.gelu, approximate="tanh"),
}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_SETTINGS = (bool, int, float, str)
_Value = Callable[[dict[str, Any]], Any]  # Works out an expression from the local variables.


@dataclass(frozen=True)
class Activation:
    """`checks` say whether an object is still the activation that was read, or a copy of it."""

    form: str
    fingerprint: tuple[object, ...]
    checks: tuple[Callable[[Any], bool], ...] = field(compare=False)


def form_of(function: Callable[[Any], Any]) -> str | None:
    """For code that is known to be pure."""
    x = Formula.of("x")
    theirs = attempt(function, x)
    form = next((form for form, ours in FORMS.items() if is_same(theirs, ours(x))), None)
    return form if form and _agrees_in_every_dtype(function, form) else None


@isolated
def _agrees_in_every_dtype(function: Callable[[Any], Any], form: str) -> bool:
    small = torch.linspace(-6, 6, 49, dtype=torch.float32, device="cpu")
    for dtype in FLOATS:
        x = torch.cat([small, 1e4 * small]).to(dtype)
        y = attempt(function, x)
        if not (near(y, FORMS[form](x.double()), dtype) and y.dtype is dtype):
            return False
    return True


def _call(self: Any, x: Any) -> Any:
    """Reading a function starts here, so that it is a callee like those that it calls."""
    return self(x)


def read(activation: Any) -> Activation | None:
    reader, cls = _Reader(activation), type(activation)
    start = member(cls, "forward") if is_a(activation, nn.Module) else _call
    try:
        form = form_of(reader.function(start, is_method=True))
    except UnreadableError:
        return None
    first, *_ = scopes = reader.scopes
    if start is not _call:
        own, of = first.constant(cls), f"{first.constant(type)}({first.self_name})"
        same = [f"{of} is {own}", f"{own}.forward is {first.constant(start)}"]
        first.assumptions = dict.fromkeys([*same, *first.assumptions])
    known = [
        (*it.assumptions, *map(identity, [it.function, *it.constants.values()])) for it in scopes
    ]
    return Activation(form, tuple(known), tuple(it.check() for it in scopes)) if form else None


class _Reader:
    """Builds a function that computes what the source says, from PyTorch's own pure functions.

    Every value that the source reads from outside becomes an assumption.
    """

    def __init__(self, activation: Any) -> None:
        self._subject = Subject(activation)
        self.scopes: list[Scope] = []

    def function(self, function: Any, is_method: bool) -> Callable[[Any], Any]:
        if type(function) is not FunctionType or any(it.function is function for it in self.scopes):
            raise UnreadableError
        self.scopes.append(scope := Scope(function, self._subject, is_method))
        parameters = [it.arg for it in ast.walk(scope.tree.args) if isinstance(it, ast.arg)]
        parts = body_and_result(scope.tree)
        is_simple = len(parameters) == 1 + is_method and bool(scope.self_name) is is_method
        if parts is None or not is_simple or scope.tree.args.vararg:
            raise UnreadableError
        assignments = [self._assignment(scope, statement) for statement in parts[0]]
        result = self._value(scope, parts[1])

        def compute(x: Any) -> Any:
            variables = {parameters[-1]: x}
            for name, value in assignments:
                variables[name] = value(variables)
            return result(variables)

        return compute

    def _assignment(self, scope: Scope, statement: ast.stmt) -> tuple[str, _Value]:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                return name, self._value(scope, value)
        raise UnreadableError

    def _value(self, scope: Scope, node: ast.expr) -> _Value:
        function: Callable[..., Any]
        keywords: list[ast.keyword]
        match node:
            case ast.Constant(constant):
                return lambda _: constant
            case ast.Name(name) if scope.variables(node) and not scope.is_self(node):
                return operator.itemgetter(name)
            case ast.Name() | ast.Attribute() if scope.reader(node, plainly=True):
                return self._setting(scope, node)
            case ast.Attribute(owner, "dtype"):
                function, arguments, keywords = operator.attrgetter("dtype"), [owner], []
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                function, arguments, keywords = _OPERATORS[type(op)], [left, right], []
            case ast.Call(callee, arguments, keywords) if scope.reader(callee, plainly=True):
                function = self._callee(scope, callee, scope.value(callee))
            case ast.Call(ast.Attribute(owner, name), arguments, keywords) if name in vars(Formula):
                function, arguments = functools.partial(_method, name), [owner, *arguments]
            case _:
                raise UnreadableError
        given = [self._value(scope, argument) for argument in arguments]
        named = {str(keyword.arg): self._value(scope, keyword.value) for keyword in keywords}
        return lambda it: function(*(v(it) for v in given), **{k: v(it) for k, v in named.items()})

    def _setting(self, scope: Scope, node: ast.expr) -> _Value:
        value, text = scope.value(node), ast.unparse(node)
        if type(value) is bool or is_dtype(value):
            scope.assume(scope.sameness(node, value))
        elif type(value) in _SETTINGS:
            kind, same = scope.constant(type(value)), f"{text} == {value!r}"
            scope.assume([f"{scope.constant(type)}({text}) is {kind}", same])
        else:
            raise UnreadableError
        return lambda _: value

    def _callee(self, scope: Scope, node: ast.expr, value: Any) -> Callable[..., Any]:
        text, cls = ast.unparse(node), type(value)
        if cls is functools.partial:
            if value.args or not all(type(it) in _SETTINGS for it in value.keywords.values()):
                raise UnreadableError
            scope.assume([f"{scope.constant(type)}({text}) is {scope.constant(cls)}"])
            scope.assume([f"not {text}.args", f"{text}.keywords == {value.keywords!r}"])
            inner = self._callee(scope, ast.Attribute(node, "func"), value.func)
            return functools.partial(inner, **value.keywords)
        if cls is MethodType and (
            value.__self__ is not self._subject.instance or len(dotted(node)) != 2
        ):
            raise UnreadableError
        scope.assume(scope.sameness(node, value))
        if pure_function(value) or (cls is BuiltinFunctionType and value.__module__ == "math"):
            return value  # type: ignore[no-any-return]
        return self.function(value.__func__ if cls is MethodType else value, cls is MethodType)


def _method(name: str, owner: Any, *args: Any, **kwargs: Any) -> Any:
    return getattr(owner, name)(*args, **kwargs)
