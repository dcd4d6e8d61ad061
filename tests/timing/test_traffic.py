"""What real-sized denoisers and gpt-oss move outside products and attention, on fake tensors."""

import pytest
from benchmarks.models import traffic
from benchmarks.models.traffic import CASES

# The gating's result, in all 24 layers: 4096 tokens, 4 experts each, and 2880 bfloat16 channels.
GATED_BYTES = 24 * 4096 * 4 * 2880 * 2


@pytest.mark.parametrize(("name", "limit"), [("wan", 0.30), ("flux", 0.28)])
def test_a_patched_denoiser_moves_a_fraction_of_its_bytes(name, limit):
    plain, patched = [CASES[name].count(patched=it).total() for it in (False, True)]
    assert patched / plain <= limit


def test_gpt_oss_gates_in_one_pass_each_way():
    # Forward reads two halves and writes one. Backward reads those and a gradient, and writes two.
    assert traffic.gating(CASES["gpt-oss"].count(patched=True)) == (3 + 5) * GATED_BYTES


def test_two_layers_of_each_stack_tell_what_more_move():
    deeper = CASES["flux"]._replace(depths={"num_layers": 3, "num_single_layers": 4})
    assert deeper.count(patched=False) == deeper.run(False, **deeper.depths)
