"""A patched layer reads what the plain one reads, when it reads it, and from the code that runs."""

import copy
import functools
import os
from contextlib import suppress

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import ascend_kernels
from models.files import HEADER, imported
from models.watch import Watch

GAIN = 1.0


def operators(layer, *args):
    with Watch(layer) as watch:
        layer(*args)
    return {name for calls in watch.ours.values() for name in calls}


def twins(layer):
    patched = copy.deepcopy(layer)
    return layer, patched, ascend_kernels.patch(patched, include=True)


def assert_agree(plain, patched, *args):
    results = []
    for layer in (patched, plain):
        torch.manual_seed(0)
        with torch.no_grad():
            results.append(layer(*(x.clone() for x in args)))
    torch.testing.assert_close(*results)


class Reads(nn.Module):
    """Each of the methods below serves as a forward."""

    def __init__(self):
        super().__init__()
        self.weight, self.workspace = nn.Parameter(torch.randn(16)), torch.zeros(2, 16)
        self.act, self.same, self.relu = nn.SiLU(), nn.Identity(), nn.ReLU(inplace=True)
        self.first, self.second = nn.Linear(16, 16), nn.Linear(16, 16)

    @property
    def noise(self):
        return torch.rand(16)

    @property
    def eps_that_writes(self):
        self.workspace.mul_(2)
        return 1e-6

    def swap(self, x):
        self.first, self.second = self.second, self.first
        return x


class Orders:
    def a_property_twice(self, x):
        return F.silu(x + self.noise) * (x + self.noise)

    def a_property_that_writes_the_input(self, x):
        x = self.workspace.copy_(x)
        return torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps_that_writes) * x

    def a_write_through_a_view(self, x):
        flat = x.view(-1)
        gate = F.silu(x)
        return gate * flat.mul_(2).view(x.shape)

    def a_child_that_overwrites_the_gate(self, x):
        return self.act(self.same(x)) * self.relu(x)

    def a_child_that_overwrites_an_argument(self, x):
        return F.silu(x) * self.relu(x)

    def a_child_that_overwrites_both_halves(self, x):
        gate, up = x.chunk(2, -1)
        activated, _ = F.silu(gate), self.relu(x)
        return activated * up

    def a_layout_that_broadcasting_gives(self, x):
        return (F.silu(x[0]) * x.t().contiguous().t()).t().view(-1)

    def a_callee_that_its_argument_replaces(self, x):
        return self.first(self.swap(F.silu(x) * x.cos()))

    def a_variable_that_a_call_assigns(self, x):
        def double():
            nonlocal x
            x = 2 * x
            return x

        return F.silu(x) * double()

    def a_list_that_grows_after_it_is_spread(self, x):
        parts = [x]
        return torch.stack((*parts, parts.append(x) or x, F.silu(x) * x.cos()))

    def a_variable_assigned_before_an_error(self, x):
        y = x
        with suppress(RuntimeError):
            y = F.silu(x) * x.cos()
            y = self.first(y[:, :3])
        return y

    def variables_that_swap(self, x):
        a, b = x.cos(), x.sin()
        a, b, x = b, F.silu(a) * b, a
        return torch.cat([a, b, x])

    def a_layout_that_later_code_counts_on(self, x):
        return (x * F.silu(x.t().contiguous().t())).view(-1)


@pytest.mark.parametrize("name", [name for name in vars(Orders) if name[0] != "_"])
def test_reads_and_writes_keep_their_order(name):
    cls = type("Mine", (Reads,), {"forward": getattr(Orders, name), "__module__": __name__})
    assert_agree(*twins(cls())[:2], torch.randn(2, 16))


def test_a_hook_that_keeps_the_gate_for_another_to_overwrite():
    class Gated(Reads):
        def forward(self, x):
            return self.act(self.first(x)) * self.second(x)

    plain, patched, _ = twins(Gated())
    for layer in (plain, patched):
        layer.first.register_forward_hook(lambda m, x, y, it=layer: setattr(it, "kept", y))
        layer.second.register_forward_hook(lambda m, x, y, it=layer: y + it.kept.zero_())
    assert_agree(plain, patched, torch.randn(2, 16))
    assert operators(patched, torch.randn(2, 16)) == {"silu_mul"}


class Exposes(Reads):
    def __init__(self):
        super().__init__()
        self.norm = Norm()

    def forward(self, x):
        total = x + x.cos()
        wide = x.float()
        normed = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)
        other = x.sin() + x
        return self.norm(other) + normed + total, other, wide


class Norm(nn.Module):
    def forward(self, x):
        return x * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_value_that_other_code_sees_gets_its_whole_gradient(dtype):
    *layers, report = twins(Exposes())
    assert report.changed[""] == "rms_norm; add_rms_norm, if the sum needs no gradient"
    x, direction = torch.randn(2, 16, dtype=dtype, requires_grad=True), torch.randn(2, 16)
    found = []
    for layer in layers:
        y, *seen = layer(x)
        found.append(torch.autograd.grad(y, seen, direction))
    torch.testing.assert_close(*found, rtol=0.03, atol=0.03)


def test_a_function_that_is_replaced_in_the_middle_of_a_call(monkeypatch):
    class Meddles(nn.Module):
        def forward(self, x):
            monkeypatch.setattr(F, "silu", torch.tanh)
            return F.silu(x) * x.cos()

    with pytest.raises(RuntimeError, match="replaced in the middle"):
        twins(Meddles())[1](torch.ones(2))


class Scaled(nn.Module):
    def __init__(self):
        super().__init__()
        self.root = 0.7978845608

    def forward(self, x):
        return GAIN * 0.5 * x * (1 + torch.tanh(self.root * (x + 0.044715 * x**3)))


class Block(nn.Module):
    def __init__(self, act):
        super().__init__()
        self.act, self.weight = act, nn.Parameter(torch.randn(16))

    def unit(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)

    def forward(self, x):
        return self.gate(self.unit(x) * self.weight, x)

    def gate(self, x, up, scale=1.0):
        return scale * (self.act(x) * up)


def cubed(self, x):
    return x**3


CHANGES = {
    "a global of the activation": lambda set, _: set(f"{__name__}.GAIN", 2.0),
    "a setting of the activation": lambda set, layer: set(layer.act, "root", 2.0),
    "the activation's forward": lambda set, _: set(Scaled, "forward", cubed),
    "the activation's call": lambda set, _: set(Scaled, "__call__", cubed),
    "the activation": lambda set, layer: set(layer, "_modules", {"act": nn.Tanh()}),
    "a function of torch": lambda set, _: set(torch, "rsqrt", torch.sqrt),
    "a method inside the fusion": lambda set, _: set(Block, "unit", cubed),
    "that method, on the instance": lambda set, layer: set(layer, "unit", torch.tanh),
    "that method's code": lambda set, _: set(Block.unit, "__code__", cubed.__code__),
    "a method around a fusion": lambda set, _: set(Block, "gate", lambda self, x, up: x + up),
    "a default": lambda set, _: set(Block.gate, "__defaults__", (3.0,)),
    "the code of forward": lambda set, _: set(Block.forward, "__code__", cubed.__code__),
    "forward, by a partialmethod": lambda set, _: set(
        Block, "forward", functools.partialmethod(cubed)
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_later_change_takes_effect_until_it_is_taken_back(name, monkeypatch):
    (plain, patched, _), x = twins(Block(Scaled())), torch.randn(2, 16)
    before = plain(x)
    with monkeypatch.context() as later:
        for layer in (plain, patched):
            CHANGES[name](later.setattr, layer)
        assert not torch.allclose(plain(x), before, atol=1e-2)
        assert_agree(plain, patched, x)
    if "instance" not in name:
        assert operators(patched, x) == {"rms_norm", "gelu_mul"}


def test_a_function_of_torch_that_was_replaced_before(monkeypatch):
    monkeypatch.setattr(F, "silu", functools.wraps(F.silu)(lambda x, inplace=False: x.tanh()))
    plain, patched, report = twins(Block(nn.SiLU()))
    assert "not plain SiLU" in report.left[""]
    assert_agree(plain, patched, torch.randn(2, 16))


def test_an_activation_that_differs_only_beyond_any_probe():
    class Capped(nn.Module):
        def forward(self, x):
            return torch.clamp(F.silu(x.float()), max=1e9).to(x.dtype)

    assert "not plain SiLU" in twins(Block(Capped()))[2].left[""]


def test_a_norm_that_overflows_in_float16_still_does():
    plain, patched, _ = twins(Block(nn.SiLU()).half())
    x = 300 * torch.randn(2, 16).half()
    assert not plain(x).any()
    assert_agree(plain, patched, x)
    assert "rms_norm" in operators(patched.bfloat16(), x.bfloat16())


SOURCE = '''
class Gated(nn.Module):
    """Café."""

    def forward(self, gate, up):
        y = F.silu(gate) * up
        if self.training:
            y = y - 1
        return (
            y
        )
'''


@pytest.mark.parametrize(
    ("old", "new"),
    [("if self", "if not self"), ("- 1", "- 1.0"), ("        return", "            return")],
)
def test_a_file_that_was_edited_since_it_ran(old, new, tmp_path):
    file = imported(tmp_path, SOURCE)
    with open(file.__file__, "w", encoding="utf-8") as stream:
        stream.write(HEADER + SOURCE.replace(old, new))
    layer = type("SwiGLU", (file.Gated,), {"__module__": file.__name__})()
    assert "not the code that is running" in ascend_kernels.patch(layer, include=True).left[""]


def test_a_file_that_was_edited_and_imported_again(tmp_path):
    file = imported(tmp_path, SOURCE)
    assert ascend_kernels.patch(file.Gated(), include=True).changed
    with open(file.__file__, "w", encoding="utf-8") as stream:
        stream.write(HEADER + SOURCE.replace("- 1", "- 200"))
    os.utime(file.__file__, (0, 0))
    file.__spec__.loader.exec_module(file)
    plain, patched, report = twins(file.Gated())
    assert report.changed
    assert_agree(plain, patched, *torch.randn(2, 3, 4))


SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "a byte order mark": lambda text: text.encode("utf-8-sig"),
    "Latin-1": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "a form feed and no last newline": lambda text: f"\f\n{text}".rstrip().encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_that_was_saved_another_way(way, tmp_path):
    plain, patched, report = twins(imported(tmp_path, SAVED[way](HEADER + SOURCE)).Gated())
    assert report.changed == {"": "silu_mul"}
    assert_agree(plain, patched, *torch.randn(2, 3, 4))
