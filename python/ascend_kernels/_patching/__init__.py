"""`patch`: switch a loaded Transformers or Diffusers model to our operators.

A recognised module is moved to a subclass of its class, which differs only in `forward`. Its
attributes, children and hooks stay where they are, and no other instance is touched.
"""

from __future__ import annotations

from torch import nn

from . import gated_mlp, rotary
from .probe import Replacement, UnrecognisedError
from .report import PatchReport
from .subclass import check_forward, original_class, set_class, subclass

__all__ = ["patch"]

_LIBRARIES = ("transformers.models.", "diffusers.models.")


def patch(model: nn.Module) -> PatchReport:
    """Make `model` use our GeGLU and rotary operators, in place, wherever they compute the same.

    Returns a report of the modules changed and of those left, with reasons. Its `undo()` restores
    the model. Patching a second time changes nothing.

    Example:
        >>> model = AutoModelForSeq2SeqLM.from_pretrained("google/flan-t5-small")
        >>> print(ascend_kernels.patch(model))
    """
    if not isinstance(model, nn.Module):
        raise TypeError(
            f"patch: model must be a torch.nn.Module, got {type(model).__name__}"
            " (for a pipeline, pass its model, unet or transformer)"
        )
    report = PatchReport(model)
    for name, module in model.named_modules():
        try:
            replacement = _recognise(module)
        except UnrecognisedError as reason:
            report.left[name] = str(reason)
            continue
        if replacement is not None:
            set_class(module, subclass(type(module), replacement))
            report.changed[name] = replacement.describe(module)
    return report


def _recognise(module: nn.Module) -> Replacement | None:
    """What can serve `module`; None if it is neither a gated MLP nor a user of rotary."""
    cls = type(module)
    if original_class(module) is not None:
        raise UnrecognisedError("already patched")
    replacement = gated_mlp.find(module) or rotary.find(cls)
    if replacement is None:
        return None
    replacement.check_instance(module)
    if not cls.__module__.startswith(_LIBRARIES):
        raise UnrecognisedError(
            f"{cls.__module__}.{cls.__qualname__} is not a class of Transformers or Diffusers"
        )
    check_forward(module)
    replacement.check_class(cls)
    return replacement


def _unpickle(cls: type[nn.Module], kind: str) -> nn.Module:
    """An empty patched `cls`. Saved models name this function and `kind`: keep both for ever."""
    replacement = {r.kind: r for r in (*gated_mlp.LAYOUTS, rotary.ROTARY)}[kind]
    try:
        replacement.check_class(cls)
    except UnrecognisedError:
        # Loaded beside another release of the library, whose own forward is the safe one.
        return cls.__new__(cls)
    patched = subclass(cls, replacement)
    return patched.__new__(patched)
