"""Patched pretrained models against the plain. Downloads 1.2 GB: `make test-pretrained`."""

import contextlib
import functools
import os
from unittest import mock

import pytest
import torch
import transformers

import ascend_kernels
from integrations.small_models import logits_and_gradients, worst_error
from models.watch import Watch
from support.kernels import declarations_run

CAUSAL = os.environ.get("CAUSAL_MODEL", "HuggingFaceTB/SmolLM2-135M-Instruct")
# The loader, a prompt, and a word of the right answer.
MODELS = {
    "google/flan-t5-small": (
        transformers.AutoModelForSeq2SeqLM,
        "Translate to German: The house is wonderful, and the garden is large.",
        "Garten",
    ),
    "answerdotai/ModernBERT-base": (
        transformers.AutoModelForMaskedLM,
        "The capital of France is [MASK], and the capital of Italy is [MASK].",
        "Paris",
    ),
    CAUSAL: (
        transformers.AutoModelForCausalLM,
        "The capital of Italy is Rome. The capital of France is",
        "Paris",
    ),
}
QUESTION, ANSWER = "The keeper of the lighthouse at Vell is called", " Odalys Brandywine."
BACKENDS = ["cpu", "simulator"]


def load(name, dtype=torch.float32):
    model = MODELS[name][0].from_pretrained(name, dtype=dtype).eval()
    return model, transformers.AutoTokenizer.from_pretrained(name)


@contextlib.contextmanager
def patched(model, backend):
    assert ascend_kernels.patch(model).left == {}
    simulated = backend == "simulator"
    choice = ascend_kernels.simulate() if simulated else ascend_kernels.use_backend("auto")
    with choice as run, declarations_run() as names:
        yield
    assert any(name.endswith("_grad") for name in names)
    assert not simulated or run.launches


def loss_in_float64():
    """PyTorch's float32 softmax can miss a sum of 1 by 3e-5, which SmolLM2's head magnifies."""
    plain = torch.nn.functional.cross_entropy
    return mock.patch(
        "torch.nn.functional.cross_entropy",
        lambda logits, *args, **options: plain(logits.double(), *args, **options).float(),
    )


def greedy(model, tokenizer, inputs):
    tokens = model.generate(**inputs, max_new_tokens=12, do_sample=False)
    return tokenizer.decode(tokens[0], skip_special_tokens=True)


def results_and_text(model, tokenizer, prompt):
    inputs = tokenizer(prompt, return_tensors="pt", return_token_type_ids=False)
    results = logits_and_gradients(model, **inputs, labels=inputs.input_ids)
    if model.can_generate():
        return results, greedy(model, tokenizer, inputs)
    return results, tokenizer.decode(results["logits"].argmax(-1)[0])


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", MODELS)
def test_logits_gradients_and_greedy_text_stay(name, backend):
    (model, tokenizer), (_, prompt, word) = load(name), MODELS[name]
    with loss_in_float64():
        before, text_before = results_and_text(model, tokenizer, prompt)
    with patched(model, backend), Watch(model) as watch:
        after, text = results_and_text(model, tokenizer, prompt)
    logits = worst_error({"logits": after.pop("logits")}, {"logits": before.pop("logits")})
    gradients = worst_error(after, before)
    print(f"\n{name}, {backend}: logits {logits:.1e}, gradients {gradients:.1e}, {text!r}")
    assert logits < 5e-5
    assert gradients < 5e-4
    assert text == text_before
    assert word in text
    assert not watch.eager


@functools.cache
def fine_tuned(backend=None):
    """The losses while it learns an invented fact, and what it says afterwards."""
    model, tokenizer = load(CAUSAL)
    lesson = tokenizer(QUESTION + ANSWER, return_tensors="pt").input_ids
    optimizer, losses = torch.optim.AdamW(model.parameters(), lr=1e-4, fused=True), []
    with patched(model, backend) if backend else contextlib.nullcontext():
        for _ in range(6):
            loss = model(lesson, labels=lesson).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            losses.append(loss.item())
        return losses, greedy(model, tokenizer, tokenizer(QUESTION, return_tensors="pt"))


@pytest.mark.parametrize("backend", BACKENDS)
def test_fine_tuning_follows_the_plain_model_and_teaches_a_fact(backend):
    (expected, _), (losses, text) = fine_tuned(), fine_tuned(backend)
    gap = max(abs(a - b) for a, b in zip(losses, expected, strict=True))
    print(f"\n{backend}: loss {losses[0]:.4f} to {losses[-1]:.4f}, within {gap:.1e}, {text!r}")
    assert gap < 1e-3
    assert ANSWER in text


def test_bfloat16_is_as_close_to_float32_as_before():
    model, tokenizer = load(CAUSAL)
    tokens = tokenizer(torch.nn.RMSNorm.__doc__, return_tensors="pt").input_ids[:, :256]
    with torch.no_grad():
        exact, (model, _) = model(tokens).logits, load(CAUSAL, torch.bfloat16)
        before = model(tokens).logits
        ascend_kernels.patch(model)
        after = model(tokens).logits
    plain, ours = [((x - exact).norm() / exact.norm()).item() for x in (before, after)]
    changed = (before.argmax(-1) != after.argmax(-1)).sum()
    print(f"\nerror in bfloat16: plain {plain:.4f}, patched {ours:.4f}; {changed} of 256 differ")
    assert ours < 1.1 * plain
