"""Activation checkpoints, and the backward pass that recomputes them."""

import sys
import traceback
from types import FrameType
from typing import Any

import torch
import torch.utils.checkpoint
from torch import Tensor
from torch.autograd.function import FunctionCtx

from .lookup import find, yes

# The number of the backward pass that this thread is running, or -1.
backward_pass = find("torch._C:_current_graph_task_id", lambda: -1)
_current_node = find("torch._C:_current_autograd_node", lambda: None)
_top_hooks = find("torch._C._autograd:_top_saved_tensors_default_hooks", None)  # from torch 2.8
_is_tangent_enabled = find("torch._C:_is_fwd_grad_enabled", yes)


def is_in_autograd_function() -> bool:
    """In its `forward`. Only that and inference mode turn forward-mode AD off."""
    return not _is_tangent_enabled() and not torch.is_inference_mode_enabled()


def is_default_generator(source: Any) -> bool:
    """The CPU's. The dispatcher hands a kernel another Python object for the same generator."""
    default: Any = torch.default_generator
    return not isinstance(source, Tensor) and bool(source._cdata == default._cdata)


def saved_tensor_hook() -> Any:
    """The innermost pack hook, if any. Where torch does not tell which it is, True."""
    if _top_hooks:
        hooks = _top_hooks(True)
        return hooks and hooks[0]
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("a probe by ascend_kernels"):
            return None
    except RuntimeError:
        return True


def checkpoints_in(frame: FrameType) -> list[Any]:
    """The non-reentrant checkpoint, if any, whose forward this frame is running."""
    suspended = []
    if frame.f_globals is vars(torch.utils.checkpoint):
        suspended = [frame.f_locals.get("gen")]
    elif frame.f_code.co_name == "_call_impl":  # It may be made of this module's hooks.
        contract = sys.modules.get("torch.distributed._composable.contract")
        states = vars(frame.f_locals["self"]).get(contract.STATE_KEY, {}) if contract else {}
        suspended = [getattr(state, "_ac_generator", None) for state in states.values()]
    return [it.gi_frame.f_locals["new_frame"] for it in suspended if it and it.gi_frame]


def is_in_compiled_backward(*, unless_rewound: bool) -> bool:
    """Whether a compiled backward graph is calling, and not a hook or a checkpoint on its node.

    Such a graph rewinds the default generator for a call that was inside a checkpoint.
    """
    if type(_current_node()).__name__ != "CompiledFunctionBackward" or saved_tensor_hook():
        return False
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        is_operator = file == torch._ops.__file__ and function == "dispatch"
        if unless_rewound and is_operator and "rng_state" in frame.f_locals["self"].name():
            return False
        if function == "backward" and "_aot_autograd" in file:
            return True
    return False


def is_recomputing(frame: FrameType) -> bool:
    """Whether this frame is a checkpoint's, and is running the checkpointed function again."""
    code = frame.f_code
    if code.co_name == "backward" and code.co_argcount:
        ctx = frame.f_locals.get(code.co_varnames[0])
        return isinstance(ctx, FunctionCtx) and repeated_attribute(ctx) is not None
    return code.co_name == "recompute_fn" and frame.f_globals is vars(torch.utils.checkpoint)


def repeated_attribute(owner: Any) -> str | None:
    """Where a checkpoint keeps the function that it repeats. None if `owner` is no checkpoint."""
    # Reentrant checkpoints, DeepSpeed's and Megatron's too, keep their function as `run_function`.
    name = "run_function" if isinstance(owner, FunctionCtx) else "recompute_fn"
    return name if hasattr(owner, name) else None
