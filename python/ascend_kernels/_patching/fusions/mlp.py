"""`activation(gate) * up`, wherever it stands: in an MLP, an expert or a gated norm."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from ... import _private
from ..._ops.geglu import GEGLU
from ..._ops.gelu_mul import GELU_MUL
from ..._ops.swiglu import SILU_MUL, SWIGLU
from ..._tensors.layout import memory_order
from ...integrations._layers import can_skip, gives_new_tensors
from .. import activations, watched
from ..activations import FORMS, Activation
from ..code.graph import Cut, Graph
from ..code.objects import is_a, state_of
from ..code.scope import Reader
from ..code.steps import CASTS, FRESH, VIEWS, Step
from ..code.syntax import literal, load, names
from ..findings import Condition, Finding
from ..fusion import Fusion, Looks
from ..guards import FLOATS, dtype_of
from ..layer import Layer, finder

_DTYPES = (*FLOATS, torch.float64)
_FUNCTIONS = (FunctionType, BuiltinFunctionType)
_SPELLING = {"add", "mul", "div", "pow", "square", "sigmoid", "tanh", "erf"}
_NO_ACTIVATION = re.compile("Norm|Drop|Identity|Pool")
_GATES = re.compile(r"gate_up|up_gate|wi_0|w3$|w12$|\w*(swiglu|geglu)", re.IGNORECASE)
_GATED_CLASS = re.compile(r"\wGLU|Gated\w*(MLP|Mlp|Dense|Linear|Act)|Gating(MLP|Mlp)")


@dataclass
class _Site:
    steps: list[Step]  # The activation's. The last gives its result.
    gate: str
    product: Step
    up: str
    form: str
    # For an activation that is called, and not written out: what it is, and where a layer has it.
    activation: Activation | None = None
    find: Reader | None = None


def _match(graph: Graph) -> Iterator[_Site | str]:
    for product in list(graph.steps):
        factors = graph.operands(product, "mul")
        is_plain = len(factors) == len(product.operands) == 2 and factors[0] != factors[1]
        for activated, up in (factors, factors[::-1]) if is_plain else ():
            step, other = graph.producer(activated), graph.producer(up)
            if step is None or (other and other.op == "read"):
                continue
            if site := _activation(graph, step, product, up):
                yield site if isinstance(site, str) else _obstacle(graph, site) or site
                if product.op == "ours":
                    break
    for step in graph.steps:
        may_activate = step.op in (None, "silu", "gelu")
        site = _activation(graph, step, step, "") if may_activate else None
        if isinstance(site, _Site) and _meets_product_later(graph, step):
            yield "other code separates its activation and its product"


def _activation(graph: Graph, step: Step, product: Step, up: str) -> _Site | str | None:
    """The reason if it cannot be fused; None if it is no activation at all, as a projection is."""
    call = step.value
    if step.op in ("silu", "gelu", "mul"):
        for gate in _curve_inputs(graph, step):
            cut = graph.cut(step, [gate], {*_SPELLING, "silu", "gelu"})
            if cut and (form := activations.form_of(graph.function(cut))):
                return _Site(cut.steps, gate, product, up, form)
    if step.op or not isinstance(call, ast.Call) or len(call.args) != 1 or call.keywords:
        return None
    find = finder(graph, call.func)
    if find is None or not isinstance(call.args[0], ast.Name):
        return None
    verdict = graph.scope.subject.ask(step, lambda layer: _verdict(layer, find(layer.instance)))
    if isinstance(verdict, Activation):
        return _Site([step], call.args[0].id, product, up, verdict.form, verdict, find)
    # Most of PyTorch's functions that are called by name are no activations.
    return None if names(graph.origin(call.func))[0] in ("torch", "F", "nn") else verdict


def _curve_inputs(graph: Graph, step: Step) -> list[str]:
    """What the gate could be, if this step ends an activation that is written out."""
    if step.op != "mul":
        return graph.operands(step, "silu", "gelu")[:1]
    found, has_curve = graph.inputs(step), False
    for name in found:
        if (maker := graph.producer(name)) and maker.op in _SPELLING:
            has_curve |= maker.op in ("sigmoid", "tanh", "erf")
            found += [it for it in graph.inputs(maker) if it not in found]
    return found if has_curve else []


def _verdict(layer: Layer, activation: Any) -> Activation | str | None:
    origin = activation.func if type(activation) is functools.partial else activation
    if is_a(activation, nn.Module):
        origin, state = type(activation), state_of(activation)
        has_state = any(len(state.get(it, ())) for it in _private.MODULE_REGISTRIES)
        if has_state or _NO_ACTIVATION.search(origin.__name__):
            return None
    elif type(origin) not in _FUNCTIONS or origin.__module__ in ("math", "builtins"):
        return None
    if not layer.trusts(origin):
        return f"its activation, {origin.__name__}, is not from PyTorch, Transformers or Diffusers"
    known = activations.read(activation)
    return known or f"its activation, {origin.__name__}, is not plain SiLU or GELU"


def _obstacle(graph: Graph, site: _Site) -> str | None:
    """Why the activation cannot wait for the product."""
    inside = {*site.steps, site.product}
    for step in site.steps:
        if step.name in graph.outputs or not inside.issuperset(graph.users(step.name)):
            return "it uses the gate or its activation twice"
    calls = [step for step in graph.between(site.steps[-1], site.product) if step.op is None]
    if not all(_calls_child(graph, step) for step in calls):
        return "other code, which could change the gate, runs before the product"
    return None


def _calls_child(graph: Graph, step: Step) -> bool:
    callee = graph.origin(getattr(step.value, "func", step.value))
    return graph.scope.ask(callee, _is_module)


def _is_module(value: object) -> bool:
    return is_a(value, nn.Module)


def _source(graph: Graph, site: _Site) -> Step | None:
    """The step that made the gate's memory, if no other code here gets a hold on it in time."""
    name, readers = site.gate, set(site.steps)
    early = set(graph.steps[: graph.steps.index(site.product)])
    while (maker := graph.producer(name)) and not maker.unpacks:
        if any(
            step.op not in (*FRESH, "shape", "dtype")
            for step in early.intersection(graph.users(name)) - readers
        ):
            return None
        if maker.op in (*FRESH, "ours") or (maker.op is None and _calls_child(graph, maker)):
            return maker
        if maker.op not in VIEWS | CASTS:
            return None
        name, readers = graph.operands(maker, maker.op)[0], {maker}
    return None


def _meets_product_later(graph: Graph, step: Step) -> bool:
    """Whether a value is multiplied after a cast or a view, or beyond this run of statements."""
    for user in graph.users(step.name):
        is_dropout = ast.unparse(graph.origin(getattr(user.value, "func", user.value))).endswith(
            "dropout"
        )
        if user.op in VIEWS | CASTS or is_dropout:
            multiplied = any(len(graph.operands(s, "mul")) == 2 for s in graph.users(user.name))
            if multiplied or _meets_product_later(graph, user):
                return True
    variables = {name for name, value in graph.kept.items() if graph.producer(value) is step}
    return bool(variables) and any(
        getattr(factor, "id", None) in variables
        for node in ast.walk(graph.scope.tree)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult)
        for factor in (node.left, node.right)
    )


def _halves(graph: Graph, site: _Site) -> tuple[str, int, bool] | None:
    """The tensor of which gate and up are the two chunks, the axis, and whether gate is first."""
    gate, up, inside = site.gate, site.up, {*site.steps, site.product}
    first, second = graph.producer(gate), graph.producer(up)
    if first is None or second is None or first.operands[:1] == []:
        return None
    if any(set(graph.users(name)) - inside or name in graph.outputs for name in (gate, up)):
        return None  # Whatever else reads a half may expect a gradient to pass through it.
    if first is second and len(first.targets) == 2:
        places: list[object] = [first.targets.index(gate), first.targets.index(up)]
    elif graph.operands(first, "getitem") == graph.operands(second, "getitem") != []:
        places = [literal(getattr(step.value, "slice", step.value)) for step in (first, second)]
    else:
        return None
    chunk = graph.producer(first.operands[0])
    if chunk is None or chunk.op != "chunk" or places not in ([0, 1], [1, 0]):
        return None
    dim, packed = chunk.argument(2, "dim", 0), graph.inputs(chunk)
    if chunk.argument(1, "chunks") != 2 or not isinstance(dim, int) or len(packed) != 1:
        return None
    if chunk.name in graph.outputs or set(graph.users(chunk.name)) - {first, second}:
        return None
    return packed[0], dim, places[0] == 0


def _replace(graph: Graph, site: _Site) -> Iterator[Finding]:
    step, form = site.steps[-1], site.form
    gate, dropped = load(site.gate), site.steps
    up_first = graph.operands(site.product, "mul")[0] == site.up
    must_wait = any(it.op is None for it in graph.between(step, site.product))
    halves = None if must_wait else _halves(graph, site)
    source = _source(graph, site) if must_wait else None
    maker: list[ast.expr] = []
    if must_wait and not (source and source.op):
        maker = [source.value.func if source else ast.Constant("unknown")]  # type: ignore[attr-defined]
    if site.activation or maker:
        # The check stays where the call was, so that hooks and random draws keep their order.
        callee = step.value.func if site.activation else ast.Constant(None)  # type: ignore[attr-defined]
        checks = site.activation.checks if site.activation else ()
        graph.replace(Cut(step, [], site.steps), _postponing(checks), callee, gate, *maker)
        step.op, gate, dropped = None if site.activation else "ours", load(step.name), []
    function = _gating(form, up_first, *(halves[1:] if halves else ()))
    packed = [load(halves[0])] if halves else []
    graph.replace(
        Cut(site.product, [], [*dropped, site.product]), function, gate, load(site.up), *packed
    )
    variant = {"silu": "", "tanh": ", tanh form", "none": ", erf form"}[form]
    yield Finding("mlp", function.__name__ + variant, conditions=_unhooked(site.find))


def _unhooked(find: Reader | None) -> tuple[Condition, ...]:
    def decide(layer: Any) -> bool:
        activation = find(layer)  # type: ignore[misc]
        is_module = is_a(activation, nn.Module)
        return not is_module or can_skip(activation, own_hooks_only=True)

    reason = "a hook on its activation needs the values that fusing skips"
    return (Condition("", decide, reason),) if find else ()


class _Activated:
    """An activation that has run after all. `gate` and `aside` are for a checkpoint."""

    def __init__(self, value: Any, gate: Any = None, aside: watched.Aside | None = None) -> None:
        self.value, self.gate, self.aside = value, gate, aside


def _postponing(checks: tuple[Callable[[Any], bool], ...]) -> Callable[..., Any]:
    def activate_later(activation: Any, gate: Any, maker: Any = None) -> Any:
        """The gate, if this is the activation that was read and nobody needs to see it run."""
        if checks:
            for check in checks:
                if not check(activation):
                    return _Activated(activation(gate))
            if (gate.dtype if type(gate) is Tensor else dtype_of(gate)) not in _DTYPES:
                return _Activated(activation(gate))
            if isinstance(activation, nn.Module) and not can_skip(activation):
                if not watched.may_be_recomputed():
                    return _Activated(activation(gate))
                with (aside := watched.Aside()).saving():
                    return _Activated(activation(gate), gate, aside)
        if maker is None or gives_new_tensors(maker):
            return gate
        return watched.copied(gate)  # The child that runs next may have a way to overwrite it.

    return activate_later


@functools.cache
def _gating(form: str, up_first: bool, *packing: Any) -> Callable[..., Any]:
    """`packing` is the axis of the halves, and whether the gate is the first."""
    separate, halves = (SILU_MUL, SWIGLU) if form == "silu" else (GELU_MUL, GEGLU)
    activate, options = FORMS[form], () if form == "silu" else (form,)
    packed_options = (*packing[:1], *options, *packing[1:])

    def gated(gate: Any, up: Any, packed: Any = None) -> Any:
        if type(gate) is _Activated:
            return multiply(gate.value, up) if gate.aside is None else beside(gate, up, packed)
        y = None
        if packed is not None:
            y = halves.try_kernel(packed, *packed_options)
        elif not up_first:
            y = separate.try_kernel(gate, up, *options)
        return checked(gate, up, packed) if y is None else y

    def multiply(activated: Any, up: Any) -> Any:
        return up * activated if up_first else activated * up

    def checked(gate: Any, up: Any, packed: Any) -> Any:
        dtype, up_dtype = dtype_of(gate), dtype_of(up)
        if dtype not in _DTYPES or up_dtype not in _DTYPES or gate.dim() == 0 or up.dim() == 0:
            return multiply(activate(gate), up)
        if gate.shape != up.shape and not (gate.is_contiguous() and up.is_contiguous()):
            return multiply(activate(gate), up)  # Both factors then decide the layout.
        if dtype is not up_dtype or gate.shape != up.shape:
            dtype = torch.promote_types(gate.dtype, up.dtype)
            gate, up = torch.broadcast_tensors(gate.to(dtype), up.to(dtype))
        elif isinstance(packed, Tensor):
            return halves(packed, *packed_options)
        y = separate(gate, up, *options)
        # A product is laid out as its first factor is, and the code that follows may count on it.
        if up_first and not (y.is_contiguous() and up.is_contiguous()) and _order(y) != _order(up):
            return torch.empty_like(up).copy_(y)
        return y

    def beside(activated: _Activated, up: Any, packed: Any) -> Any:
        gate, value, aside = activated.gate, activated.value, activated.aside
        assert aside
        with aside.saving():
            y = multiply(value, up)
        saved = watched.saved_by(gated(gate, up, packed))
        if saved and (gate.shape, gate.dtype) == (up.shape, up.dtype):

            def operand(index: int) -> Tensor:
                if not packing:
                    return saved()[index]
                return saved()[0].chunk(2, packing[0])[index if packing[1] else 1 - index]

            aside.release(gate, lambda: operand(0))
            aside.release(up, lambda: operand(1))
            if watched.is_result_of(activate, gate, value):  # The hooks only looked.
                aside.release(value, lambda: activate(operand(0)))
        return y

    titles = ("silu_mul", "swiglu") if form == "silu" else ("gelu_mul", "geglu")
    gated.__name__ = titles[bool(packing)]
    return gated


def _order(x: Tensor) -> list[int]:
    return [axis for axis in memory_order(x) if x.shape[axis] != 1]


def _resembles(looks: Looks) -> bool:
    used = looks.names
    has_projections = "gate_proj" in used and ("up_proj" in used or "down_proj" in used)
    return has_projections or any(map(_GATES.match, used)) or looks.is_called(_GATED_CLASS)


FUSION: Fusion[_Site, _Site] = Fusion(
    kind="mlp",
    listed=3,
    order=3,
    match=_match,
    confirm=lambda graph, site: site,  # Its activation was probed as it was read.
    replace=_replace,
    subject="gated MLP",
    refusal="its gating is not `activation(gate) * up` with SiLU or GELU",
    resembles=_resembles,
    vendor=re.compile("npu_(swiglu|geglu|gelu_mul)"),
)
