"""Fine-tunes Flan-T5 for a few steps, as loaded and patched, and compares time and memory.

pip install transformers
python examples/finetune_flan_t5.py
"""

import argparse
import copy
import statistics
import time
from pydoc_data.topics import topics
from typing import Any

import torch
from tabulate import tabulate
from torch import Tensor, nn
from tqdm import trange
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import ascend_kernels

BATCH, TOKENS = 4, 128


def make_batch(tokenizer: Any, device: str) -> dict[str, Tensor]:
    """The task: given a page of Python's documentation, say which topic it is."""
    names = sorted(topics)[:BATCH]
    pages = [f"Name the topic: {topics[name]}" for name in names]
    options = {"padding": True, "truncation": True, "max_length": TOKENS, "return_tensors": "pt"}
    labels = tokenizer(names, **options).input_ids
    labels[labels == tokenizer.pad_token_id] = -100
    return {**tokenizer(pages, **options).to(device), "labels": labels.to(device)}


def activation_mib(model: nn.Module, batch: dict[str, Tensor]) -> float:
    """The memory that a forward pass keeps for backward, weights aside."""
    kept = {}

    def note(tensor: Tensor) -> Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model(**batch)
    for weight in model.parameters():
        kept.pop(weight.untyped_storage().data_ptr(), None)
    return sum(kept.values()) / 2**20


class Training:
    def __init__(self, model: nn.Module) -> None:
        self.model = model.train()
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
        self.losses: list[float] = []
        self.seconds: list[float] = []

    def step(self, batch: dict[str, Tensor]) -> None:
        torch.manual_seed(len(self.losses))  # The same dropout for both models.
        start = time.perf_counter()
        loss = self.model(**batch).loss
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.losses.append(loss.item())  # This waits for the device.
        self.seconds.append(time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description="Fine-tune Flan-T5, as loaded and patched.")
    parser.add_argument("model", nargs="?", default="google/flan-t5-small", help="name or folder")
    name = parser.parse_args().model
    npu = getattr(torch, "npu", None)
    device = "npu" if npu is not None and npu.is_available() else "cpu"

    batch = make_batch(AutoTokenizer.from_pretrained(name), device)
    loaded = AutoModelForSeq2SeqLM.from_pretrained(name).to(device)
    patched = copy.deepcopy(loaded)
    print(ascend_kernels.patch(patched))

    trainings = {"as loaded": Training(loaded), "patched": Training(patched)}
    for _ in trange(8, desc="Fine-tuning", disable=None):
        for training in trainings.values():  # In turn, so that a busy spell slows both alike.
            training.step(batch)

    rows = [
        (
            label,
            t.losses[0],
            t.losses[-1],
            statistics.median(t.seconds),
            activation_mib(t.model, batch),
        )
        for label, t in trainings.items()
    ]
    print(f"Measured on {device} (threads: {torch.get_num_threads()}), {BATCH} x {TOKENS} tokens:")
    headers = ["", "first loss", "last loss", "step, s", "activations, MiB"]
    print(tabulate(rows, headers, floatfmt=["", ".4f", ".4f", ".3f", ".0f"]))


if __name__ == "__main__":
    main()
