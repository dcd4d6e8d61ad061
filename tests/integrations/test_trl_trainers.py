"""TRL's five trainers log and learn the same with our head as with their own."""

import copy
import math
from collections import Counter

import datasets
import peft
import pytest
import tokenizers
import torch
import transformers
import trl
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import ascend_kernels
from integrations.small_models import build, worst_error

# The libraries remark on running without an accelerator.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
VOCABULARY = 67  # No other axis has this length.
PROMPTS = ["4 5 6 ", "7 8 ", "9 10 11 12 ", "13 "]
GOOD, BAD = ["20 21 22", "23", "24 25", "26 27 28 29"], ["30", "31 32 33", "34 35", "36 37"]
ONLINE = dict(num_generations=2, max_completion_length=3, temperature=0.7, beta=0.1)
# Each trainer's columns beside the prompt, and its settings.
TRAINERS = {
    "SFT": (dict(completion=GOOD), {}),
    "DPO": (dict(chosen=GOOD, rejected=BAD), dict(use_weighting=True)),
    "KTO": (dict(completion=GOOD, label=[True, False] * 2), {}),
    "GRPO": ({}, ONLINE),
    "RLOO": ({}, ONLINE),
}


def reward(completion_ids, **_):
    return [sum(ids) / VOCABULARY for ids in completion_ids]


def make(name, folder, lora=False, dtype=torch.float32, **settings):
    words = tokenizers.models.WordLevel({str(n): n for n in range(VOCABULARY)}, unk_token="3")
    splitter = tokenizers.Tokenizer(words)
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter, pad_token="0", eos_token="2"
    )
    columns, own = TRAINERS[name]
    common = dict(max_steps=2, per_device_train_batch_size=4, learning_rate=0.05, optim="sgd")
    common |= dict(use_cpu=True, bf16=False, gradient_checkpointing=False, logging_steps=1)
    common |= dict(save_strategy="no", report_to=[], disable_tqdm=True)
    # Some trainers load their reference model from the model's folder.
    build("llama", vocab_size=VOCABULARY, num_hidden_layers=1).save_pretrained(folder)
    return getattr(trl, f"{name}Trainer")(
        transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=dtype),
        args=getattr(trl, f"{name}Config")(folder, **common | own | settings),
        train_dataset=datasets.Dataset.from_dict(dict(prompt=PROMPTS, **columns)),
        processing_class=tokenizer,
        peft_config=peft.LoraConfig(target_modules=["q_proj", "up_proj"]) if lora else None,
        **(dict(reward_funcs=reward) if own is ONLINE else {}),
    )


class Passes(TorchDispatchMode):
    """Counts the operators that read a row of logits, matrix products aside."""

    def __init__(self):
        super().__init__()
        self.ours, self.eager, self.is_paused = Counter(), Counter(), False

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        name = func.overloadpacket.__name__
        shapes = [x.shape for x in tree_leaves(args) if isinstance(x, torch.Tensor)]
        is_wide = any(len(shape) > 1 and shape[-1] == VOCABULARY for shape in shapes)
        reads_nothing = func.is_view or "view" in name or name == "new_empty"
        if is_wide and not (self.is_paused or reads_nothing or "mm" in name):
            (self.ours if func.namespace == "ascend" else self.eager)[name] += 1
        return func(*args, **(kwargs or {}))


def train(trainer):
    """The logged metrics, the change of each weight, and the passes outside sampling."""
    passes, generate = Passes(), trainer.model.generate

    def unwatched(*args, **kwargs):
        passes.is_paused = True
        tokens = generate(*args, **kwargs)
        passes.is_paused = False
        return tokens

    trainer.model.generate = unwatched
    weights = {name: p for name, p in trainer.model.named_parameters() if "lora_A" not in name}
    before = copy.deepcopy(weights)
    with passes:
        trainer.train()
    metrics = [
        {key: x for key, x in step.items() if "time" not in key and "per_second" not in key}
        for step in trainer.state.log_history[:-1]
    ]
    return metrics, {name: (p - before[name]).detach() for name, p in weights.items()}, passes


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *[(name, {}) for name in TRAINERS],
        ("SFT", dict(lora=True, gradient_checkpointing=True, loss_type="dft")),
        ("DPO", dict(lora=True)),
        ("GRPO", dict(cast_lm_head_to_fp32=True, bf16=True, dtype=torch.bfloat16, max_steps=1)),
    ],
)
def test_metrics_and_updates_are_trls(name, settings, tmp_path):
    trainer = make(name, tmp_path, **settings)
    report = ascend_kernels.patch(trainer, kinds="loss")
    metrics, updates, passes = train(trainer)
    # It is made and trained after `patch`, which must not reach it.
    expected, expected_updates, plain = train(make(name, tmp_path, **settings))

    heads = {path for path, text in report.changed.items() if "TRL's head" in text}
    has_reference = name != "SFT" and "lora" not in settings
    assert heads == {"model.base_model.model" if "lora" in settings else "model"} | (
        {"ref_model"} if has_reference else set()
    )
    assert report.left == {}
    assert passes.ours and not passes.eager
    assert plain.eager and not plain.ours
    assert len(expected) == trainer.args.max_steps and "entropy" in expected[0]
    precision = 1e-2 if "bf16" in settings else 1e-4
    assert metrics == [pytest.approx(step, rel=precision, abs=1e-5) for step in expected]
    assert any(update.any() for update in expected_updates.values())
    if "bf16" not in settings:
        assert worst_error(updates, expected_updates) < 1e-3


def test_the_reference_model_rounds_as_the_model_does(tmp_path):
    settings = dict(dtype=torch.bfloat16, use_weighting=False, max_steps=1)
    trainer = make("DPO", tmp_path, model_init_kwargs=dict(dtype=torch.bfloat16), **settings)
    report = ascend_kernels.patch(trainer)
    assert {"model.model.norm", "ref_model.model.norm"} <= report.changed.keys()
    assert trainer.train().training_loss == pytest.approx(math.log(2), abs=1e-6)
    report.undo()
    assert "rms_norm" not in report.source("ref_model.model.norm")


def test_patching_the_model_after_a_first_training(tmp_path):
    trainer = make("SFT", tmp_path, bf16=True, max_steps=1)
    before = train(trainer)[2]
    ascend_kernels.patch(trainer.model)
    after = train(trainer)[2]
    assert "exp" in before.eager and not before.ours
    # A CPU that multiplies bfloat16 slowly has our products widen their tiles.
    assert after.ours and after.eager.keys() <= {"_to_copy", "copy_", "new_empty", "new_zeros"}


def test_what_is_out_of_reach_is_reported(tmp_path):
    trainer = make("SFT", tmp_path, label_smoothing_factor=0.1)
    assert "builds all the logits" in ascend_kernels.patch(trainer).left["label_smoother"]
    del trainer.model.forward
    assert "no forward that we know" in ascend_kernels.patch(trainer).left["model"]
