"""Estimates whole steps on an NPU: plain, with torch_npu's fused operators, and with ours."""

from __future__ import annotations

import argparse

from ..modelled.pages import DOCS, README, fill
from . import tables
from .cases import STEPS

_TABLES = {
    "steps": tables.steps,
    "gains": tables.gains,
    "variations": tables.variations,
    "costs": tables.costs,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.step", description=__doc__)
    parser.add_argument("--only", choices=_TABLES, nargs="+", default=_TABLES, help="these tables")
    parser.add_argument("--profile", choices=("kinds", "operators"), help="add each step's profile")
    parser.add_argument("--write-docs", action="store_true", help="update the manual's tables")
    arguments = parser.parse_args()
    for name in arguments.only:
        print(table := _TABLES[name](), end="\n\n", flush=True)
        pages = [DOCS / "whole-step.md", *[README] * (name == "steps")]
        for page in pages if arguments.write_docs else ():
            fill(page, {name: table})
    for title in STEPS if arguments.profile else ():
        print(tables.profile(title, by_operator=arguments.profile == "operators"), end="\n\n")


if __name__ == "__main__":
    main()
