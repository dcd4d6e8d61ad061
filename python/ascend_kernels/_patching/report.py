"""What `patch` returns."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

from ..integrations import _trl
from ..integrations._layers import held_forward
from . import subclass, walk
from .code.objects import member, state_of
from .findings import Finding, describe
from .fusions import FUSIONS
from .plan import Rewrite, plan_of, swapping
from .vendor import function_in, home_of

*_OTHERS, _LAST = [fusion.subject for fusion in FUSIONS if fusion.subject]
_SUBJECTS = f"{', '.join(_OTHERS)} or {_LAST}"


class PatchReport:
    """Print it for a summary.

    Attributes:
        changed: for each module that this call changed, its name and what it now runs.
        left: for each computation of our kinds that it did not take, the module and the reason.
    """

    def __init__(self, model: object) -> None:
        self.changed: dict[str, str] = {}
        self.left: dict[str, str] = {}
        self._model = model

    def _add(self, name: str, findings: list[Finding]) -> None:
        if taken := describe(finding for finding in findings if finding.taken):
            self.changed[name] = taken
        reasons = [describe([it]) if it.is_vendors else it.text for it in findings if not it.taken]
        if reasons:
            self.left[name] = "; ".join(dict.fromkeys(reasons))

    def _extend(self, changed: dict[str, str], left: dict[str, str]) -> None:
        for entries, more in ((self.changed, changed), (self.left, left)):
            for name, text in more.items():
                entries[name] = f"{entries[name]}; {text}" if name in entries else text

    def undo(self) -> None:
        """Restore every patched module of the model, whichever call patched it."""
        for module in walk.named_modules(self._model).values():
            _trl.restore(module)
            for layer in walk.parts(module):
                subclass.restore(layer)

    def source(self, name: str) -> str:
        """The code that the module of this name runs now, with each helper that was rewritten."""
        module = walk.named_modules(self._model).get(name)
        if module is None:
            raise KeyError(f"source: the model has no module named {name!r}")
        rewritten = [text for layer in walk.parts(module) for text in _rewritten(layer)]
        return "\n\n".join(dict.fromkeys(rewritten)) or _as_written(_forward_of(module))

    def __repr__(self) -> str:
        others = "Other layers, such as a plain LayerNorm, were not looked at."
        if not self.changed and not self.left:
            return f"Changed nothing: we found no {_SUBJECTS} that we know. {others}"
        left = _section("Left", self.left) if self.left else [f"No {_SUBJECTS} was left. {others}"]
        return "\n".join([*_section("Changed", self.changed), *left])


def _section(verb: str, entries: dict[str, str]) -> list[str]:
    """A heading, then one line for all the layers that fared alike."""
    groups = Counter(
        (re.sub(r"(?<![^.])\d+(?![^.])", "*", name), text) for name, text in entries.items()
    )
    lines = [f"  {count} x {name or 'the model'}: {text}" for (name, text), count in groups.items()]
    return [f"{verb} {len(entries)} module{'' if len(entries) == 1 else 's'}", *lines]


def _forward_of(layer: Any) -> Any:
    state, record = state_of(layer), subclass.record_of(subclass.class_of(layer))
    if not subclass.runs_class_forward(layer):
        return function_in(state[held_forward(state) or ""])
    forward = member(type(layer), "forward")
    is_ours = record and record.members.get("forward") is forward
    return member(record.original, "forward") if record and is_ours else forward


def _as_written(function: Any) -> str:
    try:
        text = textwrap.dedent(inspect.getsource(function)).rstrip()
    except (OSError, TypeError):
        text = "# Its source is not available."
    return f"# Not rewritten, from {home_of(inspect.unwrap(function))}\n{text}"


def _rewritten(layer: Any) -> Iterator[str]:
    plan, cls = plan_of(layer), subclass.original_of(type(layer))
    for name, ours in plan.methods.items() if plan else ():
        current = _forward_of(layer) if name == "forward" else member(cls, name)
        if current is ours.original and ours.holds(layer):
            yield from _with_helpers(ours, layer)


def _with_helpers(ours: Rewrite, layer: Any) -> Iterator[str]:
    yield ours.source
    for read, helper in ours.helpers:
        callee = read(layer)
        if swapping([helper])(callee, layer) is not callee:
            yield from _with_helpers(helper, layer)
