"""A language model's cross-entropy, and with `keep_logits=False` the head before it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any

from ...integrations._losses import LANGUAGE_MODEL, SIGNS_OF_A_LOSS, VOCABULARY
from ..code.blocks import Tests
from ..code.scope import Scope
from ..findings import Finding
from ..fusion import Fusion, Looks
from ..logits import sites, waiting

LOSS = "loss"
# `keep_logits=False` is this kind, in plans and in pickles. `patch` does not take it by name.
HEAD = "head"


def _is_about_tokens(scope: Scope) -> bool:
    nodes = ast.walk(scope.tree)
    words = [getattr(node, field, None) for node in nodes for field in ("id", "attr", "arg")]
    return any(VOCABULARY.search(word) for word in words if word)


def _rewrite(scope: Scope, kinds: frozenset[str]) -> Iterator[tuple[Finding, Tests]]:
    found = sites.find(scope) if _is_about_tokens(scope) else []
    for site in found:
        if site.is_overwritten() or not site.is_readable:
            reason = "it overwrites the logits after the loss" if site.is_readable else sites.OTHER
            yield Finding(LOSS, reason, taken=False), site.tests
            continue
        yield Finding(LOSS, "cross_entropy", conditions=site.conditions), site.tests
        may_wait = len(found) == 1
        if HEAD in kinds:
            head = waiting.defer_head(site) if may_wait else "it has several losses"
            if isinstance(head, str):
                yield Finding(HEAD, f"{waiting.KEPT}{head}", taken=False), site.tests
            else:
                yield Finding(HEAD, "linear_cross_entropy", conditions=head[0]), head[1]
        site.fuse(may_wait)


def _resembles(looks: Looks) -> bool:
    return looks.is_called(LANGUAGE_MODEL) and not SIGNS_OF_A_LOSS.isdisjoint(looks.names)


FUSION: Fusion[Any, Any] = Fusion(
    kind=LOSS,
    listed=4,
    order=5,
    across_branches=_rewrite,
    subject="language model's loss",
    refusal="it has no cross-entropy that we know",
    resembles=_resembles,
)
