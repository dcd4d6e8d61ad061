"""What the losses' options mean: which form of the scores a call needs, and what it makes of them.

A form is a key of `token_scores.OUTPUTS`.
"""

from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._tensors.checks import check_indices
from .._torch.row_shards import is_dtensor
from .token_scores import A_TOKEN, NUMBERS, check_distribution

_INTEGERS: tuple[type[Any], ...] = (int, Integral, torch.SymInt)


class TokenStatistics(NamedTuple):
    """Only the first two have a gradient. An ignored row has 0, or False, in each."""

    logprobs: Tensor
    entropy: Tensor
    log_sum_of_squares: Tensor  # It is that of the probabilities.
    mean_logit: Tensor  # It is the mean of z: after the scale, the cap and the temperature.
    is_first_largest: Tensor  # It says whether argmax would pick the token.


def check_scoring(
    operator: str, name: str, tokens: Tensor, rows_name: str, rows: Tensor, *options: Any
) -> tuple[int, float, float, float]:
    """Checks that each of the rows has a token. Gives the options as the operators take them."""
    ignore_index, scale, softcap, temperature = options
    check_indices(operator, name, tokens, rows_name, rows, rows.shape[:-1])
    if is_dtensor(tokens) and not is_dtensor(rows):
        raise TypeError(
            f"{operator}: {rows_name} must be a DTensor if {name} is one, got a plain tensor"
        )
    if not (isinstance(ignore_index, _INTEGERS) and -(2**63) <= ignore_index < 2**63):
        raise ValueError(f"{operator}: ignore_index must be a 64-bit integer, got {ignore_index!r}")
    check_distribution(operator, scale, softcap, temperature)
    return ignore_index, scale, 0.0 if softcap is None else softcap, temperature


def naming_tokens(operator: str, name: str, function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, whose error about a token names the caller's operator and argument."""
    try:
        return function(*args)
    except IndexError as error:
        error.args = (str(error).replace(A_TOKEN, f"{operator}: {name}"),)
        raise


def loss_form(operator: str, reduction: Any, smoothing: Any) -> str:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(
            f"{operator}: reduction must be 'mean', 'sum' or 'none', got {reduction!r}"
        )
    if not (isinstance(smoothing, NUMBERS) and 0 <= smoothing <= 1):
        raise ValueError(f"{operator}: label_smoothing must be from 0 to 1, got {smoothing!r}")
    return "" if smoothing == 0 else "_with_mean"


def losses_of(scores: dict[str, Tensor], smoothing: float) -> Tensor:
    scored = scores["logprobs"]
    if smoothing != 0:
        scored = scored * (1 - smoothing) + scores["mean"] * smoothing
    return 0 - scored  # Negation would give an ignored row -0.


def logprobs_form(operator: str, return_entropy: Any) -> str:
    if not isinstance(return_entropy, bool):
        raise TypeError(f"{operator}: return_entropy must be a bool, got {return_entropy!r}")
    return "_with_entropy" if return_entropy else ""


def logprobs_of(scores: dict[str, Tensor]) -> list[Tensor]:
    """The log-probabilities, and then the entropy if the scores have it."""
    if "entropy" not in scores:
        return [scores["logprobs"]]
    # Backward needs the entropy, and its caller may well mask it in place.
    entropy = scores["entropy"]
    return [scores["logprobs"], entropy.clone() if entropy.requires_grad else entropy]


def statistics_of(scores: dict[str, Tensor], ignored: Tensor) -> TokenStatistics:
    logprobs, entropy = logprobs_of(scores)
    mean_logit = scores["mean"] + scores["total"].log() + scores["peak"]
    return TokenStatistics(
        logprobs,
        entropy,
        torch.where(ignored, 0, scores["squares"].detach().log()),
        torch.where(ignored, 0, mean_logit.detach()),
        scores["first_largest"] != 0,
    )
