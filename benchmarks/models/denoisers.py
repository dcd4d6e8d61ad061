"""Diffusers' transformers at their published sizes, and the inputs of one denoising step."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import diffusers
import torch

IMAGE_TOKENS, TEXT_TOKENS = 4096, 512
_SIDE = 64  # An image of 1024 by 1024 pixels has this many tokens each way.
_empty = partial(torch.empty, dtype=torch.bfloat16)


@dataclass(frozen=True, eq=False)
class Denoiser:
    """`inputs(config)` gives what the model's pipeline passes it for one prompt."""

    kind: str
    sizes: Mapping[str, Any]
    inputs: Callable[[Any], dict[str, Any]]

    def without_weights(self, **other_sizes: int) -> Any:
        """On the meta device, with the dtypes that `from_pretrained` gives it for bfloat16."""
        with torch.device("meta"):
            model = getattr(diffusers, self.kind)(**{**self.sizes, **other_sizes})
        wide = set(model._keep_in_fp32_modules or ())
        for name, weight in model.named_parameters():
            if wide.isdisjoint(name.split(".")):
                weight.data = weight.data.bfloat16()
        return model.eval()


def _wan(
    config: Any, *, latents: tuple[int, ...] = (4, 64, 64), each_token: bool = False
) -> dict[str, Any]:
    """A token is 2 by 2 latents. By default they are those of 13 frames of 512 by 512 pixels."""
    return {
        "hidden_states": _empty(1, config.in_channels, *latents),
        "encoder_hidden_states": _empty(1, TEXT_TOKENS, config.text_dim),
        "timestep": torch.empty((1, IMAGE_TOKENS) if each_token else (1,)),
    }


def _image_and_text(config: Any) -> dict[str, Any]:
    return {
        "hidden_states": _empty(1, IMAGE_TOKENS, config.in_channels),
        "encoder_hidden_states": _empty(1, TEXT_TOKENS, config.joint_attention_dim),
        "timestep": _empty(1),
    }


def _flux(config: Any) -> dict[str, Any]:
    return _image_and_text(config) | {
        "pooled_projections": _empty(1, config.pooled_projection_dim),
        "img_ids": _empty(IMAGE_TOKENS, 3),
        "txt_ids": _empty(TEXT_TOKENS, 3),
        "guidance": torch.empty(1),
    }


def _qwen_image(config: Any) -> dict[str, Any]:
    return _image_and_text(config) | {"img_shapes": [[(1, _SIDE, _SIDE)]]}


WAN_1_3B = Denoiser(
    "WanTransformer3DModel", {"num_attention_heads": 12, "ffn_dim": 8960, "num_layers": 30}, _wan
)
WAN_1_3B_480P = replace(WAN_1_3B, inputs=partial(_wan, latents=(21, 60, 104)))
# Wan 2.2's TI2V pipeline calls its model in this way.
WAN_1_3B_EACH_TOKEN = replace(WAN_1_3B, inputs=partial(_wan, each_token=True))
FLUX_DEV = Denoiser(
    "FluxTransformer2DModel",
    {"guidance_embeds": True, "num_layers": 19, "num_single_layers": 38},
    _flux,
)
QWEN_IMAGE = Denoiser("QwenImageTransformer2DModel", {"num_layers": 60}, _qwen_image)
