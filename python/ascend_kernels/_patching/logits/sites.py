"""Finding the calls of a loss in a function, and sending them to `fused_cross_entropy`."""

from __future__ import annotations

import ast
from collections.abc import Callable
from itertools import pairwise
from types import FunctionType
from typing import Any

from torch import nn
from torch.nn import functional as F

from ...integrations import _losses
from ..code import source
from ..code.blocks import has_hidden_variables
from ..code.flow import Line, Trail, lines_of
from ..code.objects import UNKNOWN, identity, peek, state_of
from ..code.scope import Scope, Subject
from ..code.syntax import dotted
from ..findings import Condition
from ..plan import Rewrite
from . import criteria
from .lazy import lazily

OTHER = "its loss is not a cross-entropy that we know"


class Site:
    """A call of a loss. `known` has our copies of the functions that its callee may be."""

    def __init__(self, scope: Scope, lines: list[Line], at: int, call: ast.Call) -> None:
        self.scope, self.call, self.tests = scope, call, lines[at].tests
        self.is_property = _is_property(scope, call.func)
        is_helper = _losses.is_library_loss(helper := scope.value(call.func))
        functions = _losses.language_losses() if self.is_property else [helper] * is_helper
        self.known = [ours for it in functions if (ours := _taking_lazy_logits(it))]
        self._makers = _makers(scope, lines, call.func)
        is_plain = all(_has_only(it, 0) for it in self._makers) and _has_only(call, 2)
        named = [it.value for it in call.keywords if it.arg == _losses.LOGITS]
        logits = next(iter([*call.args, *named]), call)
        self.is_readable = bool(self.known) if functions else is_plain
        self.is_readable &= not isinstance(logits, ast.Starred) and logits is not call
        self.trail = Trail(scope, lines, at, logits)
        self._fused, self.is_known_loss = criteria.knowing(self.known)
        self.conditions = (Condition("", _checker(self), OTHER),)

    def is_overwritten(self) -> bool:
        """Our backward reads the logits, where PyTorch's keeps a tensor of its own."""
        trail = self.trail
        return any(at >= trail.last and trail.is_written(use) for at, use in trail.uses)

    def is_harmless(self, call: ast.Call) -> bool:
        """Whether it writes to no tensor before the loss has its logits."""
        callee = self.scope.value(call.func)
        if call is self.call or any(callee is it for it in (nn.CrossEntropyLoss, getattr, F.pad)):
            return True
        return getattr(call.func, "attr", "") in _losses.LOOKUPS

    def make_steps_methods(self, chain: list[ast.expr]) -> None:
        """`torch.tanh` would refuse lazy logits."""
        for node, inner in pairwise(chain):
            if isinstance(node, ast.Call) and inner in node.args:
                self.scope.assume(self.scope.sameness(node.func, self.scope.value(node.func)))
                node.func, node.args = ast.Attribute(inner, "tanh", ast.Load()), []
                self.trail.parents[inner] = node.func

    def fuse(self, may_wait: bool) -> None:
        """With `may_wait`, the steps that only the loss needs are left to it."""
        trail, call = self.trail, self.call
        private = [(at, chain) for at, chain in trail.private_chains() if len(chain) > 1]
        if may_wait and private and trail.is_quiet(min(dict(private)), self.is_harmless):
            for _, chain in private:
                self.make_steps_methods(chain)
                trail.replace(chain[-1], self.scope.call(lazily, chain[-1]))
        for maker in self._makers:
            if not maker.args:  # Two losses may share one.
                maker.func, maker.args = self.scope.call(criteria.criterion).func, [maker.func]
        fused = self._fused if self.known else criteria.fused_cross_entropy
        call.func, call.args = self.scope.call(fused).func, [call.func, *call.args]


def _is_property(scope: Scope, callee: ast.expr) -> bool:
    return dotted(callee) == [scope.self_name, _losses.LOSS_FUNCTION]


def _has_only(call: ast.Call, positional: int) -> bool:
    return len(call.args) == positional and all(it.arg in criteria.OPTIONS for it in call.keywords)


def _makers(scope: Scope, lines: list[Line], callee: ast.expr) -> list[ast.Call]:
    """The calls of `CrossEntropyLoss` that the callee may come from."""
    values = [it.node.value for it in lines if [it.assigned()] == dotted(callee)]  # type: ignore[attr-defined]
    calls = [it for it in (callee, *values) if isinstance(it, ast.Call)]
    return [it for it in calls if scope.value(it.func) is nn.CrossEntropyLoss]


def _checker(site: Site) -> Callable[[Any], bool]:
    """Whether a model's callee is known now. It must not hold the site, which holds a model."""
    is_known, is_property, is_helper = site.is_known_loss, site.is_property, bool(site.known)
    read = site.scope.reader(site.call.func) or (lambda _: F.cross_entropy)

    def check(model: Any) -> bool:
        callee = read(model)
        if is_property and peek(model, _losses.LOSS_FUNCTION) is UNKNOWN:
            callee = _losses.loss_function_of(model, state_of(model))
        return is_known(callee) if is_helper else criteria.is_cross_entropy(callee)

    return check


def find(scope: Scope) -> list[Site]:
    lines = list(lines_of(scope.tree.body))

    def is_loss(callee: ast.expr) -> bool:
        if _is_property(scope, callee):
            scope.subject.ask(_library_state, _library_state)
            return True
        value = scope.value(callee)
        is_torchs = value is criteria.CROSS_ENTROPY or type(value) is nn.CrossEntropyLoss
        return is_torchs or _losses.is_library_loss(value) or bool(_makers(scope, lines, callee))

    return [
        Site(scope, lines, at, node)
        for at, line in enumerate(lines)
        for node in ast.walk(line.node)
        if isinstance(node, ast.Call) and is_loss(node.func)
    ]


def _library_state(_: Subject) -> object:
    """A plan that was made while somebody had replaced a part of the loss serves only then."""
    known = [it for it in _losses.language_losses() if _losses.is_library_loss(it)]
    reached = [it.__globals__.get(name) for it in known for name in it.__code__.co_names]
    return [identity(it) for it in (*known, *reached, F.cross_entropy)]


def _taking_lazy_logits(function: FunctionType) -> Rewrite | None:
    """A copy of one of Transformers' losses, if its first argument only goes to a cross-entropy.

    So its own code still shifts the labels, and divides by the number of tokens.
    """
    if not _losses.is_library_loss(function):
        return None
    try:
        scope = Scope(function, Subject(None), is_method=False)
    except source.UnreadableError:
        return None
    found = find(scope)
    if len(found) != 1 or has_hidden_variables(scope.tree):
        return None
    site, trail = found[0], found[0].trail
    is_closed = scope.tree.args.args[0].arg in trail.variables and not trail.uses
    if not (site.is_readable and is_closed and trail.is_quiet(0, site.is_harmless)):
        return None
    callee = site.call.func
    if site.known:
        scope.assume([f"{scope.constant(site.is_known_loss)}({ast.unparse(callee)})"])
    elif scope.reader(callee):
        scope.assume(scope.sameness(callee, scope.value(callee)))
    site.fuse(may_wait=True)
    ours = source.redecorate([function], source.build(function, scope.tree, scope.constants))
    return Rewrite(function, ours, scope.check(), source.text(scope.tree), [], None)
