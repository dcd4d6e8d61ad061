"""The operators as a user would write them in PyTorch. They share no code with any backend.

They are the baseline that `bench` and `demo` time and, in float64, the reference for `check`.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_H100_RESIDENT_THREADS = 132 * 2048


def gelu_mul(gate: Tensor, up: Tensor, approximate: str = "none") -> Tensor:
    return F.gelu(gate, approximate=approximate) * up


def halves(x: Tensor, activate_left: bool = False) -> tuple[Tensor, Tensor]:
    """The gate and the linear half."""
    left, right = x.chunk(2, -1)
    return (left, right) if activate_left else (right, left)


def geglu(x: Tensor, approximate: str = "none", activate_left: bool = False) -> Tensor:
    return gelu_mul(*halves(x, activate_left), approximate)


def rotate(x: Tensor, mode: str) -> Tensor:
    if mode == "half":
        first, second = x.chunk(2, -1)
        return torch.cat((-second, first), -1)
    return torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2)


def rotary_mul(x: Tensor, cos: Tensor, sin: Tensor, mode: str = "half") -> Tensor:
    return x * cos + rotate(x, mode) * sin


def add_relu(x: Tensor, y: Tensor) -> Tensor:
    return F.relu(x + y)


def h100_exponential(count: int, seed: int, offset: int) -> tuple[Tensor, int]:
    """In float64, what `exponential_` draws on an H100; and the generator's offset afterwards."""
    threads = min(-(-count // 256) * 256, _H100_RESIDENT_THREADS)
    rounds = -(-count // (4 * threads))
    position, thread = np.indices((rounds, threads), dtype=np.uint64)
    position += np.uint64(offset // 4)
    low, shift = np.uint64(0xFFFFFFFF), np.uint64(32)
    words = [position & low, position >> shift, thread, np.zeros_like(thread)]
    for step in range(10):  # Philox4x32-10
        key0 = np.uint64((seed + step * 0x9E3779B9) % 2**32)
        key1 = np.uint64(((seed >> 32) + step * 0xBB67AE85) % 2**32)
        a, b = words[0] * np.uint64(0xD2511F53), words[2] * np.uint64(0xCD9E8D57)
        words = [(b >> shift) ^ words[1] ^ key0, b & low, (a >> shift) ^ words[3] ^ key1, a & low]
    drawn = torch.from_numpy(np.stack(words, axis=1).reshape(-1)[:count].astype(np.float32))
    uniform = drawn * 2.0**-32 + 2.0**-33
    return (-uniform.double().log()).clamp(min=2.0**-24), offset + 4 * rounds
