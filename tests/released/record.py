"""Stores what a user of the installed release could: `python -m released.record FOLDER`."""

import json
import sys
from pathlib import Path

import torch
from diffusers.models.attention import FeedForward
from diffusers.models.transformers.transformer_wan import WanTransformerBlock

import ascend_kernels as ak
from integrations.small_models import build, tokens
from released import surface

TINY = dict(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
ops = torch.ops.ascend


class EveryOperator(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.generator, self.rows = ak.PhiloxGenerator(1234), ak.RowGenerators([5, 6, 7])

    def forward(self, x, y, cos, sin):
        return (
            *self.elementwise(x, y, cos),
            *self.gates(x, y),
            *self.norms(x, y, cos[0]),
            *self.layer_norms(x, y, cos[0]),
            *self.losses(x),
            *self.heads(x, cos),
            *self.rotations(x, y, cos, sin),
            *self.draws(x),
        )

    def elementwise(self, x, y, row):
        half = y[..., :4]
        return (
            ak.geglu(x, -1, "tanh", True),
            ops.geglu_grad(half, x),
            ak.gelu_mul(x, y),
            *ops.gelu_mul_grad(y, x, y, "tanh"),
            ak.swiglu(x),
            ops.swiglu_grad(half, x),
            ak.silu_mul(x, y),
            *ops.silu_mul_grad(y, x, y),
            ak.erf(x),
            ops.erf_grad(y, x),
            ak.add_relu(x, row),
            ops.add_relu_grad(y, x),
            ak.add_relu_(x.clone(), y),
        )

    def gates(self, x, y):
        gate, options = y[:, :1], (0.7, 1.702, 1.0)
        return (
            ak.gated_add(x, y, gate),
            ops._gated_add_y_grad(x, gate, "bfloat16"),
            ops._gated_add_gate_grad(x, y, gate),
            *ops._gated_add_grad(x, y, gate),
            ak.clamped_silu_mul(x, y, 0.7),
            *ops.clamped_silu_mul_grad(y, x, y, *options),
            ak.clamped_swiglu(x, 0.7, alpha=1.702, up_offset=1.0, interleaved=True),
            ops.clamped_swiglu_grad(y[..., :4], x, *options),
        )

    def norms(self, x, y, weight):
        normalised, rstd = ak.compat.npu_rms_norm(x, weight)
        return (
            normalised,
            ak.rms_norm(x, weight, 1e-5, weight_offset=1.0),
            *ak.add_rms_norm(x, y, weight),
            *ak.compat.npu_add_rms_norm(x, y, weight),
            *ops.rms_norm_grad(y, x, rstd, weight),
            ops._rms_norm_input_grad(y, x, rstd, None, y),
        )

    def layer_norms(self, x, y, row):
        optional = row, row * 2, y[:, :1], y[:, 1:2]
        normalised, *statistics = ops._layer_norm_with_statistics(
            x, *optional[:2], 1e-3, *optional[2:]
        )
        saved = y, x, *statistics, *optional
        return (
            normalised,
            ak.layer_norm(x, row, scale=y),
            ops._layer_norm_input_grad(*saved),
            *ops._layer_norm_affine_grad(*saved),
            *ops._layer_norm_modulation_grad(*saved),
            *ops._layer_norm_grad(*saved),
        )

    def losses(self, x):
        tokens = torch.tensor([[0, 7, -100], [3, 3, 5]])
        rows, options = (x, tokens[..., None]), (-100, 0.5, 3.0, 0.7, 0, 8)
        scores = logprobs, peak, total, entropy, *_ = ops._token_scores_in_full(*rows, *options)
        return (
            ak.cross_entropy(x, tokens, label_smoothing=0.1, softcap=3.0),
            *ak.token_logprobs(x, tokens, temperature=0.7, return_entropy=True),
            *scores,
            *ops._token_scores(*rows, *options),
            *ops._token_scores_with_entropy(*rows, *options),
            *ops._token_scores_with_mean(*rows, *options),
            ops._token_scores_grad(*rows, peak, total, entropy, logprobs, peak, total, *options),
            ops._checked_indices(tokens, 8, -100, "a token"),
        )

    def heads(self, x, weight):
        tokens, wide = torch.tensor([[0, 2, -100], [1, 1, 2]]), torch.float32
        head, scoring = (x, weight, tokens, weight[:, 0], None), (-100, 0.5, 3.0, 0.7, 0, 3)
        options = wide, "", *scoring
        scores = ops._linear_scores(*head, "_in_full", *options)
        logprobs, peak, total, entropy = scores[:4]
        of_rows = peak, total, entropy, logprobs, peak, total
        return (
            ak.linear_cross_entropy(*head[:4], label_smoothing=0.1, softcap=3.0),
            *ak.linear_logprobs(*head[:3], temperature=0.7, return_entropy=True),
            *scores,
            *ops._linear_scores_grad(*head, *of_rows, wide, wide, None, *options),
            *ops._linear_total(*head, wide, None, wide, 0.1, *options),
        )

    def rotations(self, x, y, cos, sin):
        positions, q = torch.arange(2) + 1, x.clone()
        ops.rotary_cached_(q, None, positions, sin, "interleave")
        in_place = x.clone(), y.clone(), cos[:2, None], sin[:2, None], "TND"
        return (
            q,
            ak.rotary_mul(x, cos, sin, "interleave"),
            ops.rotary_mul_grad(y, cos, sin),
            *ops.rotary_table_grad(y, x, cos, sin),
            *ak.rotary_qk(x, y, cos, sin),
            *ops.rotary_qk_grad(x, y, cos, sin),
            *ak.rotary_cached_(x.clone(), y.clone(), positions, cos),
            *ak.compat.npu_apply_rotary_pos_emb(*in_place),
        )

    def draws(self, x):
        logits, order = x[0], torch.zeros(2, dtype=torch.int64)
        options = None, None, None, None, 0.5, 4, 0.9, 0.0, 256, True
        drawn = []
        for generator in (self.generator, self.rows, None):
            drawn += [
                ak.exponential_(torch.empty_like(logits), 2.0, generator=generator),
                ak.multinomial(logits.abs(), 2, generator=generator, gpu="A100"),
                *ak.sample(logits, top_k=5, generator=generator, return_logprobs=True),
            ]
        # A program that is exported from a compiled or a mapped function can hold these too.
        return (
            *drawn,
            ops._exponential_like(x, order, 1.0, 256)[0],
            *ops._sample_in_order(logits, *options, order)[:2],
            *ops._sample(logits, *options, order + 4, False),
            ops._sample_magnitude_bits(x),
        )


def modules():
    """Each with its keyword arguments. Between them they have every kind of patched layer."""
    ids, x = tokens(), torch.randn(3, 16)
    layers = ak.nn.RMSNorm(16, weight_offset=1.0), ak.nn.SwiGLU(), ak.nn.GeGLU(-1, "tanh", True)
    experts = dict(num_local_experts=2, experts_implementation="eager")
    yield "layers", torch.nn.Sequential(*layers), dict(input=x)
    yield "gemma", build("gemma", **TINY), dict(input_ids=ids)
    yield "mixtral", build("mixtral", **TINY, **experts), dict(input_ids=ids)
    yield "t5", build("t5", d_model=16, d_ff=16), dict(input_ids=ids, decoder_input_ids=ids)
    yield "modernbert", build("modernbert", **TINY), dict(input_ids=ids)
    yield "diffusers", FeedForward(16, mult=1, activation_fn="geglu"), dict(hidden_states=x)
    given = dict(hidden_states=x[None], encoder_hidden_states=x[None], temb=torch.randn(1, 6, 16))
    yield "wan", WanTransformerBlock(16, 16, 2), given | {"rotary_emb": None}


def save_program(program, path):
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)  # It holds the paths of the machine that records.
    torch.export.save(program, path)


def main(folder):
    results = {}
    torch.manual_seed(0)
    for name, module, inputs in modules():
        with torch.no_grad():
            output = module.eval()(**inputs)
        results[name] = inputs, getattr(output, "logits", output)
        assert name == "layers" or ak.patch(module).changed
        torch.save(module, folder / f"{name}.pt")

    inputs = (*torch.randn(2, 2, 3, 8), *torch.randn(2, 3, 8))
    inputs = tuple(x.clone() for x in inputs)
    program = torch.export.export(EveryOperator(), inputs)
    save_program(program, folder / "operators.pt2")
    save_program(program.run_decompositions(), folder / "decomposed.pt2")
    torch.manual_seed(0)
    results["operators"] = inputs, EveryOperator()(*inputs)
    torch.save(results, folder / "results.pt")

    lines = [f"{json.dumps(name)}: {json.dumps(p)}" for name, p in surface.signatures().items()]
    (folder / "signatures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    held = {
        str(node.target._schema) for node in program.graph.nodes if "ascend" in str(node.target)
    }
    (folder / "schemas.txt").write_text("\n".join(sorted(held)) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
