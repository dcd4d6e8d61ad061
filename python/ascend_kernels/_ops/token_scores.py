"""The private operators behind the losses: one pass over the logits, and one for their gradient.

They score the columns from `first_token` on, of a vocabulary that may be wider.
Tokens and all other values of rows have the shape [..., 1], so they line up with the logits.
"""

import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._backends.kernel import Kernel
from .._tensors.checks import check_has_rows, check_indices, check_like
from .._tensors.layout import allocate_like
from .._tensors.precision import widen
from .._tensors.rows import new_row_values
from .._tensors.slabs import in_slabs, slabs
from .._tensors.softmax import SoftmaxParts
from .._tensors.symbolic import holds, surely
from .._torch.autograd import Derivative
from .._torch.entry import Entry
from .._torch.indices import checked_indices
from .._torch.kind import Kind
from .._torch.operator import Operator
from .._torch.row_shards import RowShards, on_mesh_of

NUMBERS: tuple[type[Any], ...] = (float, int, Real, torch.SymFloat)
# Below this exp is 0 even in float64, so a floor here changes no product with a probability. It
# keeps 0 * inf out of a masked token's entropy, and out of the derivatives of that.
_FLOOR = -1000.0
# The private operators do not know whom they serve. The kernels' message begins the same way.
A_TOKEN = "cross_entropy, token_logprobs: a token"
WITH_GRADIENT = ("logprobs", "entropy", "mean")


class Scoring(NamedTuple):
    ignore_index: int
    scale: float
    softcap: float  # 0 stands for no cap.
    temperature: float
    first_token: int
    vocabulary: int


SCORING = (
    "int ignore_index, float scale, float softcap, float temperature, "
    "SymInt first_token, SymInt vocabulary"
)


def check_distribution(operator: str, scale: Any, softcap: Any, temperature: Any) -> None:
    if not (isinstance(scale, NUMBERS) and -math.inf < scale < math.inf):
        raise ValueError(f"{operator}: scale must be a finite number, got {scale!r}")
    for name, x in (("softcap", 1.0 if softcap is None else softcap), ("temperature", temperature)):
        if not (isinstance(x, NUMBERS) and 0 < x < math.inf):
            raise ValueError(f"{operator}: {name} must be a finite number above 0, got {x!r}")


def _check_columns(operator: str, logits: Tensor, tokens: Tensor, *options: Any) -> None:
    _, scale, softcap, temperature, first_token, vocabulary = options
    check_has_rows(operator, "logits", logits)
    check_indices(operator, "tokens", tokens, "logits", logits, (*logits.shape[:-1], 1))
    check_distribution(operator, scale, None if softcap == 0 else softcap, temperature)
    if not (holds(first_token >= 0) and holds(first_token + logits.shape[-1] <= vocabulary)):
        raise ValueError(
            f"{operator}: the columns of logits must lie within the vocabulary of {vocabulary}, "
            f"got {logits.shape[-1]} from first_token {first_token}"
        )


def _scaled(logits: Tensor, ignored: Tensor, options: Scoring) -> Tensor:
    """Gives z. An ignored row counts as zeros, so that no derivative meets its NaN."""
    x, factor = torch.where(ignored, 0, widen(logits)), options.scale / options.temperature
    if options.softcap == 0:
        return x if factor == 1 else x * factor
    capped = torch.tanh(x * (options.scale / options.softcap))
    return capped * (options.softcap / options.temperature)


def _formula(names: Sequence[str], logits: Tensor, tokens: Tensor, options: Scoring) -> Any:
    tokens = checked_indices(tokens, options.vocabulary, options.ignore_index, A_TOKEN)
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


def _check_grad(logits: Tensor, tokens: Tensor, *rest: Any) -> tuple[()]:
    operator, values, options = "_token_scores_grad", rest[:6], rest[6:]
    _check_columns(operator, logits, tokens, *options)
    names = ("peak", "total", "entropy", "grad_logprobs", "grad_entropy", "grad_mean")
    given, like = dict(zip(names, values, strict=True)), new_row_values(logits)
    needed = ("peak", "total") if given["grad_entropy"] is None else ("peak", "total", "entropy")
    for name, x in given.items():
        if x is not None or name in needed:
            check_like(operator, name, x, "a row's scores", like, like.shape)
    return ()


def _infer_grad(logits: Tensor, *rest: Any) -> Tensor:
    _check_grad(logits, *rest)
    return allocate_like(logits, logits.shape)


def _formula_grad(
    logits: Tensor, tokens: Tensor, peak: Tensor, total: Tensor, *rest: Any
) -> Tensor:
    options = Scoring(*rest[4:])
    tokens = checked_indices(tokens, options.vocabulary, options.ignore_index, A_TOKEN)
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


def _formula_grad_in_place(logits: Tensor, *rest: Any) -> tuple[()]:
    for rows in slabs(logits):
        values = [None if x is None else x[rows] for x in rest[:7]]
        logits[rows] = _formula_grad(logits[rows], *values, *rest[7:])  # type: ignore[arg-type]
    return ()


def _on_shard(operator: Operator[Any], shards: RowShards, *rest: Any) -> Any:
    *values, ignore_index, scale, softcap, temperature, first_token, vocabulary = rest
    options = ignore_index, scale, softcap, temperature, first_token + shards.first, vocabulary
    return operator(shards.local, *values, *options)


def _grad_on_dtensors(logits: Tensor, *rest: Any) -> Tensor:
    shards = RowShards(logits)
    values = map(shards.local_values, rest[:7])
    return shards.as_rows(_on_shard(SCORES_GRAD, shards, *values, *rest[7:]))


def merge_scores(
    ours: dict[str, Tensor],
    exchange: Callable[[Sequence[Tensor]], Sequence[Tensor]],
    width: int,
    tokens: Tensor,
    options: Scoring,
) -> dict[str, Tensor]:
    """The scores of whole rows, from those of this rank's `width` columns.

    `exchange` takes values of this rank, and gives each for every rank, along the last axis.
    """
    column = tokens.long() - options.first_token
    is_ours = (column >= 0) & (column < width)
    ours["logprobs"] = torch.where(is_ours, ours["logprobs"], -math.inf)
    if "mean" in ours:
        ours["fraction"] = torch.full_like(ours["mean"], width / max(options.vocabulary, 1))
    if "first_largest" in ours:
        ours["first_largest"] = torch.where(is_ours, ours["first_largest"], 0)

    each = dict(zip(ours, exchange(list(ours.values())), strict=True))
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
    (peak, total, entropy), options = rest[:3], Scoring(*rest[3:])
    if not surely(logits.shape[-1] == options.vocabulary):
        raise NotImplementedError("_token_scores: only the scores of whole rows have a gradient")
    if torch.is_grad_enabled():  # A second derivative must see how the total depends on the logits.
        z = _scaled(logits, tokens.long() == options.ignore_index, options)
        again = (z - peak).exp().sum(-1, keepdim=True)
        total = total + (again - again.detach())
    entropy = None if grads.get("entropy") is None else entropy
    given = [grads.get(name) for name in WITH_GRADIENT]
    return SCORES_GRAD.in_backward(logits, tokens, peak, total, entropy, *given, *rest[3:])


def _scores(name: str, names: Sequence[str]) -> Operator[tuple[Tensor, ...]]:
    differentiable = [each for each in names if each in WITH_GRADIENT]

    def infer(logits: Tensor, *rest: Any) -> tuple[Tensor, ...]:
        _check_columns(name, logits, *rest)
        return tuple([new_row_values(logits) for _ in names])

    def formula(logits: Tensor, tokens: Tensor, *options: Any) -> Any:
        return in_slabs(lambda x, at: _formula(names, x, at, Scoring(*options)), logits, tokens)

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
            ours = Scoring(*options)
            ours = ours._replace(first_token=ours.first_token + shards.first)
            found = merge_scores(found, shards.exchange, shards.local.shape[-1], tokens, ours)
        return tuple(shards.as_values(found[each]) for each in names)

    returns = ", ".join(["Tensor"] * len(names))
    operator: Operator[tuple[Tensor, ...]] = Operator(
        f"{name}(Tensor logits, Tensor tokens, {SCORING}) -> ({returns})",
        Kind(mixes=-1),
        infer=infer,
        formula=formula,
        derivative=Derivative(save=save, backward=backward),
        without_gradient=tuple(i for i, each in enumerate(names) if each not in WITH_GRADIENT),
        on_dtensors=on_dtensors,
    )
    return operator


# With z as `token_logprobs` defines it, peak is the largest z and total the sum of exp(z - peak).
# `mean` is that of the log-probabilities, and `squares` the sum of the squared probabilities.
_BASIC = ("logprobs", "peak", "total")
OUTPUTS = {
    "": _BASIC,
    "_with_entropy": (*_BASIC, "entropy"),
    "_with_mean": (*_BASIC, "mean"),
    "_in_full": (*_BASIC, "entropy", "mean", "squares", "first_largest"),
}
SCORES = {form: _scores(f"_token_scores{form}", names) for form, names in OUTPUTS.items()}

# For some columns of a row, the gradient takes the peak, total and entropy of the whole row.
_OF_ROWS = (
    "Tensor tokens, Tensor peak, Tensor total, Tensor? entropy, "
    "Tensor? grad_logprobs, Tensor? grad_entropy, Tensor? grad_mean"
)
SCORES_GRAD: Operator[Tensor] = Operator(
    f"_token_scores_grad(Tensor logits, {_OF_ROWS}, {SCORING}) -> Tensor",
    Kind(mixes=-1),
    infer=_infer_grad,
    formula=_formula_grad,
    on_dtensors=_grad_on_dtensors,
)
# This one turns a matrix of logits into their gradient. Only `linear_*` call it, on logits of their
# own, where neither autograd nor a compiler is looking. So it needs none of their rules.
_IN_PLACE = Entry(f"_token_scores_grad_(Tensor(a!) logits, {_OF_ROWS}, {SCORING}) -> ()")
_IN_PLACE_KERNEL = Kernel(_IN_PLACE.name, _check_grad, _formula_grad_in_place, written=(0,))
_IN_PLACE.register("CompositeExplicitAutograd", lambda *args: _IN_PLACE_KERNEL(*args) or None)
_IN_PLACE.register("Fake", lambda *args: _check_grad(*args) or None)
overwrite_with_gradient = _IN_PLACE.overload
