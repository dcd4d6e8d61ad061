"""What Inductor must know of an operator that advances a tensor without declaring the write.

PyTorch traces such a call as an effect, and Inductor lowers an effect less carefully than any other
call of a custom operator. Left alone it would give our draws other numbers than eager's:

- It picks any layout for the arguments, and noise is drawn in memory order.
- It builds a small constant anew wherever that is read, so a generator would never advance.
- Some releases note the order of effects under a name that their scheduler never looks up.
"""

from collections.abc import Callable
from typing import Any

from . import private

# For each operator, which of its arguments is the state that it advances.
_STATE_INDEX: dict[Any, int] = {}


def declare_hidden_write(operator: Any, state_index: int) -> None:
    """The operator's fake kernel must call `prepare`."""
    _STATE_INDEX[operator] = state_index
    private.keep_in_order(operator)


def prepare() -> None:
    """Inductor takes seconds to import, so this waits until it traces one of the operators."""
    private.wrap_lowering_of_effects(_lower)


def _lower(lower: Callable[..., Any], token: Any, operator: Any, *given: Any, **kwargs: Any) -> Any:
    if operator not in _STATE_INDEX:
        return lower(token, operator, *given, **kwargs)
    inductor = private.inductor_internals()
    graph, args, index = inductor.graph, list(given), _STATE_INDEX[operator]
    nodes = graph.current_node.args[2:]  # The token and the operator come first.

    (args[0],), _ = inductor.with_strides_of(args[:1], {}, [nodes[0].meta["val"]], {})
    if nodes[index] is not None and nodes[index].op == "get_attr":
        args[index] = graph.add_tensor_constant(graph.fetch_attr(nodes[index].target))
        graph.mutated_buffers.add(args[index].get_name())  # Others go into read-only memory.

    result = lower(token, operator, *args, **kwargs)
    *earlier, call = [
        it for it in graph.operations if getattr(it, "op_overload", 0) in _STATE_INDEX
    ]
    if earlier:
        # The scheduler orders calls only by what they read and write.
        accesses, previous = call.get_read_writes, inductor.WholeBuffer(earlier[-1].get_name())
        call.get_read_writes = lambda: accesses().with_read(previous)
    return result
