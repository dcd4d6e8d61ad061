"""A linear head on DTensors, in which each rank scores its tokens on its part of the vocabulary."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .row_shards import dtensors, on_mesh_of, start_of_shard


class HeadShards:
    """Along each axis of the mesh, it keeps a cut of the vocabulary, or else a cut of the tokens.

    Any other placement is gathered. Gradients pass through all of this.

    first: the index of this rank's first row of the weight.
    groups: the process groups that share the vocabulary, from the outermost, with spaces between.
    """

    def __init__(self, hidden: Any, weight: Any) -> None:
        self._hidden, self._mesh = hidden, weight.device_mesh
        self._whole, by_vocabulary = dtensors().Replicate(), dtensors().Shard(0)
        self._of_tokens, self._of_weight = [], []
        last = hidden.dim() - 1
        for of_hidden, of_weight in zip(hidden.placements, weight.placements, strict=True):
            cuts_vocabulary = type(of_weight) is type(by_vocabulary) and of_weight.dim == 0
            cuts_tokens = getattr(of_hidden, "dim", last) != last and not cuts_vocabulary
            self._of_weight.append(by_vocabulary if cuts_vocabulary else self._whole)
            self._of_tokens.append(of_hidden if cuts_tokens else self._whole)
        axes = [axis for axis, it in enumerate(self._of_weight) if it is by_vocabulary]
        self.first = start_of_shard(self._mesh, axes, weight.shape[0])
        self.groups = " ".join(self._mesh.get_group(axis).group_name for axis in axes)

    def local(
        self, hidden: Tensor, weight: Tensor, tokens: Tensor, bias: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
        by_token, by_weight = (self._of_tokens, self._of_weight), (self._of_weight, self._of_tokens)
        return (
            self._to_local(hidden, *by_token),
            self._to_local(weight, *by_weight),
            self._to_local(on_mesh_of(hidden, tokens), *by_token),
            None if bias is None else self._to_local(bias, *by_weight),
        )

    def as_values(self, local: Tensor) -> Tensor:
        """The DTensor of one value for each of this rank's tokens."""
        like = torch.empty(self._hidden.shape[:-1], device="meta")
        return dtensors().DTensor.from_local(  # type: ignore[no-any-return]
            local, self._mesh, self._of_tokens, shape=like.shape, stride=like.stride()
        )

    def as_total(self, local: Tensor) -> Tensor:
        """The sum over all tokens, from that over this rank's."""
        # A shard for each rank has the same gradient in every torch, which a pending sum has not.
        cuts = [it if it is self._whole else dtensors().Shard(0) for it in self._of_tokens]
        each = dtensors().DTensor.from_local(local[None], self._mesh, cuts)
        return each.redistribute(self._mesh, [self._whole] * len(cuts)).sum()  # type: ignore[no-any-return]

    def _to_local(self, x: Any, placements: Sequence[Any], others: Sequence[Any]) -> Tensor:
        """Along an axis that cuts the other operand, each rank finds a term of x's gradient."""
        of_gradient = [
            ours if theirs is self._whole else dtensors().Partial()
            for ours, theirs in zip(placements, others, strict=True)
        ]
        return x.redistribute(self._mesh, placements).to_local(grad_placements=of_gradient)  # type: ignore[no-any-return]


def ranks_in(groups: str) -> int:
    return math.prod(map(_private.group_size, groups.split()))


def exchange(groups: str, values: Sequence[Tensor]) -> Sequence[Tensor]:
    """Takes this rank's values as [rows, 1], and gives each as [rows, ranks], in their order."""
    gathered = torch.cat(list(values), -1)[None]
    for group in reversed(groups.split()):
        gathered = _private.all_gather(gathered, group)
    return gathered.transpose(0, 1).unbind(-1)
