"""Builds the gradients of a linear head from the logits of one chunk after another."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .._tensors.precision import wide_dtype
from .._tensors.products import add_product, product, tile_sizes, wide_product
from .._tensors.slabs import cuts, slabs
from .linear_chunks import Head, Rows
from .token_scores import overwrite_with_gradient

GRADIENT_DTYPES = "ScalarType? of_hidden, ScalarType? of_weight, ScalarType? of_bias"
_HALF_EXPONENT = 15  # The largest power of two in float16.


def new_gradients(
    hidden: Tensor, weight: Tensor, dtypes: Sequence[torch.dtype | None], of_products: torch.dtype
) -> tuple[Tensor, ...]:
    """Allocates three tensors like those that `Gradients.finish` begins with."""
    shapes = (math.prod(hidden.shape[:-1]), weight.shape[1]), weight.shape, weight.shape[:1]
    return tuple(
        hidden.new_empty(shape if it else (0, *shape[1:]), dtype=it or wide_dtype(of_products))
        for shape, it in zip(shapes, dtypes, strict=True)
    )


class Gradients:
    """Those of hidden, weight and bias, each in its one of `dtypes`, or not at all for None.

    is_provisional: whether they will yet be multiplied by some number. One that is stored wide is
        then never rounded. In float16 it could overflow or vanish, so each row is stored over a
        power of two, which is its factor.
    """

    def __init__(
        self,
        head: Head,
        chunks: int,
        dtypes: Sequence[torch.dtype | None],
        *,
        is_provisional: bool,
    ) -> None:
        self._head, self._dtypes, self._sums_weight = head, dtypes, chunks != 1
        self._is_provisional, depth = is_provisional, head.weight.shape[1]
        heights = len(head.tokens), len(head.weight), len(head.weight)
        tokens, rows, biases = [
            0 if it is None else n for n, it in zip(heights, dtypes, strict=True)
        ]
        self._hidden = head.zeros(tokens, depth, dtype=dtypes[0])
        self._weight = head.zeros(rows * self._sums_weight, depth)
        self._bias = head.zeros(biases)
        self._hidden_factors = head.zeros(tokens if self._has_factors(0) else 1, 1) + 1
        self._weight_factors = head.zeros(rows if self._has_factors(1) else 1, 1) + 1

    def add(self, rows: Rows, states: Tensor, logits: Tensor, *of_rows: Tensor | None) -> None:
        """Overwrites the logits. `of_rows` is what `_token_scores_grad` takes after the tokens."""
        head, tokens = self._head, self._head.tokens[rows]
        overwrite_with_gradient(logits, tokens, *of_rows, *head.scoring)
        if self._dtypes[0] is not None:
            found = (wide_product if self._needs_wide(0) else product)(logits, head.weight)
            if self._has_factors(0):
                self._hidden_factors[rows] = _normalise(found)
            self._hidden[rows] = found.to(self._hidden.dtype)
        if self._dtypes[1] is not None:
            if head.kept is None:  # A NaN in an ignored row would survive its zero gradient.
                states = states.masked_fill(tokens.long() == head.scoring.ignore_index, 0)
            self._add_to_weight(logits.T, states)
        if self._dtypes[2] is not None:
            for slab in slabs(logits):  # A sum may first widen all that it is given.
                self._bias += logits[slab].sum(0, dtype=self._bias.dtype)

    def finish(self) -> tuple[Tensor, ...]:
        """The three gradients, and the factors of the first two. Those not made have no rows."""
        if self._has_factors(1) and self._sums_weight:
            self._weight_factors = _normalise(self._weight)
        del self._head.weight  # If that is a narrow copy, it makes room for the wide gradient.
        weight, bias = self._weight.to(self._dtypes[1]), self._bias.to(self._dtypes[2])
        return self._hidden, weight, bias, self._hidden_factors, self._weight_factors

    def _has_factors(self, index: int) -> bool:
        return self._is_provisional and self._dtypes[index] is torch.float16

    def _needs_wide(self, index: int) -> bool:
        """Whether this gradient's product may not be rounded to the dtype of its operands."""
        stored, head = self._dtypes[index], self._head
        is_widened = stored is not head.input_dtypes[index]
        return is_widened or (self._is_provisional and torch.float16 in (stored, head.dtype))

    def _add_to_weight(self, by_column: Tensor, states: Tensor) -> None:
        if self._sums_weight:
            add_product(self._weight, by_column, states)
        elif not self._needs_wide(1) and states.itemsize <= self._head.input_dtypes[1].itemsize:
            self._weight = product(by_column, states)
        else:  # The wide product is rounded a tile at a time, so that it is never whole.
            self._weight = states.new_empty(self._head.weight.shape, dtype=self._dtypes[1])
            height, side = tile_sizes(by_column, states)
            for part in cuts(len(by_column), max(height * side // max(states.shape[1], side), 1)):
                found = wide_product(by_column[part], states)
                if self._has_factors(1):
                    self._weight_factors[part] = _normalise(found)
                self._weight[part] = found


def _normalise(wide: Tensor) -> Tensor:
    """Divides each row by the power of two that best fits it into float16, and gives those."""
    if wide.shape[1] == 0:
        return wide.new_ones(len(wide), 1)
    peak = torch.maximum(wide.amax(-1, keepdim=True), -wide.amin(-1, keepdim=True))
    factors = (peak.clamp(min=2.0**-100).log2().ceil() - _HALF_EXPONENT).exp2()
    wide /= factors
    return factors
