"""Runs one call on one backend, and checks all that is promised of every call."""

import torch

import ascend_kernels
from support import reference
from support.backends import whole_storage
from support.bounds import assert_exponential_close, assert_same_bits, assert_within_bounds
from support.inputs import KERNELS, map_tensors, only_tensors


def _on_310p(operator, x, *rest):
    if not operator.startswith("rotary") or x.dtype == torch.bfloat16:
        return False
    plain = all(
        t.is_contiguous()
        and t.storage_offset() == 0
        and t.dtype == x.dtype
        and t.dim() > 0
        and t.shape[-1] * t.itemsize % 64 == 0
        for t in only_tensors((x, *rest))
    )
    return True if plain and operator != "rotary_table_grad" else None


def run(backend, operator, *args):
    """The outputs on the CPU, having checked the kernel, the inputs and the fake kernel."""
    function = getattr(torch.ops.ascend, operator)
    placed = map_tensors(backend.place, args)
    before = [whole_storage(x).clone() for x in only_tensors(placed)]
    has_work = all(x.numel() for x in only_tensors(args)) and args[0].dtype != torch.float64
    kernels = [KERNELS[operator]] if has_work else []
    with backend.running(*kernels, on_310p=_on_310p(operator, *args)):
        outputs = only_tensors(function(*placed))
    for x, copy in zip(only_tensors(placed), before, strict=True):
        assert_same_bits(whole_storage(x), copy, "an input")
    metas = map_tensors(lambda x: x.new_empty_strided(x.shape, x.stride(), device="meta"), args)
    for out, fake in zip(outputs, only_tensors(function(*metas)), strict=True):
        assert (out.shape, out.stride(), out.dtype) == (fake.shape, fake.stride(), fake.dtype)
        assert out.dtype == args[2 if operator == "rotary_table_grad" else 0].dtype
        assert out.device.type == backend.device
    return [out.cpu() for out in outputs]


def check(backend, operator, *args):
    """`run`, and the outputs must be within the bounds of float64."""
    outputs = run(backend, operator, *args)
    expected = getattr(reference, operator)(*args)
    for index, (out, exact) in enumerate(zip(outputs, expected, strict=True)):
        assert_within_bounds(out, exact, f"output {index} of {operator}")
    return outputs


def _write(backend, kernel, x, write):
    """Calls write(x) on the backend, and checks that nothing around x changed."""
    x = backend.place(x)
    storage = whole_storage(x).cpu().clone()
    version = x._version
    with backend.running(*([kernel] if x.numel() and x.dtype != torch.float64 else [])):
        assert write(x) is x
    assert x._version > version
    storage.as_strided(x.shape, x.stride(), x.storage_offset()).copy_(x)
    assert_same_bits(whole_storage(x), storage, "the memory around x")
    return x.cpu()


def check_add_relu_(backend, x, y):
    (expected,) = reference.add_relu(x, y)
    result = _write(backend, "add_relu", x, lambda x: ascend_kernels.add_relu_(x, backend.place(y)))
    assert_within_bounds(result, expected)


def draw(backend, x, lambd=1.0, **options):
    """x after `exponential_`, on the CPU."""
    return _write(
        backend, "exponential", x, lambda x: ascend_kernels.exponential_(x, lambd, **options)
    )


def check_exponential(backend, x, lambd=1.0, seed=0, offset=0, gpu=(132, 2048)):
    generator = ascend_kernels.PhiloxGenerator(seed, offset)
    noise = draw(backend, x, lambd, generator=generator, gpu=gpu)
    if x.numel() == 0:
        assert generator.offset == offset
        return noise
    exact, advance = reference.exponential(x.numel(), lambd, seed, offset, gpu)
    in_memory_order = noise.permute(sorted(range(x.dim()), key=lambda axis: -x.stride(axis)))
    assert_exponential_close(in_memory_order.flatten(), exact, lambd)
    assert generator.offset == (offset + advance) % 2**64
    return noise


def check_training(backend, operator, *args):
    """The public function and its backward, with a gradient asked of every tensor."""
    leaves = map_tensors(lambda x: backend.place(x.detach().requires_grad_()), args)
    rotary = operator == "rotary_mul"
    backward = ["rotary_mul_grad", "rotary_table_grad"] if rotary else [f"{operator}_grad"]
    kernels = [KERNELS[name] for name in (operator, *backward)]
    with backend.running(*kernels, on_310p=None if rotary else False):
        out = getattr(ascend_kernels, operator)(*leaves)
        grad = torch.randn(out.shape).to(out.dtype)
        gradients = torch.autograd.grad(out, only_tensors(leaves), backend.place(grad))
    assert_trained(operator, args, out, grad, gradients)
    return out.detach().cpu(), grad, [gradient.cpu() for gradient in gradients]


def assert_trained(operator, args, out, grad, gradients):
    assert_within_bounds(out, *getattr(reference, operator)(*args), operator)
    expected = reference.gradients(operator, grad, *args)
    for index, (gradient, exact) in enumerate(zip(gradients, expected, strict=True)):
        assert gradient.dtype == args[index].dtype
        assert_within_bounds(gradient, exact, f"gradient {index} of {operator}")


def saved_for_backward(function, *args):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x), lambda x: x):
        function(*args)
    return [x.data_ptr() for x in saved]
