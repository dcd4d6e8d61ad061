"""The CPU benchmark times only contenders that do the whole work."""

from dataclasses import replace

import pytest
import torch
from benchmarks.cpu import tables, training
from benchmarks.cpu.cases import CASES, cases_of
from benchmarks.cpu.speed import Speed, Times, check_agreement, check_gradients, shortfalls

from ascend_kernels.testing import records


@pytest.mark.parametrize("name", ["silu_mul", "add_relu_"])
def test_a_contender_that_skips_half_of_each_row_is_refused(name):
    (case,) = [case for case in CASES if case.name == name]
    record, inputs = case.record, case.inputs(torch.bfloat16, 4, 64)

    def lazy(*args):
        halves = record.run(*[x[..., :32] for x in args])
        return torch.nn.functional.pad(halves[0], (0, 32))

    check_agreement(record, {"ours": record.function, "eager": record.plain}, inputs)
    with pytest.raises(RuntimeError, match="lazy and eager give different results"):
        check_agreement(record, {"lazy": lazy, "eager": record.plain}, inputs)


def test_a_record_states_a_target_for_forward_and_backward_together():
    record = records()["rms_norm"]
    workload = replace(record.workloads[0], cpu_training_target=2.5, cpu_size=(3, 40))
    forward, both = cases_of(replace(record, workloads=[workload]))
    assert (forward.target(torch.float32), both.target(torch.float32)) == (1, 2.5)
    each = replace(both, workload=replace(workload, cpu_training_target=(2, 3)))
    assert (each.target(torch.float32), each.target(torch.bfloat16)) == (2, 3)
    inputs = both.inputs(torch.float32)

    def lazy(x, weight, *options):
        return record.function(x, weight.detach() + 0 * weight, *options)

    functions = {"ours": record.function, "eager": record.plain, "lazy": lazy}
    steps = training.steps(record, functions, inputs)
    assert [grad.shape for grad in steps["ours"]()] == [(3, 40), (40,)]
    with pytest.raises(RuntimeError, match="lazy and eager give different gradients"):
        check_gradients(record, steps)


RESULTS = [
    Speed("erf", torch.float32, 1.8, Times(ours=100, eager=400, inductor=150, copy=80)),
    Speed("erf", torch.bfloat16, 1.8, Times(ours=50, eager=100, inductor=300, copy=20)),
]


def test_a_row_gives_speed_over_each_peer_and_time_over_a_copy():
    row = tables.speeds(RESULTS).splitlines()[-1].replace("\N{MULTIPLICATION SIGN}", "x")
    cells = [cell.strip() for cell in row.strip("|").split("|")]
    assert cells == ["`erf`", "100 / 50", "4.0x / 2.0x", "1.5x / 6.0x", "1.2 / 2.5"]


def test_a_result_is_checked_against_the_faster_peer():
    assert shortfalls(RESULTS) == ["erf, float32: a speed-up of 1.50 is below 1.8"]
