"""A linear head's arguments, and its losses in PyTorch's own operators."""

import contextlib
from unittest import mock

import torch
from torch.nn import functional

from ascend_kernels._ops import linear_chunks, linear_total
from ascend_kernels._tensors import products, slabs
from support.bounds import TOLERANCES


def head(shape=(3, 23), depth=24, vocabulary=203, dtype=torch.float32, bias=True):
    """hidden, weight, tokens and bias. About a fifth of the tokens are ignored."""
    tokens = torch.randint(vocabulary, shape).masked_fill(torch.rand(shape) < 0.2, -100)
    hidden, weight = torch.randn(*shape, depth), torch.randn(vocabulary, depth) * depth**-0.5
    return (
        hidden.to(dtype),
        weight.to(dtype),
        tokens,
        torch.randn(vocabulary).to(dtype) if bias else None,
    )


def small_pieces(chunk_bytes=16000):
    """A `with` block in which the default head has several chunks, tiles and slabs."""
    stack = contextlib.ExitStack()
    stack.enter_context(mock.patch.object(linear_chunks, "CHUNK_BYTES", chunk_bytes))
    stack.enter_context(mock.patch.multiple(products, _TILE_ROWS=160, _TILE_SIDE=90))
    stack.enter_context(mock.patch.object(slabs, "_SLAB_ELEMENTS", 2000))
    return stack


def narrow_gradients():
    """A `with` block in which a summed loss stores its gradients as it stores large ones."""
    return mock.patch.multiple(linear_total, _FEW=0, _MOST_WIDE=0, _QUICK=0)


def _scaled_logits(hidden, weight, bias, scale=1.0, softcap=None, temperature=1.0):
    logits = functional.linear(hidden, weight, bias)
    z = (logits if logits.dtype is torch.float64 else logits.float()) * scale
    return (z if softcap is None else softcap * torch.tanh(z / softcap)) / temperature


def plain_loss(hidden, weight, target, bias=None, scale=1.0, softcap=None, **options):
    z = _scaled_logits(hidden, weight, bias, scale, softcap)
    loss = functional.cross_entropy(z.reshape(-1, z.shape[-1]), target.flatten().long(), **options)
    return loss.view(target.shape) if options.get("reduction") == "none" else loss


def plain_logprobs(hidden, weight, tokens, bias=None, return_entropy=False, **options):
    every = _scaled_logits(hidden, weight, bias, **options).log_softmax(-1)
    logprobs = every.gather(-1, tokens.long().clamp(min=0)[..., None]).squeeze(-1)
    found = [torch.where(tokens == -100, 0, x) for x in (logprobs, -(every.exp() * every).sum(-1))]
    return tuple(found) if return_entropy else found[0]


def train(function, args, factor=1.0, place=lambda x: x, **options):
    """The results, and then the gradient of each floating argument, on the CPU."""
    args = [
        x if x is None else place(x.detach()).requires_grad_(x.is_floating_point()) for x in args
    ]
    outputs = function(*args, **options)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    grads = [
        (torch.arange(y.numel()) + index).cos().mul(factor).view(y.shape).to(y)
        for index, y in enumerate(outputs)
    ]
    leaves = [x for x in args if x is not None and x.requires_grad]
    with torch.autocast("cpu", enabled=False):
        found = torch.autograd.grad(outputs, leaves, grads)
    return [x.detach().cpu() for x in (*outputs, *found)]


def assert_as_accurate(ours, plain, args, factor=1.0, **options):
    """`ours` came from `train`. By norm it may err half as much again as the plain form does."""
    theirs = train(plain, args, factor, **options)
    wide = [x.double() if x is not None and x.is_floating_point() else x for x in args]
    exact = train(plain, wide, factor, **options)
    results = len(exact) - sum(x is not None and x.is_floating_point() for x in args)
    for index, (a, b, c) in enumerate(zip(ours, theirs, exact, strict=True)):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        slack = TOLERANCES[args[0].dtype][0] / 8 if index < results else 2e-6
        allowed = 1.5 * (b - c).norm() + slack * c.norm()
        assert (a - c).norm() <= allowed, f"{index}: {(a - c).norm() / allowed:.3g} of the bound"
