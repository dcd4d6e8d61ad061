"""The loss of Transformers' models, with and without their logits."""

import copy
import inspect
import pickle

import accelerate
import peft
import pytest
import torch
import transformers
from transformers.loss import loss_utils
from trl.trainer.utils import add_fused_lm_head

import ascend_kernels
from integrations.small_models import build, tokens
from models import tiny
from models.audit import audit_loss, trained, worst_error

pytestmark = pytest.mark.slow
BOTH = pytest.mark.parametrize("keep_logits", [True, False])
OPERATOR = {True: "cross_entropy", False: "linear_cross_entropy"}
LABELS = tokens().masked_fill(tokens() % 4 == 0, -100)
INPUTS = dict(input_ids=tokens(), labels=LABELS)
FAMILIES = {
    "gemma2": dict(final_logit_softcapping=0.8),
    "cohere": {},
    "granite": dict(logits_scaling=3.0),
    "mixtral": dict(output_router_logits=True, router_aux_loss_coef=0.5),
    "t5": {},
    "bart": {},
    "qwen2_vl": {},
}


@pytest.fixture
def model():
    return build("llama", tie_word_embeddings=True)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_family(family):
    model = tiny.build(family, **FAMILIES[family]).train()
    getattr(model, "final_logits_bias", torch.empty(0)).normal_()
    before = trained(model, INPUTS)
    for keep_logits, operator in OPERATOR.items():
        assert audit_loss(model, INPUTS, before, keep_logits=keep_logits)[1] == operator


@BOTH
@pytest.mark.parametrize(
    "more",
    [
        dict(shift_labels=LABELS.flip(1)),
        dict(num_items_in_batch=torch.tensor(40)),
        dict(num_items_in_batch=3, labels=tokens(), ignore_index=int(tokens()[0, 2])),
        dict(logits_to_keep=3, labels=LABELS[:, -3:]),
        dict(output_hidden_states=True),
    ],
    ids=lambda more: next(iter(more)),
)
def test_the_arguments_of_a_call(model, more, keep_logits):
    assert audit_loss(model, INPUTS | more, keep_logits=keep_logits)[1] == OPERATOR[keep_logits]


def test_a_tuple_starts_with_the_loss(model):
    expected = model(**INPUTS, return_dict=False, use_cache=False, output_hidden_states=True)
    ascend_kernels.patch(model, kinds="loss", keep_logits=False)
    actual = model(**INPUTS, return_dict=False, use_cache=False, output_hidden_states=True)
    torch.testing.assert_close(actual, (expected[0], *expected[2:]))


def squared(logits, *args, **kwargs):
    return logits.square().mean()


LOSSES = {
    "on the model": lambda model, replace: setattr(model, "loss_function", squared),
    "in the table": lambda _, replace: replace.setitem(
        loss_utils.LOSS_MAPPING, "ForCausalLM", squared
    ),
    "its helper": lambda _, replace: replace.setattr(loss_utils, "fixed_cross_entropy", squared),
    "PyTorch's": lambda _, replace: replace.setattr(torch.nn.functional, "cross_entropy", squared),
}


@pytest.mark.parametrize("name", LOSSES)
def test_another_loss_runs_whenever_it_arrives(model, name, monkeypatch):
    patched = copy.deepcopy(model)
    ascend_kernels.patch(patched, kinds="loss", keep_logits=False)
    for each in (model, patched):
        LOSSES[name](each, monkeypatch)
    torch.testing.assert_close(trained(patched, INPUTS), trained(model, INPUTS), rtol=0, atol=0)
    report, ran = audit_loss(model, INPUTS, keep_logits=False)
    assert ran is None and "cross-entropy that we know" in report.left[""]


@pytest.mark.filterwarnings("ignore:.*(tie_word_embeddings|save_embedding_layers)")
@pytest.mark.parametrize(
    ("settings", "has_logits"),
    [
        (dict(target_modules=["q_proj"]), False),
        (dict(target_modules=["q_proj", "lm_head"]), True),
        (dict(target_modules=["q_proj"], modules_to_save=["lm_head"]), True),
    ],
)
def test_adapters_before_or_after(settings, has_logits):
    def adapted(model):
        torch.manual_seed(1)
        config = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False, **settings)
        return peft.get_peft_model(model, config)

    model = adapted(build("llama"))
    expected = trained(model, INPUTS)
    report, ran = audit_loss(model, INPUTS, expected, keep_logits=False)
    assert ran == OPERATOR[has_logits] and list(report.left) == ["base_model.model"] * has_logits
    ascend_kernels.patch(early := build("llama"), keep_logits=False)
    actual, logits = trained(adapted(early), INPUTS)
    assert worst_error(actual, expected[0]) < 3e-5 and (logits is not None) is has_logits


@pytest.mark.parametrize("is_before", [True, False])
def test_an_offloaded_head_is_fused_inside_its_hook(is_before):
    model = build("llama").requires_grad_(False)

    def loss_and_gradient():
        torch.manual_seed(0)
        x = torch.randn(2, 7, 32, requires_grad=True)
        output = model(inputs_embeds=x, labels=LABELS)
        return output.logits, output.loss, torch.autograd.grad(output.loss, x)

    _, *expected = loss_and_gradient()
    steps = [
        lambda: ascend_kernels.patch(model, keep_logits=False),
        lambda: accelerate.cpu_offload(model, torch.device("cpu")),
    ]
    for step in steps if is_before else reversed(steps):
        step()
    logits, *actual = loss_and_gradient()
    assert logits is None and model.lm_head.weight.is_meta
    torch.testing.assert_close(actual, expected)


def test_beside_the_forward_that_trl_adds(model):
    expected, late = model(**INPUTS).loss, copy.deepcopy(model)
    ascend_kernels.patch(model, keep_logits=False)
    for each in (model, late):
        add_fused_lm_head(each)
    report = ascend_kernels.patch(late, keep_logits=False)
    assert "patch before TRL" in report.left[""]
    assert model(**INPUTS).logits is None
    for each in (model, late):
        for more in ({}, {"fused_lm_head": True}):
            torch.testing.assert_close(each(**INPUTS, **more).loss, expected)


@BOTH
def test_it_compiles_whole(keep_logits):
    model = build("gemma2", num_hidden_layers=0, final_logit_softcapping=0.8)
    inputs = INPUTS | dict(use_cache=False, num_items_in_batch=torch.tensor(9))
    expected, _ = trained(model, inputs)
    ascend_kernels.patch(model, kinds="loss", keep_logits=keep_logits)
    model.compile(backend="aot_eager", fullgraph=True)
    actual, logits = trained(model, inputs)
    assert worst_error(actual, expected) < 3e-5 and (logits is not None) is keep_logits


@BOTH
def test_copies_keep_the_choice(model, keep_logits):
    expected = model(**INPUTS).loss
    ascend_kernels.patch(model, keep_logits=keep_logits)
    for twin in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        output = twin(**INPUTS)
        assert (output.logits is not None) is keep_logits
        torch.testing.assert_close(output.loss, expected)


def test_it_is_still_the_same_model_to_transformers(model, tmp_path):
    cls, signature = type(model), inspect.signature(model.forward)
    options = dict(max_new_tokens=3, do_sample=False)
    expected = model.generate(tokens(), **options)
    report = ascend_kernels.patch(model, keep_logits=False)
    assert inspect.signature(model.forward) == signature
    assert model.training and torch.equal(model.generate(tokens(), **options), expected)
    model.save_pretrained(tmp_path)
    loaded = transformers.AutoModelForCausalLM.from_pretrained(tmp_path)
    assert type(loaded) is cls and loaded.config.architectures == [cls.__name__]
    report.undo()
    assert type(model) is cls and model(**INPUTS).logits is not None


def own_loss(outputs, labels, num_items_in_batch):
    return outputs.logits.square().sum() / num_items_in_batch


@pytest.mark.parametrize(
    ("smoothing", "compute_loss_func"), [(0.0, None), (0.1, None), (0.0, own_loss)]
)
def test_a_trainer_trains_and_evaluates_alike(model, tmp_path, smoothing, compute_loss_func):
    data = [dict(input_ids=x, labels=y) for x, y in zip(tokens(), LABELS, strict=True)]
    arguments = transformers.TrainingArguments(
        tmp_path,
        max_steps=2,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=2,
        label_smoothing_factor=smoothing,
        optim="sgd",
        learning_rate=0.1,
        use_cpu=True,
        disable_tqdm=True,
        save_strategy="no",
    )

    def run(model, patch):
        trainer = transformers.Trainer(
            model,
            arguments,
            train_dataset=data,
            compute_loss_func=compute_loss_func,
            compute_metrics=lambda it: {"mean": abs(it.predictions).mean()},
        )
        patch(trainer)
        loss, metrics = trainer.train().training_loss, trainer.evaluate(data)
        return trainer.model_accepts_loss_kwargs, loss, metrics["eval_loss"], metrics["eval_mean"]

    expected = run(copy.deepcopy(model), lambda _: None)
    ascend_kernels.patch(model)  # The trainer is made for a patched model, too.
    actual = run(model, lambda it: ascend_kernels.patch(it, keep_logits=False))
    assert actual == pytest.approx(expected, rel=1e-4)
    assert model.train()(**INPUTS).logits is None
