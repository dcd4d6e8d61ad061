"""RMSNorm, with the casts and the weight around it."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..._ops.rms_norm import ADD_RMS_NORM, RMS_NORM
from ..._tensors.checks import PLAIN
from ..code.formulas import Formula, is_same
from ..code.graph import Cut, Graph
from ..code.steps import CASTS, Step, is_tensor
from ..code.syntax import is_literal, literal, load
from ..findings import Finding
from ..fusion import Fusion
from ..guards import FLOATS, dtype_of, keeps_dtype
from ..probe import attempt, isolated, near, samples

_OPS = CASTS | {"add", "mul", "div", "pow", "square", "mean", "sqrt", "rsqrt", "reciprocal"}
_REFUSAL = "it is not a plain RMSNorm over the last axis"
_CLASS = re.compile(r"(RMS|Rms)\w*(Norm|_norm)")
# The original's result for each dtype of the input and of the weight.
_Dtypes = dict[tuple[torch.dtype | None, torch.dtype | None], torch.dtype]


@dataclass
class _Site:
    cut: Cut
    arguments: list[ast.expr]  # x, the weight or None, and eps.
    original: Callable[[Any, Any, Any], Any]
    offset: float
    dtypes: _Dtypes = field(default_factory=dict)


def _match(graph: Graph) -> Iterator[_Site | Step | str]:
    """A step by itself is a call of PyTorch's own `rms_norm`."""
    for step in list(graph.steps):
        is_mean = step.op == "mean" and step.argument(1, "dim") in (-1, [-1], (-1,))
        if step.op == "rms_norm":
            yield _REFUSAL if _has_several_axes(graph, step) else step
        elif is_mean and (inputs := _squared(graph, step)):
            yield next((site for x in inputs for site in _sites(graph, step, x)), _REFUSAL)


def _has_several_axes(graph: Graph, call: Step) -> bool:
    shape = graph.origin(call.operands[1]) if len(call.operands) > 1 else ast.Constant(None)
    return len(getattr(shape, "elts", ())) > 1 or graph.scope.ask(shape, _is_several)


def _is_several(sizes: Any) -> bool:
    return type(sizes) in (tuple, torch.Size) and len(sizes) > 1


def _is_vector(value: Any) -> bool:
    """Asking a subclass of Tensor would run its author's code. Each call checks again."""
    return is_tensor(value) and (type(value) not in PLAIN or value.dim() == 1)


def _squared(graph: Graph, mean: Step) -> list[str]:
    """The value whose squares are averaged, and before it each that it only widens.

    There are none if it is centred, as in a LayerNorm.
    """
    found = [*set(graph.operands(graph.producer(mean.operands[0]), "pow", "square", "mul"))]
    if len(found) != 1:
        return []
    while (cast := graph.producer(found[0])) and _widens(graph, cast):
        found.insert(0, graph.inputs(cast)[0])
    return [] if graph.operands(graph.producer(found[0]), "sub") else found


def _widens(graph: Graph, step: Step) -> bool:
    given = [*step.operands[1:], *(it.value for it in getattr(step.value, "keywords", ()))]
    to_float32 = len(given) == 1 and graph.scope.value(given[0]) is torch.float32
    return step.op == "float" or (step.op == "to" and to_float32)


def _sites(graph: Graph, mean: Step, x: str) -> Iterator[_Site]:
    """Each stretch of code whose formula is RMSNorm's, the longest first."""
    added = next((step for step in graph.users(mean.name) if step.op == "add"), None)
    terms = added.operands if added else []
    eps = next((node for node in terms if graph.producer(node) is not mean), None)
    if added is None or eps is None or not (is_literal(eps) or isinstance(eps, ast.Name)):
        return
    reads = [it for it in graph.steps if it.op == "read" and graph.scope.ask(it.value, _is_vector)]
    for root in reversed(graph.steps[graph.steps.index(added) :]):
        for weight in [[], *([read.name] for read in reads)] if root.op in _OPS else []:
            leaves = [x, *weight, *graph.scope.variables(eps)]
            cut = graph.cut(root, leaves, _OPS) if len(set(leaves)) == len(leaves) else None
            if cut and _is_whole(graph, cut, mean):
                original = _with_every_argument(graph.function(cut), bool(weight), is_literal(eps))
                if (offset := _offset(original, bool(weight), literal(eps))) is not None:
                    scale = load(weight[0]) if weight else ast.Constant(None)
                    yield _Site(cut, [load(x), scale, eps], original, offset)


def _is_whole(graph: Graph, cut: Cut, mean: Step) -> bool:
    """Whether the cut has this one mean, which nothing would need once the cut is replaced."""
    after = {mean}
    for step in cut.steps[:-1]:
        if step.op != "dtype" and after.intersection(map(graph.producer, graph.inputs(step))):
            after.add(step)
    return [step for step in cut.steps if step.op == "mean"] == [mean] and all(
        step.name not in graph.outputs and set(graph.users(step.name)) <= set(cut.steps)
        for step in after
    )


def _with_every_argument(code: Any, has_weight: bool, has_own_eps: bool) -> Callable[..., Any]:
    def original(x: Any, weight: Any, eps: Any) -> Any:
        leaves = [x, weight] if has_weight else [x]
        return code(*leaves) if has_own_eps else code(*leaves, eps)

    return original


def _offset(original: Callable[..., Any], has_weight: bool, eps: Any) -> float | None:
    """What is added to the weight, if the code's formula is RMSNorm's."""
    x, weight, eps = Formula.of("x"), Formula.of("weight"), Formula.of("eps") if eps is ... else eps
    theirs = attempt(original, x, weight, eps)
    unit = theirs and x * (x.square().mean(-1, True) + eps).rsqrt()
    if theirs and is_same(theirs, unit * weight if has_weight else unit):
        return 0.0
    return 1.0 if theirs and has_weight and is_same(theirs, unit * (1 + weight)) else None


@isolated
def _confirm(graph: Graph, site: _Site | Step) -> _Site | Step | None:
    """Keeps the dtypes in which the original neither overflows nor loses its small rows."""
    if isinstance(site, Step):
        return site
    has_weight, eps = not is_literal(site.arguments[1]), literal(site.arguments[2])
    eps = 1e-6 if eps is ... else eps
    rows, weights = samples((3, 8, 12), (12,))
    rows = rows * torch.logspace(-3, 4, 8, dtype=rows.dtype, device="cpu")[:, None]
    for own, other in itertools.product(FLOATS, FLOATS if has_weight else [None]):
        x, weight = rows.to(own), weights.to(other) if other else None
        scale = None if weight is None else weight.double() + site.offset
        coarsest = max(own, other or own, key=lambda dtype: torch.finfo(dtype).eps)
        y = attempt(site.original, x, weight, eps)
        if near(y, F.rms_norm(x.double(), (12,), scale, eps), coarsest):  # type: ignore[arg-type]
            site.dtypes[own, other] = y.dtype
    return site if site.dtypes else None


def _replace(graph: Graph, site: _Site | Step) -> Iterator[Finding]:
    if isinstance(site, Step):
        site.value.func, site.op = graph.scope.call(torch_rms_norm).func, "ours"  # type: ignore[attr-defined]
    else:
        widens = any(_widens(graph, step) for step in site.cut.steps)
        function = _normalising(site.original, widens, site.offset, site.dtypes)
        graph.replace(site.cut, function, *site.arguments)
    yield Finding("norm", "rms_norm")


# The functions below that take a Sum in place of their input.
TAKE_SUMS = ("rms_norm", "torch_rms_norm")


class Sum:
    """Stands for `x + residual` as the input of a norm, which leaves the sum in `value`."""

    __slots__ = ("residual", "value", "x")

    def __init__(self, x: Tensor, residual: Tensor) -> None:
        self.x, self.residual = x, residual
        self.value: Tensor | None = None

    def has_like_terms(self) -> bool:
        dtype = dtype_of(self.x)
        is_alike = dtype is not None and dtype is dtype_of(self.residual)
        return is_alike and self.x.shape == self.residual.shape

    def add(self) -> Tensor:
        self.value = self.x + self.residual
        return self.value


def _normalising(
    original: Callable[..., Any], widens: bool, offset: float, dtypes: _Dtypes
) -> Callable[..., Any]:
    direct = frozenset(
        pair for pair, to in dtypes.items() if to is pair[0] and (widens or to is torch.float32)
    )

    def rms_norm(value: Any, weight: Any, eps: Any) -> Any:
        is_sum = type(value) is Sum
        x = value.x if is_sum else value
        if (getattr(x, "dtype", None), getattr(weight, "dtype", None)) in direct:
            if not is_sum:
                if (y := RMS_NORM.try_kernel(x, weight, eps, offset)) is not None:
                    return y
            elif pair := ADD_RMS_NORM.try_kernel(x, value.residual, weight, eps, offset):
                y, value.value = pair
                return y
        if is_sum and not value.has_like_terms():
            return checked(value.add(), None, weight, eps)
        return checked(x, value if is_sum else None, weight, eps)

    def checked(x: Any, total: Sum | None, weight: Any, eps: Any) -> Any:
        dtype = dtypes.get((dtype_of(x), None if weight is None else dtype_of(weight)))
        if dtype is None or not _fits(x, weight, eps) or not (widens or keeps_dtype(x)):
            return original(x if total is None else total.add(), weight, eps)
        if dtype is not x.dtype:
            x = x if total is None else total.add()
            return RMS_NORM(x.float(), weight, eps, offset).to(dtype)
        if total is None:
            return RMS_NORM(x, weight, eps, offset)
        y, total.value = ADD_RMS_NORM(x, total.residual, weight, eps, offset)
        return y

    return rms_norm


def _fits(x: Tensor, weight: Tensor | None, eps: Any) -> bool:
    if not isinstance(eps, (float, int)) or eps < 0 or x.dim() == 0:
        return False
    if weight is None:
        return True
    return weight.dim() == 1 and weight.shape[0] == x.shape[-1] and weight.device == x.device


def torch_rms_norm(input: Any, normalized_shape: Any, weight: Any = None, eps: Any = None) -> Any:
    total = input if type(input) is Sum and input.has_like_terms() else None
    x = total.x if total is not None else input.add() if type(input) is Sum else input
    given = torch.finfo(torch.float32).eps if eps is None else eps
    if not (
        dtype_of(x) in FLOATS
        and (weight is None or dtype_of(weight) in FLOATS)
        and _fits(x, weight, given)
        and keeps_dtype(x)
        and tuple(normalized_shape) == (x.shape[-1],)
    ):
        return F.rms_norm(x if total is None else total.add(), normalized_shape, weight, eps)
    if total is None:
        return RMS_NORM(x, weight, given, 0.0)
    y, total.value = ADD_RMS_NORM(x, total.residual, weight, given, 0.0)
    return y


FUSION: Fusion[_Site | Step, _Site | Step] = Fusion(
    kind="norm",
    listed=1,
    order=1,
    match=_match,
    confirm=_confirm,
    replace=_replace,
    subject="RMSNorm",
    refusal=_REFUSAL,
    resembles=lambda looks: looks.is_called(_CLASS),
    vendor=re.compile("npu_(add_|gemma_)?rms_norm"),
)
