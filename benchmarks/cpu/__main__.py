"""Measures the CPU kernels beside eager PyTorch, Inductor and a plain copy."""

from __future__ import annotations

import argparse
import itertools
import platform
import re
from pathlib import Path

import torch
from tqdm import tqdm

from ascend_kernels import _cpu

from ..modelled.pages import DOCS, fill
from . import chart, speed, tables
from .cases import CASES

_DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_SECTIONS = {
    "layouts": tables.layouts,
    "latency": tables.latency,
    "memory": tables.footprint,
    "scaling": tables.scaling,
}


def _hardware(threads: int) -> str:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    model, vectors = models[0] if models else platform.machine(), _cpu.instruction_sets()[-1]
    return f"Measured on {model} ({vectors.upper()}, {threads} threads), torch {torch.__version__}."


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cpu", description=__doc__)
    names = [case.name for case in CASES] + list(_SECTIONS)
    parser.add_argument("only", nargs="*", help=f"any of: {', '.join(names)}")
    parser.add_argument("--write-docs", action="store_true", help="update docs/performance-cpu.md")
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - set(names):
        parser.error(f"no operator or section is named {', '.join(sorted(unknown))}")
    if arguments.write_docs and arguments.only:
        parser.error("--write-docs needs every row")
    chosen = arguments.only or names
    all_threads = torch.get_num_threads()
    page = {}

    def show(section: str, text: str) -> None:
        page[section] = text
        print(f"{section}\n{text}\n", flush=True)

    show("hardware", _hardware(all_threads))
    results = []
    if jobs := list(itertools.product([case for case in CASES if case.name in chosen], _DTYPES)):
        for section, threads in (("one thread", 1), ("all threads", all_threads)):
            progress = tqdm(jobs, section, leave=False, disable=None)
            results += [speed.compare(case, dtype, threads) for case, dtype in progress]
            show(section, tables.speeds(results[-len(jobs) :]))
    for section, measure in _SECTIONS.items():
        if section in chosen:
            torch.set_num_threads(1)
            show(section, measure())
    if arguments.write_docs:
        fill(DOCS / "performance-cpu.md", page)
        chart.draw(results, DOCS / "performance-cpu.svg")


if __name__ == "__main__":
    main()
