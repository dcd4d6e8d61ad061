"""An operator's derivative, as autograd functions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .schema import Schema

Gradients = Sequence[Tensor | None]


@dataclass(frozen=True)
class Derivative:
    """With `*args` for the schema's arguments:

    save(output, *args): the tensors that `backward` needs.
    backward(needed, *grads, *saved, *options): a gradient for each tensor argument. There is a
        grad for each output that has one, and the options are the arguments that are no tensors.
        The grad of an unused output is None, though never all of them. An argument that only
        such outputs depend on must get None too: an optimiser takes zeros for a real gradient.
    """

    save: Callable[..., Sequence[Tensor | None]]
    backward: Callable[..., Gradients]


def autograd_function(
    schema: Schema,
    run: Callable[..., Any],
    derivative: Derivative,
    without_gradient: tuple[int, ...],
) -> Any:
    """A function of (head, *args), whose result is `run(head, *args)`."""
    tensors, options, places = schema.tensors, schema.options, schema.places
    save, gradients = derivative.save, derivative.backward

    def forward(ctx: Any, head: Any, *args: Any) -> Any:
        result = run(head, *args)
        if without_gradient:
            ctx.mark_non_differentiable(*[result[index] for index in without_gradient])
        saved = save(result, *args)
        if not torch.compiler.is_dynamo_compiling():
            ctx.set_materialize_grads(False)
            saved = _prepare_to_save(ctx, saved)
        ctx.save_for_backward(*saved)
        ctx.options = [args[index] for index in options]
        return result

    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        needed = [ctx.needs_input_grad[1 + index] for index in tensors]
        live = [grad for index, grad in enumerate(grads) if index not in without_gradient]
        if all([grad is None for grad in live]):
            return (None,) * (1 + len(places))
        is_traced = torch.compiler.is_dynamo_compiling()
        saved = ctx.saved_tensors if is_traced else unwritten_tensors(ctx, schema.name)
        found = [*gradients(needed, *live, *saved, *ctx.options), *[None] * len(options)]
        return (None, *[found[place] for place in places])

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type(schema.name.title().replace("_", ""), (torch.autograd.Function,), methods)


def _prepare_to_save(ctx: Any, tensors: Sequence[Tensor | None]) -> list[Tensor | None]:
    """PyTorch's own steps often save a new tensor where we save their input."""
    saved = list(tensors)
    for index, x in enumerate(saved):
        if x is not None and x.is_inference():  # Autograd refuses to save one.
            saved[index] = x.clone()
    if _private.saved_tensor_hook():
        # Under such a hook, as in a checkpoint, autograd no longer notices a later write.
        ctx.witnesses = [_witness(x) if type(x) is Tensor else None for x in saved]
    return saved


def _witness(x: Tensor) -> tuple[Tensor, int]:
    """A tensor that counts the writes to x but holds none of its memory, and the count now."""
    witness = x.detach()
    witness.data = x.new_empty(0)
    return witness, _private.version_of(witness)


def unwritten_tensors(ctx: Any, operator: str) -> tuple[Tensor, ...]:
    """What was saved. A hook that made a copy in time gives back one that has not been written."""
    saved: tuple[Tensor, ...] = ctx.saved_tensors
    for x, seen in zip(saved, getattr(ctx, "witnesses", ()), strict=False):
        if seen and min(_private.version_of(seen[0]), _private.version_of(x)) > seen[1]:
            raise overwritten(operator)
    return saved


def overwritten(operator: str) -> RuntimeError:
    return RuntimeError(
        f"{operator}: a tensor that its backward needs has been modified by an inplace operation"
    )


def derivative_of_formula(
    schema: Schema, formula: Callable[..., Any], without_gradient: tuple[int, ...]
) -> Derivative:
    """Saves every tensor argument, and has autograd differentiate `formula` in the backward."""
    outputs = [index for index in range(schema.outputs) if index not in without_gradient]

    def backward(needed: Sequence[bool], *grads_and_args: Any) -> Gradients:
        grads, args = grads_and_args[: len(outputs)], list(grads_and_args[len(outputs) :])
        wanted = [index for index, is_needed in enumerate(needed) if is_needed]
        with torch.enable_grad():
            for index in wanted:  # a view stops the search here if one argument feeds another
                args[index] = args[index].view_as(args[index])
            result = formula(*[args[place] for place in schema.places])
        values = [result[index] for index in outputs] if schema.outputs > 1 else [result]
        pairs = zip(values, grads, strict=True)
        live = [(value, grad) for value, grad in pairs if value.requires_grad and grad is not None]
        if not live:
            return [None] * len(needed)
        found = iter(
            torch.autograd.grad(
                [value for value, _ in live],
                [args[index] for index in wanted],
                [grad for _, grad in live],
                create_graph=torch.is_grad_enabled(),
                allow_unused=True,
            )
        )
        return [next(found) if is_needed else None for is_needed in needed]

    return Derivative(lambda result, *args: [args[index] for index in schema.tensors], backward)
