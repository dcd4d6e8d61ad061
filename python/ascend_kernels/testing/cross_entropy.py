"""The loss and the log-probabilities of tokens, from `log_softmax` in float64."""

import math
from collections.abc import Callable
from random import Random
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ._accuracy import Expected, autograd, wide
from ._arguments import Arguments, Make, Shape, randn
from ._record import Record
from ._workload import Sweep, Workload


def _rows(shape: Shape, dtype: torch.dtype, variant: int, ignore_index: int) -> Arguments:
    """Logits and tokens. One row in five is ignored, and never the first."""
    shape = (*(shape[:-1] or (1,)), max((1, *shape[-1:])))
    if math.prod(shape[:-1]) > 4096:  # So many short rows only cost the simulator time.
        shape = (1024, 3 * shape[-1])
    tokens = torch.randint(
        shape[-1], shape[:-1], dtype=torch.int32 if variant == 2 else torch.int64
    )
    tokens.view(-1)[1::5] = ignore_index
    return randn(shape, dtype, 3), tokens


def _sample_loss(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    options = (
        (-100, "mean", 0.0, 1.0, None),
        (-100, "none", 0.1, 0.5, None),
        (-1, "mean", 0.2, 2.0, 5.0),
        (-100, "sum", 0.0, 1.0, 30.0),
    )[variant]
    return *_rows(shape, dtype, variant, options[0]), *options


def _sample_logprobs(shape: Shape, dtype: torch.dtype, variant: int) -> Arguments:
    options = (
        (-100, 1.0, None, 1.0, False),
        (-100, 1.0, None, 0.7, True),
        (-1, 2.0, 5.0, 1.3, True),
        (-100, -0.5, 30.0, 1.0, False),
    )[variant]
    return *_rows(shape, dtype, variant, options[0]), *options


def _unusual_logprobs(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    """Tokens are masked, but never a row's own. Ignored rows hold NaN."""
    ignore_index = random.choice((-100, 0, 2**31 - 1))
    logits, tokens = _rows(shape, dtype, random.randrange(4), ignore_index)
    scale, softcap = random.choice((1.0, 0.0625, 3.0, -1.0, 0.0)), random.choice((None, None, 4.0))
    logits += random.choice((0, -30))
    if scale > 0:
        is_other = torch.arange(logits.shape[-1]) != tokens[..., None]
        logits[is_other & (torch.rand(logits.shape) < random.choice((0, 0.5)))] = -math.inf
    logits[tokens == ignore_index] = math.nan
    temperature = random.choice((1.0, 0.3, 2.0))
    return logits, tokens, ignore_index, scale, softcap, temperature, random.random() < 0.5


def _unusual_loss(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    logits, target, ignore_index, scale, softcap, _, _ = _unusual_logprobs(random, shape, dtype)
    # The mean over no tokens is NaN, which the tests of transforms could not compare.
    reductions = ("none", "sum", "mean") if (target != ignore_index).any() else ("none", "sum")
    smoothing = random.choice((0.0, 0.1, 0.9))
    return logits, target, ignore_index, random.choice(reductions), smoothing, scale, softcap


def _z(x: Tensor, scale: float, softcap: float | None, temperature: float) -> Tensor:
    x = x if scale == 1 else x * scale
    x = x if softcap is None else softcap * torch.tanh(x / softcap)
    return x if temperature == 1 else x / temperature


class _Softmax:
    """The distribution of each row, and the terms of the bounds. Ignored rows count as zeros."""

    def __init__(self, logits: Tensor, tokens: Tensor, ignore_index: int, *options: Any) -> None:
        scale, softcap, temperature = self.options = options
        self.dtype = torch.promote_types(logits.dtype, torch.float32)
        self.counts = tokens.cpu().long() != ignore_index
        self.tokens = torch.where(self.counts, tokens.cpu().long(), 0)
        self.x = torch.where(self.counts[..., None], wide(logits)[0], 0)
        self.z = _z(self.x, *options)
        finite = self.z.nan_to_num(0, 0, 0)
        largest = finite.abs().amax(-1)
        self.m = self.counts.double() * (1 + (softcap / temperature if softcap else largest))
        self.peak = torch.maximum(largest, finite.amax(-1) - finite.amin(-1))
        self.slope = abs(scale / temperature)

    def scores(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens' log-probabilities, and the entropies."""
        log_p = _z(x, *self.options).log_softmax(-1)
        entropy = -(log_p.exp() * log_p.masked_fill(log_p == -math.inf, 0)).sum(-1)
        return log_p.gather(-1, self.tokens[..., None])[..., 0] * self.counts, entropy * self.counts

    def loss(self, x: Tensor, reduction: str, smoothing: float) -> Tensor:
        z = _z(x, *self.options).flatten(0, -2) if x.dim() > 1 else _z(x, *self.options)[None]
        target = torch.where(self.counts, self.tokens, -100).flatten()
        loss = F.cross_entropy(z, target, reduction=reduction, label_smoothing=smoothing)
        return loss.view(self.tokens.shape) if reduction == "none" else loss

    def gradient(self, exact: Tensor, g: Tensor, h: Tensor, smoothing: float = 0.0) -> Expected:
        """For incoming gradients g of the log-probabilities and h of the entropies."""
        log_p, width = self.z.log_softmax(-1), self.x.shape[-1]
        is_masked = self.z == -math.inf
        # A float32 subnormal is no more exact than the smallest normal number.
        p = log_p.exp().clamp(min=torch.finfo(torch.float32).smallest_normal) * ~is_masked
        weight = (torch.arange(width) == self.tokens[..., None]) * (
            1 - smoothing
        ) + smoothing / width
        spread = 1 + self.scores(self.x)[1][..., None] + log_p.abs().masked_fill(is_masked, 0)
        terms = g.abs()[..., None] * (p + weight) + h.abs()[..., None] * p * spread
        counts = self.counts[..., None]
        scale = self.m[..., None] * self.slope * terms
        return Expected(torch.where(counts, exact, 0), torch.where(counts, scale, 0))


def _of_loss(
    logits: Tensor,
    target: Tensor,
    ignore_index: int = -100,
    reduction: str = "mean",
    smoothing: float = 0.0,
    scale: float = 1.0,
    softcap: float | None = None,
) -> tuple[_Softmax, str, float]:
    return _Softmax(logits, target, ignore_index, scale, softcap, 1.0), reduction, smoothing


def _reference_loss(*args: Any) -> list[Expected]:
    rows, reduction, smoothing = _of_loss(*args)
    scale, peak = rows.m, rows.peak * (rows.x.shape[-1] if smoothing else 1)
    if reduction != "none":
        scale, peak = scale.sum() / (rows.counts.sum() if reduction == "mean" else 1), peak.sum()
    return [Expected(rows.loss(rows.x, reduction, smoothing), scale, rows.dtype, peak=peak)]


def _gradients_loss(grad: Tensor, *args: Any) -> list[Expected]:
    (rows, reduction, smoothing), (grad,) = _of_loss(*args), wide(grad)
    (exact,) = autograd(lambda x: rows.loss(x, reduction, smoothing), grad, rows.x)
    g = (grad / rows.counts.sum() if reduction == "mean" else grad).expand(rows.tokens.shape)
    return [rows.gradient(exact, g, torch.zeros_like(g), smoothing)]


def _of_logprobs(
    logits: Tensor,
    tokens: Tensor,
    ignore_index: int = -100,
    scale: float = 1.0,
    softcap: float | None = None,
    temperature: float = 1.0,
    return_entropy: bool = False,
) -> tuple[_Softmax, int]:
    """The rows, and the number of outputs."""
    return _Softmax(logits, tokens, ignore_index, scale, softcap, temperature), 1 + return_entropy


def _reference_logprobs(*args: Any) -> list[Expected]:
    rows, outputs = _of_logprobs(*args)
    scores = rows.scores(rows.x)[:outputs]
    return [Expected(exact, rows.m, rows.dtype, peak=rows.peak) for exact in scores]


def _gradients_logprobs(*args: Any) -> list[Expected]:
    start = next(index for index, x in enumerate(args) if not x.is_floating_point()) - 1
    (rows, outputs), grads = _of_logprobs(*args[start:]), wide(*args[:start])
    (exact,) = autograd(lambda x: rows.scores(x)[:outputs], tuple(grads), rows.x)
    return [rows.gradient(exact, grads[0], grads[1] if outputs > 1 else torch.zeros_like(grads[0]))]


def _plain_loss(logits: Tensor, target: Tensor, *options: Any) -> Tensor:
    ignore_index, reduction, smoothing, scale, softcap = options
    return F.cross_entropy(
        _z(logits.float(), scale, softcap, 1.0),
        target,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=smoothing,
    )


def _plain_logprobs(logits: Tensor, tokens: Tensor, ignore_index: int, *options: Any) -> Any:
    """For tokens of which none is ignored."""
    log_p = _z(logits.float(), *options[:3]).log_softmax(-1)
    logprobs = log_p.gather(-1, tokens[..., None])[..., 0]
    return (logprobs, -(log_p.exp() * log_p).sum(-1)) if options[3] else logprobs


def _batch(*options: Any) -> Callable[[Make, int, int], Arguments]:
    def arguments(make: Make, rows: int, columns: int) -> Arguments:
        logits = make(rows, columns)
        # A large prime spreads the tokens over the vocabulary.
        return logits, (torch.arange(rows) * 7919 % columns).to(logits.device), -100, *options

    return arguments


def _workload(
    label: str, *options: Any, forward: float | None = None, backward: float | None = None
) -> Workload:
    """The targets are for a real vocabulary, as times over that of a plain copy of the bytes."""
    many, few = [(1024, 128256)], [(1, 128256), (8, 128256)]
    sweeps = [
        Sweep(many, forward, dtypes=["bf16"]),
        Sweep(many, backward, dtypes=["bf16"], backward=True),
    ]
    if not label:
        sweeps += [Sweep(few, dtypes=["bf16"], backward=each) for each in (False, True)]
    return Workload(
        _batch(*options),
        label,
        cpu_training_target=(1.5, 2.0) if forward else None,
        cpu_size=(128, 49152),
        floor_ratios=(None, None),
        sweeps=sweeps,
    )


CROSS_ENTROPY = Record(
    "cross_entropy",
    sample=_sample_loss,
    reference=_reference_loss,
    plain=_plain_loss,
    kernels=["token_scores"],
    declarations=["_token_scores", "_token_scores_with_mean"],
    workloads=[
        _workload("", "mean", 0.0, 1.0, None, forward=1.35, backward=1.2),
        _workload("cap", "mean", 0.0, 1.0, 30.0),
    ],
    unusual=_unusual_loss,
    gradients=_gradients_loss,
    backward_kernels=["token_scores_grad"],
    backward_declarations=["_token_scores_grad", "_token_scores_grad_"],
    composite=True,
    summed=[0],
)
TOKEN_LOGPROBS = Record(
    "token_logprobs",
    sample=_sample_logprobs,
    reference=_reference_logprobs,
    plain=_plain_logprobs,
    kernels=["token_scores"],
    declarations=["_token_scores", "_token_scores_with_entropy", "_token_scores_in_full"],
    workloads=[
        _workload("", 1.0, None, 1.0, False, forward=1.35, backward=1.2),
        _workload("entropy", 1.0, None, 1.0, True, forward=1.7, backward=1.2),
        _workload("temperature", 1.0, None, 0.7, False),
    ],
    unusual=_unusual_logprobs,
    gradients=_gradients_logprobs,
    backward_kernels=["token_scores_grad"],
    backward_declarations=["_token_scores_grad", "_token_scores_grad_"],
    composite=True,
)
