"""Times and resident memory of a head on the CPU, and the losses of a real fine-tune."""

from __future__ import annotations

import pydoc_data.topics
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import ascend_kernels

from ..cpu.memory import peak_bytes
from ..models.speed import MODEL
from . import heads

TOKENS, DEPTH, VOCABULARY, ROUNDS = 4096, 576, 49152, 3
STEPS, STEP_TOKENS = 36, 128


def _step(model: Any, patch_options: dict[str, Any] | None, **options: Any) -> Callable[[], None]:
    if patch_options is not None:
        ascend_kernels.patch(model, **patch_options)
    return partial(heads.train, model, heads.inputs(model, TOKENS), **options)


def trl_seconds(dtype: torch.dtype) -> list[float]:
    """TRL's and ours. Each is a median over rounds that alternate between them."""
    steps = [
        _step(heads.under_trl(DEPTH, VOCABULARY, dtype), options, fused_lm_head=True)
        for options in (None, {})
    ]
    rounds = [[_seconds(step) for step in steps] for _ in range(ROUNDS)]
    return [statistics.median(each) for each in zip(*rounds, strict=True)]


def _seconds(step: Callable[[], None]) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def resident_bytes(patch_options: dict[str, Any] | None) -> int:
    """The most that a step of Transformers' head and loss adds to the process, in float32."""
    return peak_bytes(_step(heads.alone(DEPTH, VOCABULARY, torch.float32), patch_options), ())


def losses(patch_options: dict[str, Any] | None) -> list[float]:
    """Of each step, as SmolLM2 learns Python's reference manual. A quarter of each is a prompt."""
    model: Any = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).train()
    if patch_options is not None:
        ascend_kernels.patch(model, **patch_options)
    tokenizer: Any = AutoTokenizer.from_pretrained(MODEL)
    text = tokenizer(pydoc_data.topics.topics["compound"][:12000], return_tensors="pt").input_ids
    passages = text.split(STEP_TOKENS, 1)[: STEPS // 3]
    optimizer, found = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True), []
    for tokens in passages * 3:
        labels = tokens.clone()
        labels[:, : STEP_TOKENS // 4] = -100
        loss = model(tokens, labels=labels).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        found.append(loss.item())
    return found
