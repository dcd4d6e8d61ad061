"""The record of a kind of fusion. Each file of `fusions/` defines one, as `FUSION`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar, cast

from .code.blocks import Tests
from .code.graph import Graph
from .code.scope import Scope
from .findings import Finding

_Match = TypeVar("_Match")
_Confirmed = TypeVar("_Confirmed")
NOTHING = re.compile("(?!)")


@dataclass(frozen=True)
class Looks:
    """The names that a layer shows, which hint at what it computes where its code does not."""

    title: str
    children: str
    names: Collection[str]

    def is_called(self, pattern: re.Pattern[str]) -> bool:
        """Whether its class has such a name, and does not merely hold a child that has."""
        return bool(pattern.search(self.title)) and not pattern.search(self.children)


@dataclass(frozen=True)
class Fusion(Generic[_Match, _Confirmed]):
    """
    kind: its name in `patch(kinds=...)`.
    listed: its place in the default of that argument.
    order: kinds with a lower one get to claim a step first.
    match(graph): each place whose every step it knows, or the reason why a near miss is left.
    confirm(graph, match): what a probe adds, such as the result's dtypes. None if it disagrees.
        A kind needs none if `match` has probed, or takes only the formula's own steps.
    replace(graph, confirmed): edits the graph, and says which operators now run.
    across_branches(scope, kinds): in place of those three, for a computation that no one run of
        statements holds. It edits the function's tree, and gives findings with their tests.

    The rest explains a refusal. A kind without a `refusal` is never reported as left.

    subject: what it looks for, in the report's words.
    refusal: the reason for a layer that seems to be of this kind, and was not taken.
    resembles(looks): whether a layer seems so. `helpers` matches the names of functions that do.
    vendor: matches the names of torch_npu's operators for it.
    """

    kind: str
    listed: int
    order: int
    match: Callable[[Graph], Iterable[_Match | str]] = lambda graph: ()
    confirm: Callable[[Graph, _Match], _Confirmed | None] = lambda graph, match: cast(
        _Confirmed, match
    )
    replace: Callable[[Graph, _Confirmed], Iterable[Finding]] = lambda graph, confirmed: ()
    across_branches: Callable[[Scope, frozenset[str]], Iterable[tuple[Finding, Tests]]] = (
        lambda scope, kinds: ()
    )
    subject: str = ""
    refusal: str = ""
    resembles: Callable[[Looks], bool] = lambda looks: False
    helpers: re.Pattern[str] = NOTHING
    vendor: re.Pattern[str] = NOTHING

    def apply(self, graph: Graph) -> Iterator[Finding]:
        for match in self.match(graph):
            if isinstance(match, str):
                yield self.left(match)
            elif (confirmed := self.confirm(graph, match)) is not None:
                yield from self.replace(graph, confirmed)
            elif self.refusal:
                yield self.left()

    def left(self, reason: str | None = None) -> Finding:
        return Finding(self.kind, reason or self.refusal, taken=False)
