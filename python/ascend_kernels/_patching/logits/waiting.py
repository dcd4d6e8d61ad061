"""Rewriting a forward so that its head waits for the loss."""

from __future__ import annotations

import ast
from collections.abc import Callable
from typing import Any

from ...integrations._losses import is_output_class, only_fetches_weights
from ..code.blocks import Tests, negated
from ..code.scope import Scope
from ..code.settings import decider
from ..code.steps import is_tensor
from ..code.syntax import clone, dotted, load
from ..findings import Condition
from .head import has_float_weights, is_linear
from .lazy import computed, head_for_loss, unless_fused
from .sites import Site

KEPT = "the logits are kept, because "
# Nothing defines such a name, so the report leaves this test to the call.
_TRAINING = load("it is training")


def defer_head(site: Site) -> tuple[tuple[Condition, ...], Tests] | str:
    """What must hold of the model and of a call for the head to be fused, or why it never is."""
    scope, trail = site.scope, site.trail
    match trail.origins:
        case [(first, ast.Call(callee, [hidden], []) as call)] if _is_child(scope, callee, hidden):
            pass
        case _:
            return "they do not come from one linear layer by steps that we know"
    start, end = trail.lines[first], trail.lines[trail.last]
    inside = set(ast.walk(call))  # These run where they did.
    if not trail.is_quiet(first, lambda it: it in inside or site.is_harmless(it)):
        return "other code runs between the head and the loss"

    training = ast.Attribute(load(str(scope.self_name)), "training", ast.Load())
    unread: list[ast.expr] = []
    wrapped: list[tuple[ast.Name, Callable[[Any], Any]]] = []
    for at, use in trail.uses:
        tests = [it for it in trail.lines[at].tests if it not in (*start.tests, *end.tests)]
        if not isinstance(use.ctx, ast.Load):
            return "other code assigns them"
        if at >= trail.last and trail.is_result(use, lambda it: is_output_class(scope.value(it))):
            wrapped.append((use, unless_fused))
        elif at > first and len(tests) == 1 and decider(scope, tests[0]):
            # A setting, such as a z-loss's coefficient, says whether this code runs.
            unread.append(negated(tests[0]))
            wrapped.append((use, computed))
        else:
            return "other code reads them"

    if len({use.id for use, function in wrapped if function is unless_fused}) > 1:
        return "it returns them in more than one form"

    # These only spare work. If the loss is not reached after all, the head runs late.
    wanted = [training, *(it for it in site.tests if _tests_an_argument(scope, it)), *unread]
    if site.is_property:
        wanted.append(scope.call(site.is_known_loss, site.call.func))
    conditions = (*_conditions(site, callee), *(_unread(scope, it) for it in unread))
    for _, chain in trail.chains:
        site.make_steps_methods(chain)
    for use, function in wrapped:
        trail.replace(use, scope.call(function, use))
    test = ast.BoolOp(ast.And(), list(map(clone, wanted))) if wanted[1:] else training
    call.func, call.args = scope.call(head_for_loss).func, [callee, hidden, test]
    return conditions, (_TRAINING, *site.tests)


def _is_child(scope: Scope, callee: ast.expr, hidden: ast.expr) -> bool:
    return dotted(callee)[:1] == [scope.self_name] and not isinstance(hidden, ast.Starred)


def _tests_an_argument(scope: Scope, test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name(name), [ast.IsNot()], [ast.Constant(None)]):
            return any(getattr(it, "arg", None) == name for it in ast.walk(scope.tree.args))
    return False


def _unread(scope: Scope, test: ast.expr) -> Condition:
    return Condition(ast.unparse(test), decider(scope, test), f"{KEPT}other code reads them")


def _conditions(site: Site, callee: ast.expr) -> list[Condition]:
    """They are for the report. Each call checks for itself."""
    scope, name = site.scope, ".".join(dotted(callee)[1:])
    steps = [it for _, chain in site.trail.chains for it in chain if isinstance(it, ast.BinOp)]
    factors = [x for it in steps if not isinstance(it.op, ast.Add) for x in (it.left, it.right)]
    readers, head = [*filter(None, map(scope.reader, factors))], scope.reader(callee)
    assert head is not None
    checks: dict[str, Callable[[Any], bool]] = {
        f"{name} is not a plain linear layer": lambda it: is_linear(head(it)),
        f"{name} has quantised or float64 weights": lambda it: has_float_weights(head(it)),
        f"{name} has a hook or a forward of its own": lambda it: only_fetches_weights(head(it)),
        "a tensor scales them": lambda it: not any(is_tensor(read(it)) for read in readers),
    }
    return [
        *(Condition(it.test, it.decide) for it in site.conditions),
        *(Condition("", check, KEPT + reason) for reason, check in checks.items()),
    ]
