"""Hands checked tensors to the native kernels, which trust what they get."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from .. import _backend, _npu_backend


class Launch(Protocol):
    """Runs the native function named `kernel` on some backend."""

    def __call__(
        self, kernel: str, outputs: Sequence[Tensor], inputs: Sequence[Tensor | None], *options: Any
    ) -> None: ...


def _launch_on_cpu(
    kernel: str, outputs: Sequence[Tensor], inputs: Sequence[Tensor | None], *options: Any
) -> None:
    getattr(_backend.cpu_kernels, kernel)(*outputs, *inputs, *options, torch.get_num_threads())


def _launch_on_ascend(
    device: Any,
    kernel: str,
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor | None],
    *options: Any,
) -> None:
    from .. import _ascend

    function = getattr(_ascend, kernel)
    try:
        return function(device, *outputs, *inputs, *options)  # type: ignore[no-any-return]
    except _ascend.StridedError:
        pass
    dense = [out if out.is_contiguous() else out.new_empty(out.shape) for out in outputs]
    copies = [x if x is None else x.contiguous() for x in inputs]
    function(device, *dense, *copies, *options)
    for out, result in zip(outputs, dense, strict=True):
        if result is not out:
            out.copy_(result)


def _run_on_simulator(
    native: Callable[..., None], outputs: Sequence[Tensor], args: Sequence[Any]
) -> None:
    session = _backend.simulator_session()
    native(partial(_launch_on_ascend, session.device), *outputs, *args)


def _run_on_npu(
    native: Callable[..., None], outputs: Sequence[Tensor], args: Sequence[Any]
) -> None:
    # Strides do not reveal a private storage format. New outputs never have one.
    plain = [_npu_backend.plain_format(x) if isinstance(x, Tensor) else x for x in args]
    launch = partial(_launch_on_ascend, _npu_backend.device_for(plain[0]))
    if outputs[0] is args[0] and plain[0] is not args[0]:
        native(launch, plain[0], *plain)
        _npu_backend.write_back(args[0], plain[0])
    else:
        native(launch, *outputs, *plain)


def run_kernel(
    operator: str, native: Callable[..., None], outputs: Sequence[Tensor], args: Sequence[Any]
) -> bool:
    """Calls `native(launch, *outputs, *args)`, or returns False if the formula has to run."""
    backend = _backend.backend_for(args[0])
    for x in args:
        if isinstance(x, Tensor):
            if not x.numel():
                return False
            if x.is_cpu and not x.untyped_storage().nbytes():  # FSDP leaves such tensors behind
                raise ValueError(f"{operator}: a tensor of shape {tuple(x.shape)} has no storage")
    if backend == "cpu":
        native(_launch_on_cpu, *outputs, *args)
        return True
    if backend == "torch":
        return False
    from .. import _ascend

    try:
        (_run_on_npu if backend == "npu" else _run_on_simulator)(native, outputs, args)
    except _ascend.UnsupportedError as error:
        _backend.warn_of_fallback(str(error), operator)
        return False
    return True
