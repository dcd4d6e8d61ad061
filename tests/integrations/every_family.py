"""Patched against plain, for each Transformers family that will build: `make test-families`."""

from collections import defaultdict

import pytest
import transformers

from integrations.small_models import tokens
from models import tiny
from models.audit import audit, audit_loss, results, trained

# These are the libraries' remarks on configurations and on missing optional packages.
pytestmark = pytest.mark.filterwarnings("ignore")
transformers.logging.set_verbosity_error()
FEWEST_BUILT = 285
FEWEST_FUSED = {"cross_entropy": 283, "linear_cross_entropy": 233}
_not_built = set()
_outcomes = defaultdict(list)  # The families that ran each operator, or were left for each reason.


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_outputs_gradients_and_report(family):
    try:
        model = tiny.build(family)
        inputs = tiny.inputs(model)
        before = results(model, inputs)
    except Exception as error:
        _not_built.add(family)
        pytest.skip(f"the plain model does not run when shrunk: {error!r:.100}")
    audit(model, inputs, before, bound=2e-4)


def test_most_families_were_built():
    assert len(tiny.FAMILIES) - len(_not_built) >= FEWEST_BUILT


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_the_loss_with_and_without_logits(family):
    try:
        model = tiny.build(family).train()
        inputs = tiny.inputs(model) | {"labels": tokens().masked_fill(tokens() % 4 == 0, -100)}
        trained(model, inputs)  # BigBird replaces its attention in its first call.
        before = trained(model, inputs)
    except Exception as error:
        pytest.skip(f"the plain model does not train when shrunk: {error!r:.100}")
    _outcomes["trained"].append(family)
    for keep_logits, wanted in ((True, "cross_entropy"), (False, "linear_cross_entropy")):
        report, ran = audit_loss(model, inputs, before, bound=2e-4, keep_logits=keep_logits)
        _outcomes[ran if ran == wanted else next(iter(report.left.values()))].append(family)
        if ran is None:
            break
        report.undo()


def test_most_families_have_a_fused_loss(capsys):
    with capsys.disabled():
        for outcome, families in _outcomes.items():
            print(f"\n{len(families)} x {outcome}", *families if len(families) < 50 else (), end="")
    for operator, fewest in FEWEST_FUSED.items():
        assert len(_outcomes[operator]) >= fewest
