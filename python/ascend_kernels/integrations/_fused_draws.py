"""Turns Transformers' filters, softmax and multinomial into one call of `sample`."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .._ops.sample import sample
from .._random.cuda_grid import Gpu
from .._random.sources import Generator
from ._cuda_sampling import CudaDraws
from ._filters import Filters


class FusedDraws(CudaDraws):
    """`cuda_sampling`, and also the logits processor that stands for the filters.

    As a processor it puts the filters off, and returns an unwritten tensor. If PyTorch's next two
    calls are the softmax of that and a draw from it, `sample` does all three. Any other call
    makes it write the tensor first. So whatever follows the filters sees what it always would.
    """

    def __init__(
        self, filters: Filters, shows_scores: bool, generator: Generator, gpu: Gpu
    ) -> None:
        super().__init__(generator, gpu)
        self._filters, self._shows_scores = filters, shows_scores
        # The scores, the tensor owed for them once filtered, and then that for their softmax.
        self._owed: list[Tensor] = []

    def __deepcopy__(self, memo: Any) -> "FusedDraws":
        return self  # PEFT copies the arguments of `generate`, and this is also the mode in force.

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        if self._shows_scores or scores.dtype is not torch.float32:
            return self._filters.apply(scores)
        filtered = torch.empty_like(scores)
        self._owed = [scores, filtered]
        return filtered

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if self._owed:
            scores, *owed = self._owed
            is_next = len(args) == 1 and args[0] is owed[-1]
            if is_next and len(owed) == 1 and func is F.softmax and _is_plain_softmax(**kwargs):
                self._owed.append(torch.empty_like(scores))
                return self._owed[-1]
            self._owed = []
            is_draw = func is torch.multinomial and kwargs == {"num_samples": 1}
            if is_next and len(owed) == 2 and is_draw:
                return self._draw(scores)
            with self:  # A mode is off in here, and top-p needs its stable sort.
                owed[0].copy_(self._filters.apply(scores))
            if len(owed) == 2:
                owed[1].copy_(owed[0].softmax(-1))
        return super().__torch_function__(func, types, args, kwargs)

    def _draw(self, scores: Tensor) -> Tensor:
        tokens: Tensor = sample(scores, **self._filters.beside(scores), **self._source(None))
        # Transformers waits for each step's tokens anyway. Unlike a trap, this error names its
        # cause and leaves the device usable.
        if bad := [row for row, token in enumerate(tokens.tolist()) if token < 0]:
            raise RuntimeError(f"generate: rows {bad} have NaN, +inf or no finite score")
        return tokens[:, None]


def _is_plain_softmax(dim: int | None = None, dtype: Any = None, **others: Any) -> bool:
    return dim == -1 and dtype is None
