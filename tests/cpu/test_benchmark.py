"""The CPU benchmark times only contenders that do the whole work."""

from dataclasses import replace

import pytest
import torch
from benchmarks.cpu import training
from benchmarks.cpu.cases import CASES, cases_of
from benchmarks.cpu.speed import check_agreement, check_gradients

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
