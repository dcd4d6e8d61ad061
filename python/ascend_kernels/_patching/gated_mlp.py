"""Gated-GELU MLPs: the four ways in which the libraries write them, and our forward for each."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from .._ops.geglu import geglu
from .._ops.gelu_mul import gelu_mul
from .activations import check_activation, gelu_form, is_hooked
from .probe import UnrecognisedError, attempt, same, samples


def _gemma(mlp: Any, x: Tensor, form: str) -> Any:
    return mlp.down_proj(gelu_mul(mlp.gate_proj(x), mlp.up_proj(x), form))


def _t5(mlp: Any, x: Tensor, form: str) -> Any:
    hidden = mlp.dropout(gelu_mul(mlp.wi_0(x), mlp.wi_1(x), form))
    # A float16 T5 keeps `wo` in float32. Quantised to int8, `wo` converts for itself.
    weight = mlp.wo.weight
    if isinstance(weight, Tensor) and weight.dtype != torch.int8:
        hidden = hidden.to(weight.dtype)
    return mlp.wo(hidden)


def _modernbert(mlp: Any, x: Tensor, form: str) -> Any:
    return mlp.Wo(mlp.drop(geglu(mlp.Wi(x), -1, form, activate_left=True)))


def _diffusers(mlp: Any, x: Tensor, form: str) -> Any:
    return geglu(mlp.proj(x), -1, form)


class _Projection(nn.Module):
    """Stands in for any child in a probe. Each has its own weight, so their order shows."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight


@dataclass(frozen=True, eq=False)
class Layout:
    kind: str
    operator: str
    fused: Callable[[Any, Tensor, str], Any]
    children: dict[str, int]  # Each child's output width, in units of the input's.
    activation: str | None  # The child that applies GELU; None where erf GELU is built in.

    def matches(self, module: nn.Module) -> bool:
        if self.activation is None:
            return "proj" in module._modules and hasattr(type(module), "gelu")
        return module._modules.keys() >= {*self.children, self.activation}

    def form(self, module: nn.Module) -> str | None:
        """Asked at every call, so that a later hook or change of activation takes effect."""
        if self.activation is None:
            return "none"
        activation = getattr(module, self.activation)
        form = gelu_form(activation)
        return None if form is None or is_hooked(activation) else form

    def check_instance(self, module: nn.Module) -> None:
        if self.activation is not None:
            check_activation(getattr(module, self.activation))
        elif "gelu" in vars(module):
            raise UnrecognisedError("something else has replaced its gelu")

    def check_class(self, cls: type[nn.Module]) -> None:
        # The stand-in has the children and nothing more, so a forward that reads any setting fails.
        stand_in = cls.__new__(cls)
        nn.Module.__init__(stand_in)
        x, *weights = samples((6, 4), *((4, 4 * width) for width in self.children.values()))
        x = torch.cat([x, 1e4 * x])  # Large values expose a clamp.
        for name, weight in zip(self.children, weights, strict=True):
            stand_in.add_module(name, _Projection(weight))
        forward = _without_vendor_shortcut(cls.forward)
        for form in ("none", "tanh") if self.activation else ("none",):
            if self.activation:
                stand_in.add_module(self.activation, nn.GELU(form))
            ours = self.fused(stand_in, x, form)
            for training in (False, True):
                if not same(attempt(forward, stand_in.train(training), x.clone()), ours):
                    raise UnrecognisedError(f"{cls.__name__}.forward is not a plain gated GELU")

    def forward_for(self, cls: type[nn.Module]) -> Callable[..., Any]:
        original = cls.forward

        @functools.wraps(original)
        def forward(module: nn.Module, *args: Any, **kwargs: Any) -> Any:
            form = self.form(module)
            if form is None or len(args) != 1 or kwargs:
                return original(module, *args, **kwargs)
            return self.fused(module, args[0], form)

        return forward

    def describe(self, module: nn.Module) -> str:
        return f"{self.operator}, {'tanh' if self.form(module) == 'tanh' else 'erf'} form"


def _without_vendor_shortcut(forward: Callable[..., Any]) -> Callable[..., Any]:
    """Where torch_npu is installed, Diffusers sends even a CPU probe to `npu_geglu`."""
    if not isinstance(forward, FunctionType):
        return forward
    scope = {**forward.__globals__, "is_torch_npu_available": lambda: False}
    return FunctionType(forward.__code__, scope, None, forward.__defaults__, forward.__closure__)


LAYOUTS = (
    Layout("gemma", "gelu_mul", _gemma, {"gate_proj": 1, "up_proj": 1, "down_proj": 1}, "act_fn"),
    Layout("t5", "gelu_mul", _t5, {"wi_0": 1, "wi_1": 1, "dropout": 1, "wo": 1}, "act"),
    Layout("modernbert", "geglu", _modernbert, {"Wi": 2, "drop": 1, "Wo": 1}, "act"),
    Layout("diffusers", "geglu", _diffusers, {"proj": 2}, None),
)


def find(module: nn.Module) -> Layout | None:
    return next((layout for layout in LAYOUTS if layout.matches(module)), None)
