"""The sampler in PyTorch operations that any device has. It neither sorts nor waits."""

import math

import torch
from torch import Tensor

from .. import _private
from .._torch.entry import Entry, library
from .sample_options import Option, in_float32

_DIGIT_BITS = 11
_DIGITS = 1 << _DIGIT_BITS


def _magnitude_bits(x: Tensor) -> Tensor:
    return x.abs().view(torch.int64 if x.itemsize == 8 else torch.int32).long()


# For vmap, which has no rule for a view as another dtype in torch 2.7.
_BITS = Entry("_sample_magnitude_bits(Tensor x) -> Tensor")
_BITS.register("CompositeExplicitAutograd", _magnitude_bits)
torch.library.register_vmap(
    _BITS.overload, lambda info, dims, x: (_BITS.overload(x), dims[0]), lib=library
)


def _ranks(x: Tensor) -> Tensor:
    """Integers in the order of the floats, with both zeros at 0."""
    magnitudes = _BITS.overload(x) if _private.is_transformed() else _magnitude_bits(x)
    return torch.where(x < 0, -magnitudes, magnitudes)


def _reach(ranks: Tensor, bits: int, measures: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The largest rank from which the measures sum to `target`, and their sum above it.

    It is found a digit at a time. The measures are integers, so the order of sums is of no account.
    """
    found, above = torch.full_like(target, -_DIGITS // 2), torch.zeros_like(target)
    for shift in range(bits // _DIGIT_BITS * _DIGIT_BITS, -1, -_DIGIT_BITS):
        digits = (ranks >> shift) - found
        bins = digits.clamp(0, _DIGITS - 1)
        sums = ranks.new_zeros((ranks.shape[0], _DIGITS))
        sums = sums.scatter_add(1, bins, torch.where(bins == digits, measures, 0))
        beyond = above + sums.sum(1, keepdim=True) - sums.cumsum(1)
        digit = (beyond >= target).sum(1, keepdim=True)
        above = beyond.gather(1, digit)
        found = (found + digit) * (_DIGITS if shift else 1)
    return found, above


def _keep_top_k(ranks: Tensor, bits: int, top_k: Tensor) -> Tensor:
    length = ranks.shape[1]
    target = torch.where(top_k > 0, top_k.clamp(max=length), length)
    return ranks >= _reach(ranks, bits, torch.ones_like(ranks), target)[0]


def _keep_top_p(ranks: Tensor, bits: int, weights: Tensor, top_p: Tensor) -> Tensor:
    measures = (weights * 2.0 ** (62 - int(ranks.shape[1]).bit_length())).round().long()
    total = measures.sum(1, keepdim=True)
    target = (top_p * total).ceil().long().clamp(min=1).minimum(total)
    last, above = _reach(ranks, bits, measures, target)
    equals = torch.where(ranks == last, measures, 0)
    outranked_by = above + equals.sum(1, keepdim=True) - equals.cumsum(1)
    return (ranks > last) | ((ranks == last) & (outranked_by < target)) | (top_p >= 1)


def pick_tokens(
    logits: Tensor, noise: Tensor, temperature: Option, top_k: Option, top_p: Option, min_p: Option
) -> tuple[Tensor, Tensor]:
    """The tokens, and their log-probabilities."""
    x = logits if logits.dtype is torch.float64 else logits.float()
    limits = torch.finfo(x.dtype)

    def column(name: str, option: Option) -> Tensor:
        if isinstance(option, Tensor):
            return (option if option.dtype is x.dtype else in_float32(name, option))[:, None].to(
                x.dtype
            )
        least = limits.tiny * limits.eps
        return x.new_full((x.shape[0], 1), option and min(max(option, least), limits.max))

    heat = column("temperature", temperature)
    mass, ratio = column("top_p", top_p), column("min_p", min_p)
    largest = x.amax(1, keepdim=True)
    valid = largest.isfinite() & (heat >= 0) & heat.isfinite()
    valid = valid & (mass >= 0) & (mass <= 1) & (ratio >= 0) & (ratio <= 1)
    # A bad row runs on harmless numbers.
    x, mass = torch.where(valid, x, 0), torch.where(valid, mass, 1)
    # As in the kernels, a power of two keeps the temperature and the distances within range.
    zoom = torch.where(heat > 4, 0.25, torch.ones_like(heat))
    zoom = torch.where((heat < limits.tiny) & (largest.abs() <= 1), 2 / limits.eps, zoom)
    scaled = (x * zoom - largest * zoom) / (heat * zoom).clamp(min=limits.tiny)
    scaled = torch.where(valid, scaled, 0)

    ranks, kept = _ranks(x), x > -math.inf
    if isinstance(top_k, Tensor) or top_k > 0:
        counts = top_k[:, None] if isinstance(top_k, Tensor) else ranks.new_full(heat.shape, top_k)
        kept = kept & _keep_top_k(ranks, limits.bits, counts.long())
    weights = torch.where(kept, scaled.exp(), 0)
    if isinstance(top_p, Tensor) or top_p < 1:
        kept = kept & _keep_top_p(ranks, limits.bits, weights, mass)
    kept = kept & (scaled >= ratio.log())

    drawn = torch.where(kept, scaled - noise.to(x.dtype).log(), -math.inf).argmax(1, keepdim=True)
    logprobs = scaled.gather(1, drawn) - torch.where(kept, weights, 0).sum(1, keepdim=True).log()
    tokens = torch.where(heat == 0, x.argmax(1, keepdim=True), drawn)
    logprobs = torch.where(heat == 0, 0, logprobs)
    return torch.where(valid, tokens, -1)[:, 0], torch.where(valid, logprobs, math.nan)[
        :, 0
    ].float()
