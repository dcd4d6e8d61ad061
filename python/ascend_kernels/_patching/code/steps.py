"""One operation, whose result has a name of its own, and which operations are known to be pure."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from types import BuiltinFunctionType, FunctionType
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from .objects import ABSENT, UNKNOWN, is_a
from .scope import Scope
from .syntax import literal, names

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "div",
    ast.Pow: "pow",
    ast.FloorDiv: "floor_divide",
    ast.USub: "neg",
}
_ALIASES = {
    "multiply": "mul",
    "subtract": "sub",
    "divide": "div",
    "negative": "neg",
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
}
_HOMES = (F, torch.functional)
METADATA = ("shape", "ndim", "dtype", "device")
CASTS = frozenset({"float", "to", "type_as", "dtype"})
# Each of these gives a tensor that shares its memory with no other.
FRESH = frozenset(
    {*_OPERATORS.values(), "arithmetic", "square", "sqrt", "rsqrt", "reciprocal", "abs", "exp"}
    | {"cos", "sin", "tanh", "erf", "sigmoid", "silu", "gelu", "clamp", "where", "mean", "sum"}
    | {"linear", "matmul", "mm", "bmm", "rms_norm", "layer_norm", "clone", "empty_like"}
    | {"cat", "stack", "repeat", "repeat_interleave", "clamp_min", "clamp_max"}
    | {"index_select", "addcmul"}
)
VIEWS = frozenset(
    {"view", "reshape", "view_as", "reshape_as", "flatten", "unflatten", "contiguous", "expand"}
    | {"transpose", "permute", "t", "squeeze", "unsqueeze", "chunk", "split", "unbind"}
    | {"view_as_complex", "view_as_real"}
)
_PURE = FRESH | VIEWS | CASTS | {"size", "dim", *_ALIASES}


@dataclass(eq=False)
class Step:
    """`targets = value`. `op` names a pure operation; it is None for what may do anything."""

    targets: list[str]
    value: ast.expr
    line: ast.AST
    op: str | None = None
    operands: list[ast.expr] = field(default_factory=list)
    before: list[ast.stmt] = field(default_factory=list)
    unpacks: bool = False
    _reads: tuple[ast.expr | None, list[str]] = (None, [])

    @property
    def name(self) -> str:
        return self.targets[0]

    @property
    def reads(self) -> list[str]:
        """The names that it uses. Matching asks often."""
        if self._reads[0] is not self.value:
            self._reads = self.value, names(self.value, *self.before)
        return self._reads[1]

    def statements(self) -> list[ast.stmt]:
        stores: list[ast.expr] = [ast.Name(name, ast.Store()) for name in self.targets]
        target = ast.Tuple(stores, ast.Store()) if self.unpacks else stores[0]
        return [*self.before, ast.copy_location(ast.Assign([target], self.value), self.line)]

    def argument(self, position: int, keyword: str, default: object = None) -> object:
        """A literal argument, counting the receiver of a method. Ellipsis if it is not literal."""
        given = {k.arg: k.value for k in getattr(self.value, "keywords", ())}
        node = self.operands[position] if position < len(self.operands) else given.get(keyword)
        return default if node is None else literal(node)


def pure_function(value: Any) -> str | None:
    """The operation that this is, if it is PyTorch's own function and not one in its place."""
    if type(value) is FunctionType and any(value.__globals__ is vars(it) for it in _HOMES):
        name = value.__code__.co_name
    elif type(value) is BuiltinFunctionType and str(value.__module__).startswith("torch"):
        name = value.__name__
    else:
        return "query" if value is len or value is isinstance else None
    return _ALIASES.get(name, name) if name in _PURE else None


def is_dtype(value: object) -> bool:
    return type(value) is torch.dtype


def is_tensor(value: object) -> bool:
    return is_a(value, Tensor)


def _is_stored(value: object) -> bool:
    return value is not UNKNOWN and value is not ABSENT


def _may_be_tensor(value: object) -> bool:
    return value is UNKNOWN or value is None or is_tensor(value)


def is_tensor_method(scope: Scope, callee: ast.expr) -> bool:
    """Whether it has the name of a pure method, and its owner is not known to be something else."""
    return (
        isinstance(callee, ast.Attribute)
        and callee.attr in _PURE
        and hasattr(Tensor, callee.attr)
        and scope.ask(callee.value, _may_be_tensor)
    )


def is_metadata(scope: Scope, node: ast.AST) -> bool:
    is_named = isinstance(node, ast.Attribute) and node.attr in METADATA
    return is_named and scope.ask(node.value, _may_be_tensor)  # type: ignore[attr-defined]


def operation(scope: Scope, node: ast.expr) -> tuple[str, list[ast.expr]] | None:
    """The name and operands of a pure operation: `torch.mul(a, b)`, `a.mul(b)` or `a * b`."""
    match node:
        case ast.BinOp(left, op, right):
            return _OPERATORS.get(type(op), "arithmetic"), [left, right]
        case ast.UnaryOp(op, operand):
            return _OPERATORS.get(type(op), "test"), [operand]
        case ast.Subscript(value):
            return "getitem", [value]
        case ast.Attribute(value, name) if is_metadata(scope, node):
            return name, [value]
        case ast.Attribute() | ast.Name() if scope.ask(node, _is_stored):
            return "read", []
        case ast.Tuple(items) | ast.List(items):
            return "sequence", items
        case ast.Call(callee, arguments, keywords):
            for keyword in keywords:
                if keyword.arg in (None, "out", "inplace") and literal(keyword.value):
                    return None
            if is_tensor_method(scope, callee):
                name, arguments = callee.attr, [callee.value, *arguments]  # type: ignore[attr-defined]
            else:
                name = scope.ask(callee, pure_function) or ""
            may_write = name == "silu" and len(arguments) > 1
            if name and not may_write:
                return _ALIASES.get(name, name), arguments
    return None
