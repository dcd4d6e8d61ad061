"""Patched pretrained models against the unpatched. Downloads 1.2 GB: `make test-pretrained`."""

import functools

import pytest
import torch
import transformers

import ascend_kernels
from integrations.small_models import logits_and_gradients, worst_error

GATED, ROTARY = {"gelu_mul", "gelu_mul_grad"}, {"rotary"}
# The loader, a prompt, a word of the right answer, modules changed, and kernels launched.
MODELS = {
    "google/flan-t5-small": (
        transformers.AutoModelForSeq2SeqLM,
        "Translate to German: The house is wonderful, and the garden is large.",
        "Garten",
        16,
        GATED,
    ),
    "answerdotai/ModernBERT-base": (
        transformers.AutoModelForMaskedLM,
        "The capital of France is [MASK], and the capital of Italy is [MASK].",
        "Paris",
        44,
        GATED | ROTARY,
    ),
    "HuggingFaceTB/SmolLM2-135M-Instruct": (
        transformers.AutoModelForCausalLM,
        "The capital of Italy is Rome. The capital of France is",
        "Paris",
        30,
        ROTARY,
    ),
}


@functools.lru_cache(maxsize=1)
def load(name):
    model = MODELS[name][0].from_pretrained(name).float().eval()
    return model, transformers.AutoTokenizer.from_pretrained(name)


def results_and_text(name):
    model, tokenizer = load(name)
    inputs = tokenizer(MODELS[name][1], return_tensors="pt", return_token_type_ids=False)
    results = logits_and_gradients(model, **inputs, labels=inputs.input_ids)
    if model.can_generate():
        tokens = model.generate(**inputs, max_new_tokens=20, do_sample=False)
    else:
        tokens = results["logits"].argmax(-1)
    return results, tokenizer.decode(tokens[0], skip_special_tokens=True)


@pytest.mark.parametrize("backend", ["cpu", "simulator"])
@pytest.mark.parametrize("name", MODELS)
def test_logits_gradients_and_greedy_text_stay(name, backend):
    _, _, word, changed, kernels = MODELS[name]
    before, text_before = results_and_text(name)
    report = ascend_kernels.patch(load(name)[0])
    simulated = backend == "simulator"
    try:
        with ascend_kernels.simulate() if simulated else ascend_kernels.use_backend("auto") as run:
            assert ascend_kernels._backend.explain(torch.device("cpu"))[0] == backend
            after, text = results_and_text(name)
    finally:
        report.undo()
    logits = worst_error({"logits": after.pop("logits")}, {"logits": before.pop("logits")})
    gradients = worst_error(after, before)
    print(f"\n{name}, {backend}: logits {logits:.1e}, gradients {gradients:.1e}, {text!r}")
    assert len(report.changed) == changed
    assert logits < 5e-5
    assert gradients < 5e-4
    assert text == text_before
    assert word in text
    if simulated:
        assert {launch.kernel for launch in run.launches} == kernels
