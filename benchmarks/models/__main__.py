"""Counts and measures whole models, plain and patched."""

from __future__ import annotations

import argparse
import time

import torch
from tabulate import tabulate

from ..cpu.machine import processor
from ..modelled.pages import README, fill
from . import counts, speed

_GIB = 2**30


def _counted() -> list[list[str]]:
    plain, patched = counts.count(patched=False), counts.count(patched=True)
    step = f"training on {counts.TOKENS} tokens"
    rows = []
    for title, field in (
        ("operator calls in a decode step", "decode_calls"),
        (f"memory traffic, {step}", "training_bytes"),
        (f"activations kept, {step}", "activation_bytes"),
    ):
        before, after = getattr(plain, field), getattr(patched, field)
        shown = [f"{n / _GIB:.1f} GiB" if "bytes" in field else f"{n}" for n in (before, after)]
        rows.append([f"Llama-3-8B: {title}", *shown, f"{after / before:.2f} of plain"])
    return rows


def _measured(times: speed.Times) -> list[str]:
    title = f"SmolLM2-135M: `generate`, {speed.NEW_TOKENS} tokens on the CPU"
    shown = [f"{seconds:.2f} s" for seconds in (times.plain_s, times.patched_s)]
    return [title, *shown, f"{times.speedup:.2f}x as fast"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    parser.add_argument("--write-docs", action="store_true", help="update the README's table")
    parser.add_argument(
        "--busy", action="store_true", help="on a shared machine, time one thread by its CPU clock"
    )
    arguments = parser.parse_args()
    if arguments.busy:
        torch.set_num_threads(1)
    times = speed.compare(time.thread_time if arguments.busy else time.perf_counter)
    headers = ["In bfloat16", "Plain", "Patched", "Ratio"]
    table = tabulate([*_counted(), _measured(times)], headers, "github", disable_numparse=True)
    threads = f"{torch.get_num_threads()} threads"
    method = "one thread's CPU time, beside other work" if arguments.busy else threads
    machine = f"{processor()} ({method})"
    text = f"{table}\n\nTimes were measured on {machine}, torch {torch.__version__}."
    text += " The speed-up's 95% interval\nis {:.2f} to {:.2f}.".format(*times.interval)
    print(text)
    if arguments.write_docs:
        fill(README, {"models": text})


if __name__ == "__main__":
    main()
