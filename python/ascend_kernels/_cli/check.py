"""Report this installation, then verify every operator and gradient against float64."""

from __future__ import annotations

import itertools
import re
import warnings
from dataclasses import dataclass, field

import torch
from tabulate import tabulate
from tqdm import tqdm

from .. import _backend
from . import machine
from .cases import CASES, Case

# A few elements; unaligned rows over many cores; aligned rows, with several tiles on each core.
SIZES = ((3, 7), (131, 333), (384, 2048))
_FALLBACK = re.compile(r"ascend_kernels: (\w+) runs its torch formula: (.*)", re.DOTALL)


@dataclass
class _Verdict:
    """How one operator fared on one target."""

    worst: float = 0.0  # The largest error, as a share of its bound.
    failure: str | None = None  # The first.
    fallbacks: dict[str, str] = field(default_factory=dict)  # Why each operator had no kernel.

    def add(self, label: str, case: Case, target: machine.Target) -> None:
        _backend._choices[0].warned.clear()  # A fallback warns once, and we want every one.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            try:
                with target.select():
                    share = case.error(target.device)
                problem = f"the error is {share:.3g} times its bound"
            except Exception as error:  # One broken operator should not hide the others' results.
                share, problem = torch.inf, f"{type(error).__name__}: {error}"
        for warning in caught:
            if found := _FALLBACK.match(str(warning.message)):
                self.fallbacks.setdefault(found[1], found[2])
        self.worst = max(self.worst, share)
        if share > 1 and self.failure is None:
            self.failure = f"{label}: {problem}"

    def summary(self, target: machine.Target) -> str:
        backend = target.backend()[0] + " or torch" * bool(self.fallbacks)
        return f"{backend}: FAILED" if self.failure else f"{backend}: ok, {self.worst:.2f}"


def _print_installation() -> None:
    print(tabulate(machine.description().items(), tablefmt="plain", disable_numparse=True))
    rows = []
    for label, target, choice in (
        ("npu", machine.NPU, _backend.explain("npu")),
        ("cpu", machine.CPU, _backend.explain("cpu")),
        ("cpu, in simulate()", machine.SIMULATOR, ("simulator", "Ascend C kernels")),
    ):
        absent = machine.why_absent(target)
        rows.append((label, *(("none", absent) if absent else choice)))
    print("", tabulate(rows, ["tensors", "backend", "why"]), "", sep="\n", flush=True)


def _verify(targets: list[machine.Target]) -> dict[tuple[str, machine.Target], _Verdict]:
    verdicts = {key: _Verdict() for key in itertools.product(CASES, targets)}
    work = list(itertools.product(CASES, machine.CPU.dtypes(), SIZES))
    for name, dtype, size in tqdm(work, desc="Checking", leave=False):
        case = CASES[name](*size, dtype)
        for target in targets:
            if dtype in target.dtypes():
                verdicts[name, target].add(f"{dtype} {size}", case, target)
    return verdicts


def run() -> int:
    _print_installation()
    targets = machine.targets()
    verdicts = _verify(targets)
    rows = [[name, *(verdicts[name, t].summary(t) for t in targets)] for name in CASES]
    print("Backend, and worst error of the results and gradients as a share of its bound:")
    print(tabulate(rows, ["operator", *(target.name for target in targets)]))

    fallbacks = {
        f"{operator} on the {target.name}: {reason}": None
        for (_, target), verdict in verdicts.items()
        for operator, reason in verdict.fallbacks.items()
    }
    if fallbacks:
        print("\nNo kernel, so the torch formula ran:", *fallbacks, sep="\n  ")
    failures = [
        f"{name} on the {t.name}, {v.failure}" for (name, t), v in verdicts.items() if v.failure
    ]
    print(*(["\nFAILED:", *failures] if failures else ["\nAll checks passed."]), sep="\n  ")
    return 1 if failures else 0
