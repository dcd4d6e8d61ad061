"""Following a tensor backwards from one use, through variables and branches, to where it is made.

Its trail is the steps on the way: arithmetic, tanh, casts, slices and views. Where all the uses of
a variable are known, it may hold a stand-in that has only those operations.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from .blocks import Tests, negated
from .scope import Scope
from .steps import operation, pure_function
from .syntax import dotted, is_divisible, is_literal, names

# How many arguments each takes.
_METHODS = {"float": 0, "contiguous": 0, "tanh": 0, "to": 1, "view": 2, "reshape": 2}
_METADATA = ("shape", "size", "device")


@dataclass(eq=False)
class Line:
    """A statement or the test of an `if`, with the tests that must pass for it to run."""

    node: ast.AST
    tests: Tests

    def assigned(self) -> str | None:
        match self.node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                return name if value and is_divisible(self.node) else None
        return None


def lines_of(body: list[ast.stmt], tests: Tests = ()) -> Iterator[Line]:
    """They run in this order, each at most once. A loop, or any other block, is one line."""
    for statement in body:
        if isinstance(statement, ast.If):
            yield Line(statement.test, tests)
            yield from lines_of(statement.body, (*tests, statement.test))
            yield from lines_of(statement.orelse, (*tests, negated(statement.test)))
        else:
            yield Line(statement, tests)


def step_input(scope: Scope, node: ast.AST) -> ast.expr | None:
    """The tensor that this expression takes one step further, if it is a step."""
    match node:
        case ast.BinOp(left, ast.Mult(), right):
            is_factor = is_literal(left) or dotted(left)[1:] or (dotted(left) and not dotted(right))
            is_tensor = not is_literal(right) and not dotted(right)[1:]
            return right if is_factor and is_tensor else left
        case ast.BinOp(left, ast.Div() | ast.Add()):
            return left
        case ast.Subscript(value, index) if not is_literal(index):
            return value
        case ast.Call(callee, [x], []) if scope.ask(callee, pure_function) == "tanh":
            return x
        case ast.Call(ast.Attribute(x, name), given, []) if _METHODS.get(name) == len(given):
            return x if scope.variables(x) and not scope.is_self(x) else None
    return None


class Trail:
    """The way to `end`, an expression of `lines[last]`.

    variables: those that hold the tensor on its way.
    chains: for each assignment to one, and for `end`, the line and its steps, last step first.
    origins: the lines and expressions that the tensor may come from.
    uses: every other read of the variables, except of a shape or a device.
    """

    def __init__(self, scope: Scope, lines: list[Line], last: int, end: ast.expr) -> None:
        self.scope, self.lines, self.last = scope, lines, last
        self.parents = {
            child: node for node in ast.walk(scope.tree) for child in ast.iter_child_nodes(node)
        }
        self.variables: set[str] = set()
        self.chains: list[tuple[int, list[ast.expr]]] = []
        self.origins: list[tuple[int, ast.expr]] = []
        self._follow(last, end)
        followed = {chain[-1] for _, chain in self.chains}
        targets = {it for at, _ in self.chains[1:] for it in ast.iter_child_nodes(lines[at].node)}
        self.uses = [
            (at, node)
            for at, line in enumerate(lines)
            for node in ast.walk(line.node)
            if isinstance(node, ast.Name) and node.id in self.variables
            if node not in followed and node not in targets
            if getattr(self.parents[node], "attr", "") not in _METADATA
        ]

    def _follow(self, at: int, node: ast.expr) -> None:
        chain = [node]
        while inner := step_input(self.scope, chain[-1]):
            chain.append(inner)
        self.chains.append((at, chain))
        root = chain[-1]
        if not (isinstance(root, ast.Name) and self.scope.variables(root)):
            self.origins += [] if is_literal(root) else [(at, root)]
        elif root.id not in self.variables:
            self.variables.add(root.id)
            for index, line in enumerate(self.lines[: self.last]):
                if line.assigned() == root.id:
                    self._follow(index, line.node.value)  # type: ignore[attr-defined]

    def private_chains(self) -> list[tuple[int, list[ast.expr]]]:
        """Those whose results no code but the end's can get hold of."""
        seen = {node.id for _, node in self.uses}
        for _ in self.chains:  # What a seen variable is made from is seen too.
            for at, chain in self.chains[1:]:
                if self.lines[at].assigned() in seen:
                    seen |= set(names(chain[-1]))
        others = [it for it in self.chains[1:] if self.lines[it[0]].assigned() not in seen]
        return [self.chains[0], *others]

    def is_quiet(self, first: int, is_harmless: Callable[[ast.Call], bool]) -> bool:
        """Whether no tensor can be written from that line to the end's, so that steps can wait."""
        for line in self.lines[first : self.last + 1]:
            is_plain = isinstance(line.node, ast.expr | ast.Return | ast.Raise) or line.assigned()
            calls = [node for node in ast.walk(line.node) if isinstance(node, ast.Call)]
            if not (is_plain and all(operation(self.scope, it) or is_harmless(it) for it in calls)):
                return False
        return True

    def is_written(self, use: ast.Name) -> bool:
        """Whether this use is seen to change the tensor in place, or could do so unnoticed."""
        node: ast.AST = use
        while True:  # An index, an attribute or a method may give a view of it.
            match parent := self.parents[node]:
                # Autograd does not count writes through these two.
                case ast.Attribute(_, name) if name in ("data", "numpy") or name.endswith("_"):
                    return True
                case ast.Attribute(value) | ast.Subscript(value) | ast.Call(value) if value is node:
                    node = parent
                case ast.AugAssign(target):
                    return target is node
                case _:
                    return node is not use and isinstance(getattr(node, "ctx", None), ast.Store)

    def is_result(self, node: ast.AST, is_container: Callable[[ast.expr], bool]) -> bool:
        """Whether the value only goes into what the function returns."""
        match parent := self.parents[node]:
            case ast.Return():
                return True
            case ast.Tuple() | ast.Dict():
                return self.is_result(parent, is_container)
            case ast.IfExp(test) if node is not test:
                return self.is_result(parent, is_container)
            case ast.BinOp(left, ast.Add(), right) if ast.Tuple in (type(left), type(right)):
                return self.is_result(parent, is_container)
            case ast.keyword() if isinstance(call := self.parents[parent], ast.Call):
                return is_container(call.func) and self.is_result(call, is_container)
            case ast.Assign([ast.Name(name) as target]) if not isinstance(node, ast.Name):
                reads = [it for it in self.parents if getattr(it, "id", "") == name]
                return all(
                    it is target or (self._is_returned(it) and self.is_result(it, is_container))
                    for it in reads
                )
        return False

    def _is_returned(self, node: ast.AST) -> bool:
        return any(type(it.node) is ast.Return and node in ast.walk(it.node) for it in self.lines)

    def replace(self, old: ast.expr, new: ast.expr) -> None:
        """`new` may contain `old`."""
        parent = self.parents[old]
        for field, child in ast.iter_fields(parent):
            if child is old:
                setattr(parent, field, new)
            elif isinstance(child, list):
                child[:] = [new if item is old else item for item in child]
        self.parents[ast.copy_location(new, old)] = parent
        self.parents.update((child, new) for child in ast.iter_child_nodes(new))
