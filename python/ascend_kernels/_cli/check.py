"""Report this installation, then verify every operator and gradient against float64."""

from __future__ import annotations

import itertools
import re
import traceback
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import torch
from tabulate import tabulate
from tqdm import tqdm

from .._backends import choice, npu
from ..testing import records
from . import machine, report
from .cases import Case, cases

_FALLBACK = re.compile(r"ascend_kernels: (\w+) runs its torch formula: (.*)", re.DOTALL)


@dataclass
class _Verdict:
    """How one operator fared on one target."""

    worst: float = 0.0  # The largest error, as a share of its bound.
    failure: str | None = None  # The first.
    fallbacks: dict[str, str] = field(default_factory=dict)  # Why each operator had no kernel.

    def add(self, case: Case, target: machine.Target, log: TextIO) -> None:
        # Before the call, so that a kernel which hangs or ends the process is the last line.
        print(
            f"{case.record.name} on the {target.name}, {case.label}", end=": ", file=log, flush=True
        )
        choice._choices[0].warned.clear()  # A fallback warns once, and we want every one.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                with target.select():
                    share = case.error(target.device)
                problem = f"the error is {share:.3g} times its bound"
                print("FAILED" if share > 1 else "ok", problem, sep=", ", file=log)
            except Exception as error:  # One broken operator should not hide the others' results.
                share, problem = torch.inf, f"{type(error).__name__}: {error}"
                print("FAILED", traceback.format_exc(), sep="\n", file=log)
        for warning in caught:
            print(f"  {warning.category.__name__}: {warning.message}", file=log)
            if found := _FALLBACK.match(str(warning.message)):
                self.fallbacks.setdefault(found[1], found[2])
        self.worst = max(self.worst, share)
        if share > 1 and self.failure is None:
            self.failure = f"{case.label}: {problem}"

    def summary(self, target: machine.Target) -> str:
        backend = target.backend()[0] + " or torch" * bool(self.fallbacks)
        return f"{backend}: FAILED" if self.failure else f"{backend}: ok, {self.worst:.2f}"


_Verdicts = dict[tuple[str, machine.Target], _Verdict]


def _installation() -> str:
    versions = tabulate(machine.description().items(), tablefmt="plain", disable_numparse=True)
    rows = []
    for label, target, backend in (
        ("npu", machine.NPU, choice.explain("npu")),
        ("cpu", machine.CPU, choice.explain("cpu")),
        ("cpu, in simulate()", machine.SIMULATOR, ("simulator", "Ascend C kernels")),
    ):
        absent = machine.why_absent(target)
        rows.append((label, *(("none", absent) if absent else backend)))
    return versions + "\n\n" + tabulate(rows, ["tensors", "backend", "why"])


def _verify(targets: list[machine.Target], log: TextIO) -> _Verdicts:
    verdicts = {key: _Verdict() for key in itertools.product(records(), targets)}
    for record in tqdm(records().values(), desc="Checking", leave=False, disable=None):
        for case in cases(record):
            for target in targets:
                if case.dtype in target.dtypes():
                    verdicts[record.name, target].add(case, target, log)
    return verdicts


def _failures(verdicts: _Verdicts) -> list[str]:
    failures = [
        f"  {name} on the {t.name}, {v.failure}" for (name, t), v in verdicts.items() if v.failure
    ]
    # The formulas that then run are right, but these kernels were built for this machine.
    if npu.unavailable_reason() is None and (fault := npu.device_fault()):
        failures.append(f"  {fault}")
    return failures


def _summary(targets: list[machine.Target], verdicts: _Verdicts) -> str:
    rows = [[name, *(verdicts[name, t].summary(t) for t in targets)] for name in records()]
    lines = [
        "Backend, and worst error of the results and gradients as a share of its bound:",
        tabulate(rows, ["operator", *(target.name for target in targets)]),
    ]
    fallbacks = {
        f"  {operator} on the {target.name}: {reason}": None
        for (_, target), verdict in verdicts.items()
        for operator, reason in verdict.fallbacks.items()
    }
    if fallbacks:
        lines += ["\nNo kernel, so the torch formula ran:", *fallbacks]
    failures = _failures(verdicts)
    lines += ["\nFAILED:", *failures] if failures else ["\nAll checks passed."]
    return "\n".join(lines)


def run(report_file: Path | None) -> int:
    installation, targets = _installation(), machine.targets()
    print(installation, end="\n\n", flush=True)
    with report.opened(report_file, installation) as log:
        verdicts = _verify(targets, log)
        summary = _summary(targets, verdicts)
        print(report.heading("Summary"), summary, sep="\n", file=log)
    print(summary)
    failed = bool(_failures(verdicts))
    if report_file:
        print(f"\nThe full report is in {report_file}.")
    elif failed:
        print("\n`check --report FILE` writes a file to attach to a bug report.")
    return int(failed)
