"""The demo's language model: a small Transformer over characters, built from our operators."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

import ascend_kernels

from ..testing import records

VOCABULARY = 128  # ASCII
CONTEXT = 32
WIDTH = 128
HEADS = 4
HIDDEN = 128
LAYERS = 2


class Operators(NamedTuple):
    """Ours, or their plain PyTorch spelling."""

    geglu: Callable[[Tensor], Tensor]
    rms_norm: Callable[[Tensor, Tensor], Tensor]
    rotary_mul: Callable[[Tensor, Tensor, Tensor], Tensor]
    linear_cross_entropy: Callable[[Tensor, Tensor, Tensor], Tensor]


def _plain_loss(hidden: Tensor, weight: Tensor, target: Tensor) -> Tensor:
    return F.cross_entropy(F.linear(hidden, weight).flatten(0, -2), target.flatten())


OURS = Operators(*(getattr(ascend_kernels, name) for name in Operators._fields))
PLAIN = Operators(
    records()["geglu"].plain,
    records()["rms_norm"].plain,
    records()["rotary_mul"].plain,
    _plain_loss,
)


class Norm(nn.Module):
    def __init__(self, operators: Operators) -> None:
        super().__init__()
        self.rms_norm, self.weight = operators.rms_norm, nn.Parameter(torch.ones(WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        return self.rms_norm(x, self.weight)


class Block(nn.Module):
    def __init__(self, operators: Operators) -> None:
        super().__init__()
        self.operators = operators
        self.attention_norm, self.mlp_norm = Norm(operators), Norm(operators)
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 2 * HIDDEN), nn.Linear(HIDDEN, WIDTH)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(x)).unflatten(-1, (3, HEADS, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        q, k = self.operators.rotary_mul(q, cos, sin), self.operators.rotary_mul(k, cos, sin)
        attended = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        out: Tensor = x + self.down(self.operators.geglu(self.up(self.mlp_norm(x))))
        return out


class LanguageModel(nn.Module):
    cos: Tensor
    sin: Tensor

    def __init__(self, operators: Operators) -> None:
        super().__init__()
        self.operators = operators
        self.embedding = nn.Embedding(VOCABULARY, WIDTH)
        self.blocks = nn.ModuleList(Block(operators) for _ in range(LAYERS))
        self.norm, self.head = Norm(operators), nn.Linear(WIDTH, VOCABULARY, bias=False)
        frequencies = torch.logspace(0, -2, WIDTH // HEADS // 2)
        angles = torch.outer(torch.arange(CONTEXT), frequencies).repeat(1, 2)
        self.register_buffer("cos", angles.cos())
        self.register_buffer("sin", angles.sin())

    def forward(self, characters: Tensor) -> Tensor:
        """The hidden states, from which `head` predicts each next character."""
        x, length = self.embedding(characters), characters.shape[1]
        for block in self.blocks:
            x = block(x, self.cos[:length], self.sin[:length])
        hidden: Tensor = self.norm(x)
        return hidden

    def loss(self, text: Tensor) -> Tensor:
        hidden = self(text[:, :-1])
        return self.operators.linear_cross_entropy(hidden, self.head.weight, text[:, 1:])
