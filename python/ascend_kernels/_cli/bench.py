"""Time the operators beside eager PyTorch and, on an NPU, torch_npu's own."""

from __future__ import annotations

import json
import multiprocessing
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from tabulate import tabulate
from tqdm import tqdm

from .._backends.npu import torch_npu
from ..testing import dtype_name, microseconds, records
from . import calls, machine

# Rows and columns of each output. An NPU needs the larger to hide its launches and outgrow its L2.
SIZES = {"npu": (16384, 4096), "cpu": (512, 4096)}

_WORKLOADS = {
    record.title(workload): (record, workload)
    for record in records().values()
    for workload in record.workloads
    if record.public and not workload.awkward
}


@dataclass(frozen=True)
class _Job:
    operator: str
    backward: bool
    dtype: torch.dtype
    size: tuple[int, int]
    device: str

    def time(self, contenders: tuple[str, ...]) -> dict[str, float]:
        if self.device == "npu":
            torch_npu()  # A new process may not have loaded it yet.
        record, workload = _WORKLOADS[self.operator]
        functions = {"ours": record.function, "eager": record.plain}
        if "torch_npu" in contenders and record.vendor:
            functions["torch_npu"] = partial(record.vendor, torch_npu())
        args = calls.arguments(workload, self.size, self.dtype, self.device)
        prepared = {
            name: calls.prepare(record, functions[name], args, backward=self.backward)
            for name in contenders
        }
        return microseconds(prepared, self.device)


class _VendorProcess:
    """Times torch_npu's operators in a second process, which is replaced after any failure.

    Once a queued operator has failed, torch_npu skips the work that follows without a word, so
    every later time from that process would be wrong. Some failures end the process, too.
    """

    def __init__(self) -> None:
        self._pool: ProcessPoolExecutor | None = None

    def time(self, job: _Job, contender: str) -> dict[str, float]:
        self._pool = self._pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            return self._pool.submit(job.time, (contender,)).result()
        except Exception:
            self.close()
            raise

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
        self._pool = None


def _jobs(target: machine.Target) -> Iterator[_Job]:
    for name, (record, _) in _WORKLOADS.items():
        for backward in (False, True) if record.gradients else (False,):
            for dtype in target.dtypes():
                yield _Job(name, backward, dtype, SIZES[target.device], target.device)


def _measure(job: _Job, vendor: _VendorProcess | None) -> dict[str, Any]:
    result: dict[str, Any] = {
        "operator": job.operator,
        "pass": "backward" if job.backward else "forward",
        "dtype": dtype_name(job.dtype),
        "time_us": {},
        "errors": {},
    }
    if vendor is None:
        result["time_us"] = job.time(("ours", "eager"))
        return result
    result["time_us"] = job.time(("ours",))
    # Eager operators on an NPU are the vendor's too, and may lack a dtype or a shape.
    for name in ("eager", "torch_npu") if _WORKLOADS[job.operator][0].vendor else ("eager",):
        try:
            result["time_us"] |= vendor.time(job, name)
        except Exception as error:
            result["errors"][name] = f"{type(error).__name__}: {error}"
    return result


def _print_table(report: dict[str, Any], others: tuple[str, ...]) -> None:
    print(tabulate(report["machine"].items(), tablefmt="plain", disable_numparse=True))
    rows, errors = [], []
    for result in report["results"]:
        labels, times = [result[key] for key in ("operator", "pass", "dtype")], result["time_us"]
        rows.append([*labels, times["ours"]])
        for name in others:
            rows[-1] += [times[name], times[name] / times["ours"]] if name in times else [None] * 2
        errors += [
            f"{', '.join(labels)}: {name} failed: {e}" for name, e in result["errors"].items()
        ]
    print(
        f"\nMeasured on the {report['device'].upper()}, backend {report['backend']!r}, with outputs"
        f" of {' x '.join(map(str, report['size']))}:"
    )
    headers = ["operator", "pass", "dtype", "ours, us"]
    headers += [header for name in others for header in (f"{name}, us", "speed-up")]
    formats = ["", "", "", ".0f", *[".0f", ".2f"] * len(others)]
    print(tabulate(rows, headers, floatfmt=formats, missingval="-"), *errors, sep="\n")


def run(json_file: Path | None) -> int:
    on_npu = machine.why_absent(machine.NPU) is None
    target = machine.NPU if on_npu else machine.CPU
    with target.select(), closing(_VendorProcess()) as vendor:
        jobs = tqdm(list(_jobs(target)), desc="Timing", leave=False, disable=None)
        report = {
            "version": 1,
            "machine": machine.description(),
            "device": target.device,
            "backend": target.backend()[0],
            "size": SIZES[target.device],
            "results": [_measure(job, vendor if on_npu else None) for job in jobs],
        }
    if json_file == Path("-"):
        print(json.dumps(report, indent=2))
    elif json_file:
        json_file.write_text(json.dumps(report, indent=2) + "\n")
    else:
        _print_table(report, ("eager", "torch_npu") if on_npu else ("eager",))
    return 0
