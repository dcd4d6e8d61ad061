"""`generate` returns what Transformers' own does inside `cuda_sampling`."""

import copy
import json
from unittest import mock

import pytest
import torch
import transformers
from transformers import GenerationConfig, LogitsProcessorList, WatermarkingConfig

from ascend_kernels import PhiloxGenerator, RowGenerators, cuda_sampling, generate, patch
from ascend_kernels.integrations._draw_window import cannot_draw
from integrations.small_models import build
from support import sampling
from support.backends import CPU, SIM_910B
from support.kernels import declarations_run

OPTIONS = {"temperature": 0.8, "top_k": 40, "top_p": 0.9, "min_p": 0.02}
WITH_SCORES = dict(output_scores=True, return_dict_in_generate=True)
WITH_LOGITS = dict(output_logits=True, return_dict_in_generate=True)
COLUMNS = dict(
    temperature=torch.tensor([0.5, 0, 1.5]),
    top_k=torch.tensor([0, 9, 20]),
    top_p=torch.tensor([0.75, 1, 0.875]),
    min_p=torch.tensor([0, 0.5, 0.125]),
)
IDS = torch.randint(3, 64, (3, 4), generator=torch.Generator().manual_seed(0))


@pytest.fixture
def model():
    model = build("llama", num_hidden_layers=1).eval()
    model.generation_config.update(max_new_tokens=8, do_sample=True)
    return model


def plain(model, *args, generator=None, **kwargs):
    with cuda_sampling(generator):
        return model.generate(*args, **kwargs)


def compare(model, *args, fused, make=lambda: PhiloxGenerator(11), **kwargs):
    results = []
    for run in (plain, generate):
        torch.manual_seed(0)
        generator = make()
        with declarations_run() as ran:
            result = run(model, *args, generator=generator, **kwargs)
        fields = {"sequences": result} if torch.is_tensor(result) else dict(result)
        fields = {name: x for name, x in fields.items() if torch.is_tensor(x) or type(x) is tuple}
        results.append((fields, generator.get_state() if generator else torch.get_rng_state()))
    torch.testing.assert_close(*results, rtol=0, atol=0)
    assert ("sample" in ran) == fused
    return result


@pytest.mark.parametrize("backend", [CPU, SIM_910B], ids=str)
@pytest.mark.parametrize(("run", "kernel"), [(plain, "exponential"), (generate, "sample")])
def test_the_tokens_are_those_of_float64_on_cudas_noise(model, backend, run, kernel):
    with backend.running(kernel):
        options = dict(eos_token_id=None, generator=PhiloxGenerator(11))
        result = run(model, IDS, **options, **OPTIONS, **WITH_LOGITS)
    for step, logits in enumerate(result.logits):
        tokens, _ = sampling.expected(logits, PhiloxGenerator(11, 4 * step), **OPTIONS)
        assert torch.equal(result.sequences[:, 4 + step], tokens)


def noisy(ids, scores):
    return scores + torch.empty_like(scores).exponential_()


FUSED = {
    "defaults": {},
    "filters": OPTIONS,
    "filters off": dict(top_k=None, top_p=1.5, temperature=1),
    "penalties": dict(OPTIONS, repetition_penalty=1.7, no_repeat_ngram_size=2, min_new_tokens=3),
    "several sequences": dict(OPTIONS, num_return_sequences=3),
    "early ends": dict(OPTIONS, eos_token_id=list(range(2, 20))),
    "logits": dict(OPTIONS, **WITH_LOGITS),
    "renormalised": dict(OPTIONS, renormalize_logits=True),
    "a processor that draws": dict(OPTIONS, logits_processor=LogitsProcessorList([noisy])),
    "a config": dict(generation_config=GenerationConfig(**OPTIONS, do_sample=True)),
}
NOT_FUSED = {
    "a number in a tensor": dict(top_p=torch.tensor(0.5)),
    "greedy": dict(do_sample=False),
    "beams": dict(OPTIONS, num_beams=3, num_return_sequences=2, **WITH_SCORES),
    "greedy beams": dict(do_sample=False, num_beams=2),
    "scores": dict(OPTIONS, renormalize_logits=True, **WITH_SCORES, output_logits=True),
    "watermark": dict(OPTIONS, watermarking_config=WatermarkingConfig(bias=4.0), **WITH_LOGITS),
    "later filters": dict(OPTIONS, typical_p=0.6, eta_cutoff=0.01),
    "a filter between ours": dict(OPTIONS, top_h=0.4),
}


@pytest.mark.parametrize("case", FUSED | NOT_FUSED)
def test_every_option_is_in_force(model, case):
    compare(model, IDS, fused=case in FUSED, **(FUSED | NOT_FUSED)[case])


@pytest.mark.parametrize("make", [lambda: None, lambda: RowGenerators([5, 6, 7])])
@pytest.mark.parametrize("beams", [1, 2])
def test_other_generators(model, make, beams):
    compare(model, input_ids=IDS, fused=beams == 1, make=make, num_beams=beams, **OPTIONS)


@pytest.mark.parametrize("config", [None, GenerationConfig(do_sample=True, top_k=7)])
def test_the_models_own_config_is_in_force_and_stays_as_it_was(model, config):
    model.generation_config.update(**OPTIONS | {"min_p": 0.3}, repetition_penalty=1.5)
    before = copy.deepcopy((model.generation_config, config))
    compare(model, IDS, config, fused=True)
    assert (model.generation_config, config) == before


@pytest.mark.parametrize("extra", [{}, dict(typical_p=0.99)], ids=json.dumps)
def test_logits_that_tie_at_the_cut_of_top_p(model, extra):
    rounded = LogitsProcessorList([lambda ids, scores: scores.round()])
    options = dict(top_k=0, top_p=0.8, logits_processor=rounded, num_return_sequences=8)
    compare(model, IDS, fused=not extra, **options, **extra)


def test_transition_scores_are_the_tokens_log_probabilities(model):
    result = generate(model, IDS, eos_token_id=None, top_k=0, **WITH_SCORES)
    found = model.compute_transition_scores(result.sequences, result.scores, normalize_logits=True)
    exact = model(result.sequences).logits[:, 3:-1].log_softmax(-1)
    torch.testing.assert_close(found, exact.gather(2, result.sequences[:, 4:, None])[..., 0])


@pytest.mark.parametrize("helper", ["assistant_model", "prompt_lookup_num_tokens"])
def test_assisted_decoding(model, helper):
    assistant = build("llama", num_hidden_layers=1, hidden_size=16).eval()
    options = {helper: assistant if helper == "assistant_model" else 2, **OPTIONS}
    compare(model, IDS[:1].repeat(1, 2), fused=False, **options, **WITH_SCORES)
    with pytest.raises(ValueError, match="RowGenerators cannot be honoured with assisted"):
        generate(model, IDS[:1], generator=RowGenerators([1]), **options)


def test_an_encoder_decoder_and_wrappers(model):
    import peft

    t5, options = build("t5").eval(), dict(OPTIONS, do_sample=True, max_new_tokens=5)
    compare(t5, IDS, fused=True, **options)
    compare(torch.compile(model), IDS, fused=True, **options)
    lora = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False)
    compare(peft.get_peft_model(model, lora).eval(), IDS, fused=True, **options)
    prompts = peft.PromptTuningConfig(task_type="SEQ_2_SEQ_LM", num_virtual_tokens=2)
    options |= dict(input_ids=IDS, attention_mask=torch.ones_like(IDS))
    compare(peft.get_peft_model(t5, prompts).eval(), fused=True, **options)


def test_a_model_with_its_own_loop_keeps_it(model):
    class Hotter(type(model)):
        def _get_logits_processor(self, generation_config, **kwargs):
            generation_config.temperature *= 4
            return super()._get_logits_processor(generation_config, **kwargs)

    model.__class__ = Hotter
    compare(model, IDS, fused=False, **OPTIONS)
    with pytest.raises(ValueError, match="a generation loop of its own"):
        generate(model, IDS, **COLUMNS)


def test_the_context_is_off_while_a_stock_model_runs(model):
    """Where it is on, our operators go through the dispatcher, and every call is slower."""
    seen, attend = [], transformers.AttentionInterface()["sdpa"]

    def watching(*args, **kwargs):
        seen.append(torch.overrides.has_torch_function(args[1:2]))
        return attend(*args, **kwargs)

    patch(model)
    with mock.patch.dict(transformers.AttentionInterface._global_mapping, sdpa=watching):
        for options in (OPTIONS, dict(do_sample=False), dict(num_beams=2)):
            generate(model, IDS, **options)
    assert seen and not any(seen)


def test_a_stock_layer_that_draws_is_noticed(model):
    assert cannot_draw(model, [])
    assert not cannot_draw(build("phimoe", num_local_experts=2), [])  # Its router can.


@pytest.mark.parametrize("where", ["hook", "layer", "forward", "criterion", "prefix"])
def test_draws_elsewhere_take_their_turn_in_the_stream(model, where, monkeypatch):
    def noise(x):
        return x * torch.empty_like(x).exponential_()

    class Noisy(torch.nn.Module):
        forward = staticmethod(noise)

    def ends(ids, scores):
        return noise(torch.ones(len(ids))) > 3

    def allowed(row, ids):
        return torch.multinomial(torch.ones(64), 30).tolist()

    if where == "hook":
        model.lm_head.register_forward_hook(lambda layer, args, out: noise(out))
    elif where == "layer":
        model.model.norm = Noisy()
    elif where == "forward":
        monkeypatch.setattr(type(model.model.norm), "forward", lambda self, x: noise(x))
    options = {
        "criterion": dict(stopping_criteria=transformers.StoppingCriteriaList([ends])),
        "prefix": dict(prefix_allowed_tokens_fn=allowed),
    }
    compare(model, IDS, fused=True, **options.get(where, {}))


def test_a_streamer_gets_the_tokens(model):
    class Streamer(list):
        put = list.append

        def end(self):
            self.append(None)

    result = generate(model, IDS, streamer=(streamer := Streamer()))
    assert torch.equal(torch.column_stack(streamer[:-1]), result) and streamer[-1] is None


@pytest.mark.parametrize(
    "extra", [{}, WITH_SCORES, dict(typical_p=0.7), dict(num_return_sequences=2)], ids=json.dumps
)
def test_each_row_gets_what_it_would_alone(model, extra):
    copies, extra = extra.get("num_return_sequences", 1), dict(extra, eos_token_id=None)
    seeds = torch.arange(3 * copies).view(3, copies)
    result = generate(model, IDS, generator=RowGenerators(seeds.flatten()), **COLUMNS, **extra)
    for row, ours in enumerate(getattr(result, "sequences", result).split(copies)):
        options = {name: column[row].item() for name, column in COLUMNS.items()}
        options = options if options["temperature"] else {"top_k": 1}
        alone = plain(model, IDS[[row]], generator=RowGenerators(seeds[row]), **options, **extra)
        assert torch.equal(ours, getattr(alone, "sequences", alone))
        if "output_scores" in extra:
            torch.testing.assert_close(torch.stack(result.scores)[:, row], torch.cat(alone.scores))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (dict(COLUMNS, num_beams=2), ValueError, "cannot be honoured with beam sample"),
        (dict(COLUMNS, do_sample=False), ValueError, "cannot be honoured with greedy search"),
        (dict(COLUMNS, prompt_lookup_num_tokens=2), ValueError, "with assisted generation"),
        (dict(COLUMNS, top_h=0.5), ValueError, "cannot be honoured with top_h"),
        (dict(COLUMNS, temperature=-1.0), ValueError, "cannot be honoured with temperature=-1.0"),
        (dict(top_p=torch.ones(2)), ValueError, r"top_p must be a number or have shape \(3,\)"),
        (dict(top_p=torch.tensor([1, 1, 1.5])), ValueError, "each top_p must be from 0 to 1"),
        (dict(temperature=torch.full((3,), torch.nan)), ValueError, "each temperature must be"),
        (dict(top_k=torch.ones(3)), TypeError, "top_k must be int32 or int64"),
        (dict(generator=RowGenerators([1])), ValueError, "a row for each of the 3 sequences"),
        (dict(generator=5), TypeError, "generate: generator must be"),
        (dict(gpu="TPU"), ValueError, "generate: gpu must be one of"),
        (dict(temperature=0.0), ValueError, "has to be a strictly positive float"),
    ],
)
def test_refusals_come_before_the_model_runs(model, options, error, message):
    model.register_forward_pre_hook(lambda *args: pytest.fail("the model ran"))
    with pytest.raises(error, match=message):
        generate(model, IDS, **options)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, -torch.inf])
@pytest.mark.parametrize("extra", [{}, COLUMNS, COLUMNS | WITH_SCORES, dict(num_beams=2)])
def test_a_bad_row_raises_even_at_the_last_step(model, bad, extra):
    def spoil(ids, scores):
        return scores.index_fill(0, torch.arange(2), bad) if ids.shape[1] == 5 else scores

    with pytest.raises(RuntimeError, match=r"rows \[0, 1\] have NaN|weights must be finite"):
        processors = transformers.LogitsProcessorList([spoil])
        generate(model, IDS, max_new_tokens=2, logits_processor=processors, **extra)
    assert not torch.overrides.has_torch_function((IDS,)), "the context is still on"
