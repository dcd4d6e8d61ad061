"""Checks a call on a linear head, and brings it to the operators that go through it in chunks."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .. import _private
from .._tensors.checks import check_beside, check_has_rows, check_like, check_tensor, is_real
from .._tensors.layout import has_shape
from .._tensors.precision import autocast_dtype
from .._torch.context import exports_to_onnx, is_capturing
from .._torch.head_shards import HeadShards
from .._torch.row_shards import is_dtensor
from .cross_entropy import score_rows
from .linear_scores import LINEAR_SCORES, NAMES
from .linear_total import LINEAR_TOTAL
from .loss_options import check_scoring, losses_of, naming_tokens
from .token_scores import OUTPUTS


class LinearCall:
    """A call of `operator`, to which the tokens are `name`."""

    def __init__(
        self,
        operator: str,
        name: str,
        tensors: tuple[Tensor, Tensor, Tensor, Tensor | None],
        *options: Any,
    ) -> None:
        hidden, weight, tokens, bias = self._tensors = tensors
        self._names, self._options = (operator, name), options
        self._dtype = _check_head(operator, hidden, weight, bias)
        self._scoring = check_scoring(operator, name, tokens, "hidden", hidden, *options)
        # TorchAir and ONNX can hold no loop of ours, and the transforms have no rules for one.
        for_torchair = torch.compiler.is_dynamo_compiling() and hidden.device.type == "npu"
        is_transformed = _private.is_transformed() or _private.is_in_dual_level()
        self._needs_logits = for_torchair or exports_to_onnx() or is_transformed
        is_sharded = is_dtensor(weight) and not self._needs_logits
        self._shards = HeadShards(hidden, weight) if is_sharded else None

    def scores(self, form: str) -> dict[str, Tensor]:
        """Each has the shape of the tokens."""
        if self._needs_logits:
            hidden, weight, tokens, bias = self._tensors
            cast = [None if x is None else x.to(self._dtype) for x in (hidden, weight, bias)]
            logits = functional.linear(*cast)  # type: ignore[arg-type]
            return score_rows(form, *self._names, logits, tokens, *self._options)
        found = self._run(LINEAR_SCORES, form)
        scores = {name: found[NAMES.index(name)] for name in OUTPUTS[form]}
        if self._shards is None:
            return scores
        return {name: self._shards.as_values(x) for name, x in scores.items()}

    def total(self, form: str, smoothing: float) -> Tensor:
        """The sum of the tokens' losses."""
        if self._needs_logits:
            return losses_of(self.scores(form), smoothing).sum()
        total: Tensor = self._run(LINEAR_TOTAL, None, None, None, smoothing)[0]
        return total if self._shards is None else self._shards.as_total(total)

    def _run(self, operator: Any, *own: Any) -> Any:
        tensors, groups, first = self._tensors, "", 0
        if self._shards is not None:
            shards = self._shards
            tensors, groups, first = shards.local(*tensors), shards.groups, shards.first
        kept = _kept(tensors[2], self._scoring[0])
        options = self._dtype, groups, *self._scoring, first, self._tensors[1].shape[0]
        return naming_tokens(*self._names, operator, *tensors, kept, *own, *options)


def _kept(tokens: Tensor, ignore_index: int) -> Tensor | None:
    """The flat indices of the tokens that count, if some do not. Finding them waits for them."""
    if torch.compiler.is_compiling() or not is_real(tokens) or _private.is_traced(tokens):
        return None
    if _private.is_faking() or is_capturing(tokens.device):
        return None
    kept = (tokens.reshape(-1).long() != ignore_index).nonzero().squeeze(1)
    return None if len(kept) == tokens.numel() else kept


def _check_head(operator: str, hidden: Tensor, weight: Tensor, bias: Tensor | None) -> torch.dtype:
    """Gives the dtype of the products."""
    check_has_rows(operator, "hidden", hidden)
    dtype = autocast_dtype(hidden) or hidden.dtype
    for name, x in {"weight": weight, **({} if bias is None else {"bias": bias})}.items():
        check_tensor(operator, name, x)
        check_beside(operator, name, x, "hidden", hidden)
        if is_dtensor(x) != is_dtensor(hidden) or (
            is_dtensor(x) and x.device_mesh != hidden.device_mesh  # type: ignore[attr-defined]
        ):
            raise TypeError(
                f"{operator}: hidden and {name} must both be plain, or DTensors on one mesh, "
                f"got a {type(hidden).__name__} and a {type(x).__name__}"
            )
        is_widened = dtype is torch.float32 and x.itemsize == 2
        if (autocast_dtype(x) or x.dtype) is not dtype and not is_widened:
            check_like(operator, name, x, "hidden", hidden, None)
    if weight.dim() != 2 or not has_shape(weight, (weight.shape[0], hidden.shape[-1])):
        raise ValueError(
            f"{operator}: weight must have shape (vocabulary, {hidden.shape[-1]}), "
            f"got {tuple(weight.shape)}"
        )
    if bias is not None and not has_shape(bias, weight.shape[:1]):
        raise ValueError(
            f"{operator}: bias must have shape {tuple(weight.shape[:1])}, got {tuple(bias.shape)}"
        )
    return dtype
