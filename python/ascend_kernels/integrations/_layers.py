"""What `patch` must know of Transformers, Diffusers and their helpers, beyond their source."""

from __future__ import annotations

import copy
import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable, Collection
from contextlib import suppress
from types import FunctionType, MethodType
from typing import Any

from torch import nn

from .._private import child_of, has_hooks, has_own_parameters

PACKAGES = ("torch", "transformers", "diffusers")
# The modules whose classes are patched without being asked for.
LAYERS = ("transformers.models.", "diffusers.models.", "torch.nn.modules.normalization")
# The modules whose functions belong to those layers, and not to a framework around them.
LAYER_CODE = (*LAYERS, "transformers.integrations.moe")
# Transformers' grouped and batched experts run in place of forward, and call this method.
EXPERTS_GATE = "_apply_gate"
# Transformers' own ways of running experts that call the layer's own gating.
OPEN_EXPERTS = (None, "eager", "auto", "batched_mm", "grouped_mm")
EXPERTS_SETTING = "_experts_implementation_internal"  # in the layer's `config`
# Accelerate's hooks (device_map, offloading) keep a module's forward here, and put in their own.
_TAKEN = "_old_forward"
# All that the `kernels` package names where it sends a layer's calls to that layer's hub kernels.
_ROUTING_NAMES = {"_ACTIVE_KERNEL_FUNCS", "_kernel_funcs", "forward", "__func__", "get", "set"}
_ROUTING_NAMES |= {"reset", "dict", "getattr", "id"}
_PROJECTIONS = ("torch.nn.modules.linear", "peft.tuners.", "bitsandbytes.nn.", "transformers.")


def _loaded(module: str, name: str) -> Any:
    """A library's class, if the user has imported it. Nothing is imported to find out."""
    return vars(sys.modules[module]).get(name) if module in sys.modules else None


def _derives(cls: type, module: str, name: str) -> bool:
    base = _loaded(module, name)
    return any(each is base for each in cls.__mro__)


def holds_models(cls: type) -> bool:
    """Whether this is a trainer or a pipeline. TRL's trainers derive from Transformers'."""
    return (
        _derives(cls, "transformers.trainer", "Trainer")
        or _derives(cls, "transformers.pipelines.base", "Pipeline")
        or _derives(cls, "diffusers.pipelines.pipeline_utils", "DiffusionPipeline")
        or _derives(cls, "diffusers.modular_pipelines.modular_pipeline", "ModularPipeline")
    )


def remarks_on(holder: dict[str, Any]) -> dict[str, str]:
    """From a trainer's attributes: what is out of our reach, and why."""
    remarks = {}
    if holder.get("model_init") is not None:
        remarks["model_init"] = "train() makes a new model with it, so call patch inside it"
    if holder.get("precompute_ref_logps") is True:
        remarks["precompute_ref_log_probs"] = (
            "they were computed as the trainer was made, so only a patch before that reaches them"
        )
    return remarks


def checkpoints_by_class(cls: type) -> bool:
    """Whether its forward stops checkpointing once the instance has another class."""
    return _derives(cls, "transformers.modeling_layers", "GradientCheckpointingLayer")


def under_fsdp(cls: type) -> type:
    """The class that FSDP2 has made this one from, if it can be made again from another."""
    mixin = _loaded("torch.distributed.fsdp", "FSDPModule")
    is_made = len(cls.__bases__) == 2 and cls.__bases__[0] is mixin
    is_fsdps = is_made and str(cls.__module__).startswith("torch.") and "forward" not in vars(cls)
    return cls.__bases__[1] if is_fsdps else cls


def with_fsdp_of(old: type, cls: type) -> type:
    """`cls`, or if FSDP2 has made `old`, the class that it would have made of `cls`."""
    if under_fsdp(old) is old:
        return cls
    bases = old.__bases__[0], cls
    subclasses: list[type] = type.__subclasses__(cls)
    made = next((it for it in subclasses if it.__bases__ == bases), None)
    return made or type(old.__name__, bases, dict(vars(old)))


def wrapped_function(
    wrapper: Any, checked: Collection[object]
) -> tuple[Any, Callable[..., Any]] | None:
    """The `kernels` package puts a function in a module, so that a hub kernel can replace it.

    This gives the function, and a way to extend a check with: the module would still run it.
    `checked` has the checks of `idle_while` that the calling layer has already passed.
    """
    cls = type(wrapper)
    if not cls.__qualname__.startswith("_create_func_module."):
        return None
    forward = cls.forward
    # A model that is running sends these calls to copies of its own.
    is_routed = _has_no_hub_kernel not in checked
    copies = forward.__globals__.get("_ACTIVE_KERNEL_FUNCS") if is_routed else None

    def extended(check: Callable[[Any], bool]) -> Callable[[Any], bool]:
        def runs_function(layer: Any) -> bool:
            if has_hooks(wrapper, own_only=True) or "forward" in wrapper.__dict__:
                return False
            active = None if copies is None else copies.get()
            entry = None if active is None else active.get(id(wrapper))
            return (entry is None or entry[1] is forward) and check(layer)

        return runs_function

    return inspect.getclosurevars(forward).nonlocals.get("func"), extended


def _has_no_hub_kernel(layer: Any) -> bool:
    for wrapper in layer._kernel_funcs.values():
        if wrapper.forward.__func__ is not type(wrapper).forward:
            return False
    return True


def idle_while(wrapper: Any) -> list[Callable[[Any], bool]] | None:
    """For a decorator of forward that a patched layer can do without: the checks of the layer.

    Leaving these two out pays for all our own checks. Any other version of them stays.
    """
    code = getattr(wrapper, "__code__", None) if type(wrapper) is FunctionType else None
    if code is None:
        return None
    if code.co_name == "forward_with_checkpointing" and "is_outermost" in code.co_varnames:
        return []  # Our subclass has its own, and only the outermost acts.
    return [_has_no_hub_kernel] if set(code.co_names) == _ROUTING_NAMES else None


def activation_in(table: dict[Any, Any], key: object) -> Any:
    """Transformers' `ACT2FN[key]` makes a new module at each call. Only its own are made here."""
    entry = dict.get(table, key)
    if type(table) is not _loaded("transformers.activations", "ClassInstantier"):
        return entry
    cls, options = entry if type(entry) is tuple else (entry, {})
    is_ours = type(cls) is type and cls.__module__.partition(".")[0] in PACKAGES
    return cls(**options) if is_ours else None


def register_subclass(cls: type, subclass: type) -> None:
    """Diffusers' caches and its layer skipping look a block or a processor up by exact class."""
    if not cls.__module__.startswith("diffusers."):
        return
    for name in ("TransformerBlockRegistry", "AttentionProcessorRegistry"):
        with suppress(ImportError, AttributeError, ValueError):  # The last: it is not listed.
            registry = pkgutil.resolve_name(f"diffusers.hooks._helpers:{name}")
            registry.register(subclass, copy.copy(registry.get(cls)))


def experts_forward(name: str) -> object:
    """The function that is registered under this name, to run every kind of experts."""
    table = _loaded("transformers.integrations.moe", "ALL_EXPERTS_FUNCTIONS")
    return table.get(name) if table else None


def held_forward(state: dict[str, Any]) -> str | None:
    """The attribute, if any, in which an instance keeps a forward that hides its class's."""
    # Removing a hook of Diffusers' puts the class's own back, whatever Accelerate had taken since.
    is_restored = type(forward := state.get("forward")) is MethodType and any(
        vars(cls).get("forward") is forward.__func__ for cls in type(forward.__self__).__mro__
    )
    names = ("forward",) if is_restored else (_TAKEN, "forward")
    return next((name for name in names if name in state), None)


def _diffusers_link(forward: object) -> dict[str, Any] | None:
    """If one of Diffusers' hooks has made this forward: where that hook keeps what it calls."""
    function = forward.func if type(forward) is functools.partial else None
    cls = _loaded("diffusers.hooks.hooks", "HookFunctionReference")
    cells = function.__closure__ or () if type(function) is FunctionType else ()
    is_link = len(cells) == 1 and type(cells[0].cell_contents) is cls
    return vars(cells[0].cell_contents) if is_link else None


def innermost_forward(state: dict[str, Any]) -> tuple[dict[str, Any], str]:
    """The table and key of the held forward that Accelerate's and Diffusers' hooks end up calling.

    Both look it up at each call, so it can be exchanged under them.
    """
    table, key = state, held_forward(state) or ""
    while link := _diffusers_link(table[key]):
        # A hook with a forward of its own keeps the one that it replaces apart.
        has_own = link.get("original_forward") and type(link["forward"]) is functools.partial
        table, key = link, "original_forward" if has_own else "forward"
    return table, key


def only_moves_tensors(module: nn.Module) -> bool:
    """Whether its forward is Accelerate's, which wraps every module of a dispatched model."""
    state = module.__dict__
    return (
        type(state.get("_hf_hook")).__name__ == "AlignDevicesHook"
        and getattr(state[_TAKEN], "__func__", None) is type(module).forward
        and getattr(getattr(state["forward"], "func", None), "__name__", "") == "new_forward"
    )


def can_skip(module: nn.Module, own_hooks_only: bool = False) -> bool:
    """Whether calling `module` would do no more than its class's forward."""
    if (
        has_hooks(module, own_only=own_hooks_only)
        or type(module).__call__ is not nn.Module.__call__
    ):
        return False
    # Dynamo guards against a later forward on the instance only if that attribute is read.
    if "forward" not in module.__dict__ and type(module.forward) is MethodType:
        return True
    return only_moves_tensors(module) and not has_own_parameters(module)


def gives_new_tensors(module: Any) -> bool:
    """Whether it is a known linear layer, whose result nothing but its caller can reach."""
    cls = type(module)
    if cls is not nn.Linear:
        is_linear = isinstance(module, nn.Module) and "Linear" in cls.__name__
        if not (is_linear and str(cls.forward.__module__).startswith(_PROJECTIONS)):
            return False
        # An adapter that is merged or switched off hands on its base layer's result.
        base = child_of(module, "base_layer")
        if base is not None and not gives_new_tensors(base):
            return False
    return not has_hooks(module) and (
        "forward" not in module.__dict__ or only_moves_tensors(module)
    )
