"""Prints modelled NPU times: our operators beside the vendor's, or the model's calibration."""

from __future__ import annotations

import argparse
import itertools
import re
from collections.abc import Sequence

from tqdm import tqdm

from ..hardware import predictions
from ..hardware import report as profiles
from ..hardware.measurements import Measurement
from . import manual, measured, outcomes, pages, tables, vendor
from .calibration import report
from .calibration.published import ROWS, Row
from .cases import CASES, Case


def _calibrate(rows: Sequence[Row], write_docs: bool) -> None:
    comparisons = [report.compare(row) for row in tqdm(rows, leave=False, disable=None)]
    summaries = {"examples": report.summary(comparisons)}
    print(f"{report.table(comparisons)}\n\n{summaries['examples']}")
    if rows == ROWS:
        kernels, adds = predictions.of_fitted_kernels(), predictions.of_plain_add()
        blind = predictions.of_blind_kernels()
        summaries["profiles"] = profiles.summary(kernels, adds, blind)
        print(f"\n{profiles.table([*kernels, *adds], blind)}\n\n{summaries['profiles']}")
    if write_docs:
        pages.fill(pages.DOCS / "timing-model.md", summaries)


def _benchmark(measurements: Sequence[Measurement], cases: Sequence[Case]) -> None:
    if measurements:
        print(f"measured\n{measured.report(measured.compare(measurements))}\n", flush=True)
    if cases and not vendor.available():
        print(f"{vendor.VARIABLE} is not set, so only recorded times stand for the vendor.\n")
    for section, group in itertools.groupby(cases, lambda case: case.section):
        print(f"{section}\n{tables.table(outcomes.model_all(list(group)))}\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.modelled", description=__doc__)
    parser.add_argument(
        "words",
        nargs="*",
        help="run the rows that match all of these regular expressions as whole words: a section "
        "(measured, large, layers, decode, unaligned, short, awkward, chips), operator, type, "
        "chip or size",
    )
    parser.add_argument("--calibration", action="store_true", help="compare with published times")
    parser.add_argument("--write-docs", action="store_true", help="update docs/ and the README")
    arguments = parser.parse_args()
    if arguments.write_docs and arguments.words:
        parser.error("--write-docs chooses its own rows, so it takes no words")
    if arguments.write_docs and not (arguments.calibration or vendor.available()):
        parser.error(f"--write-docs needs the vendor's sources: set {vendor.VARIABLE}")

    def chosen(name: str) -> bool:
        return all(re.search(rf"\b(?:{word})\b", name) for word in arguments.words)

    rows = [row for row in ROWS if chosen(row.name)]
    cases = [case for case in CASES if chosen(case.name)]
    measurements = [each for each in measured.MEASUREMENTS if chosen(measured.name(each))]
    if not (rows if arguments.calibration else cases or measurements):
        parser.error(f"no row matches {' '.join(arguments.words)}")
    if arguments.calibration:
        _calibrate(rows, arguments.write_docs)
    elif arguments.write_docs:
        manual.write()
    else:
        _benchmark(measurements, cases)


if __name__ == "__main__":
    main()
