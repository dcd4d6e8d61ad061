"""Cuts the tokens of a linear head into chunks, and scores one chunk's logits at a time."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .._tensors.precision import wide_dtype
from .._tensors.products import product
from .._tensors.slabs import cuts
from .._torch.head_shards import exchange, ranks_in
from .token_scores import OUTPUTS, SCORES, SCORING, Scoring, merge_scores

# What `Head` takes, as parts of a schema. `kept` has the flat index of each token that is not
# ignored, if that is known. `dtype` is that of the products, and `groups` is as in `HeadShards`.
HEAD_TENSORS = "Tensor hidden, Tensor weight, Tensor tokens, Tensor? bias, Tensor? kept"
HEAD_OPTIONS = f"ScalarType dtype, str groups, {SCORING}"
# With the tiles of a product or the slabs of a formula, a call then stays within 1 GiB.
CHUNK_BYTES, _LEAST_BYTES = 768 << 20, 16 << 20
_ROW_MULTIPLE = 128  # Matrix units work on tiles of rows.

Rows = slice | Tensor  # Some of the flattened tokens.


def chunk_rows(
    count: int,
    vocabulary: int,
    depth: int,
    groups: str,
    dtype: torch.dtype,
    summed: torch.dtype | None,
) -> int:
    """How many of `count` tokens go in a chunk. Each rank of `groups` gets the same answer.

    `dtype` is that of the products, and `summed` that of the weight if it gets a gradient.
    """
    width, wide = math.ceil(vocabulary / ranks_in(groups)), wide_dtype(dtype)
    # Beside its logits, a row has a few copies of its hidden state, and a few scores.
    row_bytes = width * dtype.itemsize + 4 * (depth + 16) * wide.itemsize
    # Several chunks need a wide sum of a narrow gradient. One chunk may take that sum's room.
    sum_bytes = 0 if summed in (None, wide) else width * depth * wide.itemsize
    # With a tiny vocabulary, those copies could outgrow the float32 logits that we do without.
    room = min(CHUNK_BYTES, max(2 * count * width * wide.itemsize, _LEAST_BYTES))
    if count * row_bytes <= room + sum_bytes:
        return max(count, 1)
    most = max(room // row_bytes, 1)
    multiple = _ROW_MULTIPLE if most >= _ROW_MULTIPLE else 1
    turns = math.ceil(count / (most - most % multiple))
    return math.ceil(count / turns / multiple) * multiple


class Head:
    """The arguments of one call."""

    def __init__(self, *args: Any) -> None:
        self.hidden: Tensor
        self.hidden, weight, tokens, bias, self.kept, self.dtype, self.groups = args[:7]
        self.scoring, self.tokens = Scoring(*args[7:]), tokens.reshape(-1, 1)
        self.count = len(self.tokens if self.kept is None else self.kept)
        self.bias = None if bias is None else bias.to(self.dtype)
        self.weight: Tensor = weight
        self.input_dtypes = self.hidden.dtype, weight.dtype
        # A weight that trains may have one narrow copy. Any other is converted tile by tile.
        if weight.requires_grad and self.dtype.itemsize < weight.itemsize:
            self.weight = weight.to(self.dtype)

    def chunks(self, *, trains_weight: bool) -> list[Rows]:
        summed = self.input_dtypes[1] if trains_weight else None
        sizes = self.count, self.scoring.vocabulary, self.hidden.shape[-1]
        step = chunk_rows(*sizes, self.groups, self.dtype, summed)
        return [rows if self.kept is None else self.kept[rows] for rows in cuts(self.count, step)]

    def states(self, rows: Rows) -> Tensor:
        """The hidden states of these tokens, as a matrix in the products' dtype."""
        hidden = self.hidden
        if hidden.dim() <= 2 or hidden.is_contiguous():
            found = hidden.view(len(self.tokens), hidden.shape[-1])[rows]
        else:  # Flattening would copy every token's.
            if isinstance(rows, slice):
                rows = torch.arange(rows.start, rows.stop, device=hidden.device)
            found = hidden[_coordinates(rows, hidden.shape[:-1])]
        return found.to(self.dtype).contiguous()

    def logits(self, states: Tensor) -> Tensor:
        return product(states, self.weight.T, self.bias)

    def score(self, form: str, logits: Tensor, rows: Rows) -> dict[str, Tensor]:
        """The scores of these tokens over the whole vocabulary, each as [rows, 1]."""
        tokens = self.tokens[rows]
        ours = dict(zip(OUTPUTS[form], SCORES[form](logits, tokens, *self.scoring), strict=True))
        if ranks_in(self.groups) == 1:
            return ours
        among_ranks = partial(exchange, self.groups)
        return merge_scores(ours, among_ranks, logits.shape[-1], tokens, self.scoring)

    def zeros(self, *shape: int, dtype: torch.dtype | None = None) -> Tensor:
        """By default they are wide."""
        return torch.zeros(shape, dtype=dtype or wide_dtype(self.dtype), device=self.hidden.device)


def _coordinates(flat: Tensor, shape: Sequence[int]) -> tuple[Tensor, ...]:
    """`torch.unravel_index` copies the shape from the host, which a graph cannot capture."""
    return tuple(flat // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape))
