"""The sampler on torch_npu: its generators, the compiler, and graphs."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import ascend_kernels
from ascend_kernels import PhiloxGenerator, RowGenerators
from npu import hooks, own_process
from support.bounds import assert_same_bits

SEEDS = [1, 2**64 - 1, 3]


def step(logits, top_k, generators):
    options = {"top_k": top_k, "top_p": 0.9, "generator": generators, "return_logprobs": True}
    tokens, logprobs = ascend_kernels.sample(logits[:, -1], **options)
    noise = ascend_kernels.exponential_(logits.new_empty(3, 100), generator=generators)
    return tokens, logprobs, noise


def assert_as_on_the_cpu(results, *args):
    torch.testing.assert_close([x.cpu() for x in results], list(step(*args)))


def test_each_replay_of_a_graph_draws_the_next_numbers():
    on_npu, on_cpu = RowGenerators(SEEDS, device="npu"), RowGenerators(SEEDS)
    logits, top_k = torch.zeros(3, 2, 9000).npu(), torch.zeros(3, dtype=torch.int32).npu()
    with torch.npu.graph(graph := torch.npu.NPUGraph()):
        results = step(logits, top_k, on_npu)
    for replay in range(3):
        values, counts = torch.randn(3, 2, 9000), torch.tensor([0, 40, replay], dtype=torch.int32)
        logits.copy_(values), top_k.copy_(counts)
        if replay == 2:  # A request joins.
            for generators in (on_npu, on_cpu):
                generators.seeds[0], generators.offsets[0] = 77, 0
        graph.replay()
        assert_as_on_the_cpu(results, values, counts, on_cpu)
    assert on_npu.get_state() == on_cpu.get_state()


def test_compiled_with_a_generator_for_each_row():
    on_npu, on_cpu = RowGenerators(SEEDS, device="npu"), RowGenerators(SEEDS)
    logits, compiled = (
        torch.randn(3, 2, 500),
        torch.compile(step, backend="aot_eager", fullgraph=True),
    )
    for _ in range(2):
        assert_as_on_the_cpu(compiled(logits.npu(), 20, on_npu), logits, 20, on_cpu)


def test_the_default_generator_gives_cudas_tokens_for_its_seed():
    logits, generator = torch.randn(4, 700), PhiloxGenerator(21)
    torch.manual_seed(21)
    assert_same_bits(
        ascend_kernels.sample(logits.npu(), top_k=9),
        ascend_kernels.sample(logits, top_k=9, generator=generator),
    )
    with ascend_kernels.cuda_sampling():
        tokens = torch.multinomial(logits.exp().npu(), 1)
    assert_same_bits(tokens, ascend_kernels.multinomial(logits.exp(), generator=generator))


def test_a_generator_on_the_host_is_refused_under_capture():
    logits, generator = torch.zeros(2, 50).npu(), PhiloxGenerator(1)
    before = hooks.launches()
    with (
        torch.npu.graph(torch.npu.NPUGraph()),
        pytest.raises(RuntimeError, match=r"sample: .*replay"),
    ):
        ascend_kernels.sample(logits, generator=generator)
    assert (hooks.launches(), generator.offset) == (before, 0)


@pytest.mark.parametrize("draw", ["exponential_", "sample"])
@own_process.test
def test_an_offset_inside_a_counter_traps(draw):
    generators = RowGenerators([1, 2], device="npu")
    generators.offsets = torch.tensor([4, 6]).npu()
    with own_process.raises_trap(draw.rstrip("_")):
        getattr(ascend_kernels, draw)(torch.ones(2, 8).npu(), generator=generators).cpu()


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("kind", ["rows", "torch", "default"])
def test_a_checkpoint_repeats_its_draws_on_the_devices_thread(kind, reentrant):
    generator = {
        "rows": RowGenerators(SEEDS, device="npu"),
        "torch": torch.Generator("npu").manual_seed(1),
    }.get(kind)
    x = torch.ones(3, 8).npu().requires_grad_()
    with ascend_kernels.cuda_sampling(generator):
        noise = checkpoint(
            lambda x: x * x.new_empty(3, 8).exponential_(), x, use_reentrant=reentrant
        )
    noise.backward(torch.ones(3, 8).npu())
    assert_same_bits(x.grad, noise.detach())


def generated(device, spoil=None, **options):
    from integrations import small_models

    model = small_models.build("llama", num_hidden_layers=1).eval().to(device)
    model.set_attn_implementation("eager")
    if spoil:
        model.lm_head.weight.data[3] = spoil
    options |= dict(do_sample=True, top_p=0.9, max_new_tokens=2, generator=PhiloxGenerator(1))
    return ascend_kernels.generate(model, small_models.tokens().to(device), **options)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Cannot create tensor with internal format")
def test_generate_gives_the_cpus_tokens_and_raises_for_a_bad_row():
    with pytest.raises(RuntimeError, match=r"rows \[0, 1\] have NaN"):
        generated("npu", torch.nan)
    assert_same_bits(generated("npu"), generated("cpu"))


@pytest.mark.slow
@own_process.test
def test_generate_raises_for_a_bad_row_in_transformers_own_code():
    with own_process.raises_trap("assert_valid_probabilities_kernel"):
        generated("npu", torch.nan, num_beams=2)
