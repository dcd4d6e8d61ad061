"""Checks that two gloo ranks run together. Each compares with what one process computes."""

import copy
import itertools
import json
import math
import traceback
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import (
    DTensor,
    Partial,
    Replicate,
    Shard,
    distribute_tensor,
    init_device_mesh,
)
from torch.distributed.tensor.debug import CommDebugMode
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

import ascend_kernels as ak
from ascend_kernels._ops.cross_entropy import token_statistics
from ascend_kernels.testing import map_tensors, records
from support import heads

R, S0, S1, S2 = Replicate(), Shard(0), Shard(1), Shard(2)
CHECKS = {}


def check(function):
    CHECKS[function.__name__] = function
    return function


def with_gradients(function, inputs, grad):
    output = function(*inputs)
    return [output, *torch.autograd.grad(output, inputs, grad(output))]


def sharded_operator(function, inputs, placements, mesh, silent=True):
    """`inputs` are (shape, placement); `placements`, those of the output and the gradients."""
    whole = [torch.randn(shape, requires_grad=True) for shape, _ in inputs]
    grad = torch.randn_like(function(*whole))
    expected = with_gradients(function, whole, lambda _: grad)
    shards = [distribute_tensor(x, mesh, [p]) for x, (_, p) in zip(whole, inputs, strict=True)]
    sharded_grad = distribute_tensor(grad, mesh, placements[:1] if placements else [R])
    with CommDebugMode() as communication:
        results = with_gradients(function, shards, lambda _: sharded_grad)
    assert (communication.get_total_counts() == 0) == silent
    if placements:
        assert [result.placements[0] for result in results] == placements
    assert_close([result.full_tensor() for result in results], expected)


def operator_check(name, function, inputs, placements=None):
    CHECKS[name] = partial(sharded_operator, function, inputs, placements, silent=bool(placements))


def sharded_on_each_axis(record, mesh):
    """Tensors shaped like the first are sharded, and the others replicated."""
    args = record.sample((3, 5, 4), torch.float32, 1)
    expected = record.run(*args)
    grads = list(map(torch.randn_like, record.with_gradient(expected)))
    if record.gradients:
        expected = record.run_with_backward(grads, *args)
    for axis in range(args[0].dim()):

        def distribute(x, axis=axis):
            return distribute_tensor(x, mesh, [Shard(axis) if x.shape == args[0].shape else R])

        shards = map_tensors(distribute, args)
        if record.gradients:
            results = record.run_with_backward(map_tensors(distribute, grads), *shards)
        else:
            results = record.run(*shards)
        assert_close([result.full_tensor() for result in results], expected)


for each in records().values():
    if not each.random and not each.writes:
        CHECKS[f"{each.name}_on_each_axis"] = partial(sharded_on_each_axis, each)


def modulated(x, scale, shift, *affine):
    return ak.layer_norm(x, *affine, scale=scale, shift=shift)


# Sizes of 5 and 3 give the ranks shards of unequal size.
X, TOKENS, SAMPLES = (3, 5, 4, 8), (3, 5, 8), (3, 1, 8)
P = Partial()
interleaved = partial(ak.rotary_mul, mode="interleave")
operator_check("gelu_mul_by_column", ak.gelu_mul, [((3, 5), S1)] * 2, [S1] * 3)
operator_check("gelu_mul_by_row", ak.gelu_mul, [((3, 5), S0)] * 2, [S0] * 3)
operator_check("gelu_mul_replicated", ak.gelu_mul, [((3, 5), R)] * 2, [R] * 3)
operator_check("gelu_mul_sharded_differently", ak.gelu_mul, [((4, 6), S0), ((4, 6), S1)])
operator_check("geglu_by_sequence", ak.geglu, [((2, 5, 8), S1)], [S1] * 2)
# These two differ only in `dim`, which a cache of decisions must not overlook.
operator_check("geglu_beside_its_axis", partial(ak.geglu, dim=0), [((4, 8), S1)], [S1] * 2)
operator_check("geglu_on_its_axis", partial(ak.geglu, dim=1), [((4, 8), S1)])
operator_check("geglu_on_its_default_axis", ak.geglu, [((4, 8), S1)])
operator_check("rms_norm_by_sequence", ak.rms_norm, [((2, 5, 8), S1), ((8,), R)], [S1, S1, P])
operator_check("rms_norm_with_a_sharded_weight", ak.rms_norm, [((2, 5, 8), S1), ((8,), S0)])
operator_check("layer_norm_by_batch", modulated, [(TOKENS, S0), *[(SAMPLES, S0)] * 2], [S0] * 4)
operator_check(
    "layer_norm_by_sequence",
    modulated,
    [(TOKENS, S1), *[(SAMPLES, R)] * 2, *[((8,), R)] * 2],
    [S1, S1, P, P, P, P],
)
operator_check(
    "layer_norm_per_token", modulated, [(TOKENS, S1), *[(TOKENS, R)] * 2], [S1, S1, S1, S1]
)
operator_check(
    "layer_norm_with_unlike_modulation",
    modulated,
    [(TOKENS, S0), ((1, 5, 8), R), (SAMPLES, R)],
    [S0, S0, P, S0],
)
operator_check("layer_norm_on_its_channels", modulated, [(TOKENS, S2), *[(SAMPLES, S2)] * 2])
# These two differ only in which argument is absent, which a cache of decisions must not overlook.
operator_check("layer_norm_weighted", ak.layer_norm, [((5, 8), S0), ((8,), R)], [S0, S0, P])
operator_check(
    "layer_norm_shifted",
    lambda x, shift: ak.layer_norm(x, shift=shift),
    [((5, 8), S0), ((8,), R)],
    [S0, S0, P],
)
operator_check(
    "gated_add_by_sequence", ak.gated_add, [*[(TOKENS, S1)] * 2, (SAMPLES, R)], [S1, S1, S1, P]
)
operator_check("gated_add_by_channel", ak.gated_add, [*[(TOKENS, S2)] * 2, (SAMPLES, S2)], [S2] * 4)
operator_check(
    "gated_add_with_a_frozen_gate",
    lambda x, y: ak.gated_add(x, y, x.detach()),
    [(TOKENS, S1)] * 2,
    [S1] * 3,
)
operator_check("erf", ak.erf, [((3, 5), S1)], [S1] * 2)
operator_check("add_relu", ak.add_relu, [((3, 5), S0)] * 2, [S0] * 3)
operator_check("add_relu_bias_by_row", ak.add_relu, [((3, 5), S0), ((5,), R)], [S0, S0, P])
operator_check("add_relu_bias_by_column", ak.add_relu, [((3, 5), S1), ((5,), S0)], [S1, S1, S0])
operator_check(
    "add_relu_in_place", lambda x, y: ak.add_relu_(x * 2, y), [((3, 5), S1)] * 2, [S1] * 3
)
operator_check("rotary_by_head", ak.rotary_mul, [(X, S1), *[((4, 8), R)] * 2], [S1, S1, P, P])
operator_check("rotary_by_batch", interleaved, [(X, S0), *[((1, 1, 4, 4), R)] * 2], [S0, S0, P, P])
operator_check(
    "rotary_by_sequence", ak.rotary_mul, [(X, S2), *[((4, 8), S0)] * 2], [S2, S2, S0, S0]
)
operator_check(
    "rotary_with_whole_tables", ak.rotary_mul, [(X, S2), *[((4, 8), R)] * 2], [S2, S2, S0, S0]
)
operator_check(
    "rotary_with_unlike_tables", ak.rotary_mul, [(X, S2), ((4, 8), S0), ((8,), R)], [S2, S2, S0, P]
)
operator_check("rotary_on_its_channels", ak.rotary_mul, [(X, Shard(3)), *[((4, 8), R)] * 2])


@check
def pending_sums(mesh):
    parts, table = torch.randn(2, 4, 8), torch.randn(4, 8)
    x = DTensor.from_local(parts[dist.get_rank()], mesh, [P])
    tables = [distribute_tensor(table, mesh, [R])] * 2
    rotated = ak.rotary_mul(x, *tables)
    assert rotated.placements == (P,)
    assert_close(rotated.full_tensor(), ak.rotary_mul(parts.sum(0), table, table))
    assert_close(ak.geglu(x).full_tensor(), ak.geglu(parts.sum(0)))
    assert_close(ak.erf(x).full_tensor(), ak.erf(parts.sum(0)))
    with pytest.raises(ValueError, match="exponential_: x is written in place"):
        ak.exponential_(x)


@check
def sequence_flattened_into_the_batch(mesh):
    whole = torch.randn(2, 4, 8)
    x = distribute_tensor(whole, mesh, [S1]).flatten(0, 1)
    with CommDebugMode() as communication:
        result = ak.geglu(x)
    assert communication.get_total_counts() == 0
    assert_close(result.full_tensor(), ak.geglu(whole).flatten(0, 1))


@check
def a_mesh_with_two_axes(_):
    mesh, whole = init_device_mesh("cpu", (1, 2)), torch.randn(3, 5, 8)
    result = ak.geglu(distribute_tensor(whole, mesh, [S0, S1]))
    assert result.placements == (S0, S1)
    assert_close(result.full_tensor(), ak.geglu(whole))


@check
def vendor_names(mesh):
    whole, grad = torch.randn(5, 8), torch.randn(5, 4)
    x = distribute_tensor(whole, mesh, [S0])
    out, gelu = ak.compat.npu_geglu(x)
    dx = ak.compat.npu_geglu_grad(distribute_tensor(grad, mesh, [S0]), x, gelu)
    assert out.placements == dx.placements == (S0,)
    expected = ak.compat.npu_geglu_grad(grad, whole, ak.compat.npu_geglu(whole)[1])
    assert_close(dx.full_tensor(), expected)


@check
def exponential_is_the_unsharded_one(mesh):
    for placement in (S0, S1, R):
        ours, alone = ak.PhiloxGenerator(7), ak.PhiloxGenerator(7)
        x = distribute_tensor(torch.zeros(5, 301), mesh, [placement])
        assert ak.exponential_(x, 2.0, generator=ours) is x
        expected = ak.exponential_(torch.empty(5, 301), 2.0, generator=alone)
        assert torch.equal(x.full_tensor(), expected)
        assert (x.placements, ours.offset) == ((placement,), alone.offset)
    x = distribute_tensor(torch.zeros(4, 6), mesh, [S0]).t()
    torch.manual_seed(3)
    ak.exponential_(x)
    torch.manual_seed(3)
    assert torch.equal(x.full_tensor(), ak.exponential_(torch.empty(4, 6).t()))


@check
def multinomial_over_a_sharded_vocabulary(mesh):
    weights = torch.rand(6, 50)
    tokens = ak.multinomial(distribute_tensor(weights, mesh, [S1]), generator=ak.PhiloxGenerator(7))
    expected = ak.multinomial(weights, generator=ak.PhiloxGenerator(7))
    assert torch.equal(tokens.full_tensor(), expected)


@check
def sample_over_a_sharded_vocabulary(mesh):
    logits, top_k = torch.randn(6, 50), torch.arange(6) * 5
    tokens = ak.sample(
        distribute_tensor(logits, mesh, [S1]),
        top_k=distribute_tensor(top_k, mesh, [S0]),
        generator=ak.RowGenerators(range(6)),
    )
    expected = ak.sample(logits, top_k=top_k, generator=ak.RowGenerators(range(6)))
    assert torch.equal(tokens.full_tensor(), expected)


class Collectives(TorchDispatchMode):
    """Lists how many elements this rank gives to each."""

    def __init__(self):
        super().__init__()
        self.sizes = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented  # It comes back as the calls on local tensors.
        if function.name().startswith(("_c10d_functional::all_", "_c10d_functional::reduce_")):
            self.sizes.append(args[0].numel())
        return function(*args, **kwargs or {})


def scores(logits, tokens):
    """Each of the ways to score tokens."""
    return [
        ak.token_logprobs(logits, tokens),
        *ak.token_logprobs(logits, tokens, temperature=0.7, return_entropy=True),
        ak.cross_entropy(logits, tokens, reduction="none", label_smoothing=0.1),
        *token_statistics(logits, tokens, scale=-2.0, softcap=9.0),
        *token_statistics(logits, tokens),
    ]


def scores_as_one_process_does(whole, tokens, logits):
    """Plain tokens count as replicated."""
    for found, expected in zip(scores(logits, tokens), scores(whole, tokens), strict=True):
        assert_close(found.full_tensor(), expected, equal_nan=True)
        if expected.requires_grad:
            grad = torch.randn_like(expected)
            (ours,) = torch.autograd.grad(found.full_tensor(), logits, grad, retain_graph=True)
            (exact,) = torch.autograd.grad(expected, whole, grad, retain_graph=True)
            assert_close(ours.full_tensor(), exact, equal_nan=True)


@check
def scores_over_a_sharded_vocabulary(mesh):
    """The first rank has columns 0 to 3, and the second 4 to 6."""
    whole, tokens = torch.randn(10, 7), torch.tensor([3, 4, 5, 1, 1, 0, -100, 2, 6, 6])
    whole[2, :4] = whole[3, 4:] = -math.inf  # The other rank's part is masked.
    whole[4, :4] = whole[5] = -math.inf  # The token's own part is, or the whole row.
    whole[6] = math.nan
    whole[7:9, 2] = whole[7:9, 6] = 5  # The two ranks tie.
    whole[9, 6] = 200  # The other part's share underflows.
    logits = distribute_tensor(whole.requires_grad_(), mesh, [S1])
    for backend in (ak.use_backend("auto"), ak.simulate()):
        with backend:
            scores_as_one_process_does(whole, tokens, logits)
    for target in (tokens, distribute_tensor(tokens, mesh, [S0])):
        with torch.inference_mode():
            found = ak.cross_entropy(logits, target, reduction="none").full_tensor()
        assert_close(found, ak.cross_entropy(whole, tokens, reduction="none"), equal_nan=True)
    with pytest.raises(IndexError, match=r"cross_entropy: target .*got 7"):
        ak.cross_entropy(logits, torch.full((10,), 7))
    with pytest.raises(TypeError, match="cross_entropy: logits must be a DTensor"):
        ak.cross_entropy(whole, distribute_tensor(tokens, mesh, [R]))


@check
def scores_in_other_placements(mesh):
    def compare(whole, place):
        tokens = torch.randint(whole.shape[-1], place(whole).shape[:-1])
        logits = place(whole).detach().requires_grad_()
        scores_as_one_process_does(logits.full_tensor().detach().requires_grad_(), tokens, logits)

    square = init_device_mesh("cpu", (1, 2))
    compare(torch.randn(3, 1), lambda x: distribute_tensor(x, mesh, [S1]))  # One part is empty.
    compare(torch.randn(3, 5), lambda x: DTensor.from_local(x, mesh, [P]))
    compare(torch.randn(3, 5), lambda x: distribute_tensor(x, square, [S0, S1]))
    compare(torch.randn(3, 5), lambda x: distribute_tensor(x, square, [S1, S1]))
    compare(torch.randn(2, 4, 5), lambda x: distribute_tensor(x, mesh, [S1]).flatten(0, 1))


@check
def scores_exchange_only_the_statistics_of_rows(mesh):
    whole, target = torch.randn(6, 1000), torch.randint(1000, (6,))
    for placement, sent in ((S1, [6 * 4]), (S0, [])):
        logits = distribute_tensor(whole, mesh, [placement]).requires_grad_()
        with Collectives() as forward:
            logprobs, entropy = ak.token_logprobs(logits, target, return_entropy=True)
        with Collectives() as backward:
            (logprobs + entropy).sum().backward()
        assert (forward.sizes, backward.sizes) == (sent, [])
        assert logits.grad.placements == (placement,)


def head_results(hidden, weight, tokens, bias):
    return [
        ak.linear_cross_entropy(hidden, weight, tokens, bias, label_smoothing=0.1),
        *ak.linear_logprobs(hidden, weight, tokens, bias, softcap=3.0, return_entropy=True),
    ]


def head_as_one_process_does(mesh, of_hidden, of_weight, function=head_results, vocabulary=41):
    whole = list(heads.head((3, 23), vocabulary=vocabulary))
    placed = [
        distribute_tensor(whole[0], mesh, of_hidden),
        distribute_tensor(whole[1], mesh, of_weight),
    ]
    placed += [whole[2], distribute_tensor(whole[3], mesh, [R] * mesh.ndim)]

    def gathered(*args):
        return tuple(y.full_tensor() for y in function(*args))

    def plain(*args):
        logprobs = heads.plain_logprobs(*args, softcap=3.0, return_entropy=True)
        return heads.plain_loss(*args, label_smoothing=0.1), *logprobs

    with heads.small_pieces():
        found = heads.train(gathered, placed)
    found = [x.full_tensor() if isinstance(x, DTensor) else x for x in found]
    assert_close(found, heads.train(plain, whole))


@check
def a_linear_head_in_each_placement(mesh):
    for of_hidden, of_weight in ((R, S0), (S1, S0), (S0, R), (S2, S1)):
        head_as_one_process_does(mesh, [of_hidden], [of_weight])
    head_as_one_process_does(mesh, [R], [S0], vocabulary=1)  # One rank has none of it.
    head_as_one_process_does(init_device_mesh("cpu", (1, 2)), [S0, R], [S0, S0])
    head_as_one_process_does(init_device_mesh("cpu", (2, 1)), [S0, R], [R, S0])
    compiled = torch.compile(head_results, backend="aot_eager", fullgraph=True)
    head_as_one_process_does(mesh, [R], [S0], compiled)


@check
def a_linear_head_exchanges_no_logits_and_no_weight(mesh):
    hidden, weight, tokens, _ = heads.head((6,), depth=8, vocabulary=1000)
    weight, tokens = distribute_tensor(weight, mesh, [S0]).requires_grad_(), tokens.abs()
    with Collectives() as seen:
        ak.linear_cross_entropy(distribute_tensor(hidden, mesh, [R]), weight, tokens).backward()
    assert seen.sizes == [6 * 3] and weight.grad.placements == (S0,)
    with torch.inference_mode():
        found = ak.linear_logprobs(distribute_tensor(hidden, mesh, [R]), weight, tokens)
    assert_close(found.full_tensor(), heads.plain_logprobs(hidden, weight.full_tensor(), tokens))
    # Under FSDP each rank has other tokens, so plain states cannot count as replicated.
    with pytest.raises(TypeError, match="hidden and weight must both be plain, or DTensors"):
        ak.linear_cross_entropy(hidden, weight, tokens)


@check
def a_sharded_loss_has_a_second_derivative_and_compiles(mesh):
    def loss(logits, target):
        entropy = ak.token_logprobs(logits, target, softcap=3.0, return_entropy=True)[1]
        return ak.cross_entropy(logits, target, label_smoothing=0.1) + entropy.sum()

    def gradient(function, *args, **options):
        return torch.autograd.grad(function(*args), args[0], **options)[0]

    def penalty(*args):
        return gradient(loss, *args, create_graph=True).square().sum()

    args = torch.randn(4, 7, requires_grad=True), torch.tensor([0, 6, -100, 3])
    shards = [distribute_tensor(x, mesh, [p]) for x, p in zip(args, (S1, R), strict=True)]
    assert_close(gradient(penalty, *shards).full_tensor(), gradient(penalty, *args))
    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    assert_close(gradient(compiled, *shards).full_tensor(), gradient(loss, *args))


class Block(nn.Module):
    """Rotary on heads of 4 channels, then a gated MLP."""

    def __init__(self):
        super().__init__()
        self.gate, self.up, self.down = nn.Linear(8, 16), nn.Linear(8, 16), nn.Linear(16, 8)
        self.tables = list(torch.randn(2, 6, 1, 4))

    def forward(self, x):
        gate = ak.rotary_mul(self.gate(x).unflatten(-1, (-1, 4)), *self.tables).flatten(-2)
        return self.down(ak.gelu_mul(gate, self.up(x)))


def trains_as_one_process_does(parallelise, split_batch, make=Block):
    alone = make()
    model = parallelise(copy.deepcopy(alone))
    for batch in torch.randn(2, 4, 6, 8):
        share = batch.chunk(2)[dist.get_rank()] if split_batch else batch
        for each, inputs in ((alone, batch), (model, share)):
            each.zero_grad()
            each(inputs).square().mean().backward()
            with torch.no_grad():
                for parameter in each.parameters():
                    parameter -= parameter.grad
    weights = [p.full_tensor() if isinstance(p, DTensor) else p for p in model.parameters()]
    assert_close(weights, list(alone.parameters()))


@check
def ddp(mesh):
    trains_as_one_process_does(nn.parallel.DistributedDataParallel, split_batch=True)


@check
def fsdp2(mesh):
    # In float32, torch 2.7 asks gloo for an average and silently gets a sum.
    policy = MixedPrecisionPolicy(reduce_dtype=torch.float64)
    trains_as_one_process_does(partial(fully_shard, mesh=mesh, mp_policy=policy), split_batch=True)


def tensor_parallel_block(block, mesh):
    block.tables = [distribute_tensor(table, mesh, [R]) for table in block.tables]
    plan = {name: ColwiseParallel(use_local_output=False) for name in ("gate", "up")}
    return parallelize_module(block, mesh, plan | {"down": RowwiseParallel()})


@check
def tensor_parallel(mesh):
    trains_as_one_process_does(partial(tensor_parallel_block, mesh=mesh), split_batch=False)
    block = tensor_parallel_block(Block(), mesh)
    with CommDebugMode() as communication:
        block(torch.randn(4, 6, 8))
    assert communication.get_total_counts() == 1  # The sum after the last layer.


@check
def serving_turns_each_shard_in_place(mesh):
    args = torch.randn(5, 3, 8), torch.randn(5, 1, 8), torch.randint(7, (5,)), torch.randn(7, 8)
    expected = ak.rotary_cached_(args[0].clone(), args[1].clone(), *args[2:])
    for *placements, kernel in ((S1, R, R, R, True), (S0, S0, S0, R, True), (S2, S0, R, S0, False)):
        shards = [
            distribute_tensor(x.clone(), mesh, [p]) for x, p in zip(args, placements, strict=True)
        ]
        with ak.simulate() as run:
            ak.rotary_cached_(*shards)
        assert bool(run.launches) == kernel
        assert_close([x.full_tensor() for x in shards[:2]], expected)


class PlainLayer(nn.Module):
    """For `patch` to find a sum, a norm and a gate in."""

    def __init__(self):
        super().__init__()
        self.norm, self.mix = PlainNorm(), nn.Linear(8, 8)
        self.gate, self.up, self.down = nn.Linear(8, 16), nn.Linear(8, 16), nn.Linear(16, 8)

    def forward(self, x):
        y = self.norm(x + self.mix(x))
        return self.down(nn.functional.silu(self.gate(y)) * self.up(y))


class PlainNorm(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(8))

    def forward(self, x):
        return self.weight * x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)


@check
def a_patched_layer(mesh):
    def sharded(layer):
        for module in (layer.norm, layer):
            fully_shard(
                module, mesh=mesh, mp_policy=MixedPrecisionPolicy(reduce_dtype=torch.float64)
            )
        return layer

    def split(layer):
        plan = {name: ColwiseParallel(use_local_output=False) for name in ("gate", "up")}
        return parallelize_module(layer, mesh, plan | {"down": RowwiseParallel()})

    for wrap in (sharded, split):

        def patched(layer, wrap=wrap):
            report = ak.patch(layer, include=True)
            assert report.changed == {"": "silu_mul; add_rms_norm", "norm": "rms_norm"}
            return wrap(layer)

        trains_as_one_process_does(patched, split_batch=wrap is sharded, make=PlainLayer)


class LanguageModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.mix = nn.Embedding(12, 8), nn.Linear(8, 8)
        self.lm_head = nn.Linear(8, 12, bias=False)

    def forward(self, tokens, labels):
        logits = 2 * torch.tanh(self.lm_head(self.mix(self.embed(tokens))) / 2)
        loss = nn.CrossEntropyLoss()(logits.float().view(-1, 12), labels.view(-1))
        loss += 0.5  # As an auxiliary loss is added.
        return loss, logits


def sharding(*groups, **dtypes):
    def wrap(model, mesh):
        policy = MixedPrecisionPolicy(reduce_dtype=torch.float64, **dtypes)
        for names in groups:
            fully_shard([getattr(model, it) for it in names], mesh=mesh, mp_policy=policy)
        return fully_shard(model, mesh=mesh, mp_policy=replace(policy, output_dtype=None))

    return wrap


def a_fused_loss_trains_as_the_plain_one(wrap, mesh, fuses_head=True, tolerance=1e-5):
    start, batches = LanguageModel(), torch.randint(12, (2, 2, 2, 3, 5))

    def train(model, has_logits):
        losses = []
        for batch in batches:
            model.zero_grad()
            loss, logits = model(*batch[dist.get_rank() * fuses_head])
            assert (logits is not None) is has_logits
            loss.backward()
            losses.append(loss.detach())
            with torch.no_grad():
                for parameter in model.parameters():
                    parameter -= parameter.grad
        assert any(loss != loss.bfloat16() for loss in losses)
        return losses, [p.full_tensor() if type(p) is DTensor else p for p in model.parameters()]

    expected = train(wrap(copy.deepcopy(start), mesh), True)
    for keep_logits, is_before in itertools.product((True, False), repeat=2):
        model = copy.deepcopy(start)
        patch = partial(ak.patch, model, include=LanguageModel, keep_logits=keep_logits)
        report = patch() if is_before else None
        wrapped = wrap(model, mesh)
        assert "cross_entropy" in (report or patch()).changed[""]
        actual = train(wrapped, keep_logits or not fuses_head)
        assert_close(actual, expected, rtol=tolerance, atol=tolerance)


for _name, _wrap in {
    "ddp": lambda model, mesh: nn.parallel.DistributedDataParallel(model),
    "fsdp2_with_the_root": sharding(),
    "fsdp2_alone": sharding(["lm_head"]),
    "fsdp2_in_a_group": sharding(["mix", "lm_head"]),
}.items():
    CHECKS[f"a_head_under_{_name}"] = partial(a_fused_loss_trains_as_the_plain_one, _wrap)


@check
def fsdp2_casts_a_heads_input_but_not_its_loss(mesh):
    wrap = sharding(["lm_head"], param_dtype=torch.bfloat16, output_dtype=torch.bfloat16)
    a_fused_loss_trains_as_the_plain_one(wrap, mesh, tolerance=2e-2)


@check
def a_tensor_parallel_head_keeps_its_logits(mesh):
    def wrap(model, mesh):
        return parallelize_module(model, mesh, {"lm_head": ColwiseParallel(output_layouts=R)})

    a_fused_loss_trains_as_the_plain_one(wrap, mesh, fuses_head=False)


@check
def on_the_simulator(mesh):
    with ak.simulate() as run:
        CHECKS["rotary_by_head"](mesh)
    assert {launch.kernel for launch in run.launches} == {"rotary", "rotary_table_grad"}


@check
def compiled(mesh):
    function = torch.compile(lambda *args: ak.gelu_mul(*args), backend="aot_eager", fullgraph=True)
    gate, up = torch.randn(2, 4, 6)
    result = function(*(distribute_tensor(x, mesh, [S1]) for x in (gate, up)))
    assert result.placements == (S1,)
    assert_close(result.full_tensor(), ak.gelu_mul(gate, up))


def main(rank, folder):
    store = dist.FileStore(f"{folder}/store", 2)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timedelta(0, 90))
    mesh, failures = init_device_mesh("cpu", (2,)), {}
    for name, function in CHECKS.items():
        torch.manual_seed(0)
        try:
            function(mesh)
            failures[name] = None
        except (Exception, pytest.fail.Exception):
            failures[name] = traceback.format_exc()
    Path(folder, f"{rank}.json").write_text(json.dumps(failures))
    dist.barrier()
    dist.destroy_process_group()
