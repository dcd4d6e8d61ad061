"""Our use of PyTorch's dispatcher, and every private name of PyTorch's that this takes."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._C._dynamo import eval_frame
from torch.autograd import forward_ad

AUTOCAST_KEYS = ("AutocastCPU", "AutocastCUDA", "AutocastPrivateUse1")

_library = torch.library.Library("ascend", "FRAGMENT")
_SKIP = eval_frame._FrameAction.SKIP


def is_plain(x: Tensor) -> bool:
    """False for a subclass such as DTensor, which has rules of its own for our operators."""
    return type(x) in (Tensor, torch.nn.Parameter)


def _dynamo_is_exporting() -> bool:
    from torch._dynamo.symbolic_convert import InstructionTranslator

    return torch.compiler.is_exporting() or bool(InstructionTranslator.current_tx().export)


_dynamo_is_exporting._dynamo_marked_constant = True  # type: ignore[attr-defined]


def is_exporting() -> bool:
    """The Dynamo of torch 2.7 takes `torch.compiler.is_exporting()` to be always true."""
    if torch.compiler.is_dynamo_compiling():
        return _dynamo_is_exporting()
    return torch.compiler.is_exporting()


def under_transform(args: Sequence[Any]) -> bool:
    """Whether torch.func or forward-mode AD is differentiating this call."""
    if torch._C._are_functorch_transforms_active():
        return True
    return forward_ad._current_level >= 0 and any(
        isinstance(x, Tensor) and forward_ad.unpack_dual(x).tangent is not None for x in args
    )


def needs_gradient(args: Sequence[Any]) -> bool:
    if torch.is_grad_enabled():
        for x in args:
            if isinstance(x, Tensor) and x.requires_grad:
                return True
    return False


class Entry:
    """One name in `torch.ops.ascend`. Its kernels get every argument, by position."""

    def __init__(self, schema: str, tags: Sequence[torch.Tag] = ()) -> None:
        self.name = schema.partition("(")[0]
        _library.define(schema, tags=(torch.Tag.pt2_compliant_tag, *tags))
        self.overload = getattr(torch.ops.ascend, self.name).default
        # The dispatcher drops trailing arguments that equal their defaults.
        self._defaults = tuple(a.default_value for a in self.overload._schema.arguments)

    def register(self, key: str, kernel: Callable[..., Any], *, with_keys: bool = False) -> None:
        defaults = (None, *self._defaults) if with_keys else self._defaults

        def call(*args: Any) -> Any:
            return kernel(*args, *defaults[len(args) :])

        # An eager call from inside a compiled function must not have its kernel compiled.
        eval_frame.set_code_exec_strategy(
            call.__code__, eval_frame._FrameExecStrategy(_SKIP, _SKIP)
        )
        if key == "Fake":
            torch.library.register_fake(self.overload, call, lib=_library)
        else:
            _library.impl(self.name, call, key, with_keyset=with_keys)

    def register_autocast(self, kernel: Callable[..., Any]) -> None:
        keys = torch._C.DispatchKeySet(torch._C.DispatchKey.Undefined)
        for key in AUTOCAST_KEYS:
            keys = keys.add(getattr(torch._C.DispatchKey, key))

        def without_autocast(*args: Any) -> Any:
            with torch._C._ExcludeDispatchKeyGuard(keys):
                return kernel(*args)

        for key in AUTOCAST_KEYS:
            self.register(key, without_autocast)

    def register_write(self) -> None:
        """For an operator that writes its first argument and returns nothing."""
        self.register("ADInplaceOrView", self._count_write, with_keys=True)
        self.register("Negative", self._resolve_negation)

    def below_autograd(self, keys: torch.DispatchKeySet, *args: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return self.overload.redispatch(keys & torch._C._after_autograd_keyset, *args)

    def _count_write(self, keys: torch.DispatchKeySet, x: Tensor, *args: Any) -> None:
        with torch._C._AutoDispatchBelowADInplaceOrView():
            self.overload.redispatch(keys & torch._C._after_ADInplaceOrView_keyset, x, *args)
        torch.autograd.graph.increment_version(x)

    def _resolve_negation(self, x: Tensor, *args: Any) -> None:
        # PyTorch's own handling of a lazily negated view expects the operator to return x.
        plain = x.resolve_neg()
        self.overload(plain, *(a.resolve_neg() if isinstance(a, Tensor) else a for a in args))
        if plain is not x:
            x.copy_(plain)
