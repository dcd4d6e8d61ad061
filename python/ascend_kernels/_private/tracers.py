"""What Dynamo, make_fx, fake tensors and TorchScript see of our functions."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.fx import GraphModule

from .dispatcher import has_dispatch_mode
from .lookup import find, need
from .modes import is_functionalized

Function = TypeVar("Function", bound=Callable[..., Any])

check_at_run_time = need("torch:_check", "a size that depends on data")
_set_strategy = find("torch._C._dynamo.eval_frame:set_code_exec_strategy", None)
_strategy = find("torch._C._dynamo.eval_frame:_FrameExecStrategy", None)
_skip = find("torch._C._dynamo.eval_frame:_FrameAction.SKIP", None)


def never_compiled(function: Function) -> Function:
    """An eager call from inside a compiled function then stays eager, at no cost for each call."""
    if _set_strategy and _strategy and _skip is not None:
        _set_strategy(function.__code__, _strategy(_skip, _skip))
    return function


_default = find("torch._C._dynamo.eval_frame:_FrameAction.DEFAULT", None)


def not_compiled_itself(function: Function) -> Function:
    """Dynamo leaves this function's frame alone, but may compile what it calls."""
    if _set_strategy and _strategy and _skip is not None:
        _set_strategy(function.__code__, _strategy(_skip, _default))
    return function


def untraced() -> contextlib.AbstractContextManager[Any]:
    """A block whose operations stay out of the graph that make_fx may be recording."""
    tracer = has_dispatch_mode() and sys.modules.get("torch.fx.experimental.proxy_tensor")
    return getattr(tracer, "disable_proxy_modes_tracing", contextlib.nullcontext)()


def constant_while_compiling(function: Function) -> Function:
    """What torch.compiler.assume_constant_result does, without its import of Dynamo."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def traced_as(substitute: Callable[..., Any]) -> Callable[[Function], Function]:
    """Dynamo traces `substitute` wherever it meets the decorated function, which stays eager."""

    def decorate(function: Function) -> Function:
        function._torchdynamo_inline = substitute  # type: ignore[attr-defined]
        return never_compiled(function)

    return decorate


def _dynamo() -> Any:
    """What is tracing on this thread, if anything."""
    return getattr(find("torch._dynamo.symbolic_convert:tls", None), "current_tx", None)


@constant_while_compiling
def _dynamo_is_exporting() -> bool:
    return torch.compiler.is_exporting() or bool(getattr(_dynamo(), "export", False))


@constant_while_compiling
def dynamo_is_in_checkpoint() -> bool:
    """And gradients were on as the compiled function began, or are now."""
    output = _dynamo().output
    _, began_enabled = output.tracing_context.global_context.global_state["grad_enabled"]
    if not (began_enabled or torch.is_grad_enabled()):
        return False
    graph = output.current_tracer
    while graph is not None and "checkpoint" not in str(graph.source_target):
        graph = graph.parent
    return graph is not None


def runs_functions(operator: Any) -> bool:
    """Whether this is `torch.cond` or its like, or what Dynamo makes of `checkpoint`."""
    return isinstance(operator, torch._ops.HigherOrderOperator)


@constant_while_compiling
def dynamo_subgraphs_call(*names: str) -> bool:
    """Whether a function that Dynamo has traced for such an operator calls one of these."""
    graphs = [
        it.graph for it in _dynamo().output.nn_modules.values() if isinstance(it, GraphModule)
    ]
    targets = [node.target for graph in graphs for node in graph.nodes if "call" in node.op]
    return any(getattr(target, "__name__", target) in names for target in targets)


def break_graph(reason: str) -> None:
    torch._dynamo.graph_break(msg=reason)


def is_exporting() -> bool:
    """The Dynamo of torch 2.7 takes `torch.compiler.is_exporting()` to be always true."""
    if torch.compiler.is_dynamo_compiling():
        return _dynamo_is_exporting()
    return torch.compiler.is_exporting()


_active_mode = find("torch._C:_get_dispatch_mode", lambda key: None)
_FAKE = find("torch._C:_TorchDispatchModeKey.FAKE", None)


def is_faking() -> bool:
    return _FAKE is not None and _active_mode(_FAKE) is not None


def is_traced(x: Tensor) -> bool:
    """Whether work on x is being recorded, or only prepared, for a graph that runs later."""
    tracer = sys.modules.get("torch.fx.experimental.proxy_tensor")
    if tracer and tracer.get_proxy_mode():
        return True
    is_symbolic = any(isinstance(size, torch.SymInt) for size in x.shape)
    return is_symbolic or is_functionalized(x) or torch.jit.is_tracing()  # type: ignore[attr-defined,no-untyped-call]


def strict_fake_mode(x: Tensor) -> Any:
    """The FakeTensorMode that a call on x runs under, if there is one that refuses real tensors."""
    mode = (_FAKE is not None and _active_mode(_FAKE)) or getattr(x, "fake_mode", None)
    return mode if mode and not mode.allow_non_fake_inputs else None


def scripted_as(substitute: Callable[..., Any]) -> Callable[[Function], Function]:
    """TorchScript compiles `substitute` wherever it meets the decorated function."""

    def decorate(function: Function) -> Function:
        function.__prepare_scriptable__ = lambda: substitute  # type: ignore[attr-defined]
        return function

    return decorate


scripted_as_operator = find("torch.jit._builtins:_register_builtin", lambda function, name: None)


def graph_being_traced() -> Any:
    return getattr(_dynamo(), "output", None) if "torch._dynamo" in sys.modules else None
