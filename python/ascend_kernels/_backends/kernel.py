"""Takes a call to its native kernel, or else to its formula."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from .._private import below_version_counter, never_compiled
from .._tensors.checks import check_storage
from . import choice, copies, npu
from .choice import native

_Function = Callable[..., Any]
_Layout = tuple[torch.Size, tuple[int, ...], torch.dtype]


def as_tuple(result: Any) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)


def fill(result: Any, values: Any) -> Any:
    for out, value in zip(as_tuple(result), as_tuple(values), strict=True):
        out.copy_(value)
    return result


class Detour(NamedTuple):
    """For valid calls that the native declaration does not take as they are.

    when(*args): whether this is one. Its answer is cached, as that of `infer` is, and may also
        depend on how the tensors overlap.
    run(kernel, *args): the result, from calls that a kernel does take. It is then given the
        strides and dtypes that `infer` promised.

    Strides and dtypes need none, because every Kernel has a detour through copies for those.
    """

    when: Callable[..., bool]
    run: Callable[..., Any]


class Kernel:
    """What csrc/ops declares as `name`. With `*args` for its arguments:

    infer(*args): checks them, and allocates the output or a tuple of outputs.
    formula(*args): their values. It also writes the arguments whose indices are in `written`.
    broadcasts: whether the tensors broadcast to one shape, at which a refused call copies them.

    The first call with some shapes, strides, dtypes and options runs `infer` and the tiling.
    Later ones only allocate and launch, or go straight to the same detour.
    """

    all: ClassVar[dict[str, "Kernel"]] = {}

    def __init__(
        self,
        name: str,
        infer: Callable[..., Any],
        formula: Callable[..., Any],
        *,
        written: Sequence[int] = (),
        detour: Detour | None = None,
        broadcasts: bool = False,
    ) -> None:
        self._name, self.infer, self._formula = name, infer, formula
        self._written, self._detour, self._broadcasts = written, detour, broadcasts
        self.bound: Any = native and native.Kernel(name, self._prepare, self._around_strides)
        # (choice.ready, args) -> the outputs; or None, with nothing done, for any unusual call.
        self.try_call: Callable[..., Any] = self.bound.try_call if native else lambda *_: None
        Kernel.all[name] = self

    def __call__(self, *args: Any) -> Any:
        result = self.try_call(choice.ready, args)
        return self._call_the_long_way(args) if result is None else result

    @never_compiled
    def _prepare(self, *args: Any) -> tuple[Tensor, ...] | _Function | None:
        try:
            outputs = as_tuple(self.infer(*args))
        except (TypeError, ValueError):
            return None  # Autocast may yet mend the call. If not, the long way raises again.
        return self._find_detour(outputs, args) or outputs

    def _call_the_long_way(self, args: Sequence[Any]) -> Any:
        check_storage(self._name, args)
        result = self.infer(*args)
        backend = choice.backend_for(args[0])
        tensors = [x for x in (*as_tuple(result), *args) if isinstance(x, Tensor)]
        if backend == "torch" or not all(x.numel() for x in tensors):
            return fill(result, self._formula(*args))
        if backend == "npu":
            # Strides do not reveal a private storage format. New outputs never have one.
            plain = [npu.plain_format(x) if isinstance(x, Tensor) else x for x in args]
            if any(copy is not x for copy, x in zip(plain, args, strict=True)):
                result = self(*plain)
                self._write_back(args, plain, npu.write_back)
                return result
        if detour := self._find_detour(as_tuple(result), args):
            return detour(*args)
        with choice.charging_copies(args[0]):
            try:
                self._run(as_tuple(result), args)
            except native.UnsupportedError as error:
                choice.warn_of_fallback(str(error), self._name)
                return fill(result, self._formula(*args))
            except native.StridedError:
                return self._around_strides(*args)(*args)
        return result

    def _run(self, outputs: Sequence[Tensor], args: Sequence[Any]) -> None:
        backend = choice.open_backend(choice.backend_for(args[0]), args[0])
        native_outputs = list(map(copies.writable_natively, outputs))
        self.bound.run(backend, (*native_outputs, *args))
        for out, written in zip(outputs, native_outputs, strict=True):
            if written is not out:
                out.copy_(written)

    def _find_detour(self, outputs: Sequence[Tensor], args: Sequence[Any]) -> _Function | None:
        """The detour, if any, that can be known without asking the declaration."""
        if self._detour and self._detour.when(*args):
            return _as_detour(partial(self._detour.run, self), outputs)
        if chosen := copies.for_dtypes(args):
            return _as_detour(partial(self._run_on_copies, chosen), outputs)
        return None

    @never_compiled
    def _around_strides(self, *args: Any) -> _Function:
        chosen = copies.for_strides(args, self._broadcasts)
        run = partial(self._run_on_copies, chosen) if chosen else self._run_into_contiguous
        return _as_detour(run, as_tuple(self.infer(*args)))

    def _run_on_copies(self, chosen: copies.Copies, *args: Any) -> Any:
        copied = list(args)
        for index, copy in chosen.items():
            copied[index] = copy(args[index])
        result = self(*copied)
        self._write_back(args, copied, Tensor.copy_)
        return result

    def _run_into_contiguous(self, *args: Any) -> Any:
        """The last resort, when no argument is left to copy."""
        outputs = tuple(out.new_empty(out.shape) for out in as_tuple(self.infer(*args)))
        self._run(outputs, args)
        return outputs

    def _write_back(
        self, args: Sequence[Any], copied: Sequence[Any], write: Callable[[Tensor, Tensor], Any]
    ) -> None:
        for index in self._written:
            if copied[index] is not args[index]:
                write(args[index], copied[index])


def _as_detour(run: _Function, outputs: Sequence[Tensor]) -> _Function:
    return partial(_take_detour, run, [(out.shape, out.stride(), out.dtype) for out in outputs])


@never_compiled
def _take_detour(run: _Function, layouts: Sequence[_Layout], *args: Any) -> Any:
    # A call that skipped the dispatcher is still above autograd, which must not see these copies.
    with below_version_counter(), choice.charging_copies(args[0]):
        outputs = list(as_tuple(run(*args)))
        for index, (shape, strides, dtype) in enumerate(layouts):
            found = outputs[index]
            if found.stride() != strides or found.dtype is not dtype:
                outputs[index] = found.new_empty_strided(shape, strides, dtype=dtype).copy_(found)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
