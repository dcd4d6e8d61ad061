"""Makes TRL's trainers score tokens with our head, one model at a time.

TRL gives each model a forward of its own, which runs the backbone and then a private autograd
function. We give the model a copy of that forward, once we have confirmed that we know both.
"""

from __future__ import annotations

from contextlib import ExitStack
from typing import Any

from torch import nn

from .forward import Unknown, head_of, is_partitioned, with_our_head
from .head import chunked_logprobs
from .wrappers import replaced, trl_forward

__all__ = ["chunked_logprobs", "install", "restore", "trl_forward"]

_TRAINERS = {f"trl.trainer.{name}_trainer" for name in ("sft", "dpo", "kto", "grpo", "rloo")}
_FULL_LOGITS = "TRL builds all the logits for it, and uses our head only for its metrics"


def install(
    target: object, modules: dict[str, nn.Module], rollback: ExitStack
) -> tuple[dict[str, str], dict[str, str]]:
    """Gives what changed and what was left, by name. `modules` are all those of `target`."""
    changed, left = {}, {}
    for name, module in modules.items():
        try:
            if _give_head(module, rollback):
                changed[name] = "linear_logprobs, in calls of TRL's head"
        except Unknown as reason:
            left[name] = f"TRL's head: {reason}"
    if any(cls.__module__ in _TRAINERS for cls in type(target).__mro__):
        found_head = any(trl_forward(vars(module)) for module in modules.values())
        left |= _remarks_on(vars(target), found_head)
    return changed, left


def _give_head(module: nn.Module, rollback: ExitStack) -> bool:
    """Whether that has changed anything."""
    state = vars(module)
    if (function := trl_forward(state)) is None:
        return False
    if head := head_of(function):
        was_on, head.is_on = head.is_on, True
        rollback.callback(setattr, head, "is_on", was_on)
        return not was_on
    if any(map(is_partitioned, module.parameters())):
        raise Unknown("DeepSpeed's ZeRO-3 partitions the weights")
    changes = replaced(state, function, with_our_head(function))
    rollback.callback(state.update, {name: state[name] for name in changes})
    state.update(changes)
    return True


def _remarks_on(trainer: dict[str, Any], found_head: bool) -> dict[str, str]:
    if not found_head:
        return {"model": "TRL's head: this trainer has given the model no forward that we know"}
    settings = ("compute_loss_func", "label_smoother")
    return {name: _FULL_LOGITS for name in settings if trainer.get(name) is not None}


def restore(module: nn.Module) -> None:
    """Gives the module TRL's own head again, if it has ours."""
    state = vars(module)
    function = trl_forward(state)
    if function and (head := head_of(function)):
        try:
            state.update(replaced(state, function, head.original))
        except Unknown:  # Somebody has wrapped our copy since, so it has to stay.
            head.is_on = False
