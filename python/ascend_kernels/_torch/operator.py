"""A pure operator, declared once: for every backend, autograd, the transforms and the compilers."""

import warnings
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor

from .. import _private
from .._backends import choice
from .._backends.kernel import Detour, Kernel, fill
from .._tensors.checks import check_storage
from . import vmap
from .autograd import Derivative, autograd_function, derivative_of_formula
from .context import compiles_inline, exports_to_onnx, needs_gradient, under_transform
from .entry import Entry
from .kind import Kind

_Result = TypeVar("_Result")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_AUTOGRAD = torch.DispatchKey.AutogradFunctionality


class Operator(Generic[_Result]):
    """csrc/ops declares its kernel under the same name. With `*args` for the schema's arguments:

    infer(*args): checks them and allocates the outputs. It is also the fake kernel, and its answer
        is cached, so it may look only at shapes, strides, dtypes, devices and options.
    formula(*args): the outputs in differentiable PyTorch operations, not yet rounded.
    derivative: without one, the formula is differentiated.
    training: in place of a derivative, an operator that has one, and whose outputs begin with ours.
        It runs where a gradient is needed, so that only then is more written for backward.
    without_gradient: the indices of outputs that have none.
    autocast(*args): the arguments to use under autocast. It leaves alone those that `infer` takes.
    detour, broadcasts: as for a Kernel, which needs neither for strides or dtypes alone.
    on_dtensors(*args): the result from other operators, where the rules of `kind` would not do.
    """

    def __init__(
        self,
        schema: str,
        kind: Kind,
        *,
        infer: Callable[..., _Result],
        formula: Callable[..., Any],
        derivative: Derivative | None = None,
        training: "Operator[Any] | None" = None,
        without_gradient: tuple[int, ...] = (),
        autocast: Callable[..., tuple[Any, ...]] | None = None,
        detour: Detour | None = None,
        broadcasts: bool = False,
        on_dtensors: Callable[..., Any] | None = None,
    ) -> None:
        entry = self._entry = Entry(schema)
        self._overload, self._training = entry.overload, training
        self._our_outputs = slice(entry.schema.outputs) if entry.schema.outputs > 1 else 0
        self._infer, self._formula, self._autocast = infer, formula, autocast
        self._without_gradient = without_gradient
        # Dynamo gives an autograd function zeros for an unused output, where we must see None.
        has_one_grad = entry.schema.outputs - len(without_gradient) == 1
        self._inlines_derivative = derivative is not None and has_one_grad
        self.kernel = Kernel(entry.name, infer, formula, detour=detour, broadcasts=broadcasts)

        rule = derivative or derivative_of_formula(
            entry.schema, self._differentiable, without_gradient
        )
        self._dispatched, self._inlined, attached = (
            autograd_function(entry.schema, run, rule, without_gradient)
            for run in (
                entry.below_autograd,
                lambda _, *args: fill(infer(*args), formula(*args)),
                lambda boxed_result, *args: boxed_result[0],
            )
        )
        # Function.apply itself only adds what torch.func needs, at the cost of a small kernel.
        self._attach: Any = super(torch.autograd.Function, attached).apply  # type: ignore[misc]

        entry.register("CompositeExplicitAutograd", self.kernel)
        entry.register("Fake", infer)
        entry.register("Autograd", self._record, with_keys=True)
        if autocast:
            entry.register_autocast(self._run_under_autocast)
        vmap.register(entry, kind)
        entry.sharding = on_dtensors or kind

    def __call__(self, *args: Any) -> _Result:
        result: _Result
        if not torch.compiler.is_dynamo_compiling():
            result = self._call_eagerly(args)
        elif compiles_inline(args[0]):
            result = self._inline(*args)
        else:
            result = self._overload(*args)
        return result

    def public(self, function: _Function) -> _Function:
        """Decorates the function that has the schema's arguments, so that TorchScript knows it."""
        _private.scripted_as_operator(function, f"ascend::{self._entry.name}")
        return function

    @_private.traced_as(lambda self, *args: None)
    def try_kernel(self, *args: Any) -> _Result | None:
        """The kernel's result, or None for any but a valid eager call that nobody is watching.

        A caller that has a slower way thus needs no checks of its own.
        """
        if _private.is_watched() or not self._entry.has_only_our_kernels():
            return None
        if not (torch.is_grad_enabled() and needs_gradient(args)):
            return self.kernel.try_call(choice.ready, args)  # type: ignore[no-any-return]
        runs = self._training or self
        if _private.is_key_excluded(_AUTOGRAD) or not (
            runs is self or runs._entry.has_only_our_kernels()
        ):
            return None
        result: Any = runs.kernel.try_call(choice.ready, args)
        if result is not None:
            result = runs._attach((result,), *args)
            result = result if runs is self else result[self._our_outputs]
        return result  # type: ignore[no-any-return]

    def in_backward(self, *args: Any) -> Any:
        """A call from another operator's `backward`, whose result autograd will round."""
        if torch.compiler.is_dynamo_compiling() and compiles_inline(args[0]):
            return self._formula(*args)  # Dynamo lets no backward read strides, as `infer` does
        return self(*args)

    @_private.never_compiled
    def _call_eagerly(self, args: tuple[Any, ...]) -> Any:
        if (result := self.try_kernel(*args)) is not None:
            return result
        self._entry.refuse_nested(args)
        self._refuse_learned_options(args)
        if exports_to_onnx():  # `_record` would miss this call if a Composite makes it.
            # Our checks read traced sizes, but nothing that they decide goes into the graph.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
                return self._differentiable(*self._cast(args))
        return self._overload(*args)

    def _refuse_learned_options(self, args: tuple[Any, ...]) -> None:
        """PyTorch would read such a tensor as a number, and it would never get a gradient."""
        schema = self._entry.schema
        for index, value in enumerate(args):
            is_learned = isinstance(value, Tensor) and value.requires_grad
            if is_learned and index in schema.options and torch.is_grad_enabled():
                raise TypeError(
                    f"{schema.name}: {schema.names[index]} must be a number, since it gets no "
                    "gradient; got a tensor that requires one"
                )

    def _differentiable(self, *args: Any) -> Any:
        """The result in PyTorch's own operations, for which every transform has rules."""
        like: Any = self._infer(*args)
        check_storage(self._entry.name, args)
        values = self._formula(*args)
        if isinstance(like, Tensor):
            return values.to(like.dtype)
        rounded = [value.to(out.dtype) for out, value in zip(like, values, strict=True)]
        for index in self._without_gradient:
            rounded[index] = rounded[index].detach()
        return tuple(rounded)

    def _record(self, keys: torch.DispatchKeySet, *args: Any) -> Any:
        self._entry.refuse_nested(args)
        if under_transform(args) or exports_to_onnx():
            return self._differentiable(*args)
        if not needs_gradient(args):
            return self._entry.below_autograd(keys, *args)
        if self._training and self._entry.has_only_our_kernels():
            return self._training(*args)[self._our_outputs]
        return self._dispatched.apply(keys, *args)

    def _run_under_autocast(self, *args: Any) -> Any:
        assert self._autocast
        check_storage(self._entry.name, args)
        return self._overload(*self._autocast(*args))

    def _cast(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if self._autocast and torch.is_autocast_enabled(args[0].device.type):
            return self._autocast(*args)
        return args

    def _inline(self, *args: Any) -> Any:
        args = self._cast(args)
        if under_transform(args):
            return self._differentiable(*args)
        if self._training and needs_gradient(args):
            return self._training(*args)[self._our_outputs]
        if self._inlines_derivative and needs_gradient(args):
            # Views, because Dynamo refuses an autograd function that gets one tensor twice.
            views = [x.view_as(x) if isinstance(x, Tensor) else x for x in args]
            return self._inlined.apply(None, *views)
        return fill(self._infer(*args), self._formula(*args))
