"""The sampler keeps its modelled targets."""

import pytest
from benchmarks.sampling import USUAL_BATCH, Case, modelled_us

pytestmark = pytest.mark.slow

# Sustained µs for a batch of 32.
WITH_TOP_K, WITH_TOP_P, FOR_ANY_CALL = 100, 200, 700


@pytest.mark.parametrize(
    ("case", "most_us"),
    [
        (Case("peaked", {"top_k": 64, "top_p": 0.95}), WITH_TOP_K),
        (Case("flat", {"top_k": 1024}), WITH_TOP_K),
        (Case("spread", {"top_p": 0.95}), WITH_TOP_P),
        (Case("flat", {"top_k": 127000, "top_p": 0.99}), FOR_ANY_CALL),
    ],
    ids=["peaked", "large_top_k", "spread_top_p", "nearly_all_kept"],
)
def test_target_is_met(case, most_us):
    assert modelled_us(case, USUAL_BATCH) <= most_us


def test_tied_logits_stay_within_the_bound_for_any_call():
    # top_k keeps all of the k-th token's equals, so here it filters nothing out.
    tied = Case("equal", {"top_k": 64, "top_p": 0.95})
    assert modelled_us(tied, USUAL_BATCH) <= FOR_ANY_CALL


def test_a_lone_flat_row_is_shared_among_the_cores():
    assert modelled_us(Case("flat", {}), 1) < 60
