"""The estimates, as Markdown."""

from __future__ import annotations

import statistics
from collections import defaultdict

from ..hardware import accuracy
from ..modelled.pages import markdown
from .cases import STEPS, VARIATIONS
from .estimate import Estimate, estimate, speedup
from .fits import CHIP, FITS
from .prices import ATTENTION_TFLOPS, FLOAT32_TFLOPS
from .steps import Step, patched, plain
from .trace import HEAD, LAYERS

_WAYS = "Plain", "torch_npu's operators", "`patch`"
_SPEED = "Speed over torch_npu's"


def _cell(step: Estimate) -> str:
    error_ms = sum(step.errors_ms.values())
    return f"{step.ms:.0f} ± {error_ms:.0f} ms, {step.peak_bytes / 2**30:.1f} GiB"


def ratio(theirs: Estimate, ours: Estimate) -> str:
    value, low, high = speedup(theirs, ours)
    verdict = "parity" if low <= 1 <= high else f"{value:.2f}×"  # noqa: RUF001
    return f"{verdict} ({low:.2f} to {high:.2f})"


def _pair(step: Step, *, by_bytes: bool = False) -> list[Estimate]:
    return [estimate(step, way, by_bytes=by_bytes) for way in (step.fused, patched)]


def _each_way(step: Step) -> list[Estimate]:
    return [estimate(step, plain), *_pair(step)]


def steps() -> str:
    rows = [
        [title, *map(_cell, _each_way(step)), ratio(*_pair(step))] for title, step in STEPS.items()
    ]
    return markdown(rows, f"Estimated step on a {CHIP}: time, peak memory", *_WAYS, _SPEED)


def gains() -> str:
    rows = []
    for title, step in STEPS.items():
        theirs, ours = _pair(step)
        times = [(theirs.ms_in(part), ours.ms_in(part)) for part in (HEAD, LAYERS)]
        parts = ["{:.1f} → {:.1f}".format(*pair) if any(pair) else "None" for pair in times]
        rows.append([title, *parts, ratio(*_pair(step, by_bytes=True))])
    headers = "Head and loss", "Layers", "Speed with one cost for all kernels"
    return markdown(rows, "Estimated ms, torch_npu's → ours", *headers)


def variations() -> str:
    rows = []
    for title, sides in VARIATIONS.items():
        both = [estimate(*side) for side in sides]
        rows.append([title, *map(_cell, both), ratio(*both)])
    return markdown(rows, "Estimated step", *_WAYS[1:], _SPEED)


def costs() -> str:
    rows = []
    for fit in FITS:
        errors = [error for _, error in fit.errors]
        tail = statistics.quantiles(errors, n=10, method="inclusive")[-1]
        counts = f"{len(fit.rows(held_out=False))} / {len(errors)}"
        formula = fit.formula.format(*fit.constants)
        rows.append([fit.name, formula, counts, f"{fit.median_error:.0%} / {tail:.0%}"])
    rows.append(["float32 product", f"At most {FLOAT32_TFLOPS:.0f} TFLOPS", "1 / 0", ""])
    rows.append(["Attention", f"{ATTENTION_TFLOPS} TFLOPS, or else its bytes", "1 / 0", ""])
    headers = "Shapes fitted / held out", "Held-out error: median / ninetieth percentile"
    table = markdown(rows, "Operator", "µs", *headers)
    return f"{table}\n\nOur kernels are modelled. {accuracy.caveat([CHIP])}"


def profile(title: str, *, by_operator: bool) -> str:
    """Where the time of one step goes, in each way."""
    rows: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0] * len(_WAYS))
    for column, step in enumerate(_each_way(STEPS[title])):
        for item in step.items:
            name = f"{item.cost.kind}: {item.operator}" if by_operator else item.cost.kind
            rows[item.part, name][column] += item.ms
    shown = [[*key, *[f"{ms:.1f}" for ms in times]] for key, times in sorted(rows.items())]
    return markdown([row for row in shown if set(row[2:]) != {"0.0"}], title, "ms in", *_WAYS)
