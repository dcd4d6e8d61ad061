"""Patches a Diffusers pipeline in one line, and compares what it makes before and after.

pip install diffusers transformers
python examples/patch_pipeline.py
python examples/patch_pipeline.py --model Wan-AI/Wan2.1-T2V-1.3B-Diffusers --dtype bfloat16

Without --model it downloads nothing: it runs a tiny Wan pipeline with random weights, whose video
is noise.
"""

import argparse
from typing import Any

import diffusers
import torch

import ascend_kernels


def tiny_wan(dtype: torch.dtype) -> tuple[Any, dict[str, Any]]:
    """The pipeline and its arguments. It has no text encoder, so the prompt is random too."""
    torch.manual_seed(0)
    transformer = diffusers.WanTransformer3DModel(
        num_layers=2, num_attention_heads=2, attention_head_dim=16, text_dim=32, ffn_dim=64
    )
    pipeline = diffusers.WanPipeline(
        tokenizer=None,
        text_encoder=None,
        transformer=transformer,
        vae=diffusers.AutoencoderKLWan(base_dim=4, dim_mult=[1, 1, 1, 1], num_res_blocks=1),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(),
    )
    prompt, negative = torch.randn(2, 1, 8, 32)
    arguments = {"prompt_embeds": prompt, "negative_prompt_embeds": negative}
    return pipeline.to(dtype), arguments | {"height": 32, "width": 32, "num_frames": 5}


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--model", help="a text-to-image or text-to-video pipeline's name or folder"
    )
    parser.add_argument("--prompt", default="A cat walks on the grass", help="for --model")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", default="float32", choices=["float32", "bfloat16", "float16"])
    options = parser.parse_args(argv)

    dtype = getattr(torch, options.dtype)
    if options.model:
        pipeline = diffusers.DiffusionPipeline.from_pretrained(options.model, dtype=dtype)
        arguments = {"prompt": options.prompt}
    else:
        print("A tiny Wan pipeline with random weights. Pass --model for a pretrained one.")
        pipeline, arguments = tiny_wan(dtype)
    pipeline.to(options.device)

    def generate() -> torch.Tensor:
        seed = torch.Generator().manual_seed(0)
        steps = options.steps
        output = pipeline(**arguments, num_inference_steps=steps, generator=seed, output_type="pt")
        return output[0].float()

    plain = generate()
    report = ascend_kernels.patch(pipeline)
    patched = generate()
    print(report)
    print(f"The largest difference in a pixel, from 0 to 1: {(patched - plain).abs().max():.1e}")


if __name__ == "__main__":
    main()
