"""Exponential noise: CUDA's stream, computed with NumPy."""

from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ascend_kernels import PhiloxGenerator

from ._accuracy import Expected, smallest_positive
from ._arguments import Arguments, Shape, randn
from ._record import Record
from ._workload import Workload

Gpu = tuple[int, int]  # SMs, and threads on each.
H100 = (132, 2048)


def philox(counter: Sequence[Any], key: Sequence[Any]) -> tuple[Any, ...]:
    """Philox4x32-10 on four counter words and two key words, each a number or an array."""
    c0, c1, c2, c3, k0, k1 = (np.asarray(word, np.uint64) for word in (*counter, *key))
    word = np.uint64(2**32)
    for _ in range(10):
        high0, low0 = np.divmod(c0 * np.uint64(0xD2511F53), word)
        high1, low1 = np.divmod(c2 * np.uint64(0xCD9E8D57), word)
        c0, c1, c2, c3 = high1 ^ c1 ^ k0, low1, high0 ^ c3 ^ k1, low0
        k0, k1 = (k0 + np.uint64(0x9E3779B9)) % word, (k1 + np.uint64(0xBB67AE85)) % word
    return c0, c1, c2, c3


def cuda_stream(
    count: int,
    lambd: float = 1.0,
    seed: int = 0,
    offset: int = 0,
    gpu: Gpu = H100,
    index: Any = None,
) -> tuple[Tensor, int]:
    """CUDA's values for `count` elements in memory order, or those at `index`; and its advance."""
    threads = 256 * max(1, min(-(-count // 256), gpu[0] * (gpu[1] // 256)))
    row, thread = np.divmod(np.arange(count) if index is None else np.asarray(index), threads)
    high, low = np.divmod(offset // 4 + row // 4, 2**32)
    words = np.choose(row % 4, philox((low, high, thread, 0), (seed % 2**32, seed // 2**32)))
    uniform = words.astype(np.float32) * np.float32(2**-32) + np.float32(2**-33)
    values = np.maximum(-np.log(uniform.astype(np.float64)), 2**-24) / lambd
    return torch.from_numpy(values), 4 * -(-count // (4 * threads))


def advance(x: Tensor, gpu: Gpu = H100) -> int:
    return cuda_stream(x.numel(), gpu=gpu, index=[0])[1]


def near(exact: Tensor, lambd: float, dtype: torch.dtype) -> Expected:
    """Within CUDA's fast logarithm, and one more rounding step in 16 bits."""
    bound = 1e-6 * (1 / lambd + exact)
    if dtype.itemsize == 2:
        bound += torch.finfo(dtype).eps * exact + smallest_positive(dtype)
    return Expected(exact, bound=bound)


def noise(x: Tensor, lambd: float, generator: PhiloxGenerator, gpu: Gpu = H100) -> Expected:
    """What a draw into x gives. CUDA fills it in memory order."""
    state = generator.get_state()
    values, _ = cuda_stream(x.numel(), lambd, state["seed"], state["offset"], gpu)
    order = sorted(range(x.dim()), key=lambda axis: -x.stride()[axis])
    exact = torch.empty(x.shape, dtype=torch.float64)
    exact.permute(order).copy_(values.view(x.permute(order).shape))
    return near(exact, lambd, x.dtype)


def source(variant: int) -> tuple[PhiloxGenerator, Gpu]:
    """Both halves of the seed matter. On the small GPU the counter carries into its high word."""
    generator = PhiloxGenerator(0x9A3C_51F0_7E22_D6B5 + variant, 4 * (2**32 - 1))
    return generator, (1, 256) if variant % 2 else H100


def any_source(random: Random) -> tuple[PhiloxGenerator, Gpu]:
    counter = random.choice((random.randint(0, 2**62 - 2**10), random.randint(2**32 - 8, 2**32)))
    gpu = random.randint(1, 20), random.choice((256, 1000, 1536, 2048))
    return PhiloxGenerator(random.randrange(2**64), 4 * counter), gpu


def _unusual(random: Random, shape: Shape, dtype: torch.dtype) -> Arguments:
    return randn(shape, dtype), random.uniform(0.01, 100), *any_source(random)


EXPONENTIAL = Record(
    "exponential_",
    sample=lambda shape, dtype, n: (randn(shape, dtype), (1.0, 0.7, 2.5, 40.0)[n], *source(n)),
    reference=lambda *args: (noise(*args),),
    plain=lambda x, lambd, *source: x.exponential_(lambd),
    kernels=["exponential"],
    declarations=["exponential_rows_"],
    workloads=[
        Workload(
            lambda make, m, n: (make(m, n), 1.0, *source(0)),
            cpu_target=5,
            vendor_speedups=(4.0, 4.0),
        )
    ],
    unusual=_unusual,
    differentiable=False,
    writes=[0],
    advance=lambda x, lambd, generator, gpu: advance(x, gpu),
    traffic=lambda x, *options: (0, x.nbytes),
    vendor=lambda npu, x, lambd, *source: npu.npu_sim_exponential_(x, lambd),
)
