"""Algebra on symbols, so that code is known by the formula that it computes at every input.

Pure code runs on a `Formula` as it would on a tensor. Anything that is not defined here raises.
So does a term that cancels or repeats, because floating point would not treat it as algebra does.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any

import torch

from .steps import pure_function

# A product of factors, each with its exponent. A factor is a symbol, or a function of a formula.
_Product = frozenset[tuple[Hashable, float]]
_ONE: _Product = frozenset()
_OWN_DTYPE = object()


class Formula:
    """A sum of products, each with its coefficient."""

    dtype = _OWN_DTYPE

    def __init__(self, terms: dict[_Product, Any]) -> None:
        self.terms = terms

    @staticmethod
    def of(factor: Hashable, exponent: Any = 1) -> Formula:
        return Formula({frozenset([(factor, exponent)]): 1})

    def key(self) -> Hashable:
        """Equal for equal formulas. People write constants to as few as six digits."""
        return frozenset((product, f"{number:.6g}") for product, number in self.terms.items())

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        return getattr(cls, pure_function(function) or "")(
            _formula(args[0]), *args[1:], **kwargs or {}
        )

    def add(self, other: Any) -> Formula:
        terms = _formula(other).terms
        if not self.terms.keys().isdisjoint(terms):
            raise ValueError("like terms")
        return Formula(self.terms | terms)

    def mul(self, other: Any) -> Formula:
        total = Formula({})
        for left, first in self.terms.items():
            for right, second in _formula(other).terms.items():
                factors = dict(left)
                for factor, exponent in right:
                    if factors.setdefault(factor, 0) * exponent < 0:
                        raise ValueError("a factor cancels")
                    factors[factor] += exponent
                total = total.add(Formula({frozenset(factors.items()): first * second}))
        return total

    def pow(self, exponent: Any) -> Formula:
        if type(exponent) not in (int, float) or exponent == 0:
            raise TypeError("the exponent is not a number")
        if len(self.terms) > 1 or exponent % 1:
            return Formula.of(self.key(), exponent)
        ((product, number),) = self.terms.items()
        return Formula({frozenset((f, e * exponent) for f, e in product): number**exponent})

    def div(self, other: Any) -> Formula:
        return self.mul(_formula(other).pow(-1))

    def __rtruediv__(self, other: Any) -> Formula:
        return _formula(other).div(self)

    __add__ = __radd__ = add
    __mul__ = __rmul__ = mul
    __pow__, __truediv__ = pow, div

    def square(self) -> Formula:
        return self.pow(2)

    def sqrt(self) -> Formula:
        return self.pow(0.5)

    def rsqrt(self) -> Formula:
        return self.pow(-0.5)

    def reciprocal(self) -> Formula:
        return self.pow(-1)

    def mean(self, dim: Any, keepdim: bool, *, dtype: Any = torch.float32) -> Formula:
        if dim not in (-1, [-1], (-1,)) or keepdim is not True:
            raise ValueError("not a mean over the last axis")
        return Formula.of(("mean", self.key())).to(dtype)

    def tanh(self) -> Formula:
        return Formula.of(("tanh", self.key()))

    def erf(self) -> Formula:
        return Formula.of(("erf", self.key()))

    def sigmoid(self) -> Formula:
        return Formula.of(("sigmoid", self.key()))

    def clamp_min(self, min: Any) -> Formula:
        """A bound is compared exactly, since it decides where the gradient passes."""
        return Formula.of(("at least", self.key(), frozenset(_formula(min).terms.items())))

    def clamp_max(self, max: Any) -> Formula:
        return Formula.of(("at most", self.key(), frozenset(_formula(max).terms.items())))

    def clamp(self, min: Any = None, max: Any = None) -> Formula:
        if min is None:
            return self.clamp_max(max)
        return self.clamp_min(min) if max is None else self.clamp_min(min).clamp_max(max)

    clip = clamp

    def neg(self) -> Formula:
        return self.mul(-1)

    __neg__ = neg

    def silu(self, inplace: bool = False) -> Formula:
        if inplace:
            raise ValueError("it overwrites its input")
        return self * self.sigmoid()

    def gelu(self, approximate: str = "none") -> Formula:
        cubic = math.sqrt(2 / math.pi) * (self + 0.044715 * self**3)
        curves = {"none": (self / math.sqrt(2)).erf(), "tanh": cubic.tanh()}
        return 0.5 * self * (1 + curves[approximate])

    def to(self, dtype: Any) -> Formula:
        """Only float32 and an input's dtype pass. Any other cast is rounding that is meant."""
        if dtype is not torch.float32 and dtype is not _OWN_DTYPE:
            raise ValueError("a cast to a fixed dtype")
        return self

    def type_as(self, other: Formula) -> Formula:
        return self.to(other.dtype)

    def float(self) -> Formula:
        return self


def _formula(value: Any) -> Formula:
    if type(value) in (int, float):
        return Formula({_ONE: value})
    if type(value) is not Formula:
        raise TypeError("neither a formula nor a number")
    return value


def is_same(theirs: object, ours: Formula) -> bool:
    return type(theirs) is Formula and theirs.key() == ours.key()
