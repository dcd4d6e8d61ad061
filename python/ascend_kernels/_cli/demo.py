"""Train a small language model on each backend, compare them, and sample some text."""

from __future__ import annotations

import re
import textwrap
from dataclasses import dataclass
from pydoc_data.topics import topics

import torch
from tabulate import tabulate
from torch import Tensor
from tqdm import tqdm

import ascend_kernels

from . import machine
from .demo_costs import Call, print_costs
from .demo_model import CONTEXT, OURS, PLAIN, LanguageModel, Operators

STEPS = 300
_BATCH = 16
_LEARNING_RATE = 3e-3
_PROMPT = "The value of "
_SAMPLE_LENGTH = 160
# The backends round differently, and each step of training magnifies that a little.
_TOLERANCE = 1e-3
_LABELS = {
    "npu": "Ascend C kernels, NPU",
    "simulator": "Ascend C kernels, simulator",
    "cpu": "fused CPU kernels",
}
_REFERENCE = "plain PyTorch"


@dataclass(frozen=True)
class _Training:
    model: LanguageModel
    losses: Tensor


def _encode(text: str) -> Tensor:
    return torch.tensor(list(text.encode("ascii", "ignore")))


def _gradients(operators: Operators, batch: Tensor) -> Call:
    """One forward and backward pass of a new model, as something to measure."""
    model = LanguageModel(operators).to(batch.device)
    return lambda: torch.autograd.grad(model.loss(batch), list(model.parameters()))


def _train(label: str, operators: Operators, device: str, batches: Tensor) -> _Training:
    torch.manual_seed(0)
    model = LanguageModel(operators).to(device)
    # With the default eps, Adam turns rounding in tiny gradients into full steps, and runs diverge.
    optimizer = torch.optim.AdamW(model.parameters(), lr=_LEARNING_RATE, eps=1e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.1, len(batches))
    losses = []
    # None turns the bar off where it would not go to a terminal.
    progress = tqdm(batches.to(device), desc=f"{label:28}", unit="step", disable=None)
    for batch in progress:
        loss = model.loss(batch)
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
        losses.append(loss.item())
        progress.set_postfix(loss=f"{losses[-1]:.3f}", refresh=False)
    return _Training(model, torch.tensor(losses))


@torch.no_grad()
def _sample(model: LanguageModel, device: str) -> str:
    generator = ascend_kernels.PhiloxGenerator(0)
    text = _encode(_PROMPT).to(device)
    for _ in range(_SAMPLE_LENGTH):
        logits = model.head(model(text[None, -CONTEXT:])[:, -1])
        token = ascend_kernels.sample(logits, temperature=0.7, top_p=0.9, generator=generator)
        text = torch.cat([text, token])
    return "".join(c if c.isprintable() else " " for c in map(chr, text.tolist()))


def _compare(trainings: dict[str, _Training]) -> list[str]:
    """Prints the losses side by side, and returns what is wrong with them."""
    reference = trainings[_REFERENCE].losses
    shown = sorted({third * (len(reference) - 1) // 3 for third in range(4)})
    rows, problems = [], []
    for label, training in trainings.items():
        difference = (training.losses - reference).abs().max().item()
        rows.append([label, *training.losses[shown].tolist(), difference])
        if not difference <= _TOLERANCE:
            problems.append(f"{label}: the loss is {difference:.2g} away from {_REFERENCE}'s")
        if len(reference) > 1 and not training.losses[-1] < training.losses[0]:
            problems.append(f"{label}: the loss did not fall")
    headers = ["loss at step", *(str(step + 1) for step in shown), f"most from {_REFERENCE}"]
    print("", tabulate(rows, headers, floatfmt=["", *[".5f"] * len(shown), ".1e"]), sep="\n")
    return problems


def run(steps: int) -> int:
    # Words alone: the pages' rules and tables are so predictable that sampling gets stuck in them.
    text = _encode(" ".join(re.findall(r"[A-Za-z]+[,.]?", " ".join(topics.values()))))
    starts = torch.randint(
        len(text) - CONTEXT, (steps, _BATCH, 1), generator=torch.Generator().manual_seed(0)
    )
    batches = text[starts + torch.arange(CONTEXT + 1)]
    print(f"Training on {len(text):,} characters of Python's documentation, from one seed.")
    print(f"The model uses {', '.join(Operators._fields)}.")
    if absent := machine.why_absent(machine.SIMULATOR):
        print(f"No simulator: {absent}")

    targets = machine.targets()
    labels = [_LABELS.get(t.backend()[0], f"torch formulas, {t.name}") for t in targets]
    trainings, modelled = {}, None
    for target, label in zip(targets, labels, strict=True):
        with target.select() as simulation:
            trainings[label] = _train(label, OURS, target.device, batches)
        modelled = modelled or simulation
    trainings[_REFERENCE] = _train(_REFERENCE, PLAIN, "cpu", batches)

    if problems := _compare(trainings):
        print("\nFAILED:", *problems, sep="\n  ")
        return 1
    print(f"At every step the {len(trainings)} trainings agree within {_TOLERANCE:g}.")
    if modelled:
        print(f"\n{modelled}")
    for target in targets:
        if target is not machine.SIMULATOR:
            batch = batches[0].to(target.device)
            with target.select():
                print_costs(target.device, (_gradients(OURS, batch), _gradients(PLAIN, batch)))
    with targets[0].select():
        sample = _sample(trainings[labels[0]].model, targets[0].device)
    print(f"\nText from `sample` ({labels[0]}):")
    print(textwrap.fill(sample, 88, initial_indent="  ", subsequent_indent="  "))
    return 0
