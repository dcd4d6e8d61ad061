"""Which form of GELU an activation module computes."""

from __future__ import annotations

import torch
from torch import nn
from torch.nn import functional as F

from .probe import UnrecognisedError, attempt, same

_TRANSFORMERS_FORMS = {
    "GELUActivation": "none",
    "AccurateGELUActivation": "tanh",
    "FastGELUActivation": "tanh",
    "GELUTanh": "tanh",
    "NewGELUActivation": "tanh",
    "PytorchGELUTanh": "tanh",
}


def gelu_form(activation: nn.Module) -> str | None:
    """The `approximate` argument that goes with this exact class, if it is a GELU."""
    cls = type(activation)
    if cls is nn.GELU:
        return str(activation.approximate)
    if cls.__module__ == "transformers.activations":
        return _TRANSFORMERS_FORMS.get(cls.__name__)
    return None


def is_hooked(activation: nn.Module) -> bool:
    return bool(
        activation._forward_hooks
        or activation._forward_pre_hooks
        or activation._backward_hooks
        or activation._backward_pre_hooks
    )


def check_activation(activation: nn.Module) -> None:
    name, form = type(activation).__name__, gelu_form(activation)
    if form is None:
        raise UnrecognisedError(f"its activation is {name}, not a GELU that we know")
    if is_hooked(activation):
        raise UnrecognisedError("a hook on its activation needs the values that fusing skips")
    x = torch.linspace(-6, 6, 49, dtype=torch.float64, device="cpu")
    x = torch.cat([x, 1e4 * x])
    if not same(attempt(activation.forward, x.clone()), F.gelu(x, approximate=form)):
        raise UnrecognisedError(f"its {name} has been changed to compute something else")
