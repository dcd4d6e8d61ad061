"""Gives verl our log-probabilities and entropy, in every process that imports this module.

    export VERL_USE_EXTERNAL_MODULES=ascend_kernels.integrations.verl

Nothing else in the package imports it. If verl lacks a function that we replace, or gives it other
parameters, the import of that part of verl raises.
"""

from __future__ import annotations

import inspect
import sys
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

from ._verl import scores
from ._verl.imports import after_import

_UNFUSED = "verl.utils.torch_functional"
_SEAMS: dict[str, dict[str, Any]] = {
    # `logprobs_from_logits` stays, and chooses between the first two. Its third choice is
    # FlashAttention's kernel, which only a GPU has.
    _UNFUSED: {
        "logprobs_from_logits_torch_npu": scores.logprobs,
        "logprobs_from_logits_v2": scores.logprobs,
        "entropy_from_logits": scores.entropy,
        "entropy_from_logits_with_chunking": scores.entropy_in_chunks,
    },
    "verl.utils.experimental.torch_functional": {
        "FusedLinearForPPO.forward": scores.fused_forward,
        "FusedLinearForPPOFunction.apply": scores.fused,
    },
    "verl.utils.kernel.linear_cross_entropy": {"linear_cross_entropy": scores.fused_flat},
    "verl.utils.megatron.tensor_parallel": {
        "vocab_parallel_log_probs_from_logits": scores.parallel_logprobs,
        "vocab_parallel_entropy": scores.parallel_entropy,
        "vocab_parallel_entropy_with_chunking": scores.parallel_entropy_in_chunks,
    },
}


def _changed(what: str) -> RuntimeError:
    """Not an ImportError, which verl would take for an engine that is not installed."""
    return RuntimeError(
        f"ascend_kernels.integrations.verl does not know this verl: {what}. It knows verl 0.9.1. "
        "To run without it, take it out of VERL_USE_EXTERNAL_MODULES"
    )


def _find(module: str, name: str) -> Any:
    try:
        return attrgetter(name)(sys.modules[module])
    except AttributeError:
        raise _changed(f"{module}.{name} is not there") from None


def _parameters(function: Any) -> list[tuple[str, Any]]:
    """Those of an autograd function's `apply` are its forward's, after the context."""
    owner = getattr(function, "__self__", None)
    found = inspect.signature(function if owner is None else owner.forward).parameters
    return [(p.name, p.default) for p in found.values()][owner is not None :]


def _confirm(module: str) -> None:
    for name, ours in _SEAMS[module].items():
        if (theirs := _parameters(_find(module, name))) != _parameters(ours):
            raise _changed(f"{module}.{name} takes other parameters, {[it for it, _ in theirs]}")
    if module == _UNFUSED:
        chosen = {name for name, ours in _SEAMS[module].items() if ours is scores.logprobs}
        if not chosen <= set(_find(module, "logprobs_from_logits").__code__.co_names):
            raise _changed("logprobs_from_logits no longer calls the functions that we replace")


def _replace(module: str) -> None:
    _confirm(module)
    ours_for = {}
    for name, ours in _SEAMS[module].items():
        cls, _, method = name.rpartition(".")
        if cls:
            setattr(_find(module, cls), method, ours)
        else:
            ours_for[id(_find(module, name))] = ours
    # A module that was imported before us may have bound a function under a name of its own.
    for name, loaded in list(sys.modules.items()):
        if name.startswith("verl."):
            space = getattr(loaded, "__dict__", {})
            space.update({key: ours_for[id(it)] for key, it in space.items() if id(it) in ours_for})


def _install() -> None:
    """We import none of them: they bring Liger, and Megatron, which MindSpeed must adapt first."""
    for module in _SEAMS:
        path = Path(sys.modules["verl"].__path__[0], *module.split(".")[1:])
        if not path.with_suffix(".py").exists():
            raise _changed(f"{module} is not there")
    for module in _SEAMS:
        after_import(module, partial(_replace, module))


after_import("verl", _install)
