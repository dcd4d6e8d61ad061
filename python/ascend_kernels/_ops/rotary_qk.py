"""Rotary embedding of queries and keys in one launch."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor

from .._backends.kernel import Detour
from .._tensors.checks import check_apart, check_like, check_option
from .._tensors.layout import allocate_like
from .._tensors.precision import promote_pair, widen
from .._torch.autograd import Derivative
from .._torch.in_place import InPlaceOperator
from .._torch.kind import Kind
from .._torch.operator import Operator
from .rotary import (
    MODES,
    ROTARY,
    ROTARY_GRAD,
    ROTARY_TABLE_GRAD,
    check_rotation,
    formula,
    has_narrow_table,
    usable_tables,
)

Pair = tuple[Tensor, Tensor]


def _check(operator: str, q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, mode: str) -> None:
    check_rotation(operator, "q", q, cos, sin, mode)
    check_like(operator, "k", k, "q", q, None)
    check_rotation(operator, "k", k, cos, sin, mode)


def _infer(operator: str, q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Pair:
    _check(operator, q, k, cos, sin, mode)
    return allocate_like(q, q.shape), allocate_like(k, k.shape)


def _formula(transpose: bool, q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Pair:
    cos, sin = widen(cos), widen(sin)  # so that their gradients from q and k are rounded together
    return formula(transpose, q, cos, sin, mode), formula(transpose, k, cos, sin, mode)


def _one_by_one(run: Any, q: Tensor, k: Tensor, *rest: Any) -> Pair:
    return run(q, *rest), run(k, *rest)


def _save(out: Pair, q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Sequence[Tensor]:
    return (cos, sin, q, k) if cos.requires_grad or sin.requires_grad else (cos, sin)


def _backward(needed: Sequence[bool], *args: Any) -> tuple[Tensor | None, ...]:
    """An output that nothing used has a grad of None, and passes that on to its input."""
    q_grad, k_grad, cos, sin, *inputs, mode = args
    needs_q, needs_k = needed[0] and q_grad is not None, needed[1] and k_grad is not None
    if needs_q and needs_k:
        dq, dk = ROTARY_QK_GRAD.in_backward(q_grad, k_grad, cos, sin, mode)
    else:
        dq = ROTARY_GRAD.in_backward(q_grad, cos, sin, mode) if needs_q else None
        dk = ROTARY_GRAD.in_backward(k_grad, cos, sin, mode) if needs_k else None
    if not (needed[2] or needed[3]):
        return dq, dk, None, None
    cos, sin = widen(cos), widen(sin)  # so that the two sums are added before they are rounded
    sums = [
        ROTARY_TABLE_GRAD.in_backward(grad, x, cos, sin, mode)
        for grad, x in ((q_grad, inputs[0]), (k_grad, inputs[1]))
        if grad is not None
    ]
    if len(sums) == 1:
        return dq, dk, *sums[0]
    (q_cos, q_sin), (k_cos, k_sin) = sums
    return dq, dk, q_cos + k_cos, q_sin + k_sin


def _autocast(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, mode: str) -> tuple[Any, ...]:
    q, k = promote_pair(q, k)
    return q, k, *usable_tables(q, cos, sin), mode


def _has_narrow_table(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, mode: str) -> bool:
    return has_narrow_table(q, cos, sin, mode)


_SIGNATURE = '(Tensor q, Tensor k, Tensor cos, Tensor sin, str mode="half") -> (Tensor, Tensor)'
_ROTATIONS = Kind(mixes=-1, broadcast=("cos", "sin"))

ROTARY_QK_GRAD: Operator[Pair] = Operator(
    f"rotary_qk_grad{_SIGNATURE}",
    _ROTATIONS,
    infer=partial(_infer, "rotary_qk_grad"),
    formula=partial(_formula, True),
    detour=Detour(_has_narrow_table, lambda _, *args: _one_by_one(ROTARY_GRAD.kernel, *args)),
    on_dtensors=partial(_one_by_one, ROTARY_GRAD),
)
ROTARY_QK: Operator[Pair] = Operator(
    f"rotary_qk{_SIGNATURE}",
    _ROTATIONS,
    # The Dynamo of torch 2.7 cannot follow a `partial` into an autograd function.
    infer=lambda *args: _infer("rotary_qk", *args),
    formula=lambda *args: _formula(False, *args),
    derivative=Derivative(save=_save, backward=_backward),
    autocast=_autocast,
    detour=Detour(_has_narrow_table, lambda _, *args: _one_by_one(ROTARY.kernel, *args)),
    # Each keeps its own placements: a single key head is replicated beside sharded queries.
    on_dtensors=partial(_one_by_one, ROTARY),
)


def _check_in_place(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, mode: str) -> None:
    _check("npu_apply_rotary_pos_emb", q, k, cos, sin, mode)
    check_apart("npu_apply_rotary_pos_emb", {"q": q, "k": k}, {"cos": cos, "sin": sin})


def _write_when_compiled(q: Tensor, k: Tensor, *rest: Any) -> None:
    for x, turned in zip((q, k), ROTARY_QK(q, k, *rest), strict=True):
        x.copy_(turned)


# For `compat`, whose tables always have their full width. See rotary_cached.py for `pairing`.
ROTARY_QK_IN_PLACE = InPlaceOperator(
    '_rotary_qk_(Tensor(a!) q, Tensor(b!) k, Tensor cos, Tensor sin, str pairing="half") -> ()',
    check=_check_in_place,
    formula=lambda *args: _formula(False, *args),
    # Copies, because backward may need what the write destroys.
    pure=lambda q, k, *rest: ROTARY_QK(q.clone(), k.clone(), *rest),
    compiled=_write_when_compiled,
)


@ROTARY_QK.public
def rotary_qk(
    q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, mode: str = "half"
) -> tuple[Tensor, Tensor]:
    """Returns `rotary_mul` of q and of k, in one launch. Their head counts and strides may differ.

    >>> q, k = torch.randn(2, 32, 16, 64), torch.randn(2, 8, 16, 64)
    >>> angles = torch.outer(torch.arange(16), 1e4 ** -(torch.arange(32) / 32)).repeat(1, 2)
    >>> q, k = rotary_qk(q, k, angles.cos(), angles.sin())
    """
    check_option("rotary_qk", "mode", mode, MODES)
    return ROTARY_QK(q, k, cos, sin, mode)
