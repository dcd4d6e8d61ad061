"""Answers a batch of requests, each with its own seed and options, and then each one alone.

    python examples/sample_requests.py [--simulate 910B]

It fails unless every text is the same both ways. It downloads SmolLM2 (270 MB).
"""

import argparse
import contextlib
from dataclasses import dataclass
from typing import Any

import torch
import transformers

import ascend_kernels

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Request:
    prompt: str
    seed: int
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0


REQUESTS = [
    Request("Once upon a time", seed=1, temperature=0.8, top_k=50),
    Request("Once upon a time", seed=2, top_p=0.9),
    Request("The three largest cities of Japan are", seed=3, temperature=0.0),
    Request("A good name for a bakery is", seed=2**64 - 1, temperature=1.3, min_p=0.1),
    Request("My dear friend,", seed=5),
]


def answer(model: Any, tokenizer: Any, requests: list[Request], tokens: int) -> list[str]:
    options = {
        name: torch.tensor([getattr(request, name) for request in requests])
        for name in ("temperature", "top_k", "top_p", "min_p")
    }
    generators = ascend_kernels.RowGenerators([request.seed for request in requests])
    inputs = tokenizer([request.prompt for request in requests], return_tensors="pt", padding=True)
    ids = ascend_kernels.generate(
        model, **inputs, max_new_tokens=tokens, do_sample=True, generator=generators, **options
    )
    return list(tokenizer.batch_decode(ids, skip_special_tokens=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulate", metavar="CHIP", help="run the Ascend C kernel on this chip")
    parser.add_argument("--tokens", type=int, default=20, help="new tokens for each request")
    arguments = parser.parse_args()
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL, padding_side="left")
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL).float()

    chip = arguments.simulate
    with ascend_kernels.simulate(chip) if chip else contextlib.nullcontext() as run:
        texts = answer(model, tokenizer, REQUESTS, arguments.tokens)
        if run is not None:
            print(f"The batch's sampling takes {run.sustained_us:.0f} modelled µs in all.")
        for request, text in zip(REQUESTS, texts, strict=True):
            print(f"{request}\n  {text!r}")
            (alone,) = answer(model, tokenizer, [request], arguments.tokens)
            if alone != text:
                raise SystemExit(f"Alone, it gave {alone!r}")
    print("Each request gives the same text alone.")


if __name__ == "__main__":
    main()
