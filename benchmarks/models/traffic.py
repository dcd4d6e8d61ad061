"""The bytes that denoisers and gpt-oss move outside matrix products and attention."""

from __future__ import annotations

import argparse
import copy
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import torch
from diffusers.models.normalization import RMSNorm
from torch._subclasses import FakeTensorMode
from transformers import PreTrainedConfig

import ascend_kernels

from ..modelled.pages import DOCS, fill, markdown
from . import denoisers, fakes
from .sites import Site, Sites

TOKENS = 4096
_GIB = 2**30
_GATING, _EAGER_ATTENTION = "_apply_gate", "eager_attention_forward"
Moved = Counter[tuple[Site, str]]


def denoising(denoiser: denoisers.Denoiser, patched: bool, **sizes: int) -> Moved:
    model = denoiser.without_weights(**sizes)
    if patched:
        ascend_kernels.patch(model)
    with FakeTensorMode(), torch.no_grad():
        fakes.give_weights(model)
        for norm in model.modules():
            # On an NPU this class calls `npu_rms_norm`, which moves the same bytes as ours.
            if type(norm) is RMSNorm and not patched:
                norm.forward = partial(ascend_kernels.rms_norm, weight=norm.weight)
        given = denoiser.inputs(model.config)
        with Sites() as sites:
            model(**given)
    return sites.moved


def training(config: PreTrainedConfig, patched: bool, layers: int) -> Moved:
    config = copy.deepcopy(config)
    config.num_hidden_layers, config.layer_types = layers, config.layer_types[:layers]
    model = fakes.without_weights(config).train()
    if patched:
        ascend_kernels.patch(model)
    with FakeTensorMode():
        fakes.give_weights(model)
        given = fakes.training_inputs(TOKENS)
        with Sites() as sites:
            model(**given).loss.backward()
    kept = [key for key in sites.moved if _EAGER_ATTENTION not in key[0].functions]
    return Counter({key: sites.moved[key] for key in kept})


def gating(moved: Moved) -> int:
    return sum(n for (site, _), n in moved.items() if _GATING in site.functions)


class Case(NamedTuple):
    """`run(patched, **depths)` counts a step. `depths` has the length of each stack of layers."""

    title: str
    run: Callable[..., Moved]
    depths: Mapping[str, int]

    def count(self, *, patched: bool) -> Moved:
        """Each layer of a stack moves what its second does, so two of them are enough to run."""
        ones = dict.fromkeys(self.depths, 1)
        shallow = self.run(patched, **ones)
        total = shallow.copy()
        for name, depth in self.depths.items():
            layer = self.run(patched, **ones | {name: 2}) - shallow
            total.update({key: (depth - 1) * n for key, n in layer.items()})
        return total


def _denoising(title: str, denoiser: denoisers.Denoiser) -> Case:
    depths = {name: size for name, size in denoiser.sizes.items() if name.endswith("_layers")}
    return Case(title, partial(denoising, denoiser), depths)


CASES = {
    "wan": _denoising("Wan 2.1 1.3B, denoising", denoisers.WAN_1_3B),
    "wan-each-token": _denoising(
        "Wan 2.1 1.3B, with a timestep for each token", denoisers.WAN_1_3B_EACH_TOKEN
    ),
    "flux": _denoising("Flux.1-dev, denoising", denoisers.FLUX_DEV),
    "qwen-image": _denoising("Qwen-Image, denoising", denoisers.QWEN_IMAGE),
    "gpt-oss": Case(
        "gpt-oss-20b, training",
        partial(training, fakes.GPT_OSS_20B),
        {"layers": fakes.GPT_OSS_20B.num_hidden_layers},
    ),
}


def _row(title: str, plain: int, patched: int) -> list[str]:
    return [title, f"{plain / _GIB:.1f}", f"{patched / _GIB:.1f}", f"{patched / plain:.3f}"]


def _remains(title: str, moved: Moved) -> str:
    lines: Counter[tuple[str, str]] = Counter()
    for (site, operator), n in moved.items():
        lines[site.line, operator] += n
    rows = [[*key, f"{n / _GIB:.2f}"] for key, n in lines.most_common() if n >= _GIB / 200]
    return markdown(rows, f"{title}: after `patch`", "Operator", "GiB")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.models.traffic", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", choices=CASES, nargs="+", default=CASES, help="these models")
    choice.add_argument("--write-docs", action="store_true", help="update the manual's table")
    parser.add_argument("--remains", action="store_true", help="list what `patch` leaves, by line")
    arguments = parser.parse_args()
    rows = []
    for case in map(CASES.__getitem__, arguments.only):
        plain, patched = case.count(patched=False), case.count(patched=True)
        rows.append(_row(case.title, plain.total(), patched.total()))
        if gating(plain):
            rows.append(_row("Its clamped gating alone", gating(plain), gating(patched)))
        if arguments.remains:
            print(_remains(case.title, patched), end="\n\n", flush=True)
    headers = "GiB outside products and attention", "Plain", "`patch`", "Ratio"
    print(table := markdown(rows, *headers))
    if arguments.write_docs:
        fill(DOCS / "whole-step.md", {"traffic": table})


if __name__ == "__main__":
    main()
