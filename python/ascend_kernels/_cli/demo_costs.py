"""The demo's table of time and peak memory, for each operator beside plain PyTorch."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import torch
from tabulate import tabulate
from torch import Tensor

from ..testing import Arguments, microseconds, records
from . import calls
from .demo_model import OURS, PLAIN

Call = Callable[[], object]
Pair = tuple[Call, Call]  # Ours, and plain PyTorch's.

_LAYER = (512, 4096)  # Tokens and channels, as in a layer of a real model.
_HEAD = (1024, 128, 16384)  # Tokens, channels and vocabulary.
_LOGITS = (8, 32768)  # Requests and vocabulary.


def peak_bytes(call: Call, device: str) -> int:
    """The most that the call holds in new tensors at one time, its results included."""
    if device != "cpu":
        module = torch.get_device_module(device)
        module.reset_peak_memory_stats()
        before = module.memory_allocated()
        call()
        return int(module.max_memory_allocated() - before)
    # The CPU's allocator keeps no such count, but tells a profiler of each change.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # Otherwise it logs each start and stop.
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        call()
    assert profile.kineto_results
    changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes.sort(key=lambda event: event.start_ns())
    return max(accumulate((event.nbytes() for event in changes), initial=0))


def _with_gradient(functions: tuple[Any, Any], args: Arguments) -> Pair:
    leaves = [x for x in args if isinstance(x, Tensor) and x.requires_grad]
    grad = torch.ones_like(functions[0](*args))

    def train(function: Callable[..., Tensor]) -> object:
        return torch.autograd.grad(function(*args), leaves, grad)

    return partial(train, functions[0]), partial(train, functions[1])


def _operators(device: str) -> Iterator[tuple[str, str, Pair]]:
    """Each row's call and size, and its contenders."""
    for name, size in (("geglu", _LAYER), ("rms_norm", _LAYER), ("sample", _LOGITS)):
        record, shown = records()[name], "{} x {}".format(*size)
        args = calls.arguments(record.workloads[0], size, torch.float32, device)
        yield name, shown, (partial(record.function, *args), partial(record.plain, *args))
        if record.gradients:
            pair = _with_gradient((record.function, record.plain), record.trainable(args))
            yield f"{name}, with gradient", shown, pair

    tokens, width, vocabulary = _HEAD
    hidden = torch.randn(tokens, width, device=device, requires_grad=True)
    weight = (torch.randn(vocabulary, width, device=device) / width**0.5).requires_grad_()
    target = torch.randint(vocabulary, (tokens,), device=device)
    losses = OURS.linear_cross_entropy, PLAIN.linear_cross_entropy
    pair = _with_gradient(losses, (hidden, weight, target))
    yield "linear_cross_entropy, with gradient", f"{tokens} x {width} x {vocabulary}", pair


def print_costs(device: str, model: Pair) -> None:
    """`model` runs the small model forward and backward."""
    rows = []
    for label, size, pair in (*_operators(device), ("the small model, with gradient", "", model)):
        ours, plain = microseconds({"ours": pair[0], "plain": pair[1]}, device).values()
        peaks = [peak_bytes(call, device) / 2**20 for call in pair]
        rows.append([label, size, ours / 1e3, plain / 1e3, plain / ours, *peaks])
    where = f"CPU (threads: {torch.get_num_threads()})" if device == "cpu" else "NPU"
    print(f"\nMeasured on this {where}, in float32, beside plain PyTorch:")
    headers = ["", "size", "ours\nms", "plain\nms", "speed-\nup", "ours\nMiB", "plain\nMiB"]
    print(tabulate(rows, headers, floatfmt=["", "", ".2f", ".2f", ".2f", ".1f", ".1f"]))
    print("MiB is peak memory: the most that a call holds in tensors at once, beyond its inputs.")
