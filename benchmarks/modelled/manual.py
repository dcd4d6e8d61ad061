"""Chooses the cases that docs/performance-npu.md and the README show, and writes their tables."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from . import measured, pages, tables
from .cases import CASES, LARGE, Case, narrow_dtype
from .outcomes import Outcome, model_all

# Each runs the kernel of another operator on the same bytes, so its row would stand twice.
_TWINS = {
    *("add_relu_", "token_logprobs", "rotary_mul_grad", "rotary_qk_grad"),
    *("silu_mul", "silu_mul_grad", "gelu_mul", "gelu_mul_grad"),
    *("clamped_silu_mul", "clamped_silu_mul_grad"),
}
# The first is the like-for-like comparison with the vendor, and the second is rotary's slowest.
_VARIANTS = {"geglu_grad (gelu given)", "rotary_mul (interleave)"}
_HEADLINE = {
    *("cross_entropy", "layer_norm", "gated_add", "clamped_swiglu"),
    *("rms_norm", "swiglu", "rotary_qk", "geglu"),
}
_VOCABULARY = (1024, 128256)


def _is_narrow(case: Case) -> bool:
    return case.dtype == narrow_dtype(case.chip)


def _large(case: Case) -> bool:
    is_usual = not case.workload.label or case.label in _VARIANTS
    is_shown_type = _is_narrow(case) or case.dtype == "f32"
    return case.section == "large" and case.size == LARGE and is_usual and is_shown_type


def _loss(case: Case) -> bool:
    return case.size == _VOCABULARY


def _decode(case: Case) -> bool:
    return case.section == "decode" and case.size in ((1, 4096), (64, 4096)) and _is_narrow(case)


def _other_shapes(case: Case) -> bool:
    """The loss has a table of its own, and a copy says nothing about a generator's time."""
    is_other = case.section in ("layers", "unaligned", "short", "awkward") and case.size != LARGE
    is_loss = case.size[1] == _VOCABULARY[1]
    return is_other and _is_narrow(case) and not is_loss and not case.record.random


def _chips(case: Case) -> bool:
    return case.section == "chips" and case.size == LARGE


def _model(is_shown: Callable[[Case], bool]) -> list[Outcome]:
    listed = (it for it in CASES if it.listed and it.record.title(it.workload) not in _TWINS)
    return model_all([case for case in listed if is_shown(case)])


def slowest(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """Of each operator's forward, and of its backward, the case that is furthest from a copy."""
    rising = sorted(outcomes, key=lambda each: each.floor_ratio)
    last = {(each.case.record.name, each.case.backward): each for each in rising}
    return [last[key] for key in sorted(last)]


def write() -> None:
    comparisons, large = measured.compare(measured.MEASUREMENTS), _model(_large)
    types = "float32 / bfloat16"
    columns = "First argument", "Modelled µs", "Time over a copy's", "Bound by"
    blocks = {
        "measured": measured.report(comparisons, measured.selection(comparisons)),
        "large": tables.side_by_side(types, large),
        "loss": tables.side_by_side("Forward / backward", _model(_loss)),
        "decode": tables.side_by_side("1 row / 64 rows", _model(_decode)),
        "slowest": tables.table(slowest(_model(_other_shapes)), columns),
        "chips": tables.by_chip(_model(_chips)),
    }
    pages.fill(pages.DOCS / "performance-npu.md", blocks)
    headline = [each for each in large if each.case.label in _HEADLINE]
    table = tables.side_by_side(types, headline, measured.summary(comparisons))
    pages.fill(pages.README, {"modelled": table})
