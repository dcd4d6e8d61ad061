"""Users' own layers, written in many ways. This file needs no model library."""

import copy
import functools

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import ascend_kernels
from models.audit import audit, results, worst_error

WIDTH = 24


def layer(forward):
    """A module with this forward, and the children that the cases below use."""
    module = type("Mine", (nn.Module,), {"forward": forward, "__module__": __name__})()
    module.gate, module.up = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)
    module.act, module.drop = nn.SiLU(), nn.Dropout(0.5)
    module.weight, module.eps = nn.Parameter(torch.randn(WIDTH)), 0.1
    for name in ("cos", "sin"):
        module.register_buffer(name, torch.randn(7, WIDTH))
    return module


def inputs():
    return dict(x=3 * torch.randn(2, 3, 7, WIDTH, generator=torch.Generator().manual_seed(0)))


def turned(x):
    a, b = x.chunk(2, -1)
    return torch.cat((-b, a), -1)


def turned_at_8(x):
    return torch.cat((-x[..., EIGHT:], x[..., :EIGHT]), -1)


EIGHT = 8


class Taken:
    def rms_norm_by_division(self, x):
        return x / torch.sqrt(self.eps + torch.mean(x * x, dim=-1, keepdim=True)) * self.weight

    def rms_norm_with_an_offset_and_a_literal(self, x):
        return (1 + self.weight) * x * (x.square().mean(-1, True) + 0.01).rsqrt()

    def rms_norm_with_another_offset(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps) * (self.weight + 2)

    def rms_norm_functional(self, x):
        return F.rms_norm(x, (WIDTH,), weight=self.weight)

    def silu_mul_with_dropout_between(self, x):
        return F.silu(self.drop(self.gate(x))) * self.drop(self.up(x))

    def silu_mul_spelt_out(self, x):
        gate = self.gate(x)
        return gate * torch.sigmoid(gate) * self.up(x)

    def silu_mul_that_broadcasts(self, x):
        return self.up(x)[:1] * self.act(self.gate(x))

    def silu_mul_in_a_loop(self, x):
        previous = x
        for step in range(4):
            if step == 1:
                continue
            x, previous = self.act(self.gate(x)) * self.up(previous), x
        return x + previous

    def silu_mul_whose_half_is_used_again(self, x):
        gate, up = self.gate(x).chunk(2, -1)
        if gate.requires_grad:
            gate.register_hook(lambda gradient: 2 * gradient)
        return self.act(gate) * up

    def silu_mul_before_a_closure_reads_it(self, x):
        def read():
            return x

        x = self.act(self.gate(x)) * self.up(x)
        return read()

    def silu_mul_that_is_tried(self, x):
        try:
            return self.act(self.gate(x)) * self.up(x)
        except ValueError:
            return x

    def silu_mul_as_a_fallback(self, x):
        try:
            raise ImportError
        except ImportError:
            match x.ndim:
                case 4:
                    x = self.act(self.gate(x)) * self.up(x)
        return x

    def silu_mul_in_a_function_that_is_handed_self(self, x):
        return 2 * Taken.silu_mul_that_broadcasts(self, x)

    def gelu_mul_spelt_out(self, x):
        g = self.gate(x)
        return 0.5 * g * (1 + torch.erf(g * 0.70710678)) * self.up(x)

    def swiglu_on_another_axis(self, x):
        up, gate = self.gate(x).chunk(2, dim=0)
        return F.silu(gate) * up

    def gelu_mul_functional(self, x):
        return F.gelu(self.gate(x), approximate="tanh").mul(self.up(x))

    def rotary_mul_with_its_terms_swapped(self, x):
        x = self.up(x)
        return self.sin * turned(x) + self.cos * x

    def rotary_qk_of_slices(self, x):
        q, k = self.up(x).split([2, 1], 1)
        cos, sin = self.cos, self.sin
        return torch.cat([q * cos + turned(q) * sin, k * cos + turned(k) * sin], 1)


class Untouched:
    def a_norm_whose_scale_is_used_again(self, x):
        scale = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps)
        return x * scale * self.weight + scale

    def a_norm_over_another_axis(self, x):
        return x * torch.rsqrt(x.pow(2).mean(-2, keepdim=True) + self.eps) * self.weight

    def a_norm_with_eps_outside_the_root(self, x):
        return x / (x.pow(2).mean(-1, keepdim=True).sqrt() + self.eps) * self.weight

    def a_norm_of_fourth_powers(self, x):
        return x * torch.rsqrt(x.pow(4).mean(-1, keepdim=True) + self.eps) * self.weight

    def a_norm_that_rounds_its_variance(self, x):
        variance = x.pow(2).mean(-1, keepdim=True).to(torch.bfloat16).to(x.dtype)
        return x * torch.rsqrt(variance + self.eps) * self.weight

    def a_norm_with_terms_that_cancel(self, x):
        return (
            x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps + 1e6 + -1e6) * self.weight
        )

    def a_norm_whose_scale_has_no_gradient(self, x):
        x = self.up(x)
        return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps).detach()

    def a_norm_whose_input_changes_midway(self, x):
        x = x.clone()
        scale = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + self.eps)
        x.mul_(2)
        return x * scale * self.weight

    def a_gate_that_changes_midway(self, x):
        gate = x.clone()
        activated = self.act(gate)
        gate.zero_()
        return activated * self.up(x)

    def a_gate_that_changes_through_its_base(self, x):
        base = x.clone()
        return self.act(base[:1]) * self.up(base.mul_(2))

    def an_activation_in_place(self, x):
        gate = self.gate(x)
        return F.silu(gate, inplace=True) * self.up(x) + gate

    def an_activation_that_is_used_twice(self, x):
        activated = self.act(self.gate(x))
        return activated * self.up(x) + activated

    def an_activation_times_a_number(self, x):
        scale = 2.0
        return self.act(self.gate(x)) * scale

    def a_rotation_for_one_width(self, x):
        return x * self.weight + turned_at_8(x) * self.sin

    def a_rotation_of_rows(self, x):
        a, b = x.chunk(2, 0)
        return x * self.weight + torch.cat((-b, a), 0) * self.sin


def cases(group):
    return [name for name in vars(group) if not name.startswith("_")]


@pytest.mark.parametrize("name", cases(Taken))
def test_a_layer_is_known_by_what_it_computes(name):
    report, watch = audit(layer(getattr(Taken, name)), inputs(), include=True)
    (operator,) = watch.ours[""]
    assert name.startswith(operator)
    assert report.left == {}


@pytest.mark.parametrize("name", cases(Untouched))
def test_a_lookalike_is_left(name):
    module = layer(getattr(Untouched, name))
    before = results(module, inputs())
    assert ascend_kernels.patch(module, include=True).changed == {}
    assert worst_error(results(module, inputs()), before) == 0


@pytest.mark.parametrize("gradients", [False, True])
@pytest.mark.parametrize("weights", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_mixed_dtypes_give_the_dtype_that_they_gave(dtype, weights, gradients):
    def forward(self, x):
        wide = x.float()
        wide = wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + self.eps)
        normed, gated = self.weight * wide.to(x.dtype), F.silu(x) * self.cos.exp()
        k, cos, sin = x[:, :1], self.cos, self.sin
        return normed, gated, x * cos + turned(x) * sin, k * cos + turned(k) * sin

    module, x = layer(forward).to(weights), inputs()["x"].to(dtype)
    expected = module(x)
    assert ascend_kernels.patch(module, include=True).changed[""] == "rms_norm; rotary_qk; silu_mul"
    with torch.set_grad_enabled(gradients):
        torch.testing.assert_close(module(x), expected, rtol=0.02, atol=0.1)


@pytest.mark.parametrize("gradients", [False, True])
def test_tables_that_the_original_refuses_are_still_refused(gradients):
    module = layer(Taken.rotary_qk_of_slices)
    module.cos, module.sin = module.cos[:, :8], module.sin[:, :8]
    assert ascend_kernels.patch(module, include=True).changed
    with torch.set_grad_enabled(gradients), pytest.raises(RuntimeError, match="must match"):
        module(**inputs())


def test_own_classes_need_an_opt_in():
    model = nn.Sequential(layer(Taken.gelu_mul_functional), layer(Taken.rms_norm_functional))
    report = ascend_kernels.patch(model)
    assert report.changed == {}
    assert all("pass it, or True, as `include`" in report.left[name] for name in "01")
    assert list(ascend_kernels.patch(model, include=type(model[1])).changed) == ["1"]
    assert list(ascend_kernels.patch(model, include=[type(model[0])]).changed) == ["0"]


def test_a_class_without_source_is_reported():
    scope = {"torch": torch}
    exec("def forward(self, x): return x * (x * x).mean(-1, True).add(1).rsqrt()", scope)
    module = type("MyRMSNorm", (nn.Module,), {"forward": scope["forward"]})()
    assert (
        "source of forward is not available" in ascend_kernels.patch(module, include=True).left[""]
    )


def test_a_decorator_still_runs():
    def doubled(function):
        @functools.wraps(function)
        def wrapper(*args, **kwargs):
            return 2 * function(*args, **kwargs)

        return wrapper

    assert audit(layer(doubled(Taken.gelu_mul_functional)), inputs(), include=True)[1].ours


def test_an_error_points_at_the_line_that_the_user_wrote():
    module = layer(Taken.gelu_mul_functional)
    ascend_kernels.patch(module, include=True)
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied") as caught:
        module(torch.ones(3))
    (entry,) = [entry for entry in caught.traceback if entry.name == "gelu_mul_functional"]
    assert "self.gate(x)" in str(entry.statement)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
@pytest.mark.parametrize("eps", [None, 1e-3])
def test_the_norm_of_torch(dtype, eps):
    norm = nn.RMSNorm(WIDTH, eps, dtype=dtype)
    x = (1e-3 * inputs()["x"]).to(dtype).transpose(0, 2)
    expected = norm(x)
    assert ascend_kernels.patch(norm).changed == {"": "rms_norm"}
    torch.testing.assert_close(norm(x), expected)


def test_a_sum_before_the_norm_of_torch():
    def forward(self, x):
        total = x + self.gate(x)
        return total + self.up(self.norm(total))

    module = layer(forward)
    module.norm = nn.RMSNorm(WIDTH)
    assert audit(module, inputs(), include=True)[1].ours[""] == {"add_rms_norm": 1}


def test_a_norm_over_two_axes_is_left():
    assert "last axis" in ascend_kernels.patch(nn.RMSNorm((7, WIDTH))).left[""]


def test_settings_are_read_at_each_call():
    module = layer(Taken.rms_norm_by_division)
    plain = copy.deepcopy(module)
    ascend_kernels.patch(module, include=True)
    for each in (module, plain):
        each.eps, each.weight = 5.0, nn.Parameter(torch.arange(7.0)[:, None])
    torch.testing.assert_close(module(**inputs()), plain(**inputs()))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        (dict(kinds="norms"), ValueError, "kinds must be among .* got 'norms'"),
        (dict(kinds=3), ValueError, "kinds must be among .* got 3"),
        (dict(include="Mine"), TypeError, "include must be True, or classes, got 'Mine'"),
    ],
)
def test_a_bad_option(options, error, message):
    with pytest.raises(error, match=message):
        ascend_kernels.patch(nn.RMSNorm(8), **options)
