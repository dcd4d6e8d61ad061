"""What the project's tools need to know of an operator."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Any

import torch
from torch import Tensor

import ascend_kernels

from ._accuracy import Expected
from ._arguments import Arguments, Make, Shape, map_tensors, only_tensors
from ._workload import Model, Workload

VARIANTS = range(4)
Function = Callable[..., Any]
Kernels = Sequence[str] | Callable[..., Sequence[str]]  # A function takes the arguments.


@dataclass(frozen=True)
class Record:
    """One operator. Each function below takes its arguments, unless it says otherwise."""

    name: str  # In `ascend_kernels`, in `torch.ops.ascend`, or in both.
    # Takes a shape, a dtype and one of VARIANTS, which together cover the options. It bends any
    # shape, scalars and empty ones too, into one that the operator takes, keeping its rows.
    sample: Callable[[Shape, torch.dtype, int], Arguments]
    reference: Callable[..., Sequence[Expected]]  # One for each output, in float64.
    plain: Function  # As a user would write it in PyTorch: the baseline for speed.
    kernels: Kernels  # As `Run.launches` names them.
    # The other names in csrc/ops that launch those kernels, such as the form that training runs.
    declarations: Sequence[str] = ()
    workloads: Sequence[Workload] = ()
    # Takes `make` and a Model. The arguments for one token, on which the cost of a call is timed.
    token: Callable[[Make, Model], Arguments] | None = None
    # Like `sample`, with choices of its own: axes, broadcasts, optional tensors.
    unusual: Callable[[Random, Shape, torch.dtype], Arguments] | None = None

    # Takes the gradient of each output that has one, then the arguments. Gives what backward owes
    # to each floating tensor. A gradient operator needs none: `gradcheck` tests its derivatives.
    gradients: Callable[..., Sequence[Expected]] | None = None
    backward_kernels: Kernels = ()
    backward_declarations: Sequence[str] = ()  # Those in csrc/ops that have no record of their own.
    differentiable: bool = True
    constants: Sequence[int] = ()  # Arguments that need no gradient in an ordinary model.
    detached: Sequence[int] = ()  # Outputs that have no gradient.

    composite: bool = False  # Whether it has no kernel itself, and calls its `declarations`.
    any_dtype: Sequence[int] = ()  # Floating arguments whose dtype is free of the first's.
    writes: Sequence[int] = ()  # Arguments written in place. They count as the outputs.
    summed: Sequence[int] = ()  # Outputs summed across rows: their last bits depend on the split.
    advance: Callable[..., int] | None = None  # If random: how far its PhiloxGenerator moves.
    traffic: Callable[..., tuple[int, int]] | None = None  # If not each tensor once; see below.
    depends_on_values: bool = False  # Whether its time does, so that the model must compute.
    on_310p: Callable[..., bool | None] | None = None  # Whether it has the kernel; None: either.
    vendor: Function | None = None  # Takes the module torch_npu, then the arguments.

    @property
    def public(self) -> bool:
        return self.name in ascend_kernels.__all__

    @property
    def random(self) -> bool:
        return self.advance is not None

    @property
    def stateful(self) -> bool:
        """Whether a call changes its arguments."""
        return self.random or bool(self.writes)

    @cached_property
    def function(self) -> Function:
        """The public function, or else the operator, taking every argument by position."""
        if not self.public:
            return self.operator
        return self._by_position(getattr(ascend_kernels, self.name))

    @cached_property
    def operator(self) -> Function:
        """The same through `torch.ops.ascend`, which a random function need not be in."""
        return self._by_position(getattr(torch.ops.ascend, self.name))

    @cached_property
    def _keywords(self) -> tuple[int, list[str]]:
        """How many arguments go by position, and the names of the rest."""
        if not self.public:
            return 0, []
        parameters = inspect.signature(getattr(ascend_kernels, self.name)).parameters
        names = [name for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY]
        return len(parameters) - len(names), names

    def split(self, args: Arguments) -> tuple[Arguments, dict[str, Any]]:
        """The positional arguments, and the keyword-only ones."""
        count, names = self._keywords
        return (args[:count], dict(zip(names, args[count:], strict=False))) if names else (args, {})

    def _by_position(self, function: Function) -> Function:
        count, names = self._keywords
        if not names:
            return function
        return lambda *args: function(*args[:count], **dict(zip(names, args[count:])))  # noqa: B905

    def run(self, *args: Any) -> list[Tensor]:
        """Calls the function, and gives its outputs."""
        result = self.function(*args)
        return only_tensors([args[index] for index in self.writes] if self.writes else result)

    def run_with_backward(self, grads: Sequence[Tensor], *args: Any) -> list[Tensor]:
        """The outputs, then the gradient of each floating tensor."""
        args = map_tensors(lambda x: x.detach().requires_grad_(x.is_floating_point()), args)
        leaves = [x for x in only_tensors(args) if x.requires_grad]
        outputs = self.run(*self.writable(args))
        return [*outputs, *torch.autograd.grad(self.with_gradient(outputs), leaves, grads)]

    def trainable(self, args: Arguments) -> Arguments:
        """The arguments, needing the gradients that they would in an ordinary model."""
        return tuple(
            x.detach().requires_grad_(x.is_floating_point() and index not in self.constants)
            if isinstance(x, Tensor)
            else x
            for index, x in enumerate(args)
        )

    def writable(self, args: Arguments) -> Arguments:
        """The arguments, with a copy of each tensor that the operator writes."""
        return tuple(
            x.clone() if index in self.writes and x is not None else x
            for index, x in enumerate(args)
        )

    def with_gradient(self, outputs: Sequence[Any]) -> list[Any]:
        return [out for index, out in enumerate(outputs) if index not in self.detached]

    def launches(self, *args: Any, backward: bool = False) -> list[str]:
        """The kernels of one call, or of its backward when every tensor needs a gradient."""
        kernels = self.backward_kernels if backward else self.kernels
        return list(kernels(*args) if callable(kernels) else kernels)

    def bytes_moved(self, *args: Any) -> tuple[int, int]:
        """The least that a call must read, and write."""
        if self.traffic:
            return self.traffic(*args)
        outputs = self.run(*map_tensors(lambda x: torch.empty_like(x, device="meta"), args))
        return sum(x.nbytes for x in only_tensors(args)), sum(x.nbytes for x in outputs)

    def title(self, workload: Workload) -> str:
        return f"{self.name} ({workload.label})" if workload.label else self.name
