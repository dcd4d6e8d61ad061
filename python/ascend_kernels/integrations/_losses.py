"""What `patch` must know of the way in which Transformers' models reach their loss."""

from __future__ import annotations

import re
import sys
from types import FunctionType
from typing import Any

from torch import nn

from .._private import child_of, has_hooks_that_read_values
from ._layers import only_moves_tensors

# The property from which a model gets its loss, and the keyword by which that takes the logits.
LOSS_FUNCTION, LOGITS = "loss_function", "logits"
# The names that tell a language model's loss from a classifier's, which is too small to fuse.
VOCABULARY = re.compile("vocab|lm_head|n_words")
LANGUAGE_MODEL = re.compile("For(CausalLM|MaskedLM|ConditionalGeneration)|LMHead")
# A model that names none of these leaves its loss to a model inside it, as PEFT's do.
SIGNS_OF_A_LOSS = {"lm_head", LOSS_FUNCTION, "CrossEntropyLoss", "cross_entropy", "nll_loss"}
# The methods that models call between the head and the loss, and that write to no tensor.
LOOKUPS = ("get_text_config", "get_decoder", "get", "pop")
_HOME = "transformers.loss.loss_utils"
_OWN = "_loss_function"  # The property's setter stores here.


def _library() -> dict[str, Any]:
    return vars(sys.modules[_HOME]) if _HOME in sys.modules else {}


def is_library_loss(function: Any) -> bool:
    """Whether it was written among Transformers' losses, whatever it is called now."""
    return type(function) is FunctionType and function.__globals__ is _library()


def language_losses() -> list[Any]:
    """The functions that a language model's property gives, unless somebody has set it."""
    return [_library().get(name) for name in ("ForCausalLMLoss", "ForMaskedLMLoss")]


def loss_function_of(model: nn.Module, state: dict[str, Any]) -> Any:
    """What the property would give, found without running it."""
    if _OWN in state or child_of(model, _OWN) is not None:
        return state.get(_OWN)
    table = _library().get("LOSS_MAPPING", {})
    return table.get(state.get("loss_type"), table.get("ForCausalLM"))


def is_output_class(cls: Any) -> bool:
    """Whether making one only stores its fields, and takes None for any of them."""
    bases = cls.__mro__ if type.__subclasscheck__(type, type(cls)) else ()
    return cls is dict or any(base.__name__ == "ModelOutput" for base in bases)


def only_fetches_weights(head: nn.Module) -> bool:
    """Whether all that surrounds its class's forward is FSDP2's, Accelerate's or a profiler's.

    These take any arguments. Nothing else may see a call without logits.
    """
    has_own_forward = "forward" in head.__dict__ and not only_moves_tensors(head)
    return not (has_own_forward or has_hooks_that_read_values(head))
