"""A LayerNorm, with the modulation and the casts around it. `modulated/` has the parts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ...integrations._layers import can_skip
from ..casts import replace_stretch
from ..code.blocks import Tests
from ..code.graph import Cut, Graph
from ..code.scope import Reader, Scope
from ..findings import Condition, Finding
from ..fusion import Fusion
from ..modulated import branches, sites
from ..modulated.normed import modulating
from ..modulated.sites import KIND, Site
from ..modulated.uses import Modulation

# With float32 in and out there is nothing to fuse, and PyTorch's LayerNorm runs.
_HAS_CASTS = Condition("its input has 16 bits", None)


def _carry(scope: Scope, kinds: frozenset[str]) -> list[tuple[Finding, Tests]]:
    branches.carry(scope)
    return []


def _replace(graph: Graph, site: Site) -> Iterator[Finding]:
    for modulation in site.modulations:
        _modulate(graph, modulation)
        conditions = () if modulation.scale or modulation.shift else (_HAS_CASTS,)
        yield Finding(KIND, "layer_norm", conditions=(*_unhooked(site.find), *conditions))
    if helper := site.handover:
        graph.wrap_callee(helper.call, helper.swap)
        for finding in helper.findings:
            yield finding.under(_unhooked(site.find) if finding.kind == KIND else ())
    site.postpone()


def _modulate(graph: Graph, modulation: Modulation) -> None:
    normed, scale, shift, views = (
        modulation.normed,
        modulation.scale,
        modulation.shift,
        modulation.views,
    )
    # A view of `1 + scale` is 1 + that view of the scale.
    view = graph.function(Cut(views[-1], graph.inputs(views[0]), views)) if views else None
    make = partial(modulating, has_scale=bool(scale), has_shift=bool(shift), view=view)
    replace_stretch(graph, modulation.steps, [it for it in (normed, scale, shift) if it], make)


def _unhooked(find: Reader | None) -> tuple[Condition, ...]:
    if find is None:
        return ()
    reason = "a hook on its LayerNorm needs the values that fusing skips"
    return (Condition("", lambda layer: can_skip(find(layer), own_hooks_only=True), reason),)


FUSION: Fusion[Site, Site] = Fusion(
    kind=KIND,
    listed=5,
    order=4,
    match=sites.match,
    replace=_replace,
    across_branches=_carry,
    refusal=sites.APART,
)
