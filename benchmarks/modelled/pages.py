"""Writes results into the documentation, between the marks that the pages have for them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tabulate import tabulate

DOCS = Path(__file__).parents[2] / "docs"
README = DOCS.with_name("README.md")


def markdown(rows: Sequence[Sequence[object]], *headers: str) -> str:
    return tabulate(rows, headers, tablefmt="github", disable_numparse=True)


def fill(page: Path, tables: Mapping[str, str]) -> None:
    """Replace what stands between `<!-- name -->` and `<!-- /name -->`."""
    text = page.read_text(encoding="utf-8")
    for name, table in tables.items():
        # Padding aligns a terminal's columns; in a page it would make every row change at once.
        compact = re.sub(r"-{4,}", "---", re.sub(r" {2,}", " ", table))
        start = text.index(f"<!-- {name} -->")
        end = text.index(f"<!-- /{name} -->")
        text = f"{text[:start]}<!-- {name} -->\n{compact}\n{text[end:]}"
    page.write_text(text, encoding="utf-8")
