"""The sampler's times: modelled on an NPU, and measured on this machine's CPU."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

import ascend_kernels
from ascend_kernels import RowGenerators
from ascend_kernels.testing import microseconds

from .cpu.machine import hardware
from .cpu.memory import keep_freed_pages
from .hardware.accuracy import caveat
from .modelled.pages import DOCS, fill, markdown

VOCABULARY, BATCHES, USUAL_BATCH = 128256, (1, 8, 32, 256), 32
ROWS: dict[str, Callable[[], Tensor]] = {
    # Zipf's law: the best token has 38% of the mass, and 210 tokens have 95%.
    "peaked": lambda: -1.5 * torch.randperm(VOCABULARY).add(1).log(),
    "spread": lambda: 3 * torch.randn(VOCABULARY),  # 11,000 tokens have 95%.
    "flat": lambda: 0.01 * torch.randn(VOCABULARY),
    "equal": lambda: torch.zeros(VOCABULARY),
}


class Case(NamedTuple):
    logits: str
    options: dict[str, Any]  # A tuple is dealt to the rows in turn.

    @property
    def label(self) -> str:
        if any(isinstance(value, tuple) for value in self.options.values()):
            return "different in each row"
        return ", ".join(f"{name} {value}" for name, value in self.options.items()) or "none"

    def call(self, batch: int) -> Callable[[], Any]:
        torch.manual_seed(0)
        logits = torch.stack([ROWS[self.logits]() for _ in range(batch)])
        options = {
            name: torch.tensor(value).repeat(batch)[:batch] if isinstance(value, tuple) else value
            for name, value in self.options.items()
        }
        generators = RowGenerators(range(batch))
        return partial(ascend_kernels.sample, logits, **options, generator=generators)


MIXED = {"top_k": (50, 0, 1024, 20000, 0), "top_p": (0.9, 1, 0.95), "min_p": (0, 0, 0, 0.05)}
CASES = [
    Case("peaked", {"top_k": 64, "top_p": 0.95}),
    Case("flat", {"top_k": 1024}),
    Case("peaked", {"top_p": 0.95}),
    Case("spread", {"top_p": 0.95}),
    Case("peaked", {"temperature": 0}),
    Case("peaked", {}),
    Case("peaked", MIXED),
    Case("flat", {}),
    Case("flat", {"top_k": 127000, "top_p": 0.99}),
    Case("equal", {"top_k": 64, "top_p": 0.95}),
]


def modelled_us(case: Case, batch: int, chip: str = "910B") -> float:
    call = case.call(batch)
    with ascend_kernels.simulate(chip) as run:
        call()
    assert len(run.launches) <= 3
    return run.sustained_us


def modelled() -> str:
    columns = [*(("910B", batch) for batch in BATCHES), ("950", USUAL_BATCH)]
    rows = []
    for case in CASES:
        times = [f"{modelled_us(case, batch, chip):.0f}" for chip, batch in columns]
        rows.append([case.logits, case.label, *times])
    batches = [f"910B, batch {BATCHES[0]}", *map(str, BATCHES[1:]), f"950, batch {USUAL_BATCH}"]
    table = markdown(rows, "Logits", "Options", *batches)
    return f"{table}\n\n{caveat(chip for chip, _ in columns)}"


def _with_transformers(logits: Tensor, top_k: int = 0, top_p: float = 1.0) -> Tensor:
    import transformers

    unused: Any = None
    scores: Any = transformers.TopKLogitsWarper(top_k)(unused, logits) if top_k else logits
    scores = transformers.TopPLogitsWarper(top_p)(unused, scores) if top_p < 1 else scores
    return torch.multinomial(scores.softmax(-1), 1)


def measured() -> str:
    keep_freed_pages()
    rows = []
    for case, batch in ((CASES[0], 1), *((CASES[index], USUAL_BATCH) for index in (0, 2, 7, 8))):
        ours: Any = case.call(batch)
        theirs = partial(_with_transformers, *ours.args, **case.options)
        # The sampler must read the logits once, so the copy reads and writes half as many.
        copy = torch.ones(batch * VOCABULARY // 2).clone
        us = microseconds({"ours": ours, "theirs": theirs, "copy": copy}, "cpu")
        figures = [
            f"{us['ours'] / 1000:.2f}",
            f"{us['theirs'] / us['ours']:.0f}\N{MULTIPLICATION SIGN}",
            f"{us['ours'] / us['copy']:.1f}",
        ]
        rows.append([case.logits, case.label, str(batch), *figures])
    header = ["Logits", "Options", "Batch", "ms", "Speed-up", "Time over a plain copy's"]
    return f"{hardware(torch.get_num_threads())}\n\n{markdown(rows, *header)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sampling", description=__doc__)
    parser.add_argument("section", choices=["modelled", "measured"])
    parser.add_argument("--write-docs", action="store_true", help="update docs/sampling.md")
    arguments = parser.parse_args()
    print(text := modelled() if arguments.section == "modelled" else measured())
    if arguments.write_docs:
        fill(DOCS / "sampling.md", {arguments.section: text})


if __name__ == "__main__":
    main()
