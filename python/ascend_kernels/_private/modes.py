"""The dispatch modes that rewrite a call: functionalization and selective checkpoints."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .dispatcher import has_dispatch_mode
from .lookup import find, need

_FunctionalMode = find("torch._subclasses.functional_tensor:FunctionalTensorMode", None)
_push_mode = need("torch.utils._python_dispatch:_push_mode", "compiling an in-place operator")
_pop_mode = need("torch.utils._python_dispatch:_pop_mode", "compiling an in-place operator")
SELECTIVE_MODES = [
    find(f"torch.utils.checkpoint:_{name}TorchDispatchMode", None) for name in ("Caching", "Cached")
]
_mode_stack = find("torch.utils._python_dispatch:_get_current_dispatch_mode_stack", list)


def is_in_selective_checkpoint() -> bool:
    if torch.compiler.is_dynamo_compiling() or not has_dispatch_mode():
        return False
    return any(type(mode) in SELECTIVE_MODES for mode in _mode_stack())


@contextlib.contextmanager
def unseen_by_selective_checkpoints() -> Iterator[None]:
    """They match the operators of their two passes by name and count. Other modes still see."""
    lifted: list[Any] = []
    while is_in_selective_checkpoint():
        lifted.insert(0, _pop_mode())
    others = [mode for mode in lifted if type(mode) not in SELECTIVE_MODES]
    for mode in others:
        _push_mode(mode)
    try:
        yield
    finally:
        for _ in others:
            _pop_mode()
        for mode in lifted:
            _push_mode(mode)


_FunctionalTensor = find("torch._subclasses.functional_tensor:FunctionalTensor", ())


def is_functionalized(x: Any) -> bool:
    """Whether x is an input or a result of a graph whose writes are being taken out."""
    return isinstance(x, _FunctionalTensor)


def _call_under(mode: Any, types: Any, function: Callable[..., Any], args: Any) -> Any:
    """For a rule of a dispatch mode, which PyTorch calls with the mode turned off."""
    if any(hasattr(kind, "__tensor_flatten__") for kind in types):
        return NotImplemented  # A subclass goes first, and comes back with its inner tensors.
    _push_mode(mode)  # Entering it again would reset a checkpoint's count of calls.
    try:
        return function(*args)
    finally:
        _pop_mode(getattr(mode, "_mode_key", None))


def choose_when_functionalized(
    operator: Any, choose: Callable[..., Any], after_keeping: Callable[[], None], library: Any
) -> None:
    """Compilers see the function `choose(*args)` in the operator's place, unless that is None."""

    def rule(mode: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if replacement := choose(*args):
            return _call_under(mode, types, replacement, args)
        result = mode.__torch_dispatch__(function, types, args, kwargs)
        if result is not NotImplemented:
            after_keeping()
        return result

    if _FunctionalMode:
        torch.library.register_torch_dispatch(operator, _FunctionalMode, rule, lib=library)


def replace_when_rewritten(operator: Any, replacement: Callable[..., None], library: Any) -> None:
    """Compilers that take the writes out of a graph see `replacement` in the operator's place.

    So does a selective checkpoint. A kernel for the Functionalize key would serve the compilers,
    but PyTorch would then refuse the stored programs in which it has wrapped the operator itself.
    """

    def rule(mode: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _call_under(mode, types, replacement, args)

    for kind in filter(None, (_FunctionalMode, *SELECTIVE_MODES)):
        torch.library.register_torch_dispatch(operator, kind, rule, lib=library)


def check_writes_compile() -> None:
    if not _FunctionalMode:
        raise NotImplementedError(
            "ascend_kernels: compiling an in-place operator needs FunctionalTensorMode, "
            f"which torch {torch.__version__} lacks"
        )
