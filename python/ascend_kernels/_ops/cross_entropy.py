"""The loss and the log-probabilities of tokens, from one pass over the logits.

The private operators score the columns from `first_token` on, of a vocabulary that may be wider.
Tokens and all other values of rows have the shape [..., 1], so they line up with the logits.
"""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _private
from .._tensors.checks import check_indices, check_like, check_tensor
from .._tensors.layout import allocate_like
from .._tensors.precision import widen
from .._tensors.rows import new_row_values
from .._tensors.softmax import SoftmaxParts
from .._tensors.symbolic import holds, surely
from .._torch.autograd import Derivative
from .._torch.composite import Composite
from .._torch.indices import checked_indices
from .._torch.kind import Kind
from .._torch.operator import Operator
from .._torch.row_shards import RowShards, is_dtensor, on_mesh_of

_NUMBERS: tuple[type[Any], ...] = (float, int, Real, torch.SymFloat)
_INTEGERS: tuple[type[Any], ...] = (int, Integral, torch.SymInt)
# Below this exp is 0 even in float64, so a floor here changes no product with a probability. It
# keeps 0 * inf out of a masked token's entropy, and out of the derivatives of that.
_FLOOR = -1000.0
# The private operators do not know whom they serve. The kernels' message begins the same way.
_A_TOKEN = "cross_entropy, token_logprobs: a token"
_WITH_GRADIENT = ("logprobs", "entropy", "mean")


class _Options(NamedTuple):
    ignore_index: int
    scale: float
    softcap: float  # 0 stands for no cap.
    temperature: float
    first_token: int
    vocabulary: int


_OPTIONS = (
    "int ignore_index, float scale, float softcap, float temperature, "
    "SymInt first_token, SymInt vocabulary"
)


def _check_logits(operator: str, logits: Tensor) -> None:
    check_tensor(operator, "logits", logits)
    if logits.dim() == 0:
        raise ValueError(f"{operator}: logits must have at least one axis, got shape ()")


def _check_distribution(operator: str, scale: Any, softcap: Any, temperature: Any) -> None:
    if not (isinstance(scale, _NUMBERS) and -math.inf < scale < math.inf):
        raise ValueError(f"{operator}: scale must be a finite number, got {scale!r}")
    for name, x in (("softcap", 1.0 if softcap is None else softcap), ("temperature", temperature)):
        if not (isinstance(x, _NUMBERS) and 0 < x < math.inf):
            raise ValueError(f"{operator}: {name} must be a finite number above 0, got {x!r}")


def _check_columns(operator: str, logits: Tensor, tokens: Tensor, *options: Any) -> None:
    _, scale, softcap, temperature, first_token, vocabulary = options
    _check_logits(operator, logits)
    check_indices(operator, "tokens", tokens, "logits", logits, (*logits.shape[:-1], 1))
    _check_distribution(operator, scale, None if softcap == 0 else softcap, temperature)
    if not (holds(first_token >= 0) and holds(first_token + logits.shape[-1] <= vocabulary)):
        raise ValueError(
            f"{operator}: the columns of logits must lie within the vocabulary of {vocabulary}, "
            f"got {logits.shape[-1]} from first_token {first_token}"
        )


def _scaled(logits: Tensor, ignored: Tensor, options: _Options) -> Tensor:
    """Gives z. An ignored row counts as zeros, so that no derivative meets its NaN."""
    x, factor = torch.where(ignored, 0, widen(logits)), options.scale / options.temperature
    if options.softcap == 0:
        return x if factor == 1 else x * factor
    capped = torch.tanh(x * (options.scale / options.softcap))
    return capped * (options.softcap / options.temperature)


def _formula(names: Sequence[str], logits: Tensor, tokens: Tensor, options: _Options) -> Any:
    tokens = checked_indices(tokens, options.vocabulary, options.ignore_index, _A_TOKEN)
    ignored = tokens == options.ignore_index
    z = _scaled(logits, ignored, options)
    is_whole = surely(z.shape[-1] == options.vocabulary)
    if surely(z.shape[-1] == 0):  # An empty row has no largest value, so it gets a masked column.
        z = logits = torch.nn.functional.pad(z, (0, 1), value=-math.inf)
    column = torch.where(ignored, 0, tokens - options.first_token)
    if not is_whole:
        column = column.clamp(0, z.shape[-1] - 1)

    # TorchAir cannot convert amax.
    peak = z.detach().max(-1, keepdim=True).values.clamp(min=torch.finfo(z.dtype).min)
    shifted = z - peak
    weights = shifted.exp()
    total = weights.sum(-1, keepdim=True)
    found = {"logprobs": shifted.gather(-1, column) - total.log(), "peak": peak, "total": total}
    if "entropy" in names:
        moment = (weights * shifted.clamp(min=_FLOOR)).sum(-1, keepdim=True)
        found["entropy"] = total.log() - moment / total
    if "mean" in names:
        found["mean"] = shifted.mean(-1, keepdim=True) - total.log()
    if "squares" in names:
        found["squares"] = weights.square().sum(-1, keepdim=True) / total.square()
        # Rounding, or a cap, may make a tie in z where the logits have none.
        sign = 1 if options.scale > 0 else -1 if options.scale < 0 else 0
        largest = (logits.detach() * sign).argmax(-1, keepdim=True)
        found["first_largest"] = (largest == column).to(z.dtype)
    return tuple([torch.where(ignored, 0, found[name]) for name in names])


def _infer_grad(logits: Tensor, tokens: Tensor, *rest: Any) -> Tensor:
    operator, values, options = "_token_scores_grad", rest[:6], rest[6:]
    _check_columns(operator, logits, tokens, *options)
    names = ("peak", "total", "entropy", "grad_logprobs", "grad_entropy", "grad_mean")
    given, like = dict(zip(names, values, strict=True)), new_row_values(logits)
    needed = ("peak", "total") if given["grad_entropy"] is None else ("peak", "total", "entropy")
    for name, x in given.items():
        if x is not None or name in needed:
            check_like(operator, name, x, "a row's scores", like, like.shape)
    return allocate_like(logits, logits.shape)


def _formula_grad(
    logits: Tensor, tokens: Tensor, peak: Tensor, total: Tensor, *rest: Any
) -> Tensor:
    options = _Options(*rest[4:])
    tokens = checked_indices(tokens, options.vocabulary, options.ignore_index, _A_TOKEN)
    ignored = tokens == options.ignore_index
    # The factor goes in first, as it would magnify the rounding of a subnormal product.
    grad_logprobs, grad_entropy, grad_mean = [
        None if x is None else torch.where(ignored, 0, x) * (options.scale / options.temperature)
        for x in rest[1:4]
    ]
    z = _scaled(logits, ignored, options)
    shifted, total = z - peak, torch.where(ignored, 1, total)
    p, dx = shifted.exp() / total, torch.zeros_like(total)
    if grad_logprobs is not None:
        columns = on_mesh_of(logits, torch.arange(logits.shape[-1], device=logits.device))
        dx = grad_logprobs * ((columns == tokens - options.first_token).to(p.dtype) - p)
    if grad_entropy is not None:
        entropy = torch.where(ignored, 0, rest[0])
        dx = dx - grad_entropy * (p * (shifted.clamp(min=_FLOOR) - total.log() + entropy))
    if grad_mean is not None:
        dx = dx + (grad_mean / options.vocabulary - grad_mean * p)
    if options.softcap != 0:
        capped = z * (options.temperature / options.softcap)
        dx = dx * (1 - capped * capped)
    return torch.where(ignored, 0, dx).expand(logits.shape)


def _on_shard(operator: Operator[Any], shards: RowShards, *rest: Any) -> Any:
    *values, ignore_index, scale, softcap, temperature, first_token, vocabulary = rest
    options = ignore_index, scale, softcap, temperature, first_token + shards.first, vocabulary
    return operator(shards.local, *values, *options)


def _grad_on_dtensors(logits: Tensor, *rest: Any) -> Tensor:
    shards = RowShards(logits)
    values = map(shards.local_values, rest[:7])
    return shards.as_rows(_on_shard(SCORES_GRAD, shards, *values, *rest[7:]))


def _merge(
    ours: dict[str, Tensor], shards: RowShards, tokens: Tensor, options: _Options
) -> dict[str, Tensor]:
    """The scores of whole rows, from those of each rank's columns."""
    column, width = tokens.long() - (options.first_token + shards.first), shards.local.shape[-1]
    is_ours = (column >= 0) & (column < width)
    ours["logprobs"] = torch.where(is_ours, ours["logprobs"], -math.inf)
    if "mean" in ours:
        ours["fraction"] = torch.full_like(ours["mean"], width / max(options.vocabulary, 1))
    if "first_largest" in ours:
        ours["first_largest"] = torch.where(is_ours, ours["first_largest"], 0)

    each = dict(zip(ours, shards.exchange(list(ours.values())), strict=True))
    parts = SoftmaxParts(each["peak"], each["total"])
    logprobs = parts.in_whole_row(each["logprobs"]).amax(-1, keepdim=True)
    found = {"logprobs": logprobs, "peak": parts.peak, "total": parts.total}
    if "entropy" in ours:
        found["entropy"] = parts.entropy(each["entropy"])
    if "mean" in ours:
        terms = each["fraction"] * parts.in_whole_row(each["mean"])
        found["mean"] = torch.where(each["fraction"] == 0, 0, terms).sum(-1, keepdim=True)
    if "squares" in ours:
        found["squares"] = parts.sum_of_squares(each["squares"])
        found["first_largest"] = parts.of_first_peak(each["first_largest"])
    ignored = tokens.long() == options.ignore_index
    return {name: torch.where(ignored, 0, x) for name, x in found.items()}


def _gradient(grads: dict[str, Tensor | None], logits: Tensor, tokens: Tensor, *rest: Any) -> Any:
    (peak, total, entropy), options = rest[:3], _Options(*rest[3:])
    if not surely(logits.shape[-1] == options.vocabulary):
        raise NotImplementedError("_token_scores: only the scores of whole rows have a gradient")
    if torch.is_grad_enabled():  # A second derivative must see how the total depends on the logits.
        z = _scaled(logits, tokens.long() == options.ignore_index, options)
        again = (z - peak).exp().sum(-1, keepdim=True)
        total = total + (again - again.detach())
    entropy = None if grads.get("entropy") is None else entropy
    given = [grads.get(name) for name in _WITH_GRADIENT]
    return SCORES_GRAD.in_backward(logits, tokens, peak, total, entropy, *given, *rest[3:])


def _scores(name: str, *extras: str) -> Operator[tuple[Tensor, ...]]:
    """An operator that gives each row's logprobs, peak and total, and then these."""
    names = ("logprobs", "peak", "total", *extras)
    differentiable = [each for each in names if each in _WITH_GRADIENT]

    def infer(logits: Tensor, *rest: Any) -> tuple[Tensor, ...]:
        _check_columns(name, logits, *rest)
        return tuple([new_row_values(logits) for _ in names])

    def save(out: Sequence[Tensor], logits: Tensor, tokens: Tensor, *options: Any) -> Any:
        return logits, tokens, out[1], out[2], out[3] if "entropy" in names else None

    def backward(needed: Sequence[bool], *args: Any) -> tuple[Tensor, None]:
        grads = {each: args[index] for index, each in enumerate(differentiable)}
        return _gradient(grads, *args[len(differentiable) :]), None

    def on_dtensors(logits: Tensor, tokens: Tensor, *options: Any) -> tuple[Tensor, ...]:
        shards = RowShards(logits)
        tokens = shards.local_values(tokens)
        found = dict(zip(names, _on_shard(operator, shards, tokens, *options), strict=True))
        if shards.parts > 1:
            found = _merge(found, shards, tokens, _Options(*options))
        return tuple(shards.as_values(found[each]) for each in names)

    returns = ", ".join(["Tensor"] * len(names))
    operator: Operator[tuple[Tensor, ...]] = Operator(
        f"{name}(Tensor logits, Tensor tokens, {_OPTIONS}) -> ({returns})",
        Kind(mixes=-1),
        infer=infer,
        formula=lambda logits, tokens, *rest: _formula(names, logits, tokens, _Options(*rest)),
        derivative=Derivative(save=save, backward=backward),
        without_gradient=tuple(i for i, each in enumerate(names) if each not in _WITH_GRADIENT),
        on_dtensors=on_dtensors,
    )
    return operator


# With z as `token_logprobs` defines it, peak is the largest z and total the sum of exp(z - peak).
# `mean` is that of the log-probabilities, and `squares` the sum of the squared probabilities.
SCORES = _scores("_token_scores")
SCORES_WITH_ENTROPY = _scores("_token_scores_with_entropy", "entropy")
SCORES_WITH_MEAN = _scores("_token_scores_with_mean", "mean")
SCORES_IN_FULL = _scores("_token_scores_in_full", "entropy", "mean", "squares", "first_largest")
# For some columns of a row, it takes the peak, the total and the entropy of the whole row.
SCORES_GRAD: Operator[Tensor] = Operator(
    "_token_scores_grad(Tensor logits, Tensor tokens, Tensor peak, Tensor total, Tensor? entropy, "
    f"Tensor? grad_logprobs, Tensor? grad_entropy, Tensor? grad_mean, {_OPTIONS}) -> Tensor",
    Kind(mixes=-1),
    infer=_infer_grad,
    formula=_formula_grad,
    on_dtensors=_grad_on_dtensors,
)


def _score_rows(
    scores: Operator[Any], operator: str, name: str, logits: Tensor, tokens: Tensor, *options: Any
) -> list[Tensor]:
    """Checks a call of `operator`, to which the tokens are `name`. The scores have their shape."""
    ignore_index, scale, softcap, temperature = options
    _check_logits(operator, logits)
    check_indices(operator, name, tokens, "logits", logits, logits.shape[:-1])
    if is_dtensor(tokens) and not is_dtensor(logits):
        raise TypeError(
            f"{operator}: logits must be a DTensor if {name} is one, got a plain tensor"
        )
    if not (isinstance(ignore_index, _INTEGERS) and -(2**63) <= ignore_index < 2**63):
        raise ValueError(f"{operator}: ignore_index must be a 64-bit integer, got {ignore_index!r}")
    _check_distribution(operator, scale, softcap, temperature)
    tokens, cap = on_mesh_of(logits, tokens).unsqueeze(-1), 0.0 if softcap is None else softcap
    try:
        found = scores(logits, tokens, ignore_index, scale, cap, temperature, 0, logits.shape[-1])
    except IndexError as error:
        error.args = (str(error).replace(_A_TOKEN, f"{operator}: {name}"),)
        raise
    return [x.squeeze(-1) for x in found]


def _cross_entropy(logits: Tensor, target: Tensor, *options: Any) -> Tensor:
    ignore_index, reduction, smoothing, scale, softcap = options
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(
            f"cross_entropy: reduction must be 'mean', 'sum' or 'none', got {reduction!r}"
        )
    if not (isinstance(smoothing, _NUMBERS) and 0 <= smoothing <= 1):
        raise ValueError(f"cross_entropy: label_smoothing must be from 0 to 1, got {smoothing!r}")
    scores = SCORES if smoothing == 0 else SCORES_WITH_MEAN
    found = _score_rows(
        scores, "cross_entropy", "target", logits, target, ignore_index, scale, softcap, 1.0
    )
    scored = found[0] if smoothing == 0 else found[0] * (1 - smoothing) + found[3] * smoothing
    losses: Tensor = 0 - scored  # Negation would give an ignored row -0.
    if reduction == "none":
        return losses
    if reduction == "sum":
        return losses.sum()
    counted: Tensor = on_mesh_of(logits, target).long() != ignore_index
    return losses.sum() / counted.sum()


def _free_to_write(entropy: Tensor) -> Tensor:
    """Backward needs the entropy, and its caller may well mask it in place."""
    return entropy.clone() if entropy.requires_grad else entropy


def _token_logprobs(logits: Tensor, tokens: Tensor, *options: Any) -> list[Tensor]:
    return_entropy = options[-1]
    if not isinstance(return_entropy, bool):
        raise TypeError(f"token_logprobs: return_entropy must be a bool, got {return_entropy!r}")
    scores = SCORES_WITH_ENTROPY if return_entropy else SCORES
    found = _score_rows(scores, "token_logprobs", "tokens", logits, tokens, *options[:-1])
    return [found[0], _free_to_write(found[3])] if return_entropy else [found[0]]


CROSS_ENTROPY = Composite(
    'cross_entropy(Tensor logits, Tensor target, int ignore_index=-100, str reduction="mean", '
    "float label_smoothing=0.0, float scale=1.0, float? softcap=None) -> Tensor",
    _cross_entropy,
)
TOKEN_LOGPROBS = Composite(
    "token_logprobs(Tensor logits, Tensor tokens, int ignore_index=-100, float scale=1.0, "
    "float? softcap=None, float temperature=1.0, bool return_entropy=False) -> Tensor[]",
    _token_logprobs,
)


@CROSS_ENTROPY.public
def cross_entropy(
    logits: Tensor,
    target: Tensor,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
    scale: float = 1.0,
    softcap: float | None = None,
) -> Tensor:
    """Returns `F.cross_entropy` over the last axis, in float32, without widening the logits.

    The logits are first multiplied by `scale`, and then capped as `softcap * tanh(x / softcap)`.

    >>> logits = torch.zeros(2, 3, 8, dtype=torch.bfloat16)
    >>> labels = torch.tensor([[0, 5, 7], [1, 2, -100]])
    >>> cross_entropy(logits[:, :-1], labels[:, 1:])
    tensor(2.0794)
    """
    return CROSS_ENTROPY(logits, target, ignore_index, reduction, label_smoothing, scale, softcap)


def _in_torchscript(
    logits: Tensor,
    tokens: Tensor,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
) -> Tensor:
    """A scripted function has one return type, so this one cannot give the entropy."""
    found = torch.ops.ascend.token_logprobs(
        logits, tokens, ignore_index, scale, softcap, temperature
    )
    return found[0]  # type: ignore[no-any-return]


@_private.scripted_as(_in_torchscript)
def token_logprobs(
    logits: Tensor,
    tokens: Tensor,
    *,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
    return_entropy: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Returns each token's log-probability, and with `return_entropy` each row's entropy too.

    The distribution is the softmax of z = softcap * tanh(scale * logits / softcap) / temperature
    over the last axis, or without a cap of z = scale * logits / temperature. Ignored rows give 0.

    >>> logits, tokens = torch.zeros(2, 8, dtype=torch.bfloat16), torch.tensor([5, -100])
    >>> token_logprobs(logits, tokens, temperature=0.7, return_entropy=True)
    (tensor([-2.0794,  0.0000]), tensor([2.0794, 0.0000]))
    """
    found = TOKEN_LOGPROBS(
        logits, tokens, ignore_index, scale, softcap, temperature, return_entropy
    )
    return (found[0], found[1]) if return_entropy else found[0]


class TokenStatistics(NamedTuple):
    """Only the first two have a gradient. An ignored row has 0, or False, in each."""

    logprobs: Tensor
    entropy: Tensor
    log_sum_of_squares: Tensor  # It is that of the probabilities.
    mean_logit: Tensor  # It is the mean of z: after the scale, the cap and the temperature.
    is_first_largest: Tensor  # It says whether argmax would pick the token.


def token_statistics(
    logits: Tensor,
    tokens: Tensor,
    *,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
) -> TokenStatistics:
    """`token_logprobs` and all else that trainers log of a row, from the same pass. It is private.

    Shards of a vocabulary compare their largest z, so between them a tie in z counts as a tie.
    """
    options = ignore_index, scale, softcap, temperature
    logprobs, peak, total, entropy, mean, squares, first_largest = _score_rows(
        SCORES_IN_FULL, "token_logprobs", "tokens", logits, tokens, *options
    )
    ignored = on_mesh_of(logits, tokens).long() == ignore_index
    return TokenStatistics(
        logprobs,
        _free_to_write(entropy),
        torch.where(ignored, 0, squares.detach().log()),
        torch.where(ignored, 0, (mean + total.log() + peak).detach()),
        first_largest != 0,
    )
