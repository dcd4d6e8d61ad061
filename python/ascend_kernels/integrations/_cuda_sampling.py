"""Makes PyTorch's own sampling calls draw CUDA's stream."""

import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from .. import _private
from .._ops.exponential import exponential_
from .._ops.multinomial import multinomial
from .._random import replay
from .._random.cuda_grid import Gpu, resident_threads
from .._random.sources import Generator, unpack

# As an exported program calls them.
_ATEN_MULTINOMIAL = torch.ops.aten.multinomial.default
_ATEN_EXPONENTIAL = torch.ops.aten.exponential_.default


class CudaDraws(TorchFunctionMode):
    """Replaces PyTorch's draws. Dynamo can trace it only while it has the plain `__enter__`."""

    def __init__(self, generator: Generator, gpu: Gpu) -> None:
        super().__init__()
        self._generator, self._gpu = generator, gpu

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        ours: Callable[..., Any]
        if func is torch.multinomial or func is Tensor.multinomial or func is _ATEN_MULTINOMIAL:
            ours = self._multinomial
        elif func is Tensor.exponential_ or func is _ATEN_EXPONENTIAL:
            ours = self._exponential
        elif func is torch.nn.functional.gumbel_softmax:
            ours = self._gumbel_softmax
        elif func is torch.sort or func is Tensor.sort:
            return _sort_stably(*args, **(kwargs or {}))
        else:
            result = func(*args, **(kwargs or {}))
            if torch.compiler.is_dynamo_compiling() and _private.runs_functions(func):
                _break_if_a_draw_was_missed()
            return result
        if torch.compiler.is_dynamo_compiling():
            return ours(*args, **(kwargs or {}))
        return self._draw_eagerly(ours, func, args, kwargs or {})

    @_private.never_compiled
    def _draw_eagerly(self, ours: Any, theirs: Any, args: Any, kwargs: Any) -> Any:
        in_force = replay.is_in_force(self.block)
        if in_force is not None:
            return (ours if in_force else theirs)(*args, **kwargs)
        # Compiled code entered this mode by itself, and its graph broke.
        with replay.reentered(self.block, is_outermost=True):
            return ours(*args, **kwargs)

    def block(self) -> "_Block":
        """The mode as a context that checkpoints carry into their recomputation."""
        return _Block(self)

    def _source(self, generator: torch.Generator | None) -> dict[str, Any]:
        return {"generator": self._generator if generator is None else generator, "gpu": self._gpu}

    def _exponential(self, x: Tensor, lambd: float = 1.0, *, generator: Any = None) -> Tensor:
        return exponential_(x, float(lambd), **self._source(generator))

    def _multinomial(
        self,
        input: Tensor,
        num_samples: int,
        replacement: bool = False,
        *,
        generator: Any = None,
        out: Tensor | None = None,
    ) -> Tensor:
        if out is not None and out.dtype is not torch.int64:
            raise TypeError(f"multinomial: out must be int64, got {out.dtype}")
        tokens = multinomial(input, num_samples, replacement, **self._source(generator))
        return tokens if out is None else out.resize_(tokens.shape).copy_(tokens)

    def _gumbel_softmax(
        self, logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 0, dim: int = -1
    ) -> Tensor:
        """A mode sees this function as a whole, and not the draw inside it."""
        noise = self._exponential(torch.empty_like(logits, memory_format=torch.contiguous_format))
        soft = ((logits - noise.log()) / tau).softmax(dim)
        if not hard:
            return soft
        one_hot = torch.zeros_like(soft).scatter_(dim, soft.argmax(dim, keepdim=True), 1.0)
        return one_hot - soft.detach() + soft


def _sort_stably(*args: Any, **kwargs: Any) -> Any:
    """As CUDA does unasked. Top-p sorts, and 16-bit logits often tie at its cut."""
    # Beside `stable`, PyTorch takes the other options only by name.
    names = ("input", "dim", "descending")
    named = {names[index]: value for index, value in enumerate(args)}
    return torch.sort(**named, **{**kwargs, "stable": True})


def _break_if_a_draw_was_missed() -> None:
    """A mode is off inside the calls that it sees, and under Dynamo a checkpoint is one call."""
    if _private.dynamo_subgraphs_call("multinomial", "exponential_", "gumbel_softmax"):
        _private.break_graph(
            "cuda_sampling cannot see a draw inside a compiled checkpoint or torch.cond. Compile "
            "without fullgraph, or draw outside it"
        )


class _Block:
    """It can be entered any number of times, from any thread."""

    def __init__(self, mode: CudaDraws) -> None:
        self._mode = mode
        self._exits: defaultdict[int, list[ExitStack]] = defaultdict(list)

    def __enter__(self) -> CudaDraws:
        stack = ExitStack()
        stack.enter_context(replay.reentered(self._mode.block))
        stack.enter_context(self._mode)
        self._exits[threading.get_ident()].append(stack)
        return self._mode

    def __exit__(self, *error: object) -> None:
        self._exits[threading.get_ident()].pop().close()


def cuda_sampling(generator: Generator = None, gpu: Gpu = "H100") -> AbstractContextManager[Any]:
    """Inside this context, `torch.multinomial` and `Tensor.exponential_` draw CUDA's stream.

    Unmodified code such as `model.generate` then picks the tokens that it would on that GPU, given
    the same logits. `generator` serves the calls that name none, and with `gpu` is as in
    `exponential_`. It acts on the thread that enters it.

    >>> with cuda_sampling(PhiloxGenerator(0)):
    ...     torch.empty(3).exponential_()
    tensor([0.9187, 0.6603, 3.6917])
    """
    unpack("cuda_sampling", generator)
    resident_threads("cuda_sampling", gpu)
    mode = CudaDraws(generator, gpu)
    return mode if torch.compiler.is_dynamo_compiling() else mode.block()
