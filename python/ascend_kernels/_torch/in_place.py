"""An operator that overwrites some of its arguments and returns nothing, declared once."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .. import _private
from .._backends import choice
from .._backends.kernel import Detour, Kernel, as_tuple
from .._tensors.checks import check_no_overlap, check_storage, check_writable, is_writable
from .context import compiles_inline, exports_to_onnx, needs_gradient, overwrite, under_transform
from .entry import Entry
from .sharding import check_target


class InPlaceOperator:
    """csrc/ops declares its kernel under the same name. With `*args` for the schema's arguments:

    check(*args): as an Operator's `infer`, with nothing to allocate.
    formula(*args): the new values of the written arguments, in PyTorch's operations.
    pure(*args): the same through pure operators, by default the formula. Their rules then serve
        for autograd, torch.func, DTensor and ONNX, and a copy does the write.
    compiled(*args): the whole write through a pure operator that has a kernel, if `pure` is not
        the cheapest way to that.
    record(*args, write): for autograd without that copy. It calls `write()`.
    mixes_dtypes(*args): whether a call under autocast needs `pure`.
    on_shards(*args): whether, on these DTensors, each rank can work on its own shards in place.
    """

    def __init__(
        self,
        schema: str,
        *,
        check: Callable[..., None],
        formula: Callable[..., Any],
        pure: Callable[..., Any] | None = None,
        compiled: Callable[..., None] | None = None,
        record: Callable[..., Any] | None = None,
        mixes_dtypes: Callable[..., bool] | None = None,
        on_shards: Callable[..., bool] | None = None,
        detour: Detour | None = None,
        broadcasts: bool = False,
    ) -> None:
        entry = self._entry = Entry(schema)
        self._overload, self._name = entry.overload, entry.name.lstrip("_")
        self._written = tuple((index, entry.schema.names[index]) for index in entry.schema.written)
        self._check, self._pure, self._record_write = check, pure, record
        self._formula, self._mixes_dtypes, self._on_shards = formula, mixes_dtypes, on_shards
        self.kernel = Kernel(
            entry.name,
            self._infer,
            lambda *args: self._write(args, formula(*args)),
            written=entry.schema.written,
            detour=detour,
            broadcasts=broadcasts,
        )
        entry.register("CompositeExplicitAutograd", self._run)
        entry.register("Autograd", self._record, with_keys=True)
        # This key comes ahead of all torch.func's transforms.
        entry.register("FuncTorchDynamicLayerFrontMode", self._run_through_copy)
        if mixes_dtypes:
            entry.register_autocast(self._run_under_autocast)
        entry.register_in_place(self._infer, compiled or self._run_through_copy)
        entry.sharding = self._run_on_dtensors

    def __call__(self, *args: Any) -> None:
        if not torch.compiler.is_dynamo_compiling():
            self._call_eagerly(args)
        elif compiles_inline(args[0]) or needs_gradient(args):
            self._run_through_copy(*args)  # the compiler removes the copy
        else:
            self._overload(*args)

    @_private.never_compiled
    def _call_eagerly(self, args: tuple[Any, ...]) -> None:
        if self._entry.can_skip_dispatcher() and not needs_gradient(args):
            written = self._entry.written(args)
            ran = all(map(is_writable, written)) and self.kernel.try_call(choice.ready, args) == ()
            if ran:
                return torch.autograd.graph.increment_version(written)
        self._entry.refuse_nested(args)
        run = self._run_through_copy if exports_to_onnx() else self._overload
        run(*args)

    def _targets(self, args: Sequence[Any]) -> list[tuple[str, Tensor]]:
        return [(name, args[index]) for index, name in self._written if args[index] is not None]

    def _infer(self, *args: Any) -> tuple[()]:
        self._check(*args)
        for name, x in self._targets(args):
            check_no_overlap(self._name, name, x)
        return ()

    def _run(self, *args: Any) -> None:
        for name, x in self._targets(args):
            check_writable(self._name, name, x)
        self.kernel(*args)

    def _write(self, args: Sequence[Any], values: Any) -> tuple[()]:
        for (index, _), value in zip(self._written, as_tuple(values), strict=True):
            if args[index] is not None:
                overwrite(args[index], value)
        return ()

    def _run_through_copy(self, *args: Any) -> None:
        """Costs a temporary, but leaves the write, and all that may refuse it, to PyTorch."""
        check_storage(self._name, args)
        casts = self._mixes_dtypes and self._mixes_dtypes(*args)
        if casts and torch.is_autocast_enabled(args[0].device.type):
            self._infer(*self._with_matching_dtypes(args))
        else:
            self._infer(*args)
        values = (self._pure or self._formula)(*args)
        if not torch.compiler.is_dynamo_compiling() and _private.is_transformed():
            self._check_room_for_batch(args, values)
        self._write(args, values)

    def _with_matching_dtypes(self, args: Sequence[Any]) -> list[Any]:
        """For `check`, which knows nothing of autocast: stand-ins for what is only read."""
        written = [index for index, _ in self._written]
        return [
            x.new_empty(x.shape, dtype=args[0].dtype) if _is_floating(x) and i not in written else x
            for i, x in enumerate(args)
        ]

    def _check_room_for_batch(self, args: Sequence[Any], values: Any) -> None:
        unwrap = torch.func.debug_unwrap
        for (index, name), value in zip(self._written, as_tuple(values), strict=True):
            if args[index] is not None and unwrap(value).dim() > unwrap(args[index]).dim():
                raise RuntimeError(
                    f"{self._name}: under vmap, {name} must be batched if another argument is, "
                    "to hold the results"
                )

    def _record(self, keys: torch.DispatchKeySet, *args: Any) -> None:
        self._entry.refuse_nested(args)
        if under_transform(args) or exports_to_onnx():
            self._run_through_copy(*args)
        elif not needs_gradient(args):
            self._entry.below_autograd(keys, *args)
        elif self._record_write and not any(map(_may_be_forbidden, self._entry.written(args))):
            self._record_write(*args, lambda: self._entry.below_autograd(keys, *args))
        else:
            self._run_through_copy(*args)

    def _run_under_autocast(self, *args: Any) -> None:
        assert self._mixes_dtypes
        if self._mixes_dtypes(*args):
            with torch.autocast(args[0].device.type):
                self._run_through_copy(*args)
        else:
            self._overload(*args)

    def _run_on_dtensors(self, *args: Any) -> None:
        for name, x in self._targets(args):
            check_target(self._name, name, x)
        if self._on_shards and self._on_shards(*args):
            self._infer(*args)
            self._overload(*[x.to_local() if hasattr(x, "placements") else x for x in args])
        else:
            self._run_through_copy(*args)


def _is_floating(x: Any) -> bool:
    return isinstance(x, Tensor) and x.is_floating_point()


def _may_be_forbidden(x: Tensor) -> bool:
    """Autograd may forbid this write, which mark_dirty would report only after it happened."""
    return _private.may_be_view(x) or (x.is_leaf and x.requires_grad)
