"""Every operator on every backend, over every kind of input.

Select with -k, as in `-k "erf_grad and sim950"`. `-k erf-op` leaves erf_grad out.
"""

import pytest
import torch

import ascend_kernels
from support import contract
from support.backends import CPU, SIM_910B, Backend
from support.bounds import DTYPES, assert_same_bits
from support.inputs import (
    DISJOINT_LAYOUTS,
    FORWARD_OPERATORS,
    LAYOUTS,
    OPERATORS,
    arguments,
    map_tensors,
    only_tensors,
    randn,
)

every_operator = pytest.mark.parametrize("operator", OPERATORS, ids=lambda name: f"{name}-op")

SHAPES = [
    (),
    (1,),
    (7,),
    (3, 16),  # whole blocks
    (5, 33),  # one element past them
    (1031, 1),  # rows far shorter than a block
    (257, 3),
    (3, 67, 129),  # many rows in a tile, on many cores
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


@every_operator
def test_float64_keeps_its_precision(main_backend, operator):
    if main_backend.device == "npu":
        pytest.skip("an NPU has no float64")
    for variant in range(4):
        contract.check(main_backend, operator, *arguments(operator, (3, 5), torch.float64, variant))


@every_operator
def test_any_layout_gives_the_result_of_its_contiguous_copy(backend, dtype, operator):
    for index, (name, layout) in enumerate(LAYOUTS.items()):
        variant = (index + DTYPES.index(dtype)) % 4
        args = map_tensors(layout, arguments(operator, (3, 5, 19), dtype, variant))
        outputs = contract.check(backend, operator, *args)
        if not backend.is_formula and operator != "rotary_table_grad":
            plain = contract.run(backend, operator, *map_tensors(torch.Tensor.contiguous, args))
            for out, expected in zip(outputs, plain, strict=True):
                assert_same_bits(out, expected, name)


@pytest.mark.slow
@every_operator
def test_several_tiles_on_every_core(backend, operator):
    if backend.chip == "310P" and not operator.startswith("rotary_mul"):
        pytest.skip("the 310P has no such kernel")
    shape = (9, 997, 64) if operator.startswith("rotary") else (1153, 1021)
    contract.check(backend, operator, *arguments(operator, shape, torch.float16))


@every_operator
def test_results_do_not_depend_on_the_core_count(operator):
    args = arguments(operator, (7, 61, 67))
    again = SIM_910B if operator == "rotary_table_grad" else Backend("sim910B3", chip="910B3")
    first, second = (contract.run(backend, operator, *args) for backend in (SIM_910B, again))
    for out, expected in zip(first, second, strict=True):
        assert_same_bits(out, expected)


@every_operator
def test_results_do_not_depend_on_the_cpu_thread_count(operator):
    args = arguments(operator, (7, 211, 263))
    threads = torch.get_num_threads()
    results = []
    try:
        for count in (3, 3 if operator == "rotary_table_grad" else 1):
            torch.set_num_threads(count)
            results.append(contract.run(CPU, operator, *args))
    finally:
        torch.set_num_threads(threads)
    for out, expected in zip(*results, strict=True):
        assert_same_bits(out, expected)


@pytest.mark.parametrize("operator", FORWARD_OPERATORS, ids=lambda name: f"{name}-op")
def test_backward_runs_the_gradient_kernels(backend, dtype, operator):
    for variant in (1, 2):
        contract.check_training(backend, operator, *arguments(operator, (2, 5, 24), dtype, variant))


def test_add_relu_in_place(backend, dtype):
    for shape in [*SHAPES, *EMPTY_SHAPES]:
        contract.check_add_relu_(backend, randn(shape, dtype), randn(shape, dtype))
    for layout in DISJOINT_LAYOUTS.values():
        for y_shape in ((3, 5, 19), (5, 1)):
            contract.check_add_relu_(
                backend, layout(randn((3, 5, 19), dtype)), randn(y_shape, dtype)
            )


def test_exponential(backend, dtype):
    for index, shape in enumerate([*SHAPES, *EMPTY_SHAPES]):
        contract.check_exponential(backend, torch.zeros(shape, dtype=dtype), 0.7, index, 4 * index)
    for layout in DISJOINT_LAYOUTS.values():
        # A GPU this small takes several rounds of all four words.
        contract.check_exponential(backend, layout(randn((3, 37, 19), dtype)), gpu=(1, 256))


def test_public_functions_have_the_defaults_of_their_operators(main_backend):
    for name in FORWARD_OPERATORS:
        tensors = only_tensors(arguments(name, (3, 8)))
        (expected,) = contract.check(main_backend, name, *tensors)
        with main_backend.active():
            result = getattr(ascend_kernels, name)(*map(main_backend.place, tensors))
        assert_same_bits(result, expected, name)
