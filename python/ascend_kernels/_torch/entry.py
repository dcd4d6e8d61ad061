"""One name in `torch.ops.ascend`, and the kernels that we register for it."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor

from .. import _private
from .._backends.choice import native
from .._tensors.checks import check_not_nested, check_storage
from .._version import __version__
from .kind import Kind
from .schema import Schema

library: Any = torch.library.Library("ascend", "FRAGMENT")

_AUTOCAST = ("AutocastCPU", "AutocastCUDA", "AutocastPrivateUse1")
_AUTOCAST_KEYS = _private.dispatch_keys(*_AUTOCAST)
_AUTOGRAD_KEYS = _private.dispatch_keys(
    "AutogradFunctionality", "AutogradOther", "AutogradNestedTensor"
)
_VERSION_KEYS = _private.dispatch_keys("ADInplaceOrView")
# Where somebody else's kernel would take over a plain call from ours.
_FOREIGN = ("CPU", "PrivateUse1", "AutogradCPU", "AutogradPrivateUse1", "BackendSelect")
_OVERRIDABLE = (*_FOREIGN, *_AUTOCAST, "Autograd", "ADInplaceOrView", "CompositeExplicitAutograd")
_FOREIGN_KEYS = _private.dispatch_keys(*_FOREIGN)


def without_autocast() -> AbstractContextManager[None]:
    return _private.without_keys(_AUTOCAST_KEYS)  # type: ignore[no-any-return]


def _trace(fake_kernel: Callable[..., Any], *args: Any) -> Any:
    # The compilers' caches know an operator only by its name, and would go on serving what an
    # earlier release traced for its write or its derivative.
    _private.add_to_cache_key(f"ascend-kernels {__version__}")
    return fake_kernel(*args)


class Entry:
    """Its kernels get every argument, by position."""

    all: ClassVar[list["Entry"]] = []

    def __init__(self, schema: str, tags: Sequence[torch.Tag] = ()) -> None:
        self.schema = Schema(schema)
        self.name = self.schema.name
        library.define(schema, tags=(torch.Tag.pt2_compliant_tag, *tags))
        self.overload = getattr(torch.ops.ascend, self.name).default
        _private.refuse_in_torchair(self.overload)
        # The dispatcher drops trailing arguments that equal their defaults.
        self.defaults = self.schema.defaults
        # On DTensors: the rules of a kind, or a function that does the whole call.
        self.sharding: Kind | Callable[..., Any] | None = None
        self._overrides = frozenset(f"ascend/{self.name}/{key}" for key in _OVERRIDABLE)
        self._libraries_seen = -1
        Entry.all.append(self)

    def can_skip_dispatcher(self) -> bool:
        """Whether the dispatcher would take a call of ordinary tensors only to our own kernels."""
        return not _private.is_watched() and self.has_only_our_kernels()

    def has_only_our_kernels(self) -> bool:
        kernels = _private.python_kernels
        if not native or kernels is None or not kernels.isdisjoint(self._overrides):
            return False
        # Asking the dispatcher costs as much as a small kernel, and C++ registers as it loads.
        libraries = native.libraries_loaded()
        if libraries != self._libraries_seen:
            if _private.has_kernel_for_any(f"ascend::{self.name}", _FOREIGN_KEYS):
                return False
            self._libraries_seen = libraries
        return True

    def register(self, key: str, kernel: Callable[..., Any], *, with_keys: bool = False) -> None:
        defaults = (None, *self.defaults) if with_keys else self.defaults

        @_private.never_compiled
        def call(*args: Any) -> Any:
            return kernel(*args, *defaults[len(args) :])

        if key == "Fake":
            torch.library.register_fake(self.overload, partial(_trace, call), lib=library)
            return
        library.impl(self.name, call, key, with_keyset=with_keys)
        if _private.python_kernels is not None:  # so that what remains there is somebody else's
            _private.python_kernels.discard(f"ascend/{self.name}/{key}")

    def register_autocast(self, kernel: Callable[..., Any]) -> None:
        def call(*args: Any) -> Any:
            with without_autocast():
                return kernel(*args)

        for key in _AUTOCAST:
            self.register(key, call)

    def register_writes(self) -> None:
        """For an operator that writes some of its arguments."""
        self.register("ADInplaceOrView", self._count_writes, with_keys=True)
        self.register("Negative", self._resolve_negation)

    def register_in_place(self, check: Callable[..., Any], compiled: Callable[..., None]) -> None:
        """For an operator that overwrites its caller's tensors, which may be views.

        PyTorch's compilers rebuild such a view at the wrong offset. So they trace `compiled`,
        which calls a pure operator and leaves the write to `copy_`. A selective checkpoint gets
        that too, because it would skip an operator whose result it has saved.
        """

        def check_fake(*args: Any) -> None:
            _private.check_writes_compile()
            check(*args)
            for x in self.written(args):
                _private.pin_aliased_inputs(x)

        def replacement(*args: Any) -> None:
            args = (*args, *self.defaults[len(args) :])
            check(*args)
            compiled(*args)

        self.register_writes()
        self.register("Fake", check_fake)
        _private.replace_when_rewritten(self.overload, replacement, library)

    def refuse_nested(self, args: Sequence[Any]) -> None:
        """A jagged tensor would otherwise answer for us, with an error that names no cause."""
        for name, x in zip(self.schema.names, args, strict=False):
            if isinstance(x, Tensor):
                check_not_nested(self.name, name, x)

    def below_autograd(self, keys: torch.DispatchKeySet, *args: Any) -> Any:
        with _private.below_autograd():
            return self.overload.redispatch(keys - _AUTOGRAD_KEYS, *args)

    def written(self, args: Sequence[Any]) -> list[Tensor]:
        return [args[index] for index in self.schema.written if args[index] is not None]

    def _count_writes(self, keys: torch.DispatchKeySet, *args: Any) -> Any:
        with _private.below_version_counter():
            result = self.overload.redispatch(keys - _VERSION_KEYS, *args)
        torch.autograd.graph.increment_version(self.written(args))
        return result

    def _resolve_negation(self, *args: Any) -> Any:
        # PyTorch's own handling of a lazily negated view expects the operator to return it.
        check_storage(self.name, args)
        plain = [x.resolve_neg() if isinstance(x, Tensor) else x for x in args]
        result = self.overload(*plain)
        for x, copy in zip(self.written(args), self.written(plain), strict=True):
            if copy is not x:
                x.copy_(copy)
        return result
