"""The tables of modelled times call parity parity, and compare like with like."""

from dataclasses import replace

import pytest
from benchmarks.hardware.accuracy import caveat
from benchmarks.modelled import manual, measured, outcomes, parity, tables
from benchmarks.modelled.cases import CASES

SMALL = [each for each in measured.MEASUREMENTS if each.bytes_moved < 10**6]


@pytest.fixture(scope="module")
def comparisons():
    return measured.compare(SMALL)


@pytest.mark.parametrize(
    ("error", "ours_us", "text"),
    [
        (0.3, 71, "parity (1.41)"),
        (0.3, 69, "1.45"),
        (0.3, 129, "parity (0.78)"),
        (0.3, 131, "0.76"),
        (0.01, 96, "parity (1.04)"),
        (0.01, 94, "1.06"),
    ],
)
def test_parity_is_within_the_models_error_or_five_percent(monkeypatch, error, ours_us, text):
    monkeypatch.setattr(parity, "margin", lambda bytes_moved: error)
    assert str(parity.Speedup(100 / ours_us, 1)) == text


def test_our_kernels_write_all_that_the_measured_ones_do(comparisons):
    assert len({each.vendor.operator for each in comparisons}) == 4
    for each in comparisons:
        (launch,) = each.ours.launches
        assert launch.bytes_read >= each.vendor.bytes_read, each.vendor
        assert launch.bytes_written >= each.vendor.bytes_written, each.vendor


def with_speedups(comparisons, ratios):
    return [
        replace(each, vendor=replace(each.vendor, median_us=ratio * each.ours.sustained_us))
        for each, ratio in zip(comparisons, ratios, strict=False)
    ]


def test_the_summary_counts_the_shapes_that_the_table_leaves_out(comparisons):
    every = with_speedups(comparisons, [9, 0.2, 1, 1.02, 0.98, 5])
    text = " ".join(measured.report(every, every[:1]).split())
    assert "faster on 2, at parity on 3 and slower on 1" in text
    assert "0.20 to 9.00 times the vendor's, with a median of 1.01" in text
    assert text.count("| bf16 |") == 1


def test_the_selection_has_both_ends_and_our_worst_shape(comparisons):
    firsts = {each.vendor.operator: each for each in comparisons}.values()
    every = [it for each in firsts for it in with_speedups([each] * 5, [4, 3, 0.5, 2, 5])]
    assert [it.speedup.ratio for it in measured.selection(every)] == pytest.approx([4, 0.5, 5] * 4)


@pytest.fixture(scope="module")
def decode():
    names = "decode add_relu f16 950 1x4096", "decode add_relu f16 950 64x4096"
    return [outcomes.model(case) for case in CASES if case.name in names]


def test_an_operators_slowest_case_stands_for_it(decode):
    one, many = decode
    slow = replace(one, run=many.run)
    assert manual.slowest([one, slow, many]) == [slow]


def test_every_table_states_the_models_error(decode):
    for text in tables.table(decode), tables.side_by_side("", decode), tables.by_chip(decode):
        assert " ".join(text.split()).endswith(caveat(["950"]))
