"""Holds a patched model to the plain one, and its report to what runs."""

import re

import torch
from torch.utils._pytree import tree_leaves

import ascend_kernels
from ascend_kernels.testing import records
from models.watch import Watch

_PUBLIC = [name for name, record in records().items() if record.public]
OPERATORS = re.compile(rf"\b(?:{'|'.join(_PUBLIC)})\b")
FLOAT32_ERROR = 3e-5


def _output(model, inputs):
    torch.manual_seed(2)  # so that dropout repeats
    output = model(**inputs)
    if type(output) in (tuple, list):  # A denoiser may give video and audio, or one for each block.
        tensors = [x for x in tree_leaves(output) if isinstance(x, torch.Tensor)]
        return torch.cat([x.flatten() for x in tensors])
    return output if isinstance(output, torch.Tensor) else getattr(output, "logits", output[0])


def results(model, inputs, watch=None):
    """The output, every gradient, and the output without gradients, which takes a shorter way."""
    model.zero_grad()
    with torch.no_grad():
        inference = _output(model, inputs)
    with watch or torch.enable_grad():
        output = _output(model, inputs)
    direction = torch.randn(output.shape, generator=torch.Generator().manual_seed(3))
    (output * direction).sum().backward()
    gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    return {"output": output.detach(), "inference": inference, **gradients}


def worst_error(actual, expected):
    """The largest difference in any tensor, over that tensor's largest value.

    A gradient that is zero but for rounding, as a key's bias has, is held to the others' scale.
    """
    assert {k: v.dtype for k, v in actual.items()} == {k: v.dtype for k, v in expected.items()}
    sizes = {name: x.abs().max().double() for name, x in expected.items() if x.numel()}
    floor = 1e-2 * torch.stack(list(sizes.values())).median() + 1e-30
    errors = [
        (actual[k] - expected[k]).abs().max() / size.clamp(floor) for k, size in sizes.items()
    ]
    return torch.stack(errors).max().item()


def trained(model, inputs, watch=None):
    """A call with labels: its loss and every gradient, and apart from those its logits."""
    model.zero_grad()
    torch.manual_seed(2)
    with watch or torch.enable_grad():
        output = model(**inputs)
    (output["loss"] * 3).sum().backward()
    gradients = {name: p.grad for name, p in model.named_parameters() if p.grad is not None}
    return {"loss": output["loss"].detach(), **gradients}, output.get("logits")


def audit_loss(model, inputs, before=None, bound=FLOAT32_ERROR, **options):
    """Patches the loss alone. Returns the report, and the operator that the loss ran, if any."""
    expected, plain_logits = before or trained(model, inputs)
    report, watch = ascend_kernels.patch(model, kinds="loss", **options), Watch(model)
    actual, logits = trained(model, inputs, watch)
    error = worst_error(actual, expected)
    assert error < bound, f"patched and plain differ by {error}"
    ran = {(name, operator) for name, calls in watch.ours.items() for operator in calls}
    operator = next((operator for _, operator in ran), None)
    if operator == "linear_cross_entropy":
        assert logits is None
    else:
        assert logits.dtype == plain_logits.dtype and torch.equal(logits, plain_logits)
    for name, called in ran:
        promised = re.findall(r"\w*cross_entropy", report.changed.get(name, ""))
        assert [called] == promised[-1:], f"{name} ran {called}, but the report has {promised}"
        is_kept = called == "cross_entropy" and not options.get("keep_logits", True)
        assert is_kept == ("logits are kept" in report.left.get(name, "")), report
    for name in [name for name, kinds in watch.eager.items() if "loss" in kinds]:
        assert name in report.left, f"{name} ran PyTorch's loss, and is not in report.left"
    assert ran or report.left, f"no loss of ours ran, and nothing was left: {report}"
    return report, operator


def audit(model, inputs, before=None, bound=FLOAT32_ERROR, excused=(), **options):
    """Patches `model`. Returns the report, and what the patched model ran.

    In the `excused` modules, the watch is known to mistake something else for one of our kinds.
    """
    before = before or results(model, inputs)
    report, watch = ascend_kernels.patch(model, **options), Watch(model)
    error = worst_error(results(model, inputs, watch), before)
    assert error < bound, f"patched and plain differ by {error}"
    for name in watch.ran | set(watch.ours):
        entry = report.changed.get(name, "")
        promised, called = set(OPERATORS.findall(entry)), set(watch.ours.get(name, ()))
        if "rms_norm" in promised and "add_rms_norm" in called:
            called = called - {"add_rms_norm"} | {"rms_norm"}
        assert called <= promised, f"{name} ran {called}, but the report has {entry!r}"
        for part in filter(None, entry.split("; ")):
            ran = called & set(OPERATORS.findall(part))
            assert ran or ", if " in part, f"{name} did not run {part}"
    named = {*report.left, *excused}
    unnamed = {name: kinds for name, kinds in watch.eager.items() if name not in named}
    assert not unnamed, f"neither taken nor in report.left: {unnamed}"
    return report, watch
