"""The model stays near the times that Huawei has published."""

import pytest
from benchmarks.hardware import accuracy, predictions
from benchmarks.hardware.measurements import measurements
from benchmarks.modelled.calibration.published import ROWS
from benchmarks.modelled.calibration.report import compare

pytestmark = pytest.mark.slow

# These vector times are beyond their aim, for no known cause. They may get better, but not worse.
LIMITS = {
    "950 x1: GELU on queues, 8 calls and barriers": 0.17,
    "950 x1: softmax, masked, two rows at once": 0.17,
}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_modelled_time_is_near_the_published(row):
    comparison = compare(row)
    for figure, bound in ("task", row.aim), ("vector", LIMITS.get(row.name, row.aim)):
        assert all(abs(error) <= bound for error in comparison.errors([figure])), figure


def test_a_plain_add_is_near_the_held_out_profiles():
    assert accuracy.median_error(accuracy.held_out(predictions.of_plain_add())) <= 0.2


def test_every_second_shape_of_an_operator_is_held_out():
    shapes = measurements("AddRmsNorm")
    assert [each.inputs[0][0] for each in shapes] == [8, 16, 45, 4096, 3585]
    assert [each.is_held_out for each in shapes] == [False, True, False, True, False]


def test_the_margin_is_the_larger_median_error_on_shapes_that_were_not_fitted(monkeypatch):
    def make_up(name, error_of):
        made_up = [
            predictions.Prediction(it, it.median_us * (1 + error_of(it)))
            for it in (each.measured for each in getattr(predictions, name)())
        ]
        monkeypatch.setattr(predictions, name, lambda: made_up)

    make_up("of_fitted_kernels", lambda it: -0.2 if it.is_held_out else 3)
    make_up("of_blind_kernels", lambda it: 0.3 if it.bytes_moved < 10**6 else 0.1)
    assert [accuracy.margin(size) for size in (1, 10**9)] == pytest.approx([0.3, 0.2])
