"""Tells which line of a model's source asked for the bytes that `Usage` counts."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .usage import Usage

_LIBRARIES = ("transformers.", "diffusers.")


class Site(NamedTuple):
    """The innermost line of a model library, and all its functions that were running."""

    line: str = ""
    functions: frozenset[str] = frozenset()


class Sites(Usage):
    """moved: the bytes of each operator at each site. A gradient's site is its forward step's."""

    def __init__(self) -> None:
        super().__init__()
        self.moved: Counter[tuple[Site, str]] = Counter()
        self._site_of_node: dict[int, Site] = {}
        self._next_node = torch.autograd._get_sequence_nr()

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        name, before = func.overloadpacket.__name__, self.bytes
        result = super().__torch_dispatch__(func, types, args, kwargs)
        if (node := torch._C._current_autograd_node()) is not None:
            site, name = self._site_of_node.get(node._sequence_nr(), Site()), f"{name}, backward"
        else:
            # Autograd numbers a step's node just before that step runs.
            site, end = _current_site(), torch.autograd._get_sequence_nr()
            self._site_of_node |= dict.fromkeys(range(self._next_node, end), site)
            self._next_node = end
        if self.bytes > before:
            self.moved[site, name] += self.bytes - before
        return result


def _current_site() -> Site:
    frames, frame = [], inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
            frames.append(frame)
    if not frames:
        return Site()
    code = frames[0].f_code
    line = f"{Path(code.co_filename).name}:{frames[0].f_lineno} {code.co_name}"
    return Site(line, frozenset(each.f_code.co_name for each in frames))
