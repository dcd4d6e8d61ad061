"""Every operator on every backend, over every kind of input.

Select with -k, as in `-k "erf_grad and sim950"`. `-k erf-op` leaves erf_grad out.
"""

import copy
import inspect

import pytest
import torch

import ascend_kernels
from ascend_kernels.testing import VARIANTS
from support import contract
from support.backends import BACKENDS, CPU, SIM_910B, TORCH
from support.bounds import DTYPES, assert_same_bits
from support.calls import each_of
from support.inputs import (
    DISJOINT_LAYOUTS,
    LAYOUTS,
    OPERATORS,
    RECORDS,
    arguments,
    map_tensors,
    only_tensors,
)

every_operator = each_of(RECORDS)

SHAPES = [
    (),
    (1,),
    (7,),
    (3, 16),  # whole blocks
    (5, 33),  # one element past them
    (1031, 1),  # rows far shorter than a block
    (257, 3),
    (3, 67, 129),  # many rows in a tile, on several cores
    (2, 20011),  # a row longer than a tile
    (2, 1, 2, 3, 1, 2, 2, 1, 3, 5),
]
EMPTY_SHAPES = [(0,), (0, 4), (3, 0), (0, 3, 4), (2, 0, 4)]


@every_operator
def test_shapes(backend, dtype, operator):
    for index, shape in enumerate(SHAPES):
        variant = (index + DTYPES.index(dtype)) % 4
        contract.check(backend, operator, *arguments(operator, shape, dtype, variant))


@every_operator
def test_empty_tensors_launch_nothing(main_backend, operator):
    for shape in EMPTY_SHAPES:
        contract.check(main_backend, operator, *arguments(operator, shape))


@each_of(name for name, record in RECORDS.items() if not record.random)
def test_float64_keeps_its_precision(main_backend, operator):
    if main_backend.device == "npu":
        pytest.skip("an NPU has no float64")
    for variant in VARIANTS:
        contract.check(main_backend, operator, *arguments(operator, (3, 5), torch.float64, variant))


def assert_same_but_for_sums(operator, first, second, what="result"):
    for index, outputs in enumerate(zip(first, second, strict=True)):
        if index not in RECORDS[operator].summed:
            assert_same_bits(*outputs, what)


@every_operator
def test_any_layout_gives_the_result_of_its_contiguous_copy(backend, dtype, operator):
    record = RECORDS[operator]
    for index, (name, layout) in enumerate(LAYOUTS.items()):
        variant = (index + DTYPES.index(dtype)) % 4
        args = [
            x
            if not torch.is_tensor(x) or (place in record.writes and name not in DISJOINT_LAYOUTS)
            else layout(x)
            for place, x in enumerate(arguments(operator, (3, 5, 19), dtype, variant))
        ]
        outputs = contract.check(backend, operator, *args)
        if not backend.is_formula and not record.random:  # Noise is laid out in memory order.
            plain = contract.run(backend, operator, *map_tensors(torch.Tensor.contiguous, args))
            assert_same_but_for_sums(operator, outputs, plain, name)


@pytest.mark.slow
@each_of(name for name, record in RECORDS.items() if record.workloads)
@pytest.mark.parametrize("backend", [each for each in BACKENDS if each is not TORCH], ids=str)
def test_several_tiles_on_every_core(backend, operator):
    record = RECORDS[operator]
    if backend.chip == "310P" and not record.on_310p:
        pytest.skip("the 310P has no such kernel")
    # The 950 starts more cores on larger tiles. A sampler takes a row at a time.
    rows = 3203 if backend.chip == "950" and operator not in ("sample", "multinomial") else 1153
    args = record.workloads[0].arguments(lambda *sizes: torch.randn(sizes).half(), rows, 1021)
    contract.check(backend, operator, *args)


@every_operator
def test_results_repeat_on_the_simulator(operator):
    args = arguments(operator, (7, 61, 67))
    first = contract.check(SIM_910B, operator, *args)
    for outputs in zip(first, contract.run(SIM_910B, operator, *args), strict=True):
        assert_same_bits(*outputs)


@pytest.mark.slow
@each_of(name for name, record in RECORDS.items() if record.workloads)
def test_only_sums_depend_on_the_core_count(operator):
    record, outputs, cores = RECORDS[operator], [], []
    # A smaller tensor gets the same few cores on either chip. A sampler takes a row at a time.
    rows = 97 if operator in ("sample", "multinomial") else 4611
    args = record.workloads[0].arguments(lambda *sizes: torch.randn(sizes).half(), rows, 1021)
    for chip in ("910B", "910B3"):
        with ascend_kernels.simulate(chip) as run:
            outputs.append(record.run(*copy.deepcopy(args)))
        cores.append([launch.cores for launch in run.launches])
    assert cores[0] != cores[1]
    assert_same_but_for_sums(operator, *outputs)


@every_operator
def test_results_repeat_and_only_sums_depend_on_the_cpu_thread_count(operator):
    args = arguments(operator, (7, 211, 263))
    threads = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        alone = contract.check(CPU, operator, *args)
        torch.set_num_threads(3)
        shared = contract.check(CPU, operator, *args)
        again = contract.run(CPU, operator, *args)
    finally:
        torch.set_num_threads(threads)
    assert_same_but_for_sums(operator, alone, shared)
    for outputs in zip(shared, again, strict=True):
        assert_same_bits(*outputs)


@each_of(name for name, record in RECORDS.items() if record.gradients)
def test_backward_runs_the_gradient_kernels(backend, dtype, operator):
    for variant in (1, 2):
        contract.check_training(backend, operator, *arguments(operator, (2, 5, 24), dtype, variant))


@each_of(name for name in OPERATORS if RECORDS[name].public)
def test_public_functions_have_the_defaults_of_their_operators(main_backend, operator):
    record = RECORDS[operator]
    args = list(arguments(operator, (3, 8)))
    parameters = inspect.signature(getattr(ascend_kernels, operator)).parameters.values()
    required = sum(each.default is each.empty for each in parameters)
    while len(args) > required and not torch.is_tensor(args[-1]):
        args.pop()
    outputs = contract.check(main_backend, operator, *args)
    with main_backend.active():
        results = only_tensors(record.operator(*map_tensors(main_backend.place, args)))
    for pair in zip(results, outputs, strict=True):
        assert_same_bits(*pair)
