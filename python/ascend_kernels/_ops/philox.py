"""One launch of CUDA's exponential kernel, in PyTorch operations that any device has."""

import torch
from torch import Tensor

_WORD = 0xFFFFFFFF
_MULTIPLIERS = (0xD2511F53, 0xCD9E8D57)
_KEY_STEPS = (0x9E3779B9, 0xBB67AE85)
# Bounds the int64 temporaries, whatever the size of the tensor.
_COUNTERS_AT_ONCE = 1 << 18


def values_per_counter(dtype: torch.dtype) -> int:
    """Philox gives four words a counter, and a float64 takes two."""
    return 2 if dtype is torch.float64 else 4


def philox_words(seed: int, counter: Tensor, thread: Tensor) -> list[Tensor]:
    """Philox4x32-10 of int64 counters and thread numbers: four tensors of 32-bit words."""
    key = (seed & _WORD, seed >> 32)
    a, b, c, d = counter & _WORD, counter >> 32, thread, torch.zeros_like(thread)
    for _ in range(10):
        # A product may wrap past int64's sign, which leaves its 64 bits intact.
        first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b = ((second >> 32) ^ b ^ key[0]) & _WORD, second
        c, d = ((first >> 32) ^ d ^ key[1]) & _WORD, first
        key = ((key[0] + _KEY_STEPS[0]) & _WORD, (key[1] + _KEY_STEPS[1]) & _WORD)
    return [a, b & _WORD, c, d & _WORD]


def _uniform(words: list[Tensor], dtype: torch.dtype) -> Tensor:
    """cuRAND's numbers in (0, 1], as (counter, value, thread)."""
    if dtype is torch.float64:
        bits = [words[0] ^ (words[1] << 21), words[2] ^ (words[3] << 21)]
        return torch.stack(bits, 1).double() * 2.0**-53 + 2.0**-54
    return torch.stack(words, 1).float() * 2.0**-32 + 2.0**-33


def fill_exponential(out: Tensor, lambd: float, seed: int, offset: int, threads: int) -> None:
    """Fills `out` in row-major order, as a grid of `threads` CUDA threads does."""
    flat = out.view(-1) if out.is_contiguous() else out.new_empty(out.numel())
    limits = torch.finfo(out.dtype)
    thread = torch.arange(threads, device=out.device)
    per_round = threads * values_per_counter(out.dtype)
    rounds_at_once = max(1, _COUNTERS_AT_ONCE // threads)
    for start in range(0, len(flat), per_round * rounds_at_once):
        part = flat[start : start + per_round * rounds_at_once]
        rounds = torch.arange(-(-len(part) // per_round), device=out.device)
        counter = rounds[:, None] + (offset // 4 + start // per_round)
        uniform = _uniform(philox_words(seed, counter, thread), out.dtype).view(-1)[: len(part)]
        # CUDA keeps -log(1) from being 0. The second clamp does so for what underflows.
        values = (-uniform.log()).clamp(min=torch.finfo(uniform.dtype).eps / 2) * (1 / lambd)
        part.copy_(values.clamp(min=limits.smallest_normal * limits.eps))
    if not out.is_contiguous():
        out.copy_(flat.view(out.shape))
