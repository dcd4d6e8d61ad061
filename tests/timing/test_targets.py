"""Our kernels keep their modelled targets on large tensors, and the benchmark notices a miss."""

from dataclasses import replace

import pytest
from benchmarks.modelled import outcomes, tables
from benchmarks.modelled.cases import CASES, SAMPLERS, Target, cases_of
from benchmarks.modelled.vendor import recorded

from ascend_kernels.testing import Sweep, records

pytestmark = pytest.mark.slow

LARGE = [case for case in CASES if case.section == "large"]
# The vendor's exponential takes seconds to model, and its type hardly matters.
TESTED = [
    case
    for case in LARGE
    if case.target.floor_ratio or (case.label, case.dtype) == ("exponential_", "f32")
]


@pytest.mark.parametrize("case", TESTED, ids=lambda case: case.name)
def test_target_is_met(case):
    outcome = outcomes.model(replace(case, size=(min(case.size[0], 4096), 4096)))
    assert not outcome.missed, tables.table([outcome])
    # Without the vendor's sources, the exponential has only this: 2500 µs for four times the rows.
    assert case.target.floor_ratio or outcome.run.sustained_us <= 2500 / 4
    assert outcome.floor_ratio > 0.98, "no kernel beats a plain copy of its bytes"


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case.target.bytes_ratio and case.size[1] == 4096],
    ids=lambda case: case.name,
)
def test_a_layer_takes_little_more_than_its_bytes(case):
    outcome = outcomes.model(case)
    assert 1 < outcome.bytes_ratio <= case.target.bytes_ratio, tables.table([outcome])


@pytest.mark.parametrize(
    "case",
    [
        case
        for case in CASES
        if case.name.startswith(("decode rotary_qk ", "decode rotary_cached_ "))
    ],
    ids=lambda case: case.name,
)
def test_a_few_tokens_turn_no_slower_than_the_vendors(case):
    outcome = outcomes.model(case)
    assert outcome.vendor_us and not outcome.missed, tables.table([outcome])


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if case.section == "layers" and case.target.floor_ratio],
    ids=lambda case: case.name,
)
def test_a_size_that_a_record_names_meets_its_target(case):
    outcome = outcomes.model(case)
    assert 0.98 < outcome.floor_ratio <= case.target.floor_ratio, tables.table([outcome])


def test_every_operator_with_a_workload_is_modelled():
    expected = {name for name, record in records().items() if record.workloads}
    assert {case.record.name for case in LARGE} == expected - set(SAMPLERS)


def test_an_impossible_target_is_reported_as_missed():
    outcome = outcomes.model(replace(LARGE[0], size=(80, 4096), target=Target(floor_ratio=0.1)))
    assert "**0.1x floor**" in tables.table([outcome])
    assert "0 of 1 cases" in tables.tally([outcome])


@pytest.mark.parametrize(("ratio", "missed"), [(0.5, ["0.5x floor"]), (50, [])])
def test_a_record_states_its_own_sizes_and_target(ratio, missed):
    record, sweep = records()["erf_grad"], Sweep([(8, 5000)], floor_ratio=ratio, dtypes=["bf16"])
    record = replace(record, workloads=[replace(record.workloads[0], sweeps=[sweep])])
    (case,) = (case for case in cases_of([record]) if case.section == "layers")
    outcome = outcomes.model(case)
    assert (outcome.shape, outcome.missed) == ((8, 5000), missed)


def test_a_modelled_backward_equals_its_gradient_operator():
    def modelled(name, backward):
        record, sweep = records()[name], Sweep([(500, 1024)], dtypes=["bf16"], backward=backward)
        record = replace(record, workloads=[replace(record.workloads[0], sweeps=[sweep])])
        (case,) = (case for case in cases_of([record]) if case.section == "layers")
        outcome = outcomes.model(case)
        return outcome.run.sustained_us, outcome.bytes_moved

    assert modelled("rms_norm", backward=True) == modelled("rms_norm_grad", backward=False)


def test_parity_is_called_parity():
    (case,) = (case for case in CASES if case.name == "decode swiglu bf16 910B 1x4096")
    outcome = outcomes.model(case)
    assert outcome.vendor_us == recorded.sustained_us("swiglu", "bf16", 1, 4096)
    close = replace(outcome, vendor_us=1.04 * outcome.run.sustained_us)
    assert "parity (1.04)" in tables.table([close])
    assert replace(outcome, vendor_us=0.99 * outcome.run.sustained_us).missed == ["1x vendor"]
