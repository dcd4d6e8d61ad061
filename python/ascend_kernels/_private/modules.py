"""What a module keeps: its hooks, parameters and children."""

import torch

_module = vars(torch.nn.modules.module)
# Where a module keeps the attributes that its `__getattr__` finds.
MODULE_REGISTRIES = ("_parameters", "_buffers", "_modules")
# FSDP2's hooks fetch the weights. The others tell FlopCounterMode and MemTracker which module runs.
_BLIND_HOOKS = (
    "torch.distributed.fsdp._fully_shard.",
    "torch.utils.module_tracker",
    "torch.distributed._tools.mod_tracker",
)


def has_hooks(module: torch.nn.Module, *, own_only: bool = False) -> bool:
    """Whether a call of `module` runs a hook: its own, or one registered for every module."""
    if (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    ):
        return True
    return not own_only and bool(
        _module["_global_forward_hooks"]
        or _module["_global_forward_pre_hooks"]
        or _module["_global_backward_hooks"]
        or _module["_global_backward_pre_hooks"]
    )


def has_hooks_that_read_values(module: torch.nn.Module) -> bool:
    """Whether a call of `module` runs a hook that may care what its tensors hold."""
    kinds = ("_forward_pre_hooks", "_forward_hooks", "_backward_pre_hooks", "_backward_hooks")
    tables = [getattr(module, it) for it in kinds] + [_module[f"_global{it}"] for it in kinds]
    homes = [str(getattr(hook, "__module__", "")) for it in tables for hook in it.values()]
    return not all(home.startswith(_BLIND_HOOKS) for home in homes)


def has_own_parameters(module: torch.nn.Module) -> bool:
    return len(module._parameters) > 0


def child_of(module: torch.nn.Module, name: str) -> torch.nn.Module | None:
    """Unlike `getattr`, this runs none of the module's own code."""
    return module._modules.get(name)
