"""Draws the main operators' times."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import matplotlib
import torch
from matplotlib.figure import Figure

from .cases import MAIN
from .speed import Speed
from .tables import dtype_name

_COLOURS = {"eager": "#d08a3c", "inductor": "#8a5fb0", "ours": "#2b6cb0", "copy": "#b5bcc4"}
_DTYPES = (torch.float32, torch.bfloat16)


def draw(results: Sequence[Speed], path: Path) -> None:
    """One panel for each operator and dtype, on one thread."""
    single = {(each.case, each.dtype): each for each in results if each.threads == 1}
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    for dtype, row in zip(_DTYPES, figure.subplots(2, len(MAIN), sharey=True), strict=True):
        row[0].set_ylabel(dtype_name(dtype))
        for case, panel in zip(MAIN, row, strict=True):
            times = [getattr(single[case, dtype], name) / 1000 for name in _COLOURS]
            bars = panel.barh(list(_COLOURS), times, color=list(_COLOURS.values()))
            panel.bar_label(bars, fmt="%.2f", fontsize=8, padding=2)
            panel.set(xticks=[], xlim=(0, 1.35 * max(times)), ylim=(len(times) - 0.5, -0.5))
            panel.set_title(case.name, fontsize=10)
            panel.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle("Measured milliseconds on one CPU thread (lower is better)")
    with matplotlib.rc_context({"svg.hashsalt": "cpu", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
