"""Attention modules: the library's own forward runs, with our rotary function in place of its."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from .._ops.rotary import rotary_mul, usable_tables
from .probe import UnrecognisedError, attempt, same, samples
from .rebind import can_rebind, globals_read, rebind

_HELPER = "apply_rotary_pos_emb"
_ANY_HELPER = re.compile(r"apply_\w*(rotary|rope)")
# In Transformers 4, ModernBERT calls the helper from the attention functions in this dictionary.
_TABLE = "MODERNBERT_ATTENTION_FUNCTION"


def _rotate(*args: Tensor, unsqueeze_dim: int = 1) -> Tensor | tuple[Tensor, ...]:
    """Takes (q, k, cos, sin) or (x, cos, sin), as the library's helpers do."""
    *inputs, cos, sin = args
    cos, sin = cos.unsqueeze(unsqueeze_dim), sin.unsqueeze(unsqueeze_dim)
    outputs = [rotary_mul(x, *usable_tables(x, cos, sin)) for x in inputs]
    return tuple(outputs) if len(outputs) > 1 else outputs[0]


def _argument_count(helper: Callable[..., Any]) -> int:
    """The number of positional arguments with which `helper` computes what `_rotate` does."""
    # Equal head and sequence counts make a table on the wrong axis give wrong values, not an error.
    q, k, cos, sin = samples((2, 3, 3, 8), (2, 3, 3, 8), (2, 3, 8), (2, 3, 8))
    for inputs in ((q, k), (q,)):
        args = (*inputs, cos, sin)
        if not same(attempt(helper, *(a.clone() for a in args)), _rotate(*args)):
            continue
        # A helper need not offer these, but one that does must mean the same by them.
        narrow = (*inputs, cos[..., :4], sin[..., :4])
        variants: list[tuple[Any, Any]] = [(narrow, {}), (args, {"unsqueeze_dim": 2})]
        results = [(attempt(helper, *a, **kw), _rotate(*a, **kw)) for a, kw in variants]
        if all(theirs is None or same(theirs, ours) for theirs, ours in results):
            return len(args)
    raise UnrecognisedError(f"its {_HELPER} is not the plain rotation of two halves")


def _with_our_helper(function: Callable[..., Any]) -> Callable[..., Any]:
    helper = globals_read(function).get(_HELPER)
    if helper is None:
        return function
    count = _argument_count(helper)

    def apply_rotary(*args: Any, **kwargs: Any) -> Any:
        if len(args) == count and all(name == "unsqueeze_dim" for name in kwargs):
            return _rotate(*args, **kwargs)
        return helper(*args, **kwargs)

    return rebind(function, _HELPER, apply_rotary)


class Rotary:
    kind = "rotary"

    def check_instance(self, module: Any) -> None:
        names = globals_read(type(module).forward)
        if _TABLE in names:
            implementation = module.config._attn_implementation
            if _HELPER not in globals_read(names[_TABLE][implementation]):
                raise UnrecognisedError(f"{implementation} brings its own rotary embedding")

    def check_class(self, cls: type[nn.Module]) -> None:
        names = globals_read(cls.forward)
        callers = list(names[_TABLE].values()) if _TABLE in names else [cls.forward]
        helpers = [read[_HELPER] for read in map(globals_read, callers) if _HELPER in read]
        if not helpers:
            other = next(filter(_ANY_HELPER.search, names), "a function that we do not know")
            raise UnrecognisedError(f"its rotary embedding comes from {other}, not {_HELPER}")
        if not all(map(can_rebind, [cls.forward, *callers])):
            raise UnrecognisedError("its forward has a decorator that we cannot see through")
        for helper in helpers:
            _argument_count(helper)

    def forward_for(self, cls: type[nn.Module]) -> Callable[..., Any]:
        table = globals_read(cls.forward).get(_TABLE)
        if table is None:
            return _with_our_helper(cls.forward)
        return rebind(cls.forward, _TABLE, {k: _with_our_helper(f) for k, f in table.items()})

    def describe(self, module: nn.Module) -> str:
        return "rotary_mul"


ROTARY = Rotary()


def find(cls: type[nn.Module]) -> Rotary | None:
    """Base classes count, so that a subclass, or a forward wrapped in one, is reported."""
    forwards = [vars(base)["forward"] for base in cls.__mro__ if "forward" in vars(base)]
    names = [name for forward in forwards for name in globals_read(forward)]
    return ROTARY if _TABLE in names or any(map(_ANY_HELPER.search, names)) else None
