"""The dispatcher, and who may be watching a call."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from .lookup import find, need, yes

# Who may be watching a call. Where we cannot tell, someone is, and it goes through the dispatcher.
has_dispatch_mode = find("torch._C:_len_torch_dispatch_stack", yes)
has_function_mode = find("torch._C:_is_torch_function_mode_enabled", yes)
is_jit_tracing = find("torch._C:_is_tracing", yes)
is_profiling = find("torch.autograd:_profiler_enabled", yes)
has_kernel_for_any = find("torch._C:_dispatch_has_kernel_for_any_dispatch_key", yes)
is_key_excluded = find("torch._C:_dispatch_tls_is_dispatch_key_excluded", yes)
may_be_transformed = find("torch._C:_are_functorch_transforms_active", yes)
# "namespace/operator/key" for every kernel registered from Python.
python_kernels: set[str] | None = find("torch.library:_impls", None)
_forward_ad, _profiler = vars(forward_ad), vars(torch.autograd.profiler)


def is_watched() -> bool:
    return bool(
        has_dispatch_mode()
        or has_function_mode()
        or may_be_transformed()
        or is_jit_tracing()
        or is_profiling()
        or _profiler.get("_is_profiler_enabled")  # from any thread
        or _forward_ad.get("_current_level", 0) >= 0
    )


def _empty_strided(sizes: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return torch.empty_strided(sizes, strides, dtype=dtype, device="cpu")


# Inductor's allocator, at a third of the public one's cost.
empty_strided_cpu = find("torch._C._dynamo.guards:_empty_strided_cpu", _empty_strided)

below_autograd = find("torch._C:_AutoDispatchBelowAutograd", torch.no_grad)
below_version_counter = find("torch._C:_AutoDispatchBelowADInplaceOrView", contextlib.nullcontext)
without_keys = need("torch:ExcludeDispatchKeyGuard", "autocast or a draw under vmap")
_view_flag = find("torch:Tensor._is_view", yes)
# Whether the backward pass that is running may be run again.
backward_keeps_graph = find("torch._C._autograd:_get_current_graph_task_keep_graph", yes)


def may_be_view(x: Tensor) -> bool:
    return bool(_view_flag(x))


def version_of(x: Tensor) -> int:
    """It rises at each write in place, to x or to any view of its memory."""
    return x._version


def dispatch_keys(*names: str) -> Any:
    """The set of those of these keys that this torch has."""
    keys = torch.DispatchKeySet(torch.DispatchKey.Undefined)
    parse = find("torch._C:_parse_dispatch_key", lambda name: None)
    for name in names:
        if (key := getattr(torch.DispatchKey, name, None) or parse(name)) is not None:
            keys = keys.add(key)
    return keys


def dispatch_mode(handle: Callable[..., Any]) -> contextlib.AbstractContextManager[Any]:
    """Inside it, each operator's result is `handle(operator, args, kwargs)`."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Watching(TorchDispatchMode):
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # Skipping it imports it, which takes seconds.

        def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            return handle(func, args, kwargs or {})

    return Watching()  # type: ignore[no-untyped-call]


def _assert_now(condition: Tensor, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


assert_without_waiting = find("torch:_assert_async", _assert_now)
