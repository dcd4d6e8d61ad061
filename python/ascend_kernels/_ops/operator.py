"""Turns an operator's check, formula and kernel call into a complete PyTorch operator."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from .. import _backend
from .dispatch import Entry, is_plain, needs_gradient, under_transform
from .launch import run_kernel

_Result = TypeVar("_Result")


def _as_tuple(result: Any) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def _fill(result: Any, values: Any) -> Any:
    for out, value in zip(_as_tuple(result), _as_tuple(values), strict=True):
        out.copy_(value)
    return result


def compiles_inline(x: Tensor) -> bool:
    """Whether torch.compile should see the formula, to fuse it, rather than the operator."""
    return is_plain(x) and _backend.backend_for(x) == "torch"


class Operator(Generic[_Result]):
    """A pure operator, registered for every device, for autograd and for the compilers.

    Each function takes the schema's arguments, written `*args` here.

    infer(*args): checks them and allocates the outputs. Also the fake kernel.
    formula(*args): the outputs in differentiable PyTorch operations, not yet rounded.
    native(launch, *outputs, *args): calls the kernel.
    save(output, *args): the tensors that `backward` needs.
    backward(needed, grad, *saved, *options): a gradient for each tensor argument. Options are
        the other arguments. Without `save` and `backward`, the formula is differentiated.
    autocast(*args): the arguments to use under autocast, if they can differ.
    """

    def __init__(
        self,
        schema: str,
        *,
        infer: Callable[..., _Result],
        formula: Callable[..., Any],
        native: Callable[..., None],
        save: Callable[..., Sequence[Tensor | None]] | None = None,
        backward: Callable[..., Sequence[Tensor | None]] | None = None,
        autocast: Callable[..., tuple[Any, ...]] | None = None,
    ) -> None:
        entry = self._entry = Entry(schema)
        self._overload = entry.overload
        self._infer, self._formula, self._native, self._autocast = infer, formula, native, autocast
        self._has_backward = backward is not None

        tensors = schema.partition("->")[0].count("Tensor")
        derivative = (
            tensors,
            save or (lambda _, *args: args[:tensors]),
            backward or self._differentiate_formula,
        )
        self._dispatched = _autograd_function(entry.name, entry.below_autograd, *derivative)
        self._inlined = _autograd_function(
            entry.name, lambda _, *args: _fill(infer(*args), formula(*args)), *derivative
        )

        entry.register("CompositeExplicitAutograd", self._run)
        entry.register("Fake", infer)
        entry.register("Autograd", self._record, with_keys=True)
        if autocast:
            entry.register_autocast(lambda *args: entry.overload(*autocast(*args)))

    def __call__(self, *args: Any) -> _Result:
        inline = torch.compiler.is_dynamo_compiling() and compiles_inline(args[0])
        result: _Result = self._inline(*args) if inline else self._overload(*args)
        return result

    def in_backward(self, *args: Any) -> Any:
        """A call from another operator's `backward`, whose result autograd will round."""
        if torch.compiler.is_dynamo_compiling() and compiles_inline(args[0]):
            return self._formula(*args)  # Dynamo lets no backward read strides, as `infer` does
        return self._overload(*args)

    def _run(self, *args: Any) -> Any:
        result = self._infer(*args)
        if run_kernel(self._entry.name, self._native, _as_tuple(result), args):
            return result
        return _fill(result, self._formula(*args))

    def _differentiable(self, *args: Any) -> Any:
        """The result in PyTorch's own operations, for which every transform has rules."""
        like: Any = self._infer(*args)
        values = self._formula(*args)
        if isinstance(like, Tensor):
            return values.to(like.dtype)
        return tuple([value.to(out.dtype) for out, value in zip(like, values, strict=True)])

    def _record(self, keys: torch.DispatchKeySet, *args: Any) -> Any:
        if under_transform(args):
            return self._differentiable(*args)
        if needs_gradient(args):
            return self._dispatched.apply(keys, *args)
        return self._entry.below_autograd(keys, *args)

    def _inline(self, *args: Any) -> Any:
        if self._autocast and torch.is_autocast_enabled(args[0].device.type):
            args = self._autocast(*args)
        if under_transform(args):
            return self._differentiable(*args)
        if self._has_backward and needs_gradient(args):
            # Views, because Dynamo refuses an autograd function that gets one tensor twice.
            views = [x.view_as(x) if isinstance(x, Tensor) else x for x in args]
            return self._inlined.apply(None, *views)
        return _fill(self._infer(*args), self._formula(*args))

    def _differentiate_formula(
        self, needed: Sequence[bool], *grads_and_args: Any
    ) -> Sequence[Tensor | None]:
        outputs = len(self._overload._schema.returns)
        grads, args = grads_and_args[:outputs], list(grads_and_args[outputs:])
        wanted = [index for index, is_needed in enumerate(needed) if is_needed]
        with torch.enable_grad():
            for index in wanted:  # a view stops the search here if one argument feeds another
                args[index] = args[index].view_as(args[index])
            values = _as_tuple(self._differentiable(*args))
        live = [index for index, value in enumerate(values) if value.requires_grad]
        if not live:
            return [None] * len(needed)
        found = iter(
            torch.autograd.grad(
                [values[index] for index in live],
                [args[index] for index in wanted],
                [grads[index] for index in live],
                create_graph=torch.is_grad_enabled(),
                allow_unused=True,
            )
        )
        return [next(found) if is_needed else None for is_needed in needed]


def _autograd_function(
    name: str,
    run: Callable[..., Any],
    tensors: int,
    save: Callable[..., Sequence[Tensor | None]],
    gradients: Callable[..., Sequence[Tensor | None]],
) -> Any:
    """An autograd function of (dispatch keys, `tensors` tensors, options)."""

    def forward(ctx: Any, keys: Any, *args: Any) -> Any:
        result = run(keys, *args)
        ctx.save_for_backward(*save(result, *args))
        ctx.options = args[tensors:]
        return result

    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        needed = ctx.needs_input_grad[1 : 1 + tensors]
        found = gradients(needed, *grads, *ctx.saved_tensors, *ctx.options)
        return (None, *found, *[None] * len(ctx.options))

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type(name.title().replace("_", ""), (torch.autograd.Function,), methods)
