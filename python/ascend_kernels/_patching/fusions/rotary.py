"""Rotary embedding: sums of products of one tensor's rearranged channels with tables."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..._ops.rotary import rotary_mul
from ..._ops.rotary_qk import ROTARY_QK, rotary_qk
from ..._tensors.precision import concatenate, stack
from ..._torch.context import needs_gradient
from ..code.graph import Cut, Graph
from ..code.moves import MOVES, is_same_at_every_size
from ..code.steps import CASTS, Step
from ..code.syntax import load
from ..findings import Finding
from ..fusion import Fusion
from ..guards import FLOATS, dtype_of
from ..probe import attempt, isolated, same, samples

_LINEAR = MOVES | {"add", "sub"}
_OPS = _LINEAR | {"mul"}
_HELPER = re.compile(r"\w*apply_\w*(rotary|(?<!m)rope)\w*$|_?rotate_(half|every|pair|quer)")
_RANKS = range(2, 6)


@dataclass(frozen=True)
class Convention:
    mode: str
    tables: str  # An entry for each "channel" or each "pair", or one "complex" table.
    separates: bool = False  # DeepSeek reads neighbours, and writes halves.
    backwards: bool = False  # NanoChat turns the other way.

    def rotate(self, inputs: Sequence[Tensor], tables: Sequence[Tensor]) -> Sequence[Tensor]:
        cos, sin = (tables[0].real, tables[0].imag) if self.tables == "complex" else tables
        if cos.dtype is not inputs[0].dtype:
            wide = torch.promote_types(inputs[0].dtype, torch.float32)
            cos, sin = cos.to(wide), sin.to(wide)
        if self.backwards:
            sin = -sin
        if self.tables != "channel" and self.mode == "half":
            cos, sin = concatenate((cos, cos), -1), concatenate((sin, sin), -1)
        elif self.tables != "channel":
            cos, sin = [stack((table, table), -1).flatten(-2) for table in (cos, sin)]
        if self.separates:
            inputs = [x.unflatten(-1, (-1, 2)).transpose(-1, -2).flatten(-2) for x in inputs]
        if len(inputs) == 2:
            return rotary_qk(inputs[0], inputs[1], cos, sin, self.mode)
        return [rotary_mul(inputs[0], cos, sin, self.mode)]


_CONVENTIONS = {
    1: [Convention("interleave", "complex")],
    2: [
        Convention("half", "channel"),
        Convention("interleave", "channel"),
        Convention("half", "channel", backwards=True),
    ],
    4: [
        Convention("half", "pair"),
        Convention("interleave", "pair"),
        Convention("half", "pair", separates=True),
        Convention("half", "pair", backwards=True),
    ],
}


@dataclass(frozen=True)
class Rotation:
    """What a piece of code was seen to compute, and for which inputs."""

    convention: Convention
    ranks: tuple[int, ...]
    partial: bool
    contiguous: bool
    dtypes: dict[tuple[torch.dtype | None, torch.dtype | None], torch.dtype]

    def result_dtype(self, x: Any, tables: Sequence[Any], casts: Any) -> torch.dtype | None:
        """None unless these arguments are of a kind that was probed."""
        table = tables[0]
        dtype = self.dtypes.get((dtype_of(x), dtype_of(table)))
        if dtype is None or dtype_of(tables[-1]) is not table.dtype:
            return None
        for cast in casts:
            if cast is not x.dtype:
                return None
        if not x.device == table.device == tables[-1].device:
            return None
        shape, sizes = x.shape, table.shape
        if len(shape) not in self.ranks or not 0 < len(sizes) <= len(shape):
            return None
        width = sizes[-1] if self.convention.tables == "channel" else 2 * sizes[-1]
        if width % 2 or width == 0 or sizes != tables[-1].shape:
            return None
        if width != shape[-1] and not (self.partial and width < shape[-1]):
            return None
        for axis in range(-len(sizes), -1):
            if sizes[axis] != shape[axis] and sizes[axis] != 1:
                return None
        return dtype

    def try_kernel(self, q: Any, k: Any, tables: Sequence[Any]) -> Any:
        """The short way, on which the operator makes most of the checks above."""
        convention, dtype = self.convention, getattr(q, "dtype", None)
        if convention.tables != "channel" or convention.backwards:
            return None
        cos, sin = tables
        if self.dtypes.get((dtype, getattr(cos, "dtype", None))) is not dtype:
            return None
        pair = ROTARY_QK.try_kernel(q, k, cos, sin, convention.mode)
        if pair is None or q.ndim not in self.ranks or k.ndim not in self.ranks or not cos.ndim:
            return None
        width = cos.shape[-1]
        if width == 1 or not (self.partial or q.shape[-1] == width == k.shape[-1]):
            return None
        return [y.contiguous() for y in pair] if self.contiguous else pair

    def apply(self, inputs: Sequence[Tensor], tables: Sequence[Tensor], dtype: torch.dtype) -> Any:
        if dtype is inputs[0].dtype:
            results = self.convention.rotate(inputs, tables)
        else:
            results = self.convention.rotate([x.float() for x in inputs], tables)
            results = [y.to(dtype) for y in results]
        return [y.contiguous() for y in results] if self.contiguous else results


def _arguments(convention: Convention, rank: int, shared: bool, extra: int = 0) -> list[Tensor]:
    """x and the tables. No two axes have one length, so that a mix-up of them shows."""
    axes = tuple(range(6, 5 + rank))
    channels = 20 if shared else 22  # One half is even and one is odd.
    width = channels if convention.tables == "channel" else channels // 2
    table = (*((1,) * len(axes) if shared else axes), width)
    x, cos, sin = samples((*axes, channels + extra), table, table)
    return [x, torch.complex(cos, sin)] if convention.tables == "complex" else [x, cos, sin]


@isolated
def _identify(original: Callable[..., Any], products: int) -> Rotation | None:
    """`original` takes x and the tables, and multiplies this many times."""
    for convention in _CONVENTIONS[products]:

        def agrees(x: Tensor, *tables: Tensor, convention: Convention = convention) -> bool | None:
            theirs = attempt(original, x, *tables)
            if theirs is None:
                return None
            return same(theirs, attempt(lambda: convention.rotate([x], tables)[0]))

        ranks = tuple(
            rank
            for rank in _RANKS
            if all(agrees(*_arguments(convention, rank, shared)) for shared in (True, False))
        )
        partial = agrees(*_arguments(convention, ranks[0], False, 6)) if ranks else False
        if partial is False:
            continue
        x, *tables = _arguments(convention, ranks[0], True)
        wide = (torch.complex64, torch.complex128) if products == 1 else (*FLOATS, torch.float64)
        results = {
            (a, b): attempt(original, x.to(a), *(table.to(b) for table in tables))
            for a, b in itertools.product(FLOATS, wide)
        }
        dtypes: Any = {key: y.dtype for key, y in results.items() if dtype_of(y) in FLOATS}
        # The code that follows may take a view that only a contiguous result allows.
        x, *tables = _arguments(convention, ranks[-1], True)
        y = attempt(original, x.transpose(0, -2).contiguous().transpose(0, -2), *tables)
        contiguous = y is not None and y.is_contiguous()
        return Rotation(convention, ranks, bool(partial), contiguous, dtypes) if dtypes else None
    return None


@dataclass
class _Site:
    cut: Cut
    x: str
    tables: tuple[str, ...]
    dtypes: list[str]  # Other tensors' dtypes that it casts to, as k is cast to q's.
    products: int
    original: Callable[..., Any]  # Takes x, the tables and the dtypes.

    @property
    def rest(self) -> list[ast.expr]:
        groups = self.tables, self.dtypes
        return [ast.Tuple([load(name) for name in group], ast.Load()) for group in groups]

    def identify(self) -> Rotation | None:
        casts = len(self.dtypes)
        return _identify(
            lambda x, *rest: self.original(x, *rest, *[x.dtype] * casts), self.products
        )


_Confirmed = tuple[_Site, Rotation]


def _match(graph: Graph) -> Iterator[list[list[_Site]]]:
    """One match for the whole run, since two rotations may share a launch.

    It has each place, with the ways in which that could be cut out.
    """
    places: dict[frozenset[Step], list[_Site]] = {}
    for step in graph.steps:
        if step.op in _LINEAR and len(products := _products(graph, step)) in _CONVENTIONS:
            places.setdefault(products, []).extend(_candidates(graph, step, products))
    yield list(places.values())


def _products(graph: Graph, step: Step | None) -> frozenset[Step]:
    if step is None or step.op not in _OPS or step.op in ("shape", "size", "dtype", "empty_like"):
        return frozenset()
    if step.op == "mul":
        return frozenset([step])
    inputs = graph.inputs(step) if step.op == "fill" else graph.operands(step, *_LINEAR)
    inputs = inputs[:1] if step.op in CASTS else inputs
    return frozenset().union(*(_products(graph, graph.producer(name)) for name in inputs))


def _lineage(graph: Graph, name: str) -> list[str]:
    """A value, the value that it rearranges, and so on."""
    inputs = graph.operands(graph.producer(name), *MOVES)
    return [name, *(_lineage(graph, inputs[0]) if inputs else ())]


def _candidates(graph: Graph, root: Step, products: frozenset[Step]) -> Iterator[_Site]:
    factors = [graph.operands(step, "mul") for step in graph.steps if step in products]
    if any(len(pair) != 2 for pair in factors):
        return
    lineages = {name: _lineage(graph, name) for pair in factors for name in pair}
    for x in dict.fromkeys(lineages[factors[0][0]] + lineages[factors[0][1]]):
        others = [[name for name in pair if x not in lineages[name]] for pair in factors]
        tables = list(dict.fromkeys(itertools.chain(*others)))
        if all(len(other) == 1 for other in others) and len(tables) == min(len(products), 2):
            for order in itertools.permutations(tables):
                if site := _site(graph, root, x, order, len(products)):
                    yield site


def _site(graph: Graph, root: Step, x: str, tables: tuple[str, ...], products: int) -> _Site | None:
    foreign = [
        step.name
        for step in graph.steps
        if step.op == "dtype" and not {x, *tables} & set(_lineage(graph, step.name))
    ]
    cut = graph.cut(root, [x, *tables, *foreign], _OPS)
    if cut is None or any(step.op == "view_as_complex" for step in cut.steps) != (products == 1):
        return None
    dtypes = [name for name in foreign if set(graph.users(name)) & set(cut.steps)]
    cut.leaves = [x, *tables, *dtypes]
    if not is_same_at_every_size(graph, cut, dtypes):
        return None
    return _Site(cut, x, tables, dtypes, products, graph.function(cut))


def _confirm(graph: Graph, places: list[list[_Site]]) -> list[_Confirmed]:
    """Tells each place's convention. Sums of products are common, so the rest go unremarked."""
    confirmed = []
    for candidates in places:
        found = [(site, rotation) for site in candidates if (rotation := site.identify())]
        if found:
            # A longer cut saves more, unless it holds for fewer shapes.
            confirmed.append(max(found, key=lambda it: (len(it[1].ranks), len(it[0].cut.steps))))
    return sorted(confirmed, key=lambda it: graph.steps.index(it[0].cut.root))


def _replace(graph: Graph, confirmed: list[_Confirmed]) -> Iterator[Finding]:
    for site, rotation in confirmed:
        graph.replace(site.cut, _rotating(site.original, rotation), load(site.x), *site.rest)
    while confirmed:
        first, rotation = confirmed.pop(0)
        if confirmed and confirmed[0][1] == rotation and _pair(graph, first, *confirmed[0]):
            del confirmed[0]
            yield Finding("rotary", "rotary_qk")
        else:
            yield Finding("rotary", "rotary_mul")


def _pair(graph: Graph, first: _Site, second: _Site, rotation: Rotation) -> bool:
    """Joins the second rotation to the first, if it has the same tables and can run that early."""
    root, later = first.cut.root, second.cut.root
    between = graph.steps[graph.steps.index(root) : graph.steps.index(later)]
    if first.tables != second.tables:
        return False
    needed = set(second.cut.leaves)
    if any(step.op is None or needed.intersection(step.targets) for step in between):
        return False
    function = _rotating_both(first.original, second.original, rotation)
    arguments = load(first.x), load(second.x), *first.rest, second.rest[1]
    graph.replace(Cut(root, [], [root]), function, *arguments)
    root.targets, root.unpacks = [root.name, later.name], True
    graph.steps.remove(later)
    return True


def _rotating(original: Callable[..., Any], rotation: Rotation) -> Callable[..., Any]:
    def rotate(x: Any, tables: Any, casts: Any) -> Any:
        dtype = rotation.result_dtype(x, tables, casts)
        if dtype is None:
            return original(x, *tables, *casts)
        return rotation.apply((x,), tables, dtype)[0]

    rotate.__name__ = "rotary_mul"
    return rotate


def _rotating_both(
    original_q: Callable[..., Any], original_k: Callable[..., Any], rotation: Rotation
) -> Callable[..., Any]:
    rotate_q, rotate_k = _rotating(original_q, rotation), _rotating(original_k, rotation)

    def rotate_both(q: Any, k: Any, tables: Any, q_casts: Any, k_casts: Any) -> Any:
        # In one call, the result of the one that needs no gradient would need one too.
        if torch.is_grad_enabled() and needs_gradient((q, *tables)) != needs_gradient((k, *tables)):
            return rotate_q(q, tables, q_casts), rotate_k(k, tables, k_casts)
        if not (q_casts or k_casts) and (pair := rotation.try_kernel(q, k, tables)):
            return pair
        dtype = rotation.result_dtype(q, tables, q_casts)
        if (
            dtype is not None
            and rotation.result_dtype(k, tables, k_casts) is not None
            and q.dtype is k.dtype
            and q.dim() == k.dim()
            and q.shape[-1] == k.shape[-1]
        ):
            return rotation.apply((q, k), tables, dtype)
        return rotate_q(q, tables, q_casts), rotate_k(k, tables, k_casts)

    rotate_both.__name__ = "rotary_qk"
    return rotate_both


FUSION: Fusion[list[list[_Site]], list[_Confirmed]] = Fusion(
    kind="rotary",
    listed=4,
    order=2,
    match=_match,
    confirm=_confirm,
    replace=_replace,
    subject="rotary embedding",
    refusal="its rotation is not one that we know",
    resembles=lambda looks: any(map(_HELPER.match, looks.names)),
    helpers=_HELPER,
    vendor=re.compile("npu_(rotary_mul|apply_rotary_pos_emb|interleave_rope)"),
)
