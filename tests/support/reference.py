"""Each operator in float64, sharing no code with the package. Gradients come from autograd.

A function has the name and arguments of its operator, and returns an `Expected` per output.
"""

import numpy as np
import torch
import torch.nn.functional as F

from support.bounds import Expected


def _exact(*tensors):
    return [x.detach().cpu().double() for x in tensors]


def _gradients(function, grad, *inputs):
    with torch.enable_grad():
        inputs = [x.clone().requires_grad_() for x in inputs]
        return torch.autograd.grad(function(*inputs), inputs, grad)


def gelu_mul(gate, up, approximate="none"):
    gate, up = _exact(gate, up)
    return (Expected(F.gelu(gate, approximate=approximate) * up, up.abs()),)


def gelu_mul_grad(grad, gate, up, approximate="none"):
    grad, gate, up = _exact(grad, gate, up)
    dgate, dup = _gradients(lambda g, u: F.gelu(g, approximate=approximate) * u, grad, gate, up)
    return Expected(dgate, (grad * up).abs()), Expected(dup, grad.abs())


def _gate_and_up(x, dim, activate_left):
    left, right = x.tensor_split(2, dim)
    return (left, right) if activate_left else (right, left)


def geglu(x, dim=-1, approximate="none", activate_left=False):
    return gelu_mul(*_gate_and_up(x, dim, activate_left), approximate)


def geglu_grad(grad, x, gelu=None, dim=-1, approximate="none", activate_left=False):
    dgate, dup = gelu_mul_grad(grad, *_gate_and_up(x, dim, activate_left), approximate)
    if gelu is not None:
        dup = dup._replace(exact=torch.mul(*_exact(grad, gelu)))
    halves = (dgate, dup) if activate_left else (dup, dgate)
    return (Expected(*(torch.cat(parts, dim) for parts in zip(*halves, strict=True))),)


def erf(x):
    return (Expected(torch.erf(*_exact(x))),)


def erf_grad(grad, x):
    return (Expected(*_gradients(torch.erf, *_exact(grad, x))),)


def add_relu(x, y):
    return (Expected(torch.add(*_exact(x, y)).relu()),)


def add_relu_grad(grad, result):
    return (Expected(*_gradients(torch.relu, *_exact(grad, result))),)


def _rotary(x, cos, sin, mode, sign=-1):
    """With sign=1 and magnitudes for inputs, this is the sum of the terms' magnitudes."""
    widths = {table.shape[-1] for table in (cos, sin) if table.dim()} - {1}
    width = widths.pop() if widths else x.shape[-1]
    channel = torch.arange(width)
    if mode == "half":
        partner, leads = (channel + width // 2) % max(width, 1), channel < width // 2
    else:
        partner, leads = channel ^ 1, channel % 2 == 0
    rotated = x[..., partner] * torch.where(leads, sign, 1)
    return torch.cat((x[..., :width] * cos + rotated * sin, x[..., width:]), -1)


def rotary_mul(x, cos, sin, mode="half"):
    inputs = _exact(x, cos, sin)
    return (Expected(_rotary(*inputs, mode), _rotary(*map(torch.abs, inputs), mode, 1)),)


def _rotary_gradients(grad, x, cos, sin, mode="half"):
    inputs = _exact(grad, x, cos, sin)
    exact = _gradients(lambda *args: _rotary(*args, mode), *inputs)
    scale = _gradients(lambda *args: _rotary(*args, mode, 1), *map(torch.abs, inputs))
    return tuple(map(Expected, exact, scale))


def rotary_mul_grad(grad, cos, sin, mode="half"):
    return _rotary_gradients(grad, torch.zeros(grad.shape), cos, sin, mode)[:1]


def rotary_table_grad(grad, x, cos, sin, mode="half"):
    return _rotary_gradients(grad, x, cos, sin, mode)[1:]


def gradients(operator, grad, *args):
    """What backward gives each tensor argument of a forward operator. Only tables broadcast."""
    if operator == "geglu":
        return geglu_grad(grad, args[0], None, *args[1:])
    if operator == "add_relu":
        return add_relu_grad(grad, add_relu(*args)[0].exact) * 2
    functions = {"gelu_mul": gelu_mul_grad, "erf": erf_grad, "rotary_mul": _rotary_gradients}
    return functions[operator](grad, *args)


def philox(counter, key):
    """Philox4x32-10 on four counter words and two key words, each a number or an array."""
    c0, c1, c2, c3, k0, k1 = (np.asarray(word, np.uint64) for word in (*counter, *key))
    word = np.uint64(2**32)
    for _ in range(10):
        high0, low0 = np.divmod(c0 * np.uint64(0xD2511F53), word)
        high1, low1 = np.divmod(c2 * np.uint64(0xCD9E8D57), word)
        c0, c1, c2, c3 = high1 ^ c1 ^ k0, low1, high0 ^ c3 ^ k1, low0
        k0, k1 = (k0 + np.uint64(0x9E3779B9)) % word, (k1 + np.uint64(0xBB67AE85)) % word
    return c0, c1, c2, c3


def exponential(count, lambd=1.0, seed=0, offset=0, gpu=(132, 2048), index=None):
    """CUDA's values for `count` elements in memory order, or those at `index`; and its advance."""
    threads = 256 * min(-(-count // 256), gpu[0] * (gpu[1] // 256))
    index = np.arange(count) if index is None else np.asarray(index)
    row, thread = np.divmod(index, threads)
    high, low = np.divmod(offset // 4 + row // 4, 2**32)
    words = np.choose(row % 4, philox((low, high, thread, 0), (seed % 2**32, seed // 2**32)))
    uniform = words.astype(np.float32) * np.float32(2**-32) + np.float32(2**-33)
    values = np.maximum(-np.log(uniform.astype(np.float64)), 2**-24) / lambd
    return torch.from_numpy(values), 4 * -(-count // (4 * threads))
