"""Counts and measures training, plain and patched."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Iterable
from typing import Any

import torch

from ..cpu.machine import hardware
from ..modelled.pages import DOCS, fill, markdown
from ..models.fakes import QWEN3_06B, QWEN3_8B
from . import counts, measured

# The arguments of `patch`, for each column.
_WAYS: dict[str, dict[str, Any] | None] = {
    "Plain": None,
    "Only the layers fused": {"kinds": ("norm", "mlp", "rotary", "residual")},
    "`patch`": {},
    "`keep_logits=False`": {"keep_logits": False},
}
# The tables that are measured leave out the column for the layers.
_LOSS_WAYS = {name: way for name, way in _WAYS.items() if "kinds" not in (way or {})}


def _gib(sizes: Iterable[int]) -> list[str]:
    return [f"{size / 2**30:.1f}" for size in sizes]


def _counted() -> str:
    peaks = [
        counts.step(QWEN3_8B, way, adapters=torch.bfloat16, checkpoints=True).peak_bytes
        for way in _WAYS.values()
    ]
    whole = [counts.step(QWEN3_06B, way) for way in _WAYS.values()]
    trl = [counts.trl_head(way) for way in _WAYS.values()]
    rows = [
        ["Qwen3-8B, LoRA, checkpointing: peak above the weights", *_gib(peaks)],
        ["Qwen3-0.6B, all weights: moved in a step", *_gib(x.bytes for x in whole)],
        ["TRL's head for Qwen3-0.6B: moved in a step", *_gib(x.bytes for x in trl)],
        ["TRL's head for Qwen3-0.6B: peak", *_gib(x.peak_bytes for x in trl)],
    ]
    return markdown(rows, f"GiB, for {counts.TOKENS} tokens in bfloat16", *_WAYS)


def _adapters() -> str:
    dtypes = {"float32, under autocast": torch.float32, "bfloat16": torch.bfloat16}
    without, *steps = [
        counts.step(QWEN3_8B, {}, adapters=dtype) for dtype in (None, *dtypes.values())
    ]
    rest = without.bytes - without.gradient_sum_bytes
    own = [step.bytes - step.gradient_sum_bytes - rest for step in steps]
    rows = [
        ["Scaling, adding and casting for the adapters", *_gib(own)],
        ["The whole step, after `patch`", *_gib(step.bytes for step in steps)],
    ]
    return markdown(rows, "GiB moved, Qwen3-8B with adapters in", *dtypes)


def _timed() -> str:
    rows = []
    for dtype in (torch.bfloat16, torch.float32):
        theirs, ours = measured.trl_seconds(dtype)
        name = str(dtype).removeprefix("torch.")
        rows.append([name, f"{theirs:.1f} s", f"{ours:.1f} s", f"{theirs / ours:.2f}x"])
    table = markdown(rows, "Forward and backward", "TRL's head", "Ours", "Speed-up")
    return f"{table}\n\n{hardware(torch.get_num_threads())}"


def _resident() -> str:
    sizes = [f"{measured.resident_bytes(way) / 2**30:.2f}" for way in _LOSS_WAYS.values()]
    return markdown([["Peak resident GiB, with the gradients", *sizes]], "In float32", *_LOSS_WAYS)


def _curves() -> str:
    curves = {name: measured.losses(way) for name, way in _LOSS_WAYS.items()}
    plain, shown = curves["Plain"], (1, 12, 24, measured.STEPS)
    rows = []
    for name, curve in curves.items():
        gap = max(abs(a - b) for a, b in zip(curve, plain, strict=True))
        values = [f"{curve[step - 1]:.5f}" for step in shown]
        rows.append([name, *values, "" if curve is plain else f"{gap:.0e}"])
    return markdown(rows, "Loss at step", *map(str, shown), "Largest gap in any step")


_TABLES: dict[str, Callable[[], str]] = {
    "counted": _counted,
    "adapters": _adapters,
    "timed": _timed,
    "resident": _resident,
    "curves": _curves,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.training", description=__doc__)
    parser.add_argument("--only", choices=_TABLES, nargs="+", default=_TABLES, help="these tables")
    parser.add_argument("--write-docs", action="store_true", help="update the manual's tables")
    arguments = parser.parse_args()
    for name in arguments.only:
        print(table := _TABLES[name](), end="\n\n", flush=True)
        if arguments.write_docs:
            fill(DOCS / "training.md", {name: table})


if __name__ == "__main__":
    main()
