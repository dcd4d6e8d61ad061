"""What the compilers must know of a draw that advances its generator without declaring the write.

Exported programs hold such draws. Where a compiler can take a declared write, it gets one. That
leaves the default generator, and the state that AOTInductor keeps as a constant. PyTorch traces
those draws as effects, and left alone Inductor would give them other numbers than eager's:

- It picks any layout for an effect's arguments, and noise is drawn in memory order.
- It builds a small constant anew wherever that is read, so a generator would never advance.
- Some releases note the order of effects under a name that their scheduler never looks up.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from .. import _private
from .._tensors.checks import is_real
from .entry import library

# For each operator, which of its arguments is the state that it advances.
_STATE_INDEX: dict[Any, int] = {}
# In a node's `meta`: its first argument, before a pass such as freezing has changed its layout.
_AS_TRACED = "ascend_kernels_as_traced"
_INSTEAD = "Draw from the default generator, or compile the program's module with torch.compile"


def declare_hidden_write(operator: Any, state_index: int, declared: Callable[..., Any]) -> None:
    """`declared` takes the operator's arguments, and calls another that declares the write.

    The operator's fake kernel must call `prepare`.
    """

    def choose(*args: Any) -> Callable[..., Any] | None:
        if torch.compiler.is_exporting() and not _private.is_in_aot_inductor():
            return None
        if _private.is_tracing_subgraph():
            raise NotImplementedError(
                "ascend_kernels: a compiler cannot keep the order of an exported draw inside "
                "torch.cond, a loop or a nested compile region. Draw before it"
            )
        state = args[state_index]
        if _private.is_functionalized(state):
            return declared
        if state is not None and not is_real(state):
            # It is a copy of a constant. Inductor would drop the copy, and advance the constant.
            raise NotImplementedError(
                "ascend_kernels: after run_decompositions, AOTInductor cannot restart a generator "
                "that forward creates. Compile the program as it was exported"
            )
        return None

    def note_layout() -> None:
        if mode := get_proxy_mode():
            draw = next(filter(_is_draw, reversed(mode.tracer.graph.nodes)))
            draw.meta[_AS_TRACED] = _arguments(draw)[0].meta.get("val")

    _STATE_INDEX[operator] = state_index
    _private.keep_in_order(operator)
    _private.choose_when_functionalized(operator, choose, note_layout, library)


def prepare() -> None:
    """Inductor takes seconds to import, so this waits until it traces one of the operators."""
    _private.wrap_lowering_of_effects(_lower)


def _is_draw(node: Node) -> bool:
    """The node of an effect has a token and the operator ahead of the operator's arguments."""
    return len(node.args) > 1 and any(node.args[1] is operator for operator in _STATE_INDEX)


def _arguments(draw: Node) -> tuple[Any, ...]:
    return draw.args[2:]


def _lower(lower: Callable[..., Any], token: Any, operator: Any, *given: Any, **kwargs: Any) -> Any:
    if operator not in _STATE_INDEX:
        return lower(token, operator, *given, **kwargs)
    inductor = _private.inductor_internals()
    graph, args, index = inductor.graph, list(given), _STATE_INDEX[operator]
    draw = graph.current_node
    if (as_traced := draw.meta.get(_AS_TRACED)) is not None:
        (args[0],), _ = inductor.with_strides_of(args[:1], {}, [as_traced], {})
    if (state := _arguments(draw)[index]) is not None:
        args[index] = _as_lasting_buffer(inductor, state)

    result = lower(token, operator, *args, **kwargs)
    *earlier, call = [
        it for it in graph.operations if getattr(it, "op_overload", None) in _STATE_INDEX
    ]
    if earlier:
        # The scheduler orders calls only by what they read and write.
        accesses, previous = call.get_read_writes, inductor.WholeBuffer(earlier[-1].get_name())
        call.get_read_writes = lambda: accesses().with_read(previous)
    return result


def _as_lasting_buffer(inductor: Any, state: Node) -> Any:
    """Inductor still takes it for a constant, so nothing but a draw may depend on its value."""
    graph = inductor.graph
    if inductor.folds_constants:
        raise NotImplementedError(
            "ascend_kernels: with freezing or runtime constant folding, AOTInductor cannot advance "
            f"a generator that the program holds. {_INSTEAD}"
        )
    value = graph.fetch_attr(state.target)
    for node in state.graph.find_nodes(op="get_attr"):
        other = graph.fetch_attr(node.target)
        is_state = isinstance(other, Tensor) and other.untyped_storage() is value.untyped_storage()
        if is_state and not all(map(_is_draw, node.users)):
            raise NotImplementedError(
                "ascend_kernels: under AOTInductor, a program cannot read the seeds or offsets of "
                f"a generator that it draws from. {_INSTEAD}"
            )
    buffer = graph.add_tensor_constant(value)
    graph.mutated_buffers.add(buffer.get_name())  # Other constants go into read-only memory.
    return buffer
