"""Every call that was valid in a release still is, and means the same."""

import json
from pathlib import Path

import pytest

from released import surface

RELEASES = sorted(path.parent for path in Path(__file__).parents[1].glob("data/*/schemas.txt"))
# CHANGELOG.md gives the upgrade step for each.
REMOVED = {"ascend_kernels.SamplingProcessor"}
# A new kind of fusion joins the default of `kinds`. Each released kind keeps its place.
_KINDS = ("norm", "residual", "mlp", "rotary", "loss", "modulation", "gate")
NEW_DEFAULTS = {("ascend_kernels.patch", "kinds", str(_KINDS[:n])): str(_KINDS) for n in (4, 5)}
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


@each_release
def test_signatures_have_gained_only_optional_parameters(release):
    signatures = surface.signatures()
    for name, released in json.loads((release / "signatures.json").read_text()).items():
        if name in REMOVED:
            assert name not in signatures
            continue
        current = signatures[name]
        released = [[p, kind, NEW_DEFAULTS.get((name, p, old), old)] for p, kind, old in released]
        positional = [p for p in released if p[1] not in ("KEYWORD_ONLY", "VAR_KEYWORD")]
        assert current[: len(positional)] == positional, name
        assert all(parameter in current for parameter in released), name
        assert all(p[-1] is not None for p in current if p not in released), name


@each_release
def test_every_schema_is_unchanged(release):
    assert set((release / "schemas.txt").read_text().splitlines()) <= set(surface.schemas())
