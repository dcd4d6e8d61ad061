"""RowGenerators: their streams and their stored state, whose samples here must never change."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest
import torch

from ascend_kernels import PhiloxGenerator, RowGenerators, exponential_, multinomial, sample
from ascend_kernels.testing.exponential import cuda_stream, near
from support.backends import CPU, SIM_910B, TORCH
from support.bounds import assert_within_bounds

DATA = Path(__file__).parents[1] / "data"
VERSION_1 = {"version": 1, "seeds": [9223372036854788153, 0], "offsets": [17179869188, 2**64 - 4]}


def restored(state, device=None):
    generators = RowGenerators([], device=device)
    generators.set_state(state)
    return generators


@pytest.mark.parametrize(
    ("shape", "gpu"), [((2, 3001), (132, 2048)), ((2, 70, 30), (1, 256)), ((2,), (1, 256))]
)
@pytest.mark.parametrize("transposed", [False, True])
def test_each_row_of_noise_is_a_draw_of_its_own(backend, dtype, shape, gpu, transposed):
    x = torch.empty(shape[::-1] if transposed else shape, dtype=dtype, device=backend.device)
    x = x.permute(*reversed(range(x.dim()))) if transposed else x
    generators = restored(VERSION_1, backend.device)
    with backend.running("exponential"):
        exponential_(x, 0.5, generator=generators, gpu=gpu)
    for row, (seed, offset) in enumerate(
        zip(VERSION_1["seeds"], VERSION_1["offsets"], strict=True)
    ):
        exact, advance = cuda_stream(x[row].numel(), 0.5, seed, offset, gpu)
        assert_within_bounds(x[row].flatten(), near(exact, 0.5, dtype))
        assert generators.get_state()["offsets"][row] == (offset + advance) % 2**64


def test_float64_rows_take_two_words_for_a_value():
    rows = exponential_(torch.empty(2, 600).double(), generator=RowGenerators([4, 5]), gpu=(1, 256))
    alone = exponential_(torch.empty(600).double(), generator=PhiloxGenerator(5), gpu=(1, 256))
    assert torch.equal(rows[1], alone)


def test_multinomial_and_sample_follow_each_row_alone(main_backend):
    weights, seeds = main_backend.place(torch.rand(3, 500)), [5, 2**64 - 1, 5]
    generators = RowGenerators(seeds, device=main_backend.device)
    with main_backend.active():
        several = multinomial(weights, 4, generator=generators)
        tokens = sample(weights.log(), generator=generators)
        for row, generator in enumerate(map(PhiloxGenerator, seeds)):
            assert torch.equal(several[row], multinomial(weights[row], 4, generator=generator))
            assert tokens[row] == multinomial(weights[row], generator=generator)
        lone = RowGenerators(seeds[:1], device=main_backend.device)
        assert torch.equal(multinomial(weights[0], 4, generator=lone), several[0])


def test_a_server_may_overwrite_a_row():
    logits, generators = torch.zeros(2, 9999), RowGenerators([1, 2])
    with torch.inference_mode():
        first = sample(logits, generator=generators)
        generators.seeds[1], generators.offsets[1] = 1, 0
    assert sample(logits, generator=generators)[1] == first[0] != first[1]
    generators.offsets += 4
    assert generators.offsets.tolist() == [12, 8]


@pytest.mark.parametrize("name", ["seeds", "offsets"])
def test_an_assignment_gives_each_row_an_integer_of_its_own(name):
    generators = RowGenerators([1, 2])
    held = getattr(generators, name)
    setattr(generators, name, [8, 2**64 - 4])
    for kept in ([0], [0, 1, 1]):
        with pytest.raises(ValueError, match=rf"{name} must have shape \(2,\), got \({len(kept)},"):
            setattr(generators, name, held[kept])
    with pytest.raises(TypeError, match=f"{name} must be integers, got torch.float32"):
        setattr(generators, name, torch.rand(2))
    assert held.tolist() == [8, -4]


@pytest.mark.parametrize(
    "seeds",
    [
        (0, 2**64 - 1),
        iter([0, -1]),
        np.array([0, 2**64 - 1], np.uint64),
        torch.tensor([0, -1]),
        torch.tensor([0, 2**64 - 1], dtype=torch.uint64),
    ],
    ids=lambda seeds: type(seeds).__name__,
)
def test_any_sequence_of_seeds(seeds):
    generators = RowGenerators(seeds, range(0, 8, 4))
    assert generators.get_state() == {"version": 1, "seeds": [0, 2**64 - 1], "offsets": [0, 4]}
    assert (generators.seeds.dtype, generators.seeds.tolist()) == (torch.int64, [0, -1])


def test_stored_version_1_resumes_the_stream_that_an_h100_drew():
    cases = json.loads((DATA / "cuda-exponential.json").read_text())["exponential"]
    (case,) = [case for case in cases if case["seed"] == VERSION_1["seeds"][0]]
    stored = torch.load(DATA / "row-generators-v1.pt", weights_only=True)
    for generators in (restored(VERSION_1), restored(stored["state"]), stored["generators"]):
        assert generators.get_state() == VERSION_1
        values = exponential_(torch.empty(2, 3000), generator=generators)[0, case["index"]]
        torch.testing.assert_close(values, torch.tensor(case["value"]), rtol=1e-6, atol=1e-6)
        assert generators.get_state()["offsets"] == [case["offset_after"], 0]


def test_copies_and_states_are_snapshots_and_set_state_writes_in_place():
    generators = restored(json.loads(json.dumps(VERSION_1)))
    twins, offsets = [copy.copy(generators), copy.deepcopy(generators)], generators.offsets
    sample(torch.ones(2, 3), generator=generators)
    assert [twin.get_state() for twin in twins] == [VERSION_1] * 2
    generators.set_state(VERSION_1)
    assert offsets.tolist() == [17179869188, -4]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"version": 2}, ValueError, "got version 2; upgrade"),
        ({"offsets": [0]}, ValueError, "offsets must be as many as the seeds, 2, got 1"),
        ({"offsets": [0, 6]}, ValueError, "multiples of 4, got 6"),
        ({"offsets": [0, -4]}, ValueError, "offsets must fit in 64 unsigned bits, got -4"),
        ({"seeds": [0, 2**64]}, ValueError, "seeds must fit in 64 unsigned bits"),
        ({"seeds": [0, 1.5]}, TypeError, "seeds must be a sequence of integers"),
        ({"seeds": 3}, TypeError, "seeds must be a sequence of integers, got 3"),
        (None, ValueError, "must come from get_state"),
    ],
)
def test_bad_state_is_refused_and_changes_nothing(change, error, message):
    generators = restored(VERSION_1)
    with pytest.raises(error, match=message):
        generators.set_state({**VERSION_1, **change} if change else PhiloxGenerator(0).get_state())
    assert generators.get_state() == VERSION_1


@pytest.mark.parametrize(
    ("draw", "shape"), [(exponential_, ()), (exponential_, (3, 2)), (multinomial, (2,))]
)
def test_a_row_is_needed_for_each_generator(draw, shape):
    x, generators = torch.ones(shape), RowGenerators([1, 2])
    with pytest.raises(ValueError, match=f"{draw.__name__}: .* a row for each of the 2"):
        draw(x, generator=generators)
    assert x.eq(1).all()
    assert not generators.offsets.any()


@pytest.mark.parametrize("draw", [exponential_, multinomial, sample])
@pytest.mark.parametrize("backend", [TORCH, CPU, SIM_910B], ids=str)
def test_an_offset_inside_a_counter_is_refused(backend, draw):
    x, generators = torch.ones(2, 8), RowGenerators([1, 2])
    with backend.active():
        draw(x.clone(), generator=generators)  # The plan for these shapes is then cached.
        generators.offsets[1] = 6
        with pytest.raises(ValueError, match=rf"{draw.__name__}: .* multiples of 4, got \[4, 6\]"):
            draw(x, generator=generators)
    assert x.eq(1).all() and generators.offsets.tolist() == [4, 6]
