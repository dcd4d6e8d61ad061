"""The kinds of generator that a draw takes."""

from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._tensors.checks import is_real
from .generator import PhiloxGenerator, new_state
from .rows import RowGenerators

Generator = PhiloxGenerator | RowGenerators | torch.Generator | None


class DrawOrder:
    """Compiled draws from a torch generator write to `tensor`, and so keep their order."""

    def __init__(self) -> None:
        self.renew()

    def renew(self) -> None:
        """A compiled checkpoint saves the tensor, and its backward fails if a later graph writes
        to that one. A graph looks the tensor up at each call, so it can be replaced."""
        self.tensor = new_state(0, 0)


DRAW_ORDER = DrawOrder()


def unpack(operator: str, generator: Any) -> tuple[Tensor | None, torch.Generator | None]:
    """The state of one of our generators, or else the torch generator."""
    if isinstance(generator, (PhiloxGenerator, RowGenerators)):
        return generator._state, None
    if generator is not None and not isinstance(generator, torch.Generator):
        raise TypeError(
            f"{operator}: generator must be a PhiloxGenerator, RowGenerators, a torch.Generator "
            f"or None, got {type(generator).__name__}"
        )
    return None, generator


def as_fake_if_needed(state: Tensor, x: Tensor) -> Tensor:
    """A generator is real even where the tensor that it serves is not."""
    mode = None if torch.compiler.is_dynamo_compiling() else _private.strict_fake_mode(x)
    return mode.from_tensor(state) if mode and is_real(state) else state
