"""However a norm, a gating or a rotation is altered, it is left or it computes what it did."""

import copy
import random
import re

import pytest
import torch

import ascend_kernels
from models.files import imported

MODULES_OF_EACH_KIND = 40
COMMON = """
GAIN, LIMIT = 1.0, 1e30

class Layer(nn.Module):
    level = 1.0

    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(1 + 0.3 * torch.randn(width))
        self.eps, self.act = 1e-6, Act()
"""
# A mutation may strike at each @name, on a line of its own after that variable is assigned.
ACTIVATIONS = [
    "y = F.silu(x)",
    "y = F.gelu(x, approximate='tanh')",
    "y = torch.sigmoid(x)\n@y\ny = x * y",
    "y = x / math.sqrt(2)\n@y\ny = 0.5 * x * (1 + torch.erf(y))",
]
BODIES = {
    "norm": [
        "h = x.float()\n@h\nv = h.pow(2).mean(-1, keepdim=True)\n@v\n"
        "r = torch.rsqrt(v + self.eps)\n@r\nh = h * r\n@h\ny = self.weight * h.to(x.dtype)\n@y",
        "v = (x * x).mean(-1, True) + 1e-5\n@v\ny = x / v.sqrt()\n@y\ny = y * (1 + self.weight)",
    ],
    "mlp": [
        "g = x\n@g\na = self.act(g)\n@a\nu = b\n@u\ny = a * u\n@y",
        "g, u = torch.cat([x, b], -1).chunk(2, -1)\n@g\ny = u * self.act(g)",
    ],
    "rotary": [
        "n = x.shape[-1] // 2\n#n\nl, r = x[..., :n], x[..., n:]\n@l\n"
        "t = torch.cat((-r, l), -1)\n@t\ny = x * b + t * c\n@y",
        "e, o = x[..., ::2], x[..., 1::2]\n@e\nt = torch.stack((-o, e), -1).flatten(-2)\n@t\n"
        "y = x * b + t * c",
    ],
}
# Most of these change nothing for small inputs, in float64, or until a setting changes.
MUTATIONS = [
    "@ = @ + 0.25 * @.abs()",
    "@ = @ + 1e-7 * @ * @ * @",
    "@ = @.clamp(-30, 30)",
    "@ = @.clamp(max=LIMIT)",
    "@ = @ * GAIN",
    "@ = @ * self.level",
    "@ = @ * 1e-7 * 1e7",
    "@ = @.detach()",
    "@ = @ * (1 + x.shape[-1] // 5 // 5 // 4)",
    "@ = @.clone()\n@.mul_(GAIN)",
    "if x.dtype == torch.float16:\n    @ = @.clamp(max=4)",
    "if x.shape[-1] > 100:\n    @ = 2 * @",
    "if not self.training:\n    @ = 2 * @",
    "@ = 2 * @ if GAIN > 1 else @",
]
SIZE_MUTATIONS = ["n = min(n, 32)", "n = n - n // 5 // 5", "n = n - x.shape[-2] // 5 // 4"]
BOUNDS = {torch.float32: 1e-5, torch.bfloat16: 2e-2, torch.float16: 3e-3}


def source_of(kind, choose):
    parts = [choose.choice(BODIES[kind]), choose.choice(ACTIVATIONS) + "\n@y"]
    lines = [part.splitlines() for part in parts[: 2 if kind == "mlp" else 1]]
    places = [(each, i) for each in lines for i, line in enumerate(each) if line[0] in "@#"]
    for each, index in choose.sample(places, min(len(places), choose.choice([1, 1, 2]))):
        pool = SIZE_MUTATIONS if each[index][0] == "#" else MUTATIONS
        each[index] = choose.choice(pool).replace("@", each[index][1:])
    body, activation = (
        re.sub(r"(?m)^", " " * 8, re.sub(r"(?m)^[@#].*\n", "", "\n".join([*each, "return y"])))
        for each in (lines[0], lines[-1] if kind == "mlp" else ["y = x"])
    )
    return (
        f"class Act(nn.Module):\n    level = 1.0\n\n    def forward(self, x):\n{activation}\n"
        f"{COMMON}\n    def forward(self, x, b, c):\n{body}\n"
    )


def outcome(layer, inputs):
    x = inputs[0].clone().requires_grad_()
    y = layer(x, *inputs[1:])
    return [
        y,
        *(
            torch.autograd.grad(y, x, inputs[2].expand_as(y), materialize_grads=True)
            if y.requires_grad
            else ()
        ),
    ]


@pytest.mark.parametrize("kind", BODIES)
def test_a_mutated_layer_is_left_or_agrees(kind, tmp_path):
    choose, taken = random.Random(kind), 0
    torch.manual_seed(0)
    shape = (1, 2, 64, 128) if kind == "rotary" else (2, 3, 4096)
    scales = torch.logspace(-1, 2.3, shape[-2])[:, None]
    x, b, c = scales * torch.randn(shape), torch.rand(shape) - 0.5, torch.rand(shape) - 0.5
    for _ in range(MODULES_OF_EACH_KIND):
        source = source_of(kind, choose)
        file = imported(tmp_path, source)
        plain = file.Layer(shape[-1])
        patched = copy.deepcopy(plain)
        taken += bool(ascend_kernels.patch(patched, include=True).changed)
        file.GAIN, file.LIMIT, file.Layer.level, file.Act.level = 1.5, 2.0, 0.5, 0.5
        for dtype, bound in BOUNDS.items():
            inputs = [each.to(dtype) for each in (x, b, c)]
            both = [outcome(layer.to(dtype).eval(), inputs) for layer in (patched, plain)]
            # At a clamp's limit, a last bit decides whether the gradient passes.
            for ours, theirs in [*zip(*both, strict=True)][: 1 if "clamp" in source else 2]:
                assert ours.dtype is theirs.dtype, source
                # Where the original's own backward overflows, ours may be finite.
                ours, theirs = (it.double().where(theirs.isfinite(), 0) for it in (ours, theirs))
                errors = (ours - theirs).norm(dim=-1)
                assert (errors <= bound * theirs.norm(dim=-1)).all(), f"{dtype}\n{source}"
    assert 8 <= taken <= MODULES_OF_EACH_KIND - 8
