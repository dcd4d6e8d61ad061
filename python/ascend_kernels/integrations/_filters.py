"""The four options of Transformers' sampling that `sample` also has."""

import math
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor

from .._ops.sample_options import NAMES, OFF, Option, check_column_dtype


def _in_range(name: str, value: Any) -> Any:
    """For a number or a tensor. NaN is in no range."""
    if name == "top_k":
        return value >= 0
    return (value >= 0) & (value < math.inf if name == "temperature" else value <= 1)


def as_option(name: str, value: Any) -> Option | None:
    """A setting as `sample` takes it, or None if Transformers refuses it or reads it otherwise."""
    if value is None or (type(value) in (int, float) and value == OFF[name]):
        return OFF[name]
    kinds = {"temperature": (float,), "top_k": (int,)}.get(name, (int, float))
    if isinstance(value, bool) or not issubclass(type(value), kinds):
        return None
    if name == "top_p":
        value = min(value, 1.0)
    if name == "temperature":  # Beyond these, Transformers' division overflows float32.
        return value if 1e-20 <= value <= 1e20 else None
    return value if _in_range(name, value) else None


def check_column(name: str, column: Tensor, batch: int | None) -> None:
    """Reads the values, since a bad one should raise before the model runs."""
    check_column_dtype("generate", name, column)
    if column.dim() != 1 or batch not in (None, len(column)):
        raise ValueError(
            f"generate: {name} must be a number or have shape ({batch or 'batch'},), "
            f"got shape {tuple(column.shape)}"
        )
    if name != "top_k" and not _in_range(name, column).all():
        allowed = "finite and at least 0" if name == "temperature" else "from 0 to 1"
        raise ValueError(f"generate: each {name} must be {allowed}, got {column.tolist()}")


@dataclass
class Filters:
    """`options` has each of them, as a number or with a value for each row of the scores."""

    options: dict[str, Option]

    def beside(self, scores: Tensor) -> dict[str, Option]:
        """The options, with their tensors on the device of the scores."""
        for name, option in self.options.items():
            if isinstance(option, Tensor):
                self.options[name] = option.to(scores.device)
        return self.options

    def apply(self, scores: Tensor) -> Tensor:
        """What Transformers' own code makes of the scores."""
        options = [self.options[name] for name in NAMES]
        if not any(isinstance(option, Tensor) for option in options):
            return _warp(scores, *options)
        columns = [x.tolist() if isinstance(x, Tensor) else [x] * len(scores) for x in options]
        rows = zip(scores.split(1), *columns, strict=True)
        return torch.cat([_warp(*row) for row in rows])


def _warp(scores: Any, temperature: float, top_k: int, top_p: float, min_p: float) -> Tensor:
    import transformers

    unused: Any = None  # These filters do not look at the tokens so far.
    if temperature == 0:  # which only a tensor can hold
        best = scores.argmax(-1, keepdim=True)
        return torch.full_like(scores, -math.inf).scatter_(-1, best, scores.gather(-1, best))
    if temperature != 1:
        scores = transformers.TemperatureLogitsWarper(temperature)(unused, scores)
    if top_k > 0:
        scores = transformers.TopKLogitsWarper(top_k)(unused, scores)
    if top_p < 1:
        scores = transformers.TopPLogitsWarper(top_p)(unused, scores)
    if min_p > 0:
        scores = transformers.MinPLogitsWarper(min_p)(unused, scores)
    return cast(Tensor, scores)
