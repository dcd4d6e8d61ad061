"""Reading a child, to know whether it is a LayerNorm, and calling one that is."""

from __future__ import annotations

import ast
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from ..._tensors.layout import same_shape
from ...integrations._layers import can_skip, gives_new_tensors
from .. import watched
from ..code import source
from ..code.helpers import body_and_result
from ..code.objects import identity, is_a, member, peek
from ..code.paths import writes_nothing
from ..code.scope import Scope, Subject
from ..code.steps import pure_function
from ..code.syntax import names, substitute
from ..guards import float_dtype
from ..layer import Layer
from ..plan import unpatched_class
from .normed import Normed, Settings, postponed

UNKNOWN_FORM = "its norm is not a plain LayerNorm over the last axis"


@dataclass(frozen=True)
class Norm:
    """A child's forward. It `widens` its input to float32, and `restores` the input's dtype."""

    widens: bool
    restores: bool
    fingerprint: tuple[object, ...]
    settings: Callable[[Any, Tensor], Settings] = field(compare=False)
    checks: tuple[Callable[[Any], bool], ...] = field(compare=False)

    def is_run_by(self, child: Any) -> bool:
        return all([check(child) for check in self.checks])

    def is_quiet(self, child: Any) -> bool:
        return self.is_run_by(child) and can_skip(child)


def may_be_norm(child: object) -> bool:
    """A quick look, which spares reading every child."""
    if not is_a(child, nn.Module):
        return False
    forwards = [vars(base).get("forward") for base in type(child).__mro__]
    return any(type(it) is FunctionType and "layer_norm" in it.__code__.co_names for it in forwards)


def read(scope: Scope, callee: ast.expr) -> Norm | str:
    """What a child that `may_be_norm` computes, or why it is not taken for a LayerNorm."""
    find = scope.reader(callee)
    assert find
    return scope.subject.ask(callee, lambda layer: _verdict(layer, find(layer.instance)))


def _verdict(layer: Layer, child: Any) -> Norm | str:
    cls = unpatched_class(type(child))
    if not layer.trusts(cls):
        return f"its norm, {cls.__name__}, is not from PyTorch, Transformers or Diffusers"
    shape, scopes = peek(child, "normalized_shape"), list[Scope]()
    try:
        if type(shape) is tuple and len(shape) != 1:
            raise source.UnreadableError
        widens, restores, settings = _read(child, cls.__mro__, scopes)
    except source.UnreadableError:
        return UNKNOWN_FORM
    first = scopes[0]
    own = f"{first.constant(unpatched_class)}({first.constant(type)}({first.self_name}))"
    first.assumptions = dict.fromkeys([f"{own} is {first.constant(cls)}", *first.assumptions])
    known = [(*it.assumptions, *map(identity, it.constants.values())) for it in scopes]
    return Norm(widens, restores, tuple(known), settings, tuple(it.check() for it in scopes))


def _read(child: Any, bases: tuple[type, ...], scopes: list[Scope]) -> tuple[bool, bool, Any]:
    """Reads the first forward in `bases`, and that of any `super()` that it calls."""
    owner = next(base for base in bases if "forward" in vars(base))
    if type(function := member(owner, "forward")) is not FunctionType:
        raise source.UnreadableError
    scopes.append(scope := Scope(function, Subject(child), True))
    scope.assume([f"{scope.constant(bases[0])}.forward is {scope.constant(function)}"])
    x, call = _as_expression(scope)
    match call:
        case ast.Call(ast.Attribute(inner, "to" | "type_as"), given, keywords):
            restores, target = True, [*given, *(it.value for it in keywords)]
            if [*map(ast.unparse, target)] not in ([x], [f"{x}.dtype"]):
                raise source.UnreadableError
        case inner:
            restores = False
    match inner:
        case ast.Call(callee, [first, *rest], keywords):
            widens = _is_widened(scope, first, x)
        case _:
            raise source.UnreadableError
    if ast.unparse(callee) == "super().forward" and not (rest or keywords):
        inner_widens, inner_restores, settings = _read(
            child, bases[bases.index(owner) + 1 :], scopes
        )
        # After our widening, the inner forward's input is float32, which it has anyway.
        return widens or inner_widens, restores or (inner_restores and not widens), settings
    if pure_function(scope.value(callee)) != "layer_norm":
        raise source.UnreadableError
    scope.assume(scope.sameness(callee, scope.value(callee)))
    return widens, restores, _settings(scope, x, rest, keywords)


def _as_expression(scope: Scope) -> tuple[str, ast.expr]:
    """The name of the one input, and the result with every variable written out."""
    parameters = [it.arg for it in ast.walk(scope.tree.args) if isinstance(it, ast.arg)]
    parts, values, assigned = body_and_result(scope.tree), dict[str, ast.expr](), []
    if parts is None or not scope.self_name or parameters[1:] != [scope.tree.args.args[-1].arg]:
        raise source.UnreadableError
    for statement in parts[0]:
        match statement:
            case ast.Assign([ast.Name(name)], value):
                values[name] = substitute(value, values)
                assigned.append(values[name])
            case _:
                raise source.UnreadableError
    result = substitute(parts[1], values)
    if not set(assigned) <= set(ast.walk(result)):
        raise source.UnreadableError
    return parameters[1], result


def _is_widened(scope: Scope, node: ast.expr, x: str) -> bool:
    match node:
        case ast.Name(name) if name == x:
            return False
        case ast.Call(ast.Attribute(ast.Name(name), "float"), [], []) if name == x:
            return True
        case ast.Call(ast.Attribute(ast.Name(name), "to"), [dtype], []) if name == x:
            if scope.value(dtype) is torch.float32:
                scope.assume(scope.sameness(dtype, torch.float32))
                return True
    raise source.UnreadableError


def _in_order(normalized_shape: Any, weight: Any = None, bias: Any = None, eps: Any = 1e-5) -> Any:
    return normalized_shape, weight, bias, eps


def _settings(scope: Scope, x: str, given: list[ast.expr], keywords: list[ast.keyword]) -> Any:
    """A function of the child and its input. It may read only the input's shape."""
    values = [*given, *(it.value for it in keywords)]
    nodes = [node for value in values for node in ast.walk(value)]
    shapes = [it.value for it in nodes if isinstance(it, ast.Attribute) and it.attr == "shape"]
    reads_input = any(names(it) == [x] and it not in shapes for it in nodes if type(it) is ast.Name)
    is_known = len(values) <= 4 and all(it.arg in _in_order.__code__.co_varnames for it in keywords)
    if reads_input or not (is_known and writes_nothing(scope, [*map(ast.Expr, values)])):
        raise source.UnreadableError
    tree: Any = ast.parse(f"def settings({scope.self_name}, {x}): pass").body[0]
    tree.body = [ast.Return(ast.Call(scope.call(_in_order).func, given, keywords))]
    return source.build(scope.function, tree, scope.constants)


def postponing(norm: Norm, widens: bool, others: tuple[Norm | None, ...]) -> Callable[..., Any]:
    """For a call on `x.float()`, if it `widens`. `others` has the children that are called next.

    Each is a LayerNorm or else a linear layer, and must have no way to write to x.
    """
    checks = [gives_new_tensors if it is None else it.is_quiet for it in others]

    def normalise_later(child: Any, x: Any, *called_next: Any) -> Any:
        own = float_dtype(x, x)
        if own is None or not norm.is_run_by(child):
            return child(x.float() if widens else x)
        given = torch.float32 if widens else own
        can_wait = can_skip(child) and all(
            [f(it) for f, it in zip(checks, called_next, strict=True)]
        )
        normed: Any = None
        if can_wait or watched.may_be_recomputed():
            normed = postponed(x, torch.float32 if norm.widens else given, norm.settings(child, x))
        if normed is None:
            return child(x.float() if widens else x)
        if norm.restores:
            normed = Normed(x, normed.settings, (*normed.dtypes, given))
        if not can_wait:
            normed.aside = watched.Aside()
            with normed.aside.saving():
                normed.seen = child(x.float() if widens else x)
            if not (isinstance(normed.seen, Tensor) and same_shape(normed.seen.shape, x.shape)):
                return normed.seen  # What the hook gives is nothing like a norm of x.
        return normed

    return normalise_later
