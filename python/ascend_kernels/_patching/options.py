"""Which kinds of layer to patch, and whose code."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from ..integrations._layers import LAYER_CODE, LAYERS, PACKAGES
from .code.objects import is_a, member
from .fusions import KINDS
from .fusions.loss import HEAD, LOSS


def package_of(thing: Any) -> str:
    return str(thing.__module__).partition(".")[0]


def full_name(thing: Any) -> str:
    """Of a class or a function."""
    return f"{thing.__module__}.{thing.__qualname__}"


@dataclass(frozen=True)
class Options:
    """`activations` names some to trust besides, which an earlier `patch` of the layer trusted."""

    kinds: frozenset[str]
    include: bool | tuple[type, ...]
    activations: frozenset[str] = frozenset()

    @classmethod
    def checked(
        cls, kinds: str | Iterable[str], include: bool | type | Iterable[type], keep_logits: bool
    ) -> Options:
        chosen = (
            list(kinds) if isinstance(kinds, Iterable) and not isinstance(kinds, str) else [kinds]
        )
        for kind in chosen:
            if kind not in KINDS:
                raise ValueError(f"patch: kinds must be among {KINDS}, got {kind!r}")
        if not isinstance(keep_logits, bool):
            raise TypeError(f"patch: keep_logits must be a bool, got {keep_logits!r}")
        if not keep_logits and LOSS not in chosen:
            raise ValueError(f"patch: keep_logits=False needs the kind {LOSS!r}, got {chosen}")
        chosen += [] if keep_logits else [HEAD]
        if isinstance(include, bool):
            return cls(frozenset(chosen), include)
        classes = tuple(include) if isinstance(include, Iterable) else (include,)
        if not all(isinstance(each, type) for each in classes):
            raise TypeError(f"patch: include must be True, or classes, got {include!r}")
        return cls(frozenset(chosen), classes)

    def after(self, kinds: frozenset[str], activations: Iterable[str]) -> Options:
        """For a layer that has these. Kinds add up, but the last call decides about the logits."""
        kept = kinds - {HEAD} if LOSS in self.kinds else kinds
        return Options(self.kinds | kept, self.include, frozenset(activations))

    def _includes(self, cls: Any) -> bool:
        if isinstance(self.include, bool):
            return self.include
        return is_a(cls, type) and any(type.__subclasscheck__(it, cls) for it in self.include)

    def refusal(self, cls: type) -> str | None:
        """Why instances of `cls` may not be changed."""
        if str(cls.__module__).startswith(LAYERS):
            return None
        if package_of(cls) == "torch":  # FSDP and parametrisations count on the class they made.
            return f"PyTorch has made it a {cls.__name__}; patch before wrapping it"
        if self._includes(cls):
            return None
        return (
            f"{full_name(cls)} is not a class of Transformers or Diffusers;"
            " pass it, or True, as `include`"
        )

    def trusts(self, activation: Any) -> bool:
        """Whether a class or function may be read, and skipped if it is SiLU or GELU."""
        is_known = package_of(activation) in PACKAGES or full_name(activation) in self.activations
        return is_known or self._includes(activation)


def belongs_to(function: FunctionType, cls: type) -> bool:
    """Whether a function is part of the layers of `cls`, and not of a framework around them."""
    module = str(function.__globals__.get("__name__", ""))
    package = module.partition(".")[0]
    if package in PACKAGES:
        return module.startswith(LAYER_CODE)
    is_own = package in map(package_of, cls.__mro__) and package not in sys.stdlib_module_names
    return is_own or function is member(cls, "forward")
