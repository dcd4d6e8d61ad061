"""A library's own `__getattr__` that leaves a name to PyTorch's."""

from __future__ import annotations

from inspect import getattr_static

_LOOKUPS = ("__getattribute__", "__getattr__")
_DIFFUSERS = "diffusers.models.modeling_utils"


def defers_lookup(owner: object, name: str) -> bool:
    """Whether it is a Diffusers model, which answers by itself only for names in its config."""
    first, last = (getattr_static(type(owner), it, None) for it in _LOOKUPS)
    if first is not object.__getattribute__ or getattr(last, "__module__", "") != _DIFFUSERS:
        return False
    config = vars(owner).get("_internal_dict", {})
    return not (dict.__contains__(config, name) or hasattr(type(config), name))
