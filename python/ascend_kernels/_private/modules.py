"""What a module keeps: its hooks, parameters and children."""

import torch

_module = vars(torch.nn.modules.module)
# Where a module keeps the attributes that its `__getattr__` finds.
MODULE_REGISTRIES = ("_parameters", "_buffers", "_modules")


def has_hooks(module: torch.nn.Module, *, own_only: bool = False) -> bool:
    """Whether a call of `module` runs a hook: its own, or one registered for every module."""
    if (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    ):
        return True
    return not own_only and has_global_hooks()


def has_global_hooks() -> bool:
    return bool(
        _module["_global_forward_hooks"]
        or _module["_global_forward_pre_hooks"]
        or _module["_global_backward_hooks"]
        or _module["_global_backward_pre_hooks"]
    )


def hooks_of(module: torch.nn.Module) -> list[object]:
    forward = [*module._forward_pre_hooks.values(), *module._forward_hooks.values()]
    return [*forward, *module._backward_pre_hooks.values(), *module._backward_hooks.values()]


def has_own_parameters(module: torch.nn.Module) -> bool:
    return len(module._parameters) > 0


def child_of(module: torch.nn.Module, name: str) -> torch.nn.Module | None:
    """Unlike `getattr`, this runs none of the module's own code."""
    return module._modules.get(name)
