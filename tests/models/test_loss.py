"""What may lie between a head and its loss, and what may not. This file needs no model library."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

import ascend_kernels
from models import language
from models.audit import audit_loss, trained, worst_error

HEAD = "logits = self.lm_head(hidden)\n"
FLAT = "logits.view(-1, self.vocab), labels.view(-1)"
LOSS = f"if labels is not None:\n    loss = F.cross_entropy({FLAT})\n"
SHIFTED = """
shifted = logits.float()[..., :-1, :].contiguous()
criterion = nn.CrossEntropyLoss(reduction="{}")
loss = criterion(shifted.view(-1, shifted.size(-1)), labels[:, 1:].reshape(-1))
"""
CAPPED = f"{HEAD}logits = self.cap * torch.tanh(logits * self.scale / self.cap)\n{LOSS}"
Z_LOSS = "if self.z > 0:\n    loss = loss + self.z * logits.logsumexp(-1).square().mean()"
FUSED = {
    "plain": HEAD + LOSS,
    "capped": CAPPED,
    "scaled after a cap": f"{HEAD}logits = logits.tanh() * 4\nlogits = logits / self.scale\n{LOSS}",
    "biased": f"logits = self.lm_head(hidden) + self.bias\n{LOSS}",
    "shifted": HEAD + SHIFTED.format("sum"),
    "for each token": HEAD + SHIFTED.format("none"),
    "unpadded": f"{HEAD}logits = logits[..., :20]\n" + SHIFTED.format("mean"),
    "masked": f"{HEAD}kept = tokens[:, 1:] > 6\n"
    "loss = F.cross_entropy(logits[:, :-1][kept], labels[:, 1:][kept], label_smoothing=0.2)",
    "a stored criterion": f"{HEAD}labels = labels.clamp(min=5)\nloss = self.criterion({FLAT})",
    "an idle z-loss": HEAD + LOSS + Z_LOSS,
}
KEPT = {
    "other code reads them": f"{HEAD}{LOSS}loss = loss + logits.square().mean()",
    "other code runs between": f"{HEAD}self.lm_head.bias.data.clamp_(-9, 9)\n{LOSS}",
    "by steps that we know": f"{HEAD}logits = logits.sigmoid()\n{LOSS}",
    "a tensor scales them": f"{HEAD}logits = logits * self.bias\n{LOSS}",
    "more than one form": f"raw = self.lm_head(hidden)\nlogits = raw * 2\n{LOSS}"
    "return dict(loss=loss, logits=logits, raw=raw)",
    "several losses": f"{HEAD}{LOSS}loss = loss + F.cross_entropy({FLAT}, reduction='sum')",
}
LEFT = {
    "not a cross-entropy": f"{HEAD}loss = F.cross_entropy({FLAT}, weight=self.bias[0].abs())",
    "overwrites the logits": f"{HEAD}{LOSS}logits[..., 0] = 0",
    "it overwrites": f"{HEAD}{LOSS}logits[0].data.div_(2)",
    "logits after the loss": f"{HEAD}{LOSS}logits.detach().view(-1).div_(2)",
}
# Only the call shows that our operators cannot express these steps, so they run as written.
WRITTEN_OUT = {
    "a tensor for an option": f"{HEAD}amount = self.bias[0, 0].sigmoid()\n"
    f"loss = F.cross_entropy({FLAT}, label_smoothing=amount)",
    "two caps": f"{HEAD}logits = logits.tanh().tanh()\n{LOSS}",
    "a bias after a scale": f"{HEAD}logits = logits * 2 + self.bias\n{LOSS}",
    "a negative scale": f"{HEAD}logits = logits.tanh() * -2\n{LOSS}",
    "the last columns": f"{HEAD}logits = logits[..., 2:]\n" + SHIFTED.format("mean"),
    "a row twice": f"{HEAD}rows = [0, 0]\nlogits = logits[rows]\n{LOSS}",
    "classes on axis 1": f"{HEAD}loss = F.cross_entropy(logits, torch.ones(2, 23).long())",
    "soft labels": f"{HEAD}loss = F.cross_entropy(logits.view(14, -1), torch.ones(14, 23) / 23)",
    "a write after a slice": f"{HEAD}first = logits[:, :1].contiguous()\nlogits[..., 3] = 9\n"
    "loss = F.cross_entropy(first.view(2, -1), tokens[:, 0])",
}


def audited(model, **options):
    return audit_loss(model, language.inputs(), include=True, **options)


@pytest.fixture
def model(tmp_path):
    return language.build(tmp_path, CAPPED)


@pytest.mark.parametrize("name", FUSED)
@pytest.mark.parametrize(("dtype", "bound"), [(torch.float32, 3e-5), (torch.bfloat16, 4e-2)])
def test_each_form_is_fused_with_and_without_its_head(tmp_path, name, dtype, bound):
    model = language.build(tmp_path, FUSED[name]).to(dtype)
    assert audited(copy.deepcopy(model), bound=bound)[1] == "cross_entropy"
    assert audited(model, bound=bound, keep_logits=False)[1] == "linear_cross_entropy"


@pytest.mark.parametrize("reason", KEPT)
def test_logits_that_are_needed_are_kept(tmp_path, reason):
    report, ran = audited(language.build(tmp_path, KEPT[reason]), keep_logits=False)
    assert ran == "cross_entropy" and reason in report.left[""]


@pytest.mark.parametrize("reason", LEFT)
def test_another_loss_is_left(tmp_path, reason):
    report, ran = audited(language.build(tmp_path, LEFT[reason]), keep_logits=False)
    assert ran is None and reason in report.left[""]


def assert_plain_answer(model, change=lambda model: None, has_logits=True):
    """`change` comes after `patch`."""
    plain = copy.deepcopy(model)
    ascend_kernels.patch(model, include=True, keep_logits=False)
    for each in (plain, model):
        change(each)
    (expected, plain_logits), (actual, logits) = [
        trained(each, language.inputs()) for each in (plain, model)
    ]
    assert worst_error(actual, expected) < 3e-5
    assert torch.equal(logits, plain_logits) if has_logits else logits is None


@pytest.mark.parametrize("name", WRITTEN_OUT)
def test_other_steps_give_the_plain_answer(tmp_path, name):
    assert_plain_answer(language.build(tmp_path, WRITTEN_OUT[name]))


def test_a_z_loss_that_is_switched_on_later_keeps_the_logits(tmp_path):
    model = language.build(tmp_path, FUSED["an idle z-loss"])
    assert_plain_answer(model, lambda model: setattr(model, "z", 0.3))


class Doubling(nn.Linear):
    def forward(self, x):
        return 2 * super().forward(x)


class Packed(torch.Tensor):
    """As a quantised weight does, it gives `F.linear` a meaning of its own."""

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunctionSubclass():
            result = function(*args, **(kwargs or {}))
        return 2 * result if function is F.linear else result


def quantise(head):
    weight = head.weight.detach().as_subclass(Packed)
    del head.weight
    head.weight = weight


HEADS = {
    "a hook": lambda head: head.register_forward_hook(lambda _, args, y: 2 * y),
    "a pre-hook": lambda head: head.register_forward_pre_hook(lambda _, args: 2 * args[0]),
    "a backward hook": lambda head: head.register_full_backward_hook(lambda _, g, __: (2 * g[0],)),
    "a forward": lambda head: setattr(head, "forward", lambda x: F.linear(2 * x, head.weight)),
    "a subclass": lambda head: setattr(head, "__class__", Doubling),
    "a parametrisation": nn.utils.parametrizations.weight_norm,
    "a quantised weight": quantise,
}


@pytest.mark.parametrize("name", HEADS)
def test_a_head_that_is_more_than_a_product_is_called(model, name):
    assert_plain_answer(copy.deepcopy(model), lambda model: HEADS[name](model.lm_head))
    HEADS[name](model.lm_head)
    report, ran = audited(model, keep_logits=False)
    assert ran == "cross_entropy" and "because lm_head" in report.left[""]


def test_a_replaced_cross_entropy_gets_the_logits_of_one_call(model, monkeypatch):
    def replace(_):
        monkeypatch.setattr(F, "cross_entropy", lambda logits, target: logits.square().mean())

    assert_plain_answer(model, replace)


def test_only_training_with_labels_does_without_logits(model):
    inputs = language.inputs()
    expected = model(**inputs)
    ascend_kernels.patch(model, include=True, keep_logits=False)
    assert model(**inputs)["logits"] is None
    assert torch.equal(model(inputs["tokens"])["logits"], expected["logits"])
    torch.testing.assert_close(model.eval()(**inputs), expected)


def test_kept_logits_have_the_gradient_of_the_loss(tmp_path):
    model = language.build(tmp_path, f"{HEAD}logits = logits.float()\n{LOSS}").bfloat16()

    def gradient():
        output = model(**language.inputs())
        return torch.autograd.grad(output["loss"], output["logits"])

    expected = gradient()
    assert ascend_kernels.patch(model, include=True).changed
    torch.testing.assert_close(gradient(), expected)


class Large(TorchDispatchMode):
    """Keeps each tensor that is about as large as the logits."""

    def __init__(self):
        super().__init__()
        self.found = {}

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        x = func(*args, **(kwargs or {}))
        if isinstance(x, torch.Tensor) and x.numel() >= 12 * language.VOCABULARY:
            self.found[x.untyped_storage().data_ptr()] = x
        return x


def test_a_shifted_loss_makes_only_the_logits_and_their_gradient(tmp_path):
    model = language.build(tmp_path, FUSED["shifted"]).bfloat16()
    ascend_kernels.patch(model, include=True)
    with Large() as large:
        model(**language.inputs())["loss"].backward()
    assert [x.dtype for x in large.found.values()] == [torch.bfloat16] * 2


@pytest.mark.parametrize("name", ["capped", "biased"])
@pytest.mark.parametrize("keep_logits", [True, False])
def test_autocast(tmp_path, name, keep_logits):
    with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
        assert audited(language.build(tmp_path, FUSED[name]), bound=4e-2, keep_logits=keep_logits)[
            1
        ]


@pytest.mark.parametrize(("name", "keep_logits"), [("shifted", True), ("capped", False)])
def test_it_compiles_whole_and_notices_a_later_forward(tmp_path, name, keep_logits):
    model = language.build(tmp_path, FUSED[name])
    plain = copy.deepcopy(model)
    ascend_kernels.patch(model, include=True, keep_logits=keep_logits)
    compiled = torch.compile(model, backend="aot_eager", fullgraph=True)
    for has_logits in (keep_logits, True):
        actual, logits = trained(compiled, language.inputs())
        actual = {name.removeprefix("_orig_mod."): x for name, x in actual.items()}
        assert worst_error(actual, trained(plain, language.inputs())[0]) < 3e-5
        assert (logits is not None) is has_logits
        for each in (plain, model):
            HEADS["a forward"](each.lm_head)


def test_the_last_call_decides_about_the_logits(model):
    def has_logits():
        return model(**language.inputs())["logits"] is not None

    for options, expected in (
        ({}, True),
        ({"keep_logits": False}, False),
        ({"kinds": "norm"}, False),
        ({}, True),
        ({"keep_logits": False}, False),
    ):
        report = ascend_kernels.patch(model, include=True, **options)
        assert has_logits() is expected
    assert ascend_kernels.patch(model, keep_logits=False).left == {"": "already patched"}
    inner = model.forward
    model.forward = lambda **inputs: inner(**inputs)
    assert not has_logits()
    ascend_kernels.patch(model)
    assert has_logits()
    report.undo()
    assert has_logits()


def test_bad_options(model):
    with pytest.raises(TypeError, match="keep_logits must be a bool, got 0"):
        ascend_kernels.patch(model, keep_logits=0)
    with pytest.raises(ValueError, match="keep_logits=False needs the kind 'loss'"):
        ascend_kernels.patch(model, kinds="norm", keep_logits=False)
    with pytest.raises(ValueError, match="kinds must be among"):
        ascend_kernels.patch(model, kinds="head")


def test_a_counter_sees_the_head_that_runs_without_it(model):
    plain = copy.deepcopy(model)
    ascend_kernels.patch(model, include=True, keep_logits=False)
    with FlopCounterMode(display=False) as counter:
        found = model.train()(**language.inputs())
    assert found["logits"] is None and counter.get_total_flops() > 0
    torch.testing.assert_close(found["loss"], plain(**language.inputs())["loss"])
