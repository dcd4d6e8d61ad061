"""`multinomial` with torch's signature, the GPUs that it knows, and `cuda_sampling`."""

import json
from pathlib import Path

import pytest
import torch

from ascend_kernels import PhiloxGenerator, cuda_sampling, exponential_, multinomial
from ascend_kernels.testing.exponential import cuda_stream

RECORDING = json.loads((Path(__file__).parents[1] / "data/cuda-exponential.json").read_text())


@pytest.mark.parametrize(("shape", "count"), [((50,), 50), ((6, 900), 7), ((0, 4), 2)])
def test_several_samples_are_the_largest_quotients_in_order(main_backend, shape, count):
    weights = torch.rand(shape)
    noise, _ = cuda_stream(weights.numel(), seed=3)
    with main_backend.active():
        tokens = multinomial(main_backend.place(weights), count, generator=PhiloxGenerator(3))
    assert torch.equal(tokens.cpu(), (weights / noise.view(shape)).topk(count).indices)


@pytest.mark.parametrize(
    ("args", "error", "message"),
    [
        ((2, True), ValueError, "with replacement, num_samples must be 1, got 2"),
        ((0,), ValueError, "num_samples must be from 1 to the 5 categories, got 0"),
        ((6,), ValueError, "num_samples must be from 1 to the 5 categories, got 6"),
        ((1.0,), TypeError, "num_samples must be an integer"),
        ((1, None), TypeError, "replacement must be a bool"),
    ],
)
def test_refusals_draw_nothing(args, error, message):
    with pytest.raises(error, match=message):
        multinomial(torch.ones(5), *args, generator=(generator := PhiloxGenerator(0)))
    if error is ValueError:
        with cuda_sampling(generator), pytest.raises(error, match=message):
            torch.multinomial(torch.ones(5), *args)
    assert generator.offset == 0


@pytest.mark.parametrize(
    ("name", "threads"),
    [("A800", 221184), ("H800", 270336), ("L20", 141312), ("L40S", 218112), ("RTX 4090", 196608)],
)
def test_a_named_gpu_starts_its_second_word_after_its_resident_threads(name, threads):
    noise = exponential_(torch.empty(threads + 1), generator=PhiloxGenerator(0), gpu=name)
    second_word, _ = cuda_stream(257, gpu=(1, 256), index=[256])
    torch.testing.assert_close(noise[-1:], second_word.float())


def test_torchs_own_calls_draw_what_an_h100_drew(main_backend):
    case = RECORDING["multinomial"][0]
    weights = (torch.arange(case["batch"] * case["vocab"]) * 7919 % 1009 + 1).float()
    weights = main_backend.place(weights.view(case["batch"], -1))
    out = weights.new_empty(0, dtype=torch.int64)
    with main_backend.running("exponential"), cuda_sampling(PhiloxGenerator(case["seed"])):
        tokens = [
            weights.multinomial(1, True),
            torch.multinomial(input=weights, num_samples=1, out=out),
            torch.distributions.Categorical(weights).sample(),
            (weights / torch.empty_like(weights).exponential_(lambd=2)).argmax(1),
        ]
    assert [each.flatten().tolist() for each in tokens] == case["tokens"]
    assert tokens[1] is out


def test_the_innermost_context_rules_and_a_calls_own_generator_comes_first():
    outer, inner, own = PhiloxGenerator(1), PhiloxGenerator(2), torch.Generator()
    with cuda_sampling(outer):
        with cuda_sampling(inner):
            torch.empty(3).exponential_()
            noise = torch.empty(3).exponential_(generator=own.manual_seed(4))
        torch.multinomial(torch.ones(2), 1), torch.multinomial(torch.ones(2), 1)
    torch.empty(3).exponential_()
    assert (outer.offset, inner.offset) == (8, 4)
    assert torch.equal(noise, exponential_(torch.empty(3), generator=own.manual_seed(4)))


def test_compiled_code_inside_the_context_draws_the_same_stream():
    def pick(weights):
        return torch.multinomial(weights, 2), torch.empty(5).exponential_()

    weights, results = torch.rand(3, 40), []
    torch.compiler.reset()
    for function in (pick, torch.compile(pick, backend="aot_eager", fullgraph=True)):
        with cuda_sampling(PhiloxGenerator(6)):
            results.append([function(weights), function(weights)])
    torch.testing.assert_close(*results)


def test_an_exported_program_draws_the_same_stream():
    class Pick(torch.nn.Module):
        def forward(self, weights):
            return torch.multinomial(weights, 2), torch.empty(5).exponential_(3)

    weights, results = torch.rand(3, 40), []
    for module in (Pick(), torch.export.export(Pick(), (weights,)).module()):
        with cuda_sampling(PhiloxGenerator(6)):
            results.append(module(weights))
    torch.testing.assert_close(*results)


@pytest.mark.parametrize("hard", [False, True])
def test_gumbel_softmax_is_torchs_own_on_cudas_noise(monkeypatch, hard):
    def with_gradient():
        result = torch.nn.functional.gumbel_softmax(logits, 0.7, hard, dim=0)
        return result, *torch.autograd.grad(result[0].sum(), logits)

    logits = torch.randn(9, 4).t().requires_grad_()
    with cuda_sampling(PhiloxGenerator(5)):
        ours = with_gradient()
    noise = cuda_stream(36, seed=5)[0].view(4, 9)
    monkeypatch.setattr(torch.Tensor, "exponential_", lambda x: x.copy_(noise))
    torch.testing.assert_close(ours, with_gradient())


def test_the_context_checks_its_arguments_at_once():
    with pytest.raises(ValueError, match="cuda_sampling: gpu must be one of"):
        cuda_sampling(gpu="TPU")
    with pytest.raises(TypeError, match="cuda_sampling: generator must be"):
        cuda_sampling(1234)


@pytest.mark.parametrize(
    "sort",
    [lambda x: x.sort(0), lambda x: torch.sort(x, axis=0), lambda x: torch.sort(x, 0, False)],
)
def test_any_spelling_of_a_sort_is_stable_inside_the_context(sort):
    x = torch.randn(2000, 2).round()
    expected = x.sort(stable=True, dim=0).indices
    with cuda_sampling():
        for function in (sort, torch.compile(sort, backend="eager", fullgraph=True)):
            assert torch.equal(function(x).indices, expected)
