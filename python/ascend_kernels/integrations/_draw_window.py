"""Keeps `cuda_sampling` off while a model that cannot draw is running.

That context sees every call of PyTorch's, which would double the host's time for a decoding step.
"""

import ast
import functools
import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor

from .. import _private

# Their layers draw, if at all, in the file that defines them.
_KNOWN_PACKAGES = ("ascend_kernels", "kernels", "peft", "torch", "transformers")
# The last has the loops, which draw only while they choose.
_HARMLESS = ("builtins", "abc", "typing", "transformers.generation.utils")
# A call of one of the draws, or of a distribution that makes one.
_DRAW = re.compile(
    r"(multinomial|exponential|gumbel|categorical|weibull|pareto)\w*\(", re.IGNORECASE
)


@functools.cache
def _drawing_layers(module: str) -> frozenset[type] | None:
    """The layer classes of a Python module that call a draw. None if other code there may."""
    if module in _HARMLESS:
        return frozenset()
    if module.partition(".")[0] not in _KNOWN_PACKAGES:
        return None
    try:
        source = inspect.getsource(sys.modules[module])
    except (KeyError, OSError):
        return None
    statements = ast.parse(source).body if _DRAW.search(source) else []
    names = [getattr(node, "name", "") for node in statements if _DRAW.search(ast.unparse(node))]
    found: list[Any] = [getattr(sys.modules[module], name, None) for name in names]
    are_layers = all(isinstance(it, type) and issubclass(it, torch.nn.Module) for it in found)
    return frozenset(found) if are_layers else None


def _may_draw(kind: type) -> bool:
    homes = [base.__module__ for base in kind.__mro__]
    # Somebody may have replaced it, even in the base to which a patched layer hands its calls.
    forwards = [vars(base)["forward"] for base in kind.__mro__ if "forward" in vars(base)]
    homes += [getattr(forward, "__globals__", {}).get("__name__", "") for forward in forwards]
    found = map(_drawing_layers, homes)
    return any(layers is None or not layers.isdisjoint(kind.__mro__) for layers in found)


def cannot_draw(model: torch.nn.Module, helpers: Iterable[object]) -> bool:
    """Whether the model, and these objects that its loop calls, surely call none of the draws."""
    layers = list(model.modules())
    if any(_private.has_hooks(layer) or "forward" in vars(layer) for layer in layers):
        return False
    kinds = {type(each) for each in (*layers, *helpers) if each is not None}
    return not any(map(_may_draw, kinds))


@contextmanager
def while_choosing(
    context: Callable[[], AbstractContextManager[Any]], call: dict[str, Any]
) -> Iterator[dict[str, Any]]:
    """The arguments of `generate`, with `context` around each step's choice of tokens.

    The first of the caller's logits processors enters it, and the last stopping criterion leaves.
    """
    from transformers import LogitsProcessorList, StoppingCriteriaList

    with ExitStack() as window:

        def enter(input_ids: Tensor, scores: Tensor) -> Tensor:
            window.enter_context(context())
            return scores

        def leave(input_ids: Tensor, scores: Any, **kwargs: Any) -> bool:
            window.close()
            return False

        processors: list[Any] = [enter, *(call.get("logits_processor") or ())]
        criteria: list[Any] = [*(call.get("stopping_criteria") or ()), leave]
        yield call | {
            "logits_processor": LogitsProcessorList(processors),
            "stopping_criteria": StoppingCriteriaList(criteria),
        }
