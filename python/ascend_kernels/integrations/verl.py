"""Gives verl our log-probabilities and entropy, in every process that imports this module.

    export VERL_USE_EXTERNAL_MODULES=ascend_kernels.integrations.verl

Nothing else in the package imports it. If verl lacks a function that we replace, or gives it other
parameters, importing verl raises, and nothing has been replaced.
"""

from __future__ import annotations

import inspect
import pkgutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._verl import scores
from ._verl.imports import after_import

__all__: list[str] = []

_UNFUSED = "verl.utils.torch_functional"
_FUSED = "verl.utils.experimental.torch_functional"
_TRITON = "verl.utils.kernel.linear_cross_entropy"
_MEGATRON = "verl.utils.megatron.tensor_parallel"

# `logprobs_from_logits` stays, and chooses between the first two. Its third choice is
# FlashAttention's kernel, which only a GPU has.
_SEAMS: dict[str, Callable[..., Any]] = {
    f"{_UNFUSED}:logprobs_from_logits_torch_npu": scores.logprobs,
    f"{_UNFUSED}:logprobs_from_logits_v2": scores.logprobs,
    f"{_UNFUSED}:entropy_from_logits": scores.entropy,
    f"{_UNFUSED}:entropy_from_logits_with_chunking": scores.entropy_in_chunks,
    f"{_FUSED}:FusedLinearForPPO.forward": scores.fused_forward,
    f"{_FUSED}:FusedLinearForPPOFunction.apply": scores.fused,
    f"{_TRITON}:linear_cross_entropy": scores.fused_flat,
}
_MEGATRON_SEAMS: dict[str, Callable[..., Any]] = {
    f"{_MEGATRON}:vocab_parallel_log_probs_from_logits": scores.parallel_logprobs,
    f"{_MEGATRON}:vocab_parallel_entropy": scores.parallel_entropy,
    f"{_MEGATRON}:vocab_parallel_entropy_with_chunking": scores.parallel_entropy_in_chunks,
}


def _changed(what: str) -> RuntimeError:
    """Not an ImportError, which verl would take for an engine that is not installed."""
    return RuntimeError(
        f"ascend_kernels.integrations.verl does not know this verl: {what}. It knows verl 0.9.1. "
        "To run without it, take it out of VERL_USE_EXTERNAL_MODULES"
    )


def _parameters(function: Any) -> list[tuple[str, Any]]:
    """Those of an autograd function's `apply` are its forward's, after the context."""
    owner = getattr(function, "__self__", None)
    found = inspect.signature(function if owner is None else owner.forward).parameters
    return [(p.name, p.default) for p in found.values()][owner is not None :]


def _confirmed(path: str, ours: Callable[..., Any]) -> Any:
    try:
        theirs = pkgutil.resolve_name(path)
        parameters = _parameters(theirs)
    except (ImportError, AttributeError, TypeError) as error:
        raise _changed(f"{path} is not there ({error})") from error
    if parameters != _parameters(ours):
        raise _changed(f"{path} takes other parameters, {[name for name, _ in parameters]}")
    return theirs


def _replace(seams: dict[str, Callable[..., Any]]) -> None:
    ours_for = {}
    originals = {path: _confirmed(path, ours) for path, ours in seams.items()}
    for path, ours in seams.items():
        owner, _, method = path.partition(":")[2].rpartition(".")
        if owner:
            setattr(pkgutil.resolve_name(path.removesuffix(f".{method}")), method, ours)
        else:
            ours_for[id(originals[path])] = ours
    # A module that was imported before us may have bound a function under a name of its own.
    for name, module in list(sys.modules.items()):
        if name.startswith("verl."):
            space = getattr(module, "__dict__", {})
            space.update({key: ours_for[id(it)] for key, it in space.items() if id(it) in ours_for})


def _check_route() -> None:
    try:
        names = pkgutil.resolve_name(f"{_UNFUSED}:logprobs_from_logits").__code__.co_names
    except (ImportError, AttributeError) as error:
        raise _changed(f"{_UNFUSED}:logprobs_from_logits is not there ({error})") from error
    if not {"logprobs_from_logits_torch_npu", "logprobs_from_logits_v2"} <= set(names):
        raise _changed("logprobs_from_logits no longer calls the functions that we replace")


def _install() -> None:
    _check_route()
    if (
        not Path(sys.modules["verl"].__path__[0], *_MEGATRON.split(".")[1:])
        .with_suffix(".py")
        .exists()
    ):
        raise _changed(f"{_MEGATRON} is not there")
    _replace(_SEAMS)
    # That module imports Megatron, which must not happen before MindSpeed has adapted it.
    after_import(_MEGATRON, lambda: _replace(_MEGATRON_SEAMS))


after_import("verl", _install)
