"""A random operator, declared once: for every generator, the compilers and checkpointing."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._backends.kernel import as_tuple
from .._tensors.checks import check_storage
from .._torch import inductor
from .._torch.checkpointing import leave_compiled_checkpoint
from .._torch.context import is_plain, under_transform
from .._torch.entry import Entry
from . import replay
from .generator import Source, check_source
from .sources import DRAW_ORDER, as_fake_if_needed, unpack

TAGS = [
    getattr(torch.Tag, tag)
    for tag in ("nondeterministic_seeded", "cudagraph_unsafe")
    if hasattr(torch.Tag, tag)  # the second came with torch 2.8
]
# Noise is drawn in memory order, so Inductor must keep the layout. Torch 2.7 has only the second.
TAGS.append(getattr(torch.Tag, "needs_exact_strides", torch.Tag.needs_fixed_stride_order))
_GENERATOR = "Generator? generator=None"
_EAGER_CHECKPOINT = (
    "ascend_kernels: a compiled checkpoint cannot repeat this draw, only an eager one can. Compile "
    "without fullgraph, draw outside the checkpoint, or put the checkpoint around the compiled code"
)


class RandomOperator:
    """A draw that returns new tensors. With `*args` for its arguments, the generator aside:

    infer(state, *args): checks them and the state of one of our generators, if there is one, and
        allocates the outputs.
    run(source, *args): the outputs, for real tensors that `infer` has passed.
    run_directly(source, *args): the same for an unchecked call, or None if it is not ordinary.

    It has three forms in `torch.ops.ascend`, with these `names`. In each, `{state}` in `arguments`
    stands for a tensor.

    writing: the usual one. Its write to `state` keeps a compiler from merging, dropping or
        reordering two draws. With `from_torch` the numbers come from `generator`, or from the
        device's default one, and `state` is there only for that order.
    in_order: for torch.compile with the default generator. A compiled checkpoint rewinds that only
        for an operator that writes nothing, so this form takes `order` and hands on a copy.
    hidden: for export and torch.func.functionalize, which allow no write to a tensor that is not
        an input. It advances `state` as a side effect, as PyTorch's draws advance their generators.
    """

    def __init__(
        self,
        name: str,
        names: tuple[str, str, str],
        arguments: str,
        outputs: int,
        *,
        infer: Callable[..., Any],
        run: Callable[..., Any],
        run_directly: Callable[..., Any] | None = None,
        tags: Sequence[torch.Tag] = TAGS,
    ) -> None:
        self.name, self._infer, self._run, self._run_directly = name, infer, run, run_directly
        self._state_index = arguments.split(", ").index("{state}")
        self._count = arguments.count(",")

        def define(form: int, state: str, tail: Sequence[str], count: int) -> Entry:
            parameters = ", ".join([arguments.format(state=state), *tail])
            returns = "Tensor" if count == 1 else f"({', '.join(['Tensor'] * count)})"
            return Entry(f"{names[form]}({parameters}) -> {returns}", tags)

        self.writing = define(0, "Tensor(a!) state", ("bool from_torch", _GENERATOR), outputs)
        self.in_order = define(1, "Tensor order", (), outputs + 1)
        self.hidden = define(2, "Tensor? state", (_GENERATOR,), outputs)
        for entry in (self.writing, self.hidden):
            entry.register("CompositeExplicitAutograd", partial(self.serve, run))
        self.writing.register("Fake", self.check)
        self.hidden.register("Fake", self._trace_hidden)
        self.writing.register_writes()
        self.in_order.register("CompositeExplicitAutograd", self._serve_in_order)
        self.in_order.register("Fake", partial(self._hand_on, infer))
        inductor.declare_hidden_write(self.hidden.overload, self._state_index, self._declare_write)

    def __call__(self, generator: Any, *args: Any, writing: Entry | None = None) -> Any:
        """The outputs, from the form that suits the caller. `writing` stands in for that form."""
        state, generator = unpack(self.name, generator)
        x, compiling = args[0], torch.compiler.is_dynamo_compiling()
        pure = (x.detach(), *args[1:]) if writing else args
        if _private.is_exporting() or (not compiling and _private.is_functionalizing()):
            check_storage(self.name, (x,))
            return self._call(self.hidden, pure, state, generator)
        if compiling:
            if state is None and generator is None and is_plain(x) and not under_transform((x,)):
                *outputs, order = self._call(self.in_order, pure, DRAW_ORDER.tensor)
                DRAW_ORDER.tensor.copy_(order)
                return outputs[0] if len(outputs) == 1 else tuple(outputs)
            leave_compiled_checkpoint(_EAGER_CHECKPOINT)
        written = as_fake_if_needed(DRAW_ORDER.tensor if state is None else state, x)
        return self._call(writing or self.writing, args, written, state is None, generator)

    def try_directly(self, generator: Any, *args: Any, writing: Entry | None = None) -> Any:
        """The outputs without the dispatcher, or None for any but an ordinary eager call."""
        if torch.compiler.is_dynamo_compiling():
            return None
        return self._try_directly(writing or self.writing, generator, args)

    @_private.never_compiled
    def _try_directly(self, entry: Entry, generator: Any, args: Sequence[Any]) -> Any:
        state, generator = unpack(self.name, generator)
        source = generator if state is None else state
        if self._run_directly and entry.can_skip_dispatcher() and replay.is_ordinary(source):
            return self._run_directly(source, *args)
        return None

    def _call(self, entry: Entry, args: Sequence[Any], state: Tensor | None, *tail: Any) -> Any:
        return entry.overload(*args[: self._state_index], state, *args[self._state_index :], *tail)

    def split(self, given: Sequence[Any]) -> tuple[tuple[Any, ...], Tensor | None, Source]:
        """From the arguments of the writing or the hidden form: ours, the state and the source."""
        index, end = self._state_index, self._count + 1
        state, (*from_torch, generator) = given[index], given[end:]
        source = generator if state is None or any(from_torch) else state
        return (*given[:index], *given[index + 1 : end]), state, source

    def check(self, *given: Any) -> Any:
        args, state, _ = self.split(given)
        return self._infer(state, *args)

    def _declare_write(self, *given: Any) -> Any:
        """The writing form, for the arguments of the hidden one with one of our generators."""
        return self.writing.overload(*given[: self._count + 1], False)

    def _trace_hidden(self, *given: Any) -> Any:
        inductor.prepare()
        return self.check(*given)

    def serve(self, run: Callable[..., Any], *given: Any) -> Any:
        """The kernel of the writing and the hidden form."""
        args, state, source = self.split(given)
        replay.check_not_recomputed_by_compiler(self.name)
        return self._draw(state, *args, source=source, run=run)

    def _draw(self, state: Any, *args: Any, source: Source = None, run: Any = None) -> Any:
        self._infer(state, *args)
        check_storage(self.name, (*args, state))
        if args[0].numel():
            check_source(source, args[0].device, self.name)
        return (run or self._run)(replay.source_for(self.name, source, args[0]), *args)

    def _serve_in_order(self, *given: Any) -> tuple[Tensor, ...]:
        replay.check_not_recomputed_by_compiler(self.name, may_be_rewound=True)
        DRAW_ORDER.renew()
        return self._hand_on(self._draw, *given)

    def _hand_on(self, function: Callable[..., Any], *given: Any) -> tuple[Tensor, ...]:
        args, order, _ = self.split((*given, None))
        assert order is not None
        return *as_tuple(function(order, *args)), order.clone()


def on_whole_tensors(function: Callable[..., Any], *args: Any) -> Any:
    """For DTensors. Every rank has to draw all the noise anyway, so each does the whole call."""
    from torch.distributed.tensor import DTensor

    mesh = next(x.device_mesh for x in args if isinstance(x, DTensor))
    result = function(*[x.full_tensor() if isinstance(x, DTensor) else x for x in args])
    outputs = [DTensor.from_local(x, mesh, run_check=False) for x in as_tuple(result)]
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def batched_for_noise(x: Tensor) -> Tensor:
    """x, batched by every vmap whose samples need noise of their own, as an empty draw is."""
    return x + torch.rand(0, dtype=x.dtype, device=x.device).sum()
