"""Clamped gating is taken by what it computes, and whatever only resembles it keeps its result."""

import copy
import math
import pickle
import sys
import textwrap
import weakref

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import ascend_kernels
from models.files import imported
from models.watch import Watch

SOURCE = """
def swiglu(x, alpha=1.702, limit=7.0):
    g, u = x[..., ::2].clamp(min=None, max=limit), x[..., 1::2].clamp(min=-limit, max=limit)
    return g * torch.sigmoid(alpha * g) * (u + 1)

class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.limit, self.other, self.alpha, self.offset = 1.3, 2.0, 1.702, 1.0
        self.act, self.gelu, self.relu = nn.SiLU(), nn.GELU(), nn.ReLU(inplace=True)
        self.first, self.second = nn.Linear(16, 8), nn.Linear(16, 8)
        self.bound = nn.Buffer(torch.tensor(1.5))

    def forward(self, x):
"""
HALVES, PAIRS = "g, u = x.chunk(2, dim=-1)\n", "g, u = x[..., ::2], x[..., 1::2]\n"
APART = "g, u = x[..., 8:], x[..., :8]\n"
G, U = "g.clamp(max=self.limit)", "u.clamp(-self.limit, self.limit)"
CLAMPS = f"g, u = {G}, {U}\n"
OSS, V4 = "(u + self.offset) * (g * torch.sigmoid(g * self.alpha))", "self.act(g) * u"
FIRST, SECOND = G.replace("g.", "self.first(x)."), U.replace("u.", "self.second(x).")
PACKED, SEPARATE = "clamped_swiglu", "clamped_silu_mul"
TAKEN = {
    "gpt-oss": (PACKED, f"{PAIRS}{CLAMPS}return {OSS}"),
    "experts": (PACKED, f"{HALVES}{CLAMPS}return {V4}"),
    "projections": (SEPARATE, f"g = {FIRST}\nu = {SECOND}\nreturn {V4}"),
    "one line": (SEPARATE, f"return self.act({FIRST}) * {SECOND}"),
    "gate on the right": (SEPARATE, f"u, g = x.chunk(2, -1)\n{CLAMPS}return {V4}"),
    "another axis": (SEPARATE, f"g, u = x.chunk(2, 0)\n{CLAMPS}return {OSS}"),
    "a half that is used again": (SEPARATE, f"{HALVES}return F.silu({G}) * {U} + g"),
    "other spellings": (
        PACKED,
        "n = x.shape[-1] // 2\ng = torch.clamp_max(x[..., :n], 2.7)\n"
        "u = torch.clip(x[..., n:], max=2.7).clamp_min(-2.7)\n"
        "return torch.mul(g, (-0.5 + u) * (2 * g).sigmoid())",
    ),
    "split": (PACKED, f"g, u = x.split(8, dim=-1)\n{CLAMPS}return {OSS}"),
    "a helper": (PACKED, "return swiglu(x, limit=self.limit)"),
    "optional": (PACKED, f"{HALVES}if self.limit is not None:\n    {CLAMPS}return {V4}"),
    "optional, in a loop": (
        PACKED,
        f"for _ in range(1):\n    {HALVES}    if self.limit > 0:\n        {CLAMPS}"
        f"    y = {V4}\nreturn y",
    ),
    "in float32": (PACKED, f"g, u = x.float().chunk(2, -1)\n{CLAMPS}return ({OSS}).to(x.dtype)"),
    "float32 after the clamps": (SEPARATE, f"{APART}return F.silu({G}.float()) * {U}"),
    "an activation in float32": (
        PACKED,
        f"{HALVES}{CLAMPS}return F.silu(g.float()).to(x.dtype) * u",
    ),
    "a child that overwrites the gate": (
        SEPARATE,
        f"y = x.detach().clone()\ng = y.clamp(max=self.limit)\nu = self.relu(y) + x\n"
        f"return self.act(g) * {U}",
    ),
}
# With each, what the plain gating takes of it, as it would without any clamp.
NEAR_MISSES = {
    "a clamp after the activation": (None, f"return self.act(g).clamp(max=self.limit) * {U}"),
    "a gate clamped twice": (None, f"g, u = g.clamp(-self.limit, self.limit), {U}\nreturn {OSS}"),
    "unequal limits": ("silu_mul", f"return self.act(g.clamp(max=self.other)) * {U}"),
    "limits a hair apart": ("silu_mul", "return F.silu(g.clamp(max=2.000001)) * u.clamp(-2, 2)"),
    "asymmetric": (None, f"g, u = {G}, u.clamp(-self.other, self.limit)\nreturn {OSS}"),
    "up clamped above": ("silu_mul", f"return self.act({G}) * u.clamp(max=self.limit)"),
    "a tensor": ("silu_mul", f"return F.silu({G}) * {U}".replace("limit", "bound")),
    "minimum": ("silu_mul", f"return F.silu(torch.minimum(g, self.bound)) * {U}"),
    "GELU": ("gelu_mul", f"{CLAMPS}return self.gelu(g) * u"),
    "an unclamped sigmoid": (None, f"return {G} * torch.sigmoid(g * self.alpha) * {U}"),
    "an offset inside": (None, f"g, u = {G} + 1, {U}\nreturn {OSS}"),
    "a clamp that is used again": ("silu_mul", f"{CLAMPS}return {V4} + u"),
    "one half widened": ("silu_mul", f"g = g.float()\nreturn F.silu({G}) * {U}"),
    "a computed offset": ("silu_mul", f"return self.act({G}) * ({U} + self.first(x))"),
    "the activation's dtype": (None, f"a = self.act({G})\nreturn (a * {U} * 2).to(a.dtype)"),
    "in place": ("silu_mul", f"g = g * 1\ng.clamp_(max=self.limit)\nreturn F.silu(g) * {U} + g"),
}


def twins(folder, body):
    file = imported(folder, SOURCE + textwrap.indent(body, " " * 8))
    torch.manual_seed(0)
    patched = copy.deepcopy(plain := file.Layer())
    return plain, patched, ascend_kernels.patch(patched, include=True)


def inputs(dtype=torch.float32, limit=1.3):
    """Some are at the limit as this dtype rounds it, where torch's version decides the gradient."""
    x = 2 * torch.randn(6, 16, generator=torch.Generator().manual_seed(1))
    x[0], x[1] = limit, -limit
    return x.to(dtype).requires_grad_()


def outcome(layer, x):
    y = layer(x)
    return y, *torch.autograd.grad(y, x, torch.ones_like(y))


def assert_agree(plain, patched, x):
    ours, theirs = outcome(patched, x), outcome(plain, x)
    bound = 4 * max(torch.finfo(x.dtype).eps, 1e-6)
    torch.testing.assert_close(ours, theirs, rtol=bound, atol=bound, equal_nan=True)
    assert ours[0].stride() == theirs[0].stride()


def ours_in(layer, x):
    with Watch(layer) as watch:
        layer(x)
    return dict(watch.ours[""])


@pytest.mark.parametrize("name", TAKEN)
def test_a_way_of_writing_it(name, tmp_path):
    runs, body = TAKEN[name]
    plain, patched, report = twins(tmp_path, body)
    assert (report.changed[""].partition(",")[0], report.left) == (runs, {})
    for limit, alpha, offset in ((1.3, 1.702, 1.0), (2.7, 0.5, -2)):
        for dtype in (torch.float32, torch.bfloat16, torch.float16):
            for layer in (plain, patched):
                layer.to(dtype).limit, layer.alpha, layer.offset = limit, alpha, offset
            assert_agree(plain, patched, x := inputs(dtype, limit))
            assert ours_in(patched, x) == {runs: 1}


@pytest.mark.parametrize("name", NEAR_MISSES)
def test_a_near_miss(name, tmp_path):
    runs, body = NEAR_MISSES[name]
    plain, patched, report = twins(tmp_path, HALVES + body)
    assert_agree(plain, patched, inputs(limit=1.5))
    assert ours_in(patched, inputs()) == ({runs: 1} if runs else {})
    assert runs in report.changed[""] if runs else "clamped gating is not" in report.left[""]


def test_no_slice_has_a_backward(tmp_path):
    patched, x = twins(tmp_path, TAKEN["gpt-oss"][1])[1], inputs()
    with Watch(patched) as watch:
        outcome(patched, x)
    assert watch.operators.keys() - {"alias", "ones_like"} == {PACKED, f"{PACKED}_grad"}


@pytest.mark.parametrize(
    ("setting", "value", "is_fused"),
    [
        ("limit", math.inf, True),
        ("limit", 0, False),
        ("limit", -1.0, False),
        ("limit", torch.tensor(0.5), False),
        ("alpha", math.inf, False),
        ("offset", torch.arange(8.0), False),
    ],
)
def test_a_setting_that_changes_later(setting, value, is_fused, tmp_path):
    plain, patched, _ = twins(tmp_path, TAKEN["gpt-oss"][1])
    for layer in (plain, patched):
        setattr(layer, setting, value)
    assert_agree(plain, patched, inputs())
    assert bool(ours_in(patched, inputs())) is is_fused
    assert bool(ascend_kernels.patch(plain, include=True).left) is not is_fused


def test_an_optional_limit_that_is_turned_off(tmp_path):
    plain, patched, _ = twins(tmp_path, TAKEN["optional"][1])
    plain.limit = patched.limit = None
    assert_agree(plain, patched, inputs())
    assert ours_in(patched, inputs()) == {"swiglu": 1}
    assert ascend_kernels.patch(plain, include=True).changed == {"": "swiglu"}


@pytest.mark.parametrize("x", [inputs()[:, :3], inputs().t().contiguous().t(), inputs().double()])
def test_halves_that_broadcast_another_layout_and_float64(x, tmp_path):
    assert_agree(*twins(tmp_path, TAKEN["experts"][1])[:2], x)


MEDDLING = {
    "changes the limit": lambda it: it.second.register_forward_pre_hook(
        lambda *_: setattr(it, "limit", it.limit / 2)
    ),
    "hooks the activation": lambda it: it.act.register_forward_hook(lambda m, x, y: y + x[0]),
    "replaces the activation": lambda it: setattr(it, "act", nn.Tanh()),
}


@pytest.mark.parametrize("way", MEDDLING)
@pytest.mark.parametrize("name", ["projections", "one line"])
def test_somebody(way, name, tmp_path):
    plain, patched, _ = twins(tmp_path, TAKEN[name][1])
    for layer in (plain, patched):
        MEDDLING[way](layer)
    assert_agree(plain, patched, inputs())


@pytest.mark.parametrize("hooked_first", [True, False])
@pytest.mark.parametrize("name", ["experts", "one line"])
def test_a_hook_in_only_one_pass_of_a_checkpoint(name, hooked_first, tmp_path):
    (plain, patched, _), x = twins(tmp_path, TAKEN[name][1]), inputs()
    hook = nn.modules.module.register_module_forward_hook
    with hook(lambda *_: None) as handle:
        if not hooked_first:
            handle.remove()
        y = checkpoint(lambda x: patched(x).square(), x, use_reentrant=False)
    with hook(lambda *_: None) as handle:
        if hooked_first:
            handle.remove()
        (actual,) = torch.autograd.grad(y.sum(), x)
    torch.testing.assert_close(actual, outcome(lambda x: plain(x).square(), x)[1])


@pytest.mark.parametrize("gain", [1, 2])
@pytest.mark.parametrize("name", ["experts", "one line"])
def test_a_checkpoint_keeps_only_what_a_hook_changed(name, gain, tmp_path):
    (plain, patched, _), x, seen = twins(tmp_path, TAKEN[name][1]), inputs(), []

    def hook(module, args, y):
        y = gain * y
        seen[:] = [weakref.ref(it.untyped_storage()) for it in (*args, y)]
        return y

    for layer in (plain, patched):
        layer.act.register_forward_hook(hook)
    y = checkpoint(patched, x, use_reentrant=False)
    assert [it() is None for it in seen] == [True, gain == 1]
    torch.testing.assert_close(*torch.autograd.grad(y.sum(), x), outcome(plain, x)[1])


@pytest.mark.parametrize("name", ["gpt-oss", "projections"])
def test_compiling_exporting_pickling_autocast_and_undo(name, tmp_path, monkeypatch):
    (runs, body), x, graphs = TAKEN[name], inputs(), []
    plain, patched, report = twins(tmp_path, body)
    file = type(sys)(type(plain).__module__)
    vars(file).update(type(plain).forward.__globals__)
    monkeypatch.setitem(sys.modules, file.__name__, file)
    assert ours_in(pickle.loads(pickle.dumps(patched)), x) == {runs: 1}
    assert f"ascend.{runs}" in str(torch.export.export(patched, (x,)).graph)
    with torch.autocast("cpu", torch.bfloat16):
        assert patched(x).dtype is plain(x).dtype
        assert ours_in(patched, x) == {runs: 1}
    compiled = torch.compile(
        patched, backend=lambda it, _: graphs.append(it.code) or it, fullgraph=True, dynamic=True
    )
    for plain.limit in (1.3, 2.7):
        patched.limit = plain.limit
        assert_agree(plain, compiled, x)
        assert f"ascend.{runs}" in graphs[-1]
    report.undo()
    assert not ours_in(patched, x)
