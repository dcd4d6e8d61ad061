"""No operator lacks a record, and what a record says beside its reference is true too."""

import copy

import pytest
import torch

import ascend_kernels
from ascend_kernels._backends.kernel import Kernel
from ascend_kernels.testing import Expected, Model
from released import surface
from support import contract
from support.backends import CPU, RECORD_OF
from support.inputs import RECORDS, map_tensors, only_tensors

WORKLOADS = {
    record.title(workload): (record, workload)
    for record in RECORDS.values()
    for workload in record.workloads
}


def test_every_operator_has_a_record():
    registered = {schema.removeprefix("ascend::").partition("(")[0] for schema in surface.schemas()}
    functions = {
        name
        for name in ascend_kernels.__all__
        if getattr(getattr(ascend_kernels, name), "__module__", "").startswith(
            "ascend_kernels._ops"
        )
    }
    # A private operator serves the function that it is named after, or whose record lists it.
    served = tuple(f"_{name.rstrip('_')}" for name in RECORDS)
    registered -= {*RECORD_OF, "_checked_indices"} - set(RECORDS)
    found = {name for name in registered if not name.startswith(served)} | functions
    # These launch no kernel of their own, and their bound is by norm. They have their own tests.
    assert {name for name in found if not name.lstrip("_").startswith("linear_")} == set(RECORDS)


def test_every_native_declaration_belongs_to_a_record():
    assert set(Kernel.all) - set(RECORDS) == set(RECORD_OF) - set(RECORDS)


@pytest.mark.parametrize("name", [name for name, record in RECORDS.items() if record.token])
def test_a_token_is_a_valid_call_for_the_operator_and_its_baseline(name):
    record = RECORDS[name]
    args = record.token(lambda *sizes: torch.randn(sizes), Model(64, 96, 4, 2, 100))
    torch.testing.assert_close(only_tensors(record.plain(*args)), record.run(*args))


@pytest.mark.parametrize("title", WORKLOADS)
def test_a_workload_is_a_valid_call_and_its_baseline_does_the_same_work(title):
    record, workload = WORKLOADS[title]
    args = workload.arguments(lambda *sizes: torch.randn(sizes), 3, 256)
    ours = contract.check(CPU, record.name, *args)
    copies = copy.deepcopy(args)
    result = record.plain(*copies)
    plain = only_tensors([copies[index] for index in record.writes] or result)
    if record.random:
        ours, plain = (map_tensors(torch.zeros_like, each) for each in (ours, plain))
    torch.testing.assert_close(plain, ours, rtol=1e-4, atol=1e-4)
    read, written = record.bytes_moved(*args)
    assert read <= sum(x.nbytes for x in only_tensors(args))
    assert 0 < written <= sum(x.nbytes for x in ours)


def test_bytes_moved_count_each_read_and_each_write():
    x, row = torch.ones(3, 8), torch.ones(8)
    assert RECORDS["geglu"].bytes_moved(x) == (96, 48)
    assert RECORDS["add_relu_"].bytes_moved(x, row) == (96 + 32, 96)


@pytest.mark.parametrize(
    ("result", "exact", "passes"),
    [
        (1.0, 1.0009, True),
        (1.0, 1.0011, False),
        (torch.inf, 7e4, True),
        (torch.inf, 6e4, False),
        (-torch.inf, torch.inf, False),
        (65504, torch.inf, False),
        (torch.nan, torch.nan, True),
        (torch.nan, 1.0, False),
        (1.0, torch.nan, False),
    ],
)
def test_what_counts_as_within_bounds(result, exact, passes):
    expected = Expected(torch.tensor(exact, dtype=torch.float64))
    assert (expected.error_share(torch.tensor(result, dtype=torch.float16)) <= 1) == passes
