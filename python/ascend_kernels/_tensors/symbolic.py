"""Conditions on sizes. Under a compiler, a size that depends on data may leave one undecided."""

import torch

from .. import _private


def surely(condition: bool) -> bool:
    """Whether the condition is known to hold."""
    if not (torch.compiler.is_dynamo_compiling() or isinstance(condition, torch.SymBool)):
        return bool(condition)
    from torch.fx.experimental import symbolic_shapes  # which takes a second to import

    if hasattr(symbolic_shapes, "guard_or_false"):  # from torch 2.8
        return symbolic_shapes.guard_or_false(condition)
    if torch.compiler.is_dynamo_compiling():  # which can trace nothing closer in torch 2.7
        return symbolic_shapes.guard_size_oblivious(condition)
    return bool(symbolic_shapes.definitely_true(condition))  # type: ignore[attr-defined]


def holds(condition: bool) -> bool:
    """Whether a requirement is met. An undecided one is, and is checked when the graph runs."""
    if surely(condition):
        return True
    if not (torch.compiler.is_dynamo_compiling() or isinstance(condition, torch.SymBool)):
        return False
    if surely(torch.sym_not(condition)):
        return False
    _private.check_at_run_time(condition)
    return True
