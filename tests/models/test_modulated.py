"""Modulated LayerNorms and gated residuals, as people write them, and their near misses."""

import contextlib
import copy
import itertools
import pickle
from collections import Counter
from functools import partial

import pytest
import torch
from torch import nn
from torch.multiprocessing.reductions import StorageWeakRef
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.checkpoint import checkpoint, create_selective_checkpoint_contexts

import ascend_kernels
from models.watch import Watch

WIDTH, BF16, F16, F32 = 16, torch.bfloat16, torch.float16, torch.float32


class Widening(nn.LayerNorm):
    def forward(self, x):
        return super().forward(x.float()).type_as(x)


class InFloat32(nn.LayerNorm):
    def forward(self, x):
        weight = None if self.weight is None else self.weight.float()
        bias = None if self.bias is None else self.bias.float()
        return F.layer_norm(x.float(), self.normalized_shape, weight, bias, self.eps).to(x.dtype)


class Doubled(nn.LayerNorm):
    def forward(self, x):
        return 2 * super().forward(x)


def modulate(x, shift, scale):
    return x * (1 + scale.unsqueeze(1)) + shift.unsqueeze(1)


def rows_of(scale, chosen):
    return scale if chosen is None else torch.where(chosen, scale, scale[:1])


def select_and_modulate(x, scale, chosen):
    scale = rows_of(scale, chosen)
    return x * (1 + scale)


def overwrite_and_modulate(x, source, scale):
    source.mul_(source)
    return x * (1 + scale)


class Layers(nn.Module):
    """Each method of the classes below serves as a forward. s, t and g have a row a sample."""

    def __init__(self):
        super().__init__()
        self.norm, self.wide = nn.LayerNorm(WIDTH), InFloat32(WIDTH)
        self.own, self.doubled = Widening(WIDTH, elementwise_affine=False), Doubled(WIDTH)
        self.image, self.linear = nn.LayerNorm((5, WIDTH)), nn.Linear(WIDTH, WIDTH)
        self.relu, self.gain, self.is_gated = nn.ReLU(inplace=True), 0.5, True
        for weight in self.parameters():
            weight.data += 0.3 * torch.randn_like(weight)

    def method(self, x, s, flat):
        if flat:
            s = torch.where(s == 0, 1, s)
        return x * (s + 1.0), s


class Norms:
    def inline(self, x, s, t):
        return self.norm(x) * (1 + s) + t

    def reversed(self, x, s, t):
        return t + (s + 1) * self.norm(x)

    def in_statements(self, x, s, t):
        wide = x.float()
        y = self.wide(wide)
        factor = 1.0 + s.float()
        y = torch.mul(y, factor)
        y = y.add(t)
        return y.to(dtype=x.dtype)

    def a_subclass_that_widens(self, x, s, t):
        return self.own(x).float() * (1 + s) + t

    def a_function(self, x, s, t):
        return torch.addcmul(t, F.layer_norm(x, (x.shape[-1],), eps=1e-3), 1 + s)

    def a_view_of_the_factor(self, x, s, t):
        return self.norm(x) * (1 + s[:, 0])[:, None, :]

    def a_shift_alone(self, x, s, t):
        return self.norm(x) + t[:, 0].unsqueeze(1)

    def rows_for_the_tokens(self, x, s, t):
        return self.norm(x) * (1 + x[0]) + t[0, 0]

    def in_a_helper(self, x, s, t):
        return torch.cos(modulate(self.norm(x), t[:, 0], s[:, 0]))

    def in_a_helper_that_selects_rows(self, x, s, t):
        return select_and_modulate(self.norm(x), s, t > 0)

    def in_a_method(self, x, s, t):
        y, _ = self.method(self.norm(x), s, True)
        return y

    def in_a_branch(self, x, s, t):
        y = self.own(x.float()).type_as(x)
        if s.ndim == 2:
            s, t = (it.unsqueeze(1) for it in (s, t))
        if self.is_gated:
            y = y * (1 + s) + t
        return y

    def past_a_linear_layer(self, x, s, t):
        y = self.norm(x).to(dtype=x.dtype)
        t = self.linear(t.to(x.dtype))
        return y * (1 + s.to(y.device)) + t

    def after_a_reshape(self, x, s, t):
        return self.norm(x).reshape(2, 5, 1, -1) * (1 + s[:, None]) + t[:, None]

    def twice_from_slices(self, x, s, t):
        y = self.norm(x)
        return torch.cat([y[:, :2] * (1 + s) + t, y[:, 2:] * (1 + t) + s], 1)


class Gates:
    def inline(self, x, g, t):
        return x + g * self.linear(x)

    def widened(self, x, g, t):
        y = self.linear(x)
        return (x.float() + y.float() * g).type_as(x)

    def in_one_call(self, x, g, t):
        return torch.addcmul(x, self.linear(x), g)

    def a_rounded_product(self, x, g, t):
        return x + (self.linear(x).float() * g.float()).to(x.dtype)

    def in_a_branch(self, x, g, t):
        y = self.linear(x)
        if self.is_gated:
            y = g.tanh() * y
        x = y + x
        y = self.linear(t.to(self.linear.weight.dtype))
        return x - y

    def a_gate_for_each_token(self, x, g, t):
        return x + (g + x.cos()) * self.linear(x)

    def a_parameter(self, x, g, t):
        return x + self.linear(x) * self.linear.bias


class Misses:
    def a_plain_norm(self, x, s, t):
        return self.linear(self.norm(x + s) + x)

    def two_plus_the_scale(self, x, s, t):
        return self.norm(x) * (2 + s) - t

    def a_weighted_sum(self, x, s, t):
        return torch.add(x, self.linear(x) * s, alpha=2) * torch.add(s, 1, alpha=3) * self.norm(x)

    def another_norm(self, x, s, t):
        return self.doubled(x) * (1 + s) - self.image(x) * (1 + s)

    def a_result_that_is_returned(self, x, s, t):
        y = self.norm(x)
        return torch.stack([y * (1 + s), y])

    def a_result_that_a_later_branch_reads(self, x, s, t):
        y = self.norm(x)
        z = y * (1 + s)
        if not self.is_gated:
            y = z
        return y - z

    def a_child_that_overwrites_the_input(self, x, s, t):
        x = x.clone()
        y = self.norm(x)
        return (self.relu(x) - y * (1 + s)).detach()

    def a_branch_that_overwrites_the_input(self, x, s, t):
        x = x.detach().clone()
        y = self.own(x)
        if self.is_gated:
            x += x.cos()
        return y * (1 + s)

    def a_helper_that_overwrites_the_input(self, x, s, t):
        x = x.detach().clone()
        return x - overwrite_and_modulate(self.own(x), x, s).detach()

    def a_scale_that_widens_the_result(self, x, s, t):
        return self.norm(x[:1]) * (1 + s)

    def a_scale_for_whole_rows(self, x, s, t):
        return self.norm(x) * (1 + s[..., :1])

    def a_gate_that_is_a_number(self, x, s, t):
        return x + self.gain * self.linear(x)

    def a_product_that_is_used_again(self, x, s, t):
        y = s * self.linear(x)
        x = x + y
        for _ in range(2):
            x = x - y
        return x

    def rounding_that_is_meant(self, x, s, t):
        return x + (s * self.linear(x)).to(torch.bfloat16)

    def an_outer_product(self, x, s, t):
        y = self.linear(x)
        return x[:, :, None] + y.unsqueeze(-1) * y.unsqueeze(-2)

    def an_error_that_is_swallowed(self, x, s, t):
        y = x
        with contextlib.suppress(IndexError):
            y = self.norm(x)
            y = y * (1 + s[:, 7])
        return y

    def integers(self, x, s, t):
        return s.long() + t.long() * s.long()


def cases(*groups):
    found = [(it, name) for it in groups for name in vars(it) if name[0] != "_"]
    return pytest.mark.parametrize(
        "forward", [getattr(*it) for it in found], ids=[f"{it.__name__}.{n}" for it, n in found]
    )


def twins(forward, dtype=F32):
    torch.manual_seed(0)
    plain = type("Mine", (Layers,), {"forward": forward, "__module__": __name__})().to(dtype)
    patched = copy.deepcopy(plain)
    return plain, patched, ascend_kernels.patch(patched, include=True)


def inputs(dtype=F32, other=None):
    torch.manual_seed(1)
    x, (s, t) = torch.randn(2, 5, WIDTH), torch.randn(2, 2, WIDTH).to(other or dtype).chunk(2, 1)
    return [it.detach().requires_grad_() for it in (x.to(dtype), s, t)]


def outcome(layer, given, call=lambda layer, *given: layer(*given)):
    """The result and every gradient, and how often each operator ran in forward."""
    with Watch(layer) as watch:
        y = call(layer, *given)
    leaves = [*given, *layer.parameters()]
    direction = torch.randn(y.shape, generator=torch.Generator().manual_seed(2)).to(y.dtype)
    found = torch.autograd.grad(y, leaves, direction, allow_unused=True) if y.requires_grad else ()
    return [y, *found], watch.operators


def ours(operators):
    return {name for name in ("layer_norm", "gated_add") if operators[name]}


@cases(Norms, Gates)
def test_it_is_taken_in_every_mix_of_dtypes(forward):
    expected = "layer_norm" if forward.__qualname__.startswith("Norms") else "gated_add"
    for dtype, other in [(F32, F32), (BF16, BF16), (BF16, F32), (F16, BF16), (F32, F16)]:
        plain, patched, report = twins(forward, dtype)
        assert expected in report.changed[""]
        before, _ = outcome(plain, inputs(dtype, other))
        after, operators = outcome(patched, inputs(dtype, other))
        assert ours(operators) == {expected} and not operators["native_layer_norm"]
        assert after[0].stride() == before[0].stride()
        bound = 1e-5 if dtype is other is F32 else 0.03
        for found, wanted in zip(after, before, strict=True):
            assert (found is None) == (wanted is None)
            if wanted is not None:
                assert found.dtype == wanted.dtype
                assert (found - wanted).float().norm() <= bound * wanted.float().norm()


@cases(Misses)
def test_a_near_miss_gives_the_plain_bits(forward):
    plain, patched, _ = twins(forward)
    (before, _), (after, operators) = outcome(plain, inputs()), outcome(patched, inputs())
    assert not ours(operators)
    torch.testing.assert_close(after, before, rtol=0, atol=0)


def test_the_report_says_what_is_left_and_why():
    assert "" not in twins(Misses.a_plain_norm)[2].changed
    assert "" not in twins(Misses.a_gate_that_is_a_number)[2].changed
    assert "" not in twins(Misses.an_outer_product)[2].changed
    assert "not a plain LayerNorm" in twins(Misses.another_norm)[2].left[""]
    assert "other code reads" in twins(Misses.a_result_that_is_returned)[2].left[""]
    plain, _, _ = twins(Norms.inline)
    plain.norm.register_forward_hook(lambda *_: None)
    assert "a hook on its LayerNorm" in ascend_kernels.patch(plain, include=True).left[""]


def test_casts_alone_are_fused_only_where_there_are_some():
    for dtype, expected in ((BF16, {"layer_norm"}), (F32, set())):
        norm = InFloat32(WIDTH)
        assert ascend_kernels.patch(norm, include=True).changed == {
            "": "layer_norm, if its input has 16 bits"
        }
        (y, *_), operators = outcome(norm, x := inputs(dtype)[:1])
        assert ours(operators) == expected and not operators["_to_copy"]
        torch.testing.assert_close(y, F.layer_norm(x[0].double(), (WIDTH,)).to(dtype))


def squared(self, x):
    return x * x


CHANGES = {
    "the norm": lambda set, layer: set(layer, "_modules", layer._modules | {"norm": layer.doubled}),
    "its eps": lambda set, layer: set(layer.norm, "eps", 10.0),
    "its forward": lambda set, _: set(nn.LayerNorm, "forward", squared),
    "its forward, on the instance": lambda set, layer: set(layer.norm, "forward", torch.tanh),
    "PyTorch's function": lambda set, _: set(F, "layer_norm", lambda x, *_: x),
    "a hook": lambda set, layer: layer.norm.register_forward_hook(lambda m, x, y: y + 1),
    "the helper": lambda set, _: set(f"{__name__}.modulate", lambda x, *_: x.cos()),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_later_change_takes_effect(name, monkeypatch):
    plain, patched, _ = twins(Norms.in_a_helper)
    (before, *_), operators = outcome(patched, inputs())
    assert ours(operators) == {"layer_norm"}
    for layer in (plain, patched):
        CHANGES[name](monkeypatch.setattr, layer)
    assert not torch.allclose(plain(*inputs()), before, atol=1e-2)
    torch.testing.assert_close(patched(*inputs()), plain(*inputs()))


def test_a_hook_on_a_later_child_may_overwrite_the_input():
    plain, patched, _ = twins(Norms.past_a_linear_layer)
    results = []
    for layer in (plain, patched):
        x, s, t = inputs()
        layer.linear.register_forward_pre_hook(lambda *_, x=x: x.data.mul_(x.data) is None or None)
        results.append(layer(x, s, t))
    torch.testing.assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize("forward", [Norms.inline, Norms.reversed, Gates.inline, Gates.in_a_branch])
def test_a_result_keeps_the_original_layout(forward):
    plain, patched, _ = twins(forward)
    x, s, t = inputs()
    layouts = [lambda it: it, lambda it: it.mT.contiguous().mT, lambda it: it[:1].expand(2, -1, -1)]
    layouts.append(lambda it: layouts[2](layouts[1](it)))
    for first, second in itertools.product(layouts, repeat=2):
        given = first(x), second(s + x), t
        torch.testing.assert_close(patched(*given), plain(*given), check_stride=True)


SELECTIVE = partial(create_selective_checkpoint_contexts, [torch.ops.aten.mul.Tensor])


@pytest.mark.parametrize("options", [{}, {"context_fn": SELECTIVE}], ids=["whole", "selective"])
@pytest.mark.parametrize("forward", [Norms.in_a_branch, Norms.in_statements, Norms.inline])
def test_a_hook_in_only_one_pass_of_a_checkpoint(forward, options):
    plain, patched, _ = twins(forward)
    expected, _ = outcome(plain, inputs())
    for in_forward, in_backward in ((True, False), (False, True), (True, True)):
        calls, handles = Counter(), []

        def hook_all(is_wanted, calls=calls, handles=handles):
            while handles:
                handles.pop().remove()
            for norm in (patched.norm, patched.own, patched.wide) * is_wanted:
                handles.append(norm.register_forward_hook(lambda *_: calls.update("x")))

        def call(layer, *given, passes=(in_forward, in_backward), hook_all=hook_all):
            hook_all(passes[0])
            y = checkpoint(layer, *given, use_reentrant=False, **options)
            hook_all(passes[1])
            return y

        torch.testing.assert_close(outcome(patched, inputs(), call)[0], expected)
        assert calls["x"] == in_forward + in_backward
        hook_all(False)


class Made(TorchDispatchMode):
    """Weakly holds the memory of each result that is as large as x."""

    def __init__(self):
        super().__init__()
        self.storages = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        tensors = [x for x in tree_leaves(result) if torch.is_tensor(x) and not func.is_view]
        large = [x for x in tensors if x.numel() == 2 * 5 * WIDTH]
        self.storages += [StorageWeakRef(x.untyped_storage()) for x in large]
        return result


def test_a_hooked_norm_in_a_checkpoint_keeps_no_activation():
    _, patched, _ = twins(Norms.in_statements, BF16)
    patched.wide.register_forward_hook(lambda *_: None)
    x, s, t = inputs(BF16)
    given = x, s + x, t
    with Made() as made:
        y = checkpoint(lambda *it: patched(*it).sum(), *given, use_reentrant=False)
    assert y.requires_grad and made.storages and all(it.expired() for it in made.storages)


def overwriting(self, x, s, t):
    x = self.linear(x)
    y = (self.wide(x.float()) * (1 + s) + t).type_as(x)
    x += y
    return self.linear(x)


def test_a_hooked_norms_input_cannot_be_overwritten_unnoticed():
    _, patched, _ = twins(overwriting, BF16)
    patched.wide.register_forward_hook(lambda *_: None)
    y = checkpoint(patched, *inputs(BF16), use_reentrant=False)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_a_hook_in_a_checkpoint_may_drop_tokens():
    def forward(self, x, s, t):
        y = self.norm(x)
        return y.reshape(2, 1, y.shape[1], WIDTH) * (1 + s[:, None])

    results = []
    for layer in twins(forward)[:2]:
        layer.norm.register_forward_hook(lambda _, x, y: y[:, :3])
        results.append(outcome(layer, inputs(), partial(checkpoint, use_reentrant=False))[0])
    torch.testing.assert_close(*results)


class Block(Layers):
    def forward(self, x, s, t):
        y = self.own(x.float()).type_as(x)
        if s.ndim == 3:
            y = y * (1 + s)
        x = x + s * self.linear(modulate(self.wide(y), t[:, 0], s[:, 0]))
        z = self.norm(x)
        return z[:, 1:] * (1 + s.to(z.device))


def test_it_compiles_exports_and_pickles():
    torch.manual_seed(0)
    plain, given = Block(), inputs()
    patched = copy.deepcopy(plain)
    ascend_kernels.patch(patched, include=True)
    expected, _ = outcome(plain, given)
    compiled = torch.compile(patched, fullgraph=True, dynamic=True, backend="aot_eager")
    y = compiled(*given)
    torch.testing.assert_close(y, expected[0])
    torch.testing.assert_close(*(torch.autograd.grad(it.sum(), given) for it in (y, plain(*given))))
    program = torch.export.export(patched, tuple(given))
    assert "ascend.gated_add" in str(program.graph) and "ascend.layer_norm" in str(program.graph)
    torch.testing.assert_close(program.module()(*given), expected[0])
    found, operators = outcome(pickle.loads(pickle.dumps(patched)), given)
    assert operators == outcome(patched, given)[1]
    torch.testing.assert_close(found, expected)
