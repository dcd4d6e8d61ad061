"""Takes a call to its native kernel, or else to its formula."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from torch import Tensor

from .._private import never_compiled
from .._tensors.checks import check_storage
from . import choice, npu
from .choice import native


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
    run(*args): the result, from calls that it does take.
    """

    when: Callable[..., bool]
    run: Callable[..., Any]


class Kernel:
    """What csrc/ops declares as `name`. With `*args` for its arguments:

    infer(*args): checks them, and allocates the output or a tuple of outputs.
    formula(*args): their values. It also writes the arguments whose indices are in `written`.
    densify(*args): what to make contiguous when an Ascend kernel cannot follow the strides, if
        not the arguments themselves.

    The first call with some shapes, strides, dtypes and options runs `infer` and the tiling.
    Later ones only allocate and launch.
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
        densify: Callable[..., tuple[Any, ...]] | None = None,
    ) -> None:
        self._name, self.infer, self._formula = name, infer, formula
        self._written, self._detour, self._densify = written, detour, densify
        self.bound: Any = native and native.Kernel(name, self._prepare)
        # (choice.ready, args) -> the outputs; or None, with nothing done, for any unusual call.
        self.try_call: Callable[..., Any] = self.bound.try_call if native else lambda *_: None
        Kernel.all[name] = self

    def __call__(self, *args: Any) -> Any:
        result = self.try_call(choice.ready, args)
        return self._call_the_long_way(args) if result is None else result

    @never_compiled
    def _prepare(self, *args: Any) -> tuple[Tensor, ...] | None:
        try:
            outputs = as_tuple(self.infer(*args))
        except (TypeError, ValueError):
            return None  # Autocast may yet mend the call. If not, the long way raises again.
        return None if self._detour and self._detour.when(*args) else outputs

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
        with choice.charging_copies(backend):
            if self._detour and self._detour.when(*args):
                return self._detour.run(*args)
            try:
                self._launch(choice.open_backend(backend, args[0]), as_tuple(result), args)
            except native.UnsupportedError as error:
                choice.warn_of_fallback(str(error), self._name)
                return fill(result, self._formula(*args))
        return result

    def _launch(self, backend: Any, outputs: Sequence[Tensor], args: Sequence[Any]) -> None:
        try:
            return self.bound.run(backend, (*outputs, *args))  # type: ignore[no-any-return]
        except native.StridedError:
            pass
        dense = [out if out.is_contiguous() else out.new_empty(out.shape) for out in outputs]
        sources = self._densify(*args) if self._densify else args
        copies = [x.contiguous() if isinstance(x, Tensor) else x for x in sources]
        self.bound.run(backend, (*dense, *copies))
        for out, result in zip(outputs, dense, strict=True):
            if result is not out:
                out.copy_(result)
        self._write_back(args, copies, Tensor.copy_)

    def _write_back(
        self, args: Sequence[Any], copies: Sequence[Any], write: Callable[[Tensor, Tensor], Any]
    ) -> None:
        for index in self._written:
            if copies[index] is not args[index]:
                write(args[index], copies[index])
