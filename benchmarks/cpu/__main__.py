"""Measures the CPU kernels beside eager PyTorch, Inductor and a plain copy."""

from __future__ import annotations

import argparse
import itertools
import sys
from collections.abc import Sequence

import torch
from tqdm import tqdm

from ..modelled.pages import DOCS, README, fill
from . import machine, speed, tables
from .cases import CASES, DTYPES, LISTED, Case

_SECTIONS = {"layouts": tables.layouts, "memory": tables.footprint, "scaling": tables.scaling}
_IN_MANUAL = ("speed", "layouts", "memory")


def _compare(cases: Sequence[Case], vectors: str, threads: int) -> tuple[str, list[speed.Speed]]:
    jobs = list(itertools.product(cases, DTYPES))
    with machine.held_to(vectors) as process:
        results = [
            process.submit(speed.compare, case.name, dtype, threads).result()
            for case, dtype in tqdm(jobs, vectors, leave=False, disable=None)
        ]
        return process.submit(machine.hardware, threads).result(), results


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cpu", description=__doc__)
    sections, operators = ["speed", *_SECTIONS], {case.record.name for case in CASES}
    available = machine.instruction_sets()
    parser.add_argument(
        "only",
        nargs="*",
        default=_IN_MANUAL,
        help=f"operators, to time each of their workloads, or any of: {', '.join(sections)}",
    )
    parser.add_argument("--threads", type=int, default=1, help="for the table of speeds")
    parser.add_argument("--vectors", choices=available, default=available[0], help="likewise")
    purpose = parser.add_mutually_exclusive_group()
    purpose.add_argument("--write-docs", action="store_true", help="update the manual's tables")
    purpose.add_argument("--check", action="store_true", help="fail below a record's cpu_target")
    arguments = parser.parse_args()
    if unknown := set(arguments.only) - {*sections, *operators}:
        parser.error(f"no operator or section here is named {', '.join(sorted(unknown))}")
    if arguments.threads < 1:
        parser.error(f"--threads must be at least 1, got {arguments.threads}")
    if arguments.write_docs and set(arguments.only) - set(_IN_MANUAL):
        parser.error(f"--write-docs takes only these sections: {', '.join(_IN_MANUAL)}")
    if arguments.check and set(arguments.only) <= set(_SECTIONS):
        parser.error("--check needs operators, or the section speed")
    return arguments


def main() -> None:
    arguments = _arguments()
    chosen = set(arguments.only)

    def show(section: str, hardware: str, table: str) -> None:
        print(f"{section}: {hardware}\n{table}\n", flush=True)
        if arguments.write_docs:
            fill(DOCS / "performance-cpu.md", {section: f"{hardware}\n\n{table}"})

    cases = [case for case in CASES if case.record.name in chosen]
    if "speed" in chosen:
        usual = CASES if arguments.check else LISTED
        cases += [case for case in usual if case not in cases]
    results: list[speed.Speed] = []
    if cases:
        hardware, results = _compare(cases, arguments.vectors, arguments.threads)
        show("speed", hardware, tables.speeds(results))
        if arguments.write_docs:
            fill(README, {"cpu": f"{hardware}\n\n{tables.headline(results)}"})
    torch.set_num_threads(1)
    for section, measure in _SECTIONS.items():
        if section in chosen:
            show(section, machine.hardware(1), measure())
    if arguments.check and (slow := speed.shortfalls(results)):
        sys.exit("\n".join(slow))


if __name__ == "__main__":
    main()
