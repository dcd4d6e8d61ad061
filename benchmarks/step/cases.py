"""The rows of the tables. A new model needs a config and a line in STEPS."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..models.denoisers import WAN_1_3B, WAN_1_3B_480P
from ..models.fakes import GPT_OSS_20B, QWEN3_06B, QWEN3_8B
from ..training.counts import TOKENS
from . import gpt_oss, vendor, wan
from .steps import Decoding, Step, Training, Way, patched

_LARGE_SFT = Training(QWEN3_8B, TOKENS, trl=True, checkpoints=True)
_SMALL_SFT = replace(_LARGE_SFT, config=QWEN3_06B)
_SMALL = Training(QWEN3_06B, TOKENS)
_WAN = wan.Denoising(WAN_1_3B)
_GPT_OSS = gpt_oss.Training(GPT_OSS_20B, TOKENS)

STEPS: dict[str, Step] = {
    "Qwen3-8B, TRL's SFT, checkpointing": _LARGE_SFT,
    "Qwen3-0.6B, TRL's SFT, checkpointing": _SMALL_SFT,
    "Qwen3-0.6B, Transformers' loss, no checkpointing": _SMALL,
    "Qwen3-8B, decoding 32 sequences of 1024": Decoding(QWEN3_8B, batch=32, cached=1024),
    "Wan 2.1 1.3B, denoising 4096 tokens": _WAN,
    "gpt-oss-20b, checkpointing, torch_npu's attention": _GPT_OSS,
}

_with_loss = partial(vendor.fused, loss=True)
_at_best = partial(vendor.fused, loss=True, merged=True)
_without_logits = partial(patched, keep_logits=False)
_on_old_cann = partial(patched, old_cann=True)
_LONG_SFT = replace(_SMALL_SFT, tokens=2 * TOKENS)
_LONG_WAN = wan.Denoising(WAN_1_3B_480P)
_EAGER_GPT_OSS = replace(_GPT_OSS, eager_attention=True)

# Each has the vendor's step and way, and then ours.
VARIATIONS: dict[str, tuple[tuple[Step, Way], tuple[Step, Way]]] = {
    "Qwen3-0.6B; they add their loss": ((_SMALL, _with_loss), (_SMALL, patched)),
    "Qwen3-0.6B; they are at their best": ((_SMALL, _at_best), (_SMALL, patched)),
    "Qwen3-0.6B; we use `keep_logits=False`": ((_SMALL, vendor.fused), (_SMALL, _without_logits)),
    "Qwen3-8B, SFT; they are at their best": (
        (replace(_LARGE_SFT, trl=False), _at_best),
        (_LARGE_SFT, patched),
    ),
    "Qwen3-0.6B, SFT; they are at their best": (
        (replace(_SMALL_SFT, trl=False), _at_best),
        (_SMALL_SFT, patched),
    ),
    f"Qwen3-0.6B, SFT on {_LONG_SFT.tokens} tokens": (
        (_LONG_SFT, vendor.fused),
        (_LONG_SFT, patched),
    ),
    "The same, before CANN 9.1": ((_LONG_SFT, vendor.fused), (_LONG_SFT, _on_old_cann)),
    "Wan, 81 frames at 480p: 32760 tokens": ((_LONG_WAN, wan.fused), (_LONG_WAN, patched)),
    "Wan; they use `addcmul`": (
        (_WAN, partial(wan.fused, block=wan.with_addcmul)),
        (_WAN, patched),
    ),
    "Wan; they are at their best": ((_WAN, partial(wan.fused, block=wan.at_best)), (_WAN, patched)),
    "gpt-oss; we keep their experts": (
        (_GPT_OSS, gpt_oss.fused),
        (_GPT_OSS, gpt_oss.patched_beside),
    ),
    "The same; they write the gating's gradient": (
        (_GPT_OSS, partial(gpt_oss.fused, gating=True)),
        (_GPT_OSS, gpt_oss.patched_beside),
    ),
    "gpt-oss; both have eager attention": (
        (_EAGER_GPT_OSS, gpt_oss.fused),
        (_EAGER_GPT_OSS, patched),
    ),
    "gpt-oss; only we have eager attention": ((_GPT_OSS, gpt_oss.fused), (_EAGER_GPT_OSS, patched)),
}
