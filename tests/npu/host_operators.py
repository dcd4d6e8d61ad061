"""Gives the stand-in NPU the built-in operators that CANN would supply, by computing on the CPU.

They wait for the stream, so tests of ordering use only `copy_`, which the runtime itself queues.
Under graph capture they are recorded instead, and compute on the stand-in's memory at each replay.
"""

import ctypes
import warnings
from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

# These allocate, view or copy, and work as they are.
_LEFT_TO_TORCH_NPU = """
    _copy_from _copy_from_and_resize _local_scalar_dense _pin_memory _reshape_alias _to_copy
    as_strided as_strided_ clone contiguous copy_ empty empty_like empty_strided is_pinned is_set_to
    new_empty new_empty_strided record_stream resize_ resize_as_ set_ squeeze to unfold unsqueeze
    view view_as_complex view_as_real
"""
_LIBRARY = torch.library.Library("aten", "IMPL")
_recorded = []  # A graph may call these at any time.


def _host_alias(tensor):
    """A CPU tensor on the same memory, which does not keep that memory allocated."""
    if not tensor.is_npu:
        return tensor
    storage = tensor.untyped_storage()
    alias = torch._C._construct_storage_from_data_pointer(
        storage.data_ptr(), torch.device("cpu"), storage.nbytes()
    )
    layout = (tensor.storage_offset(), tensor.shape, tensor.stride())
    return torch.empty(0, dtype=tensor.dtype).set_(alias, *layout)


def _record(operator, args, kwargs):
    args_on_host, kwargs_on_host = tree_map_only(torch.Tensor, _host_alias, (args, kwargs))
    if "device" in kwargs:
        kwargs_on_host["device"] = torch.device("cpu")
    # A trial on copies gives the results' shapes.
    trial = tree_map_only(torch.Tensor, torch.zeros_like, (args_on_host, kwargs_on_host))
    trial_result = operator(*trial[0], **trial[1])
    given = dict(zip(map(id, tree_leaves(trial)), tree_leaves((args, kwargs)), strict=True))
    if any(id(x) in given and x.shape != given[id(x)].shape for x in tree_leaves(trial_result)):
        raise NotImplementedError(f"the stand-in cannot capture {operator} resizing its output")
    result = tree_map_only(
        torch.Tensor,
        lambda x: given[id(x)] if id(x) in given else torch.empty_like(x, device="npu"),
        trial_result,
    )
    targets = [_host_alias(x) for x in tree_leaves(result)]

    @ctypes.CFUNCTYPE(None)
    def work():
        with torch.inference_mode():
            values = tree_leaves(operator(*args_on_host, **kwargs_on_host))
            for target, value in zip(targets, values, strict=True):
                target.copy_(value)

    _recorded.append(work)
    stream = ctypes.c_void_p(torch.npu.current_stream().npu_stream)
    assert ctypes.CDLL("libascendcl.so").stand_in_submit(stream, work) == 0
    return result


def _on_host(operator, *args, **kwargs):
    if torch.npu.is_current_stream_capturing():
        return _record(operator, args, kwargs)
    device = kwargs.get("device")
    originals = {}

    def to_host(tensor):
        nonlocal device
        if not tensor.is_npu:
            return tensor
        device = device or tensor.device
        copy = tensor.cpu()
        originals[id(copy)] = tensor
        return copy

    args, kwargs = tree_map_only(torch.Tensor, to_host, (args, kwargs))
    if "device" in kwargs:
        kwargs["device"] = torch.device("cpu")
    result = operator(*args, **kwargs)

    def write_back(copy):
        if id(copy) in originals:
            originals[id(copy)].resize_(copy.shape).copy_(copy)

    parameters = operator._schema.arguments
    given = dict(zip((parameter.name for parameter in parameters), args, strict=False)) | kwargs
    for parameter in parameters:
        if parameter.alias_info and parameter.alias_info.is_write:
            tree_map_only(torch.Tensor, write_back, given.get(parameter.name))
    return tree_map_only(
        torch.Tensor, lambda x: originals[id(x)] if id(x) in originals else x.to(device), result
    )


def _widening_addmm(total, a, b, dtype, *, out):
    """The CPU has no such overload. Products of 16-bit values are exact in float32."""
    assert a.dtype is b.dtype and a.itemsize == 2 and total.dtype is out.dtype is dtype
    return torch.addmm(total, a.to(dtype), b.to(dtype), out=out)


def install():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # torch warns of each kernel that is replaced
        for name in torch._C._dispatch_get_registrations_for_dispatch_key("PrivateUse1"):
            namespace, _, full_name = name.partition("::")
            packet, _, overload = full_name.partition(".")
            is_built_in = namespace == "aten" and hasattr(torch.ops.aten, packet)
            if is_built_in and packet not in _LEFT_TO_TORCH_NPU.split():
                operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
                is_widening = full_name == "addmm.dtype_out"
                run = _widening_addmm if is_widening else partial(_on_host, operator)
                _LIBRARY.impl(operator, run, "PrivateUse1")
