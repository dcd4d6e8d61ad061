"""Every private name of PyTorch's that the package uses.

Any release may rename one. So none is needed to import the package or for a plain call: a name
either has a slower stand-in, or fails, clearly, only when its feature is used.
"""

import contextlib
import functools
import pkgutil
import sys
import traceback
from collections.abc import Callable, Iterator
from types import FrameType, SimpleNamespace
from typing import Any, NoReturn, TypeVar

import torch
import torch.compiler.config
import torch.utils.checkpoint
from torch import Tensor
from torch.autograd import forward_ad
from torch.fx import GraphModule

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _find(path: str, otherwise: Any) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except (AttributeError, ImportError):
        return otherwise


def _need(path: str, feature: str) -> Any:
    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"ascend_kernels: {feature} needs {path.replace(':', '.')}, "
            f"which torch {torch.__version__} lacks"
        )

    return _find(path, refuse)


def _yes(*args: Any) -> bool:
    return True


# Who may be watching a call. Where we cannot tell, someone is, and it goes through the dispatcher.
has_dispatch_mode = _find("torch._C:_len_torch_dispatch_stack", _yes)
has_function_mode = _find("torch._C:_is_torch_function_mode_enabled", _yes)
is_jit_tracing = _find("torch._C:_is_tracing", _yes)
is_profiling = _find("torch.autograd:_profiler_enabled", _yes)
has_kernel_for_any = _find("torch._C:_dispatch_has_kernel_for_any_dispatch_key", _yes)
is_key_excluded = _find("torch._C:_dispatch_tls_is_dispatch_key_excluded", _yes)
may_be_transformed = _find("torch._C:_are_functorch_transforms_active", _yes)
# "namespace/operator/key" for every kernel registered from Python.
python_kernels: set[str] | None = _find("torch.library:_impls", None)
_forward_ad, _profiler = vars(forward_ad), vars(torch.autograd.profiler)


def is_watched() -> bool:
    return bool(
        has_dispatch_mode()
        or has_function_mode()
        or may_be_transformed()
        or is_jit_tracing()
        or is_profiling()
        or _profiler.get("_is_profiler_enabled")  # from any thread
        or _forward_ad.get("_current_level", 0) >= 0
    )


def _empty_strided(sizes: tuple[int, ...], strides: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    return torch.empty_strided(sizes, strides, dtype=dtype, device="cpu")


# Inductor's allocator, at a third of the public one's cost.
empty_strided_cpu = _find("torch._C._dynamo.guards:_empty_strided_cpu", _empty_strided)

# The dispatcher.
below_autograd = _find("torch._C:_AutoDispatchBelowAutograd", torch.no_grad)
below_version_counter = _find("torch._C:_AutoDispatchBelowADInplaceOrView", contextlib.nullcontext)
without_keys = _need("torch:ExcludeDispatchKeyGuard", "autocast or a draw under vmap")
_view_flag = _find("torch:Tensor._is_view", _yes)


def may_be_view(x: Tensor) -> bool:
    return bool(_view_flag(x))


def dispatch_keys(*names: str) -> Any:
    """The set of those of these keys that this torch has."""
    keys = torch.DispatchKeySet(torch.DispatchKey.Undefined)
    parse = _find("torch._C:_parse_dispatch_key", lambda name: None)
    for name in names:
        if (key := getattr(torch.DispatchKey, name, None) or parse(name)) is not None:
            keys = keys.add(key)
    return keys


def dispatch_mode(handle: Callable[..., Any]) -> contextlib.AbstractContextManager[Any]:
    """Inside it, each operator's result is `handle(operator, args, kwargs)`."""
    from torch.utils._python_dispatch import TorchDispatchMode

    class Watching(TorchDispatchMode):
        @classmethod
        def _should_skip_dynamo(cls) -> bool:
            return False  # Skipping it imports it, which takes seconds.

        def __torch_dispatch__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            return handle(func, args, kwargs or {})

    return Watching()  # type: ignore[no-untyped-call]


def _assert_now(condition: Tensor, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


assert_without_waiting = _find("torch:_assert_async", _assert_now)

# torch.func. Without the first, PyTorch itself refuses our autograd functions under a transform.
is_transformed = _find("torch._C:_are_functorch_transforms_active", lambda: False)
_transforms = _find("torch._C._functorch:get_interpreter_stack", lambda: None)
innermost_transform = _need(
    "torch._functorch.pyfunctorch:retrieve_current_functorch_interpreter", "a draw under vmap"
)
transform_level = _need("torch._C._functorch:maybe_get_level", "a draw under vmap")


def is_functionalizing() -> bool:
    return any(layer.key().name == "Functionalize" for layer in _transforms() or ())


def is_in_dual_level() -> bool:
    """For Dynamo, which keeps this up to date while it traces but not while its graphs run."""
    return getattr(forward_ad, "_current_level", 0) >= 0


# The compilers.
check_at_run_time = _need("torch:_check", "a size that depends on data")
_set_strategy = _find("torch._C._dynamo.eval_frame:set_code_exec_strategy", None)
_strategy = _find("torch._C._dynamo.eval_frame:_FrameExecStrategy", None)
_skip = _find("torch._C._dynamo.eval_frame:_FrameAction.SKIP", None)


def never_compiled(function: _Function) -> _Function:
    """An eager call from inside a compiled function then stays eager, at no cost for each call."""
    if _set_strategy and _strategy and _skip is not None:
        _set_strategy(function.__code__, _strategy(_skip, _skip))
    return function


_default = _find("torch._C._dynamo.eval_frame:_FrameAction.DEFAULT", None)


def not_compiled_itself(function: _Function) -> _Function:
    """Dynamo leaves this function's frame alone, but may compile what it calls."""
    if _set_strategy and _strategy and _skip is not None:
        _set_strategy(function.__code__, _strategy(_skip, _default))
    return function


def untraced() -> contextlib.AbstractContextManager[Any]:
    """A block whose operations stay out of the graph that make_fx may be recording."""
    tracer = has_dispatch_mode() and sys.modules.get("torch.fx.experimental.proxy_tensor")
    return getattr(tracer, "disable_proxy_modes_tracing", contextlib.nullcontext)()


def constant_while_compiling(function: _Function) -> _Function:
    """What torch.compiler.assume_constant_result does, without its import of Dynamo."""
    function._dynamo_marked_constant = True  # type: ignore[attr-defined]
    return function


def traced_as(substitute: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """Dynamo traces `substitute` wherever it meets the decorated function, which stays eager."""

    def decorate(function: _Function) -> _Function:
        function._torchdynamo_inline = substitute  # type: ignore[attr-defined]
        return never_compiled(function)

    return decorate


def _dynamo() -> Any:
    """What is tracing on this thread, if anything."""
    return getattr(_find("torch._dynamo.symbolic_convert:tls", None), "current_tx", None)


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


_active_mode = _find("torch._C:_get_dispatch_mode", lambda key: None)
_FAKE = _find("torch._C:_TorchDispatchModeKey.FAKE", None)


def strict_fake_mode(x: Tensor) -> Any:
    """The FakeTensorMode that a call on x runs under, if there is one that refuses real tensors."""
    mode = (_FAKE is not None and _active_mode(_FAKE)) or getattr(x, "fake_mode", None)
    return mode if mode and not mode.allow_non_fake_inputs else None


def scripted_as(substitute: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """TorchScript compiles `substitute` wherever it meets the decorated function."""

    def decorate(function: _Function) -> _Function:
        function.__prepare_scriptable__ = lambda: substitute  # type: ignore[attr-defined]
        return function

    return decorate


scripted_as_operator = _find("torch.jit._builtins:_register_builtin", lambda function, name: None)


_FunctionalMode = _find("torch._subclasses.functional_tensor:FunctionalTensorMode", None)
_push_mode = _need("torch.utils._python_dispatch:_push_mode", "compiling an in-place operator")
_pop_mode = _need("torch.utils._python_dispatch:_pop_mode", "compiling an in-place operator")
_SELECTIVE_MODES = [
    _find(f"torch.utils.checkpoint:_{name}TorchDispatchMode", None)
    for name in ("Caching", "Cached")
]
_mode_stack = _find("torch.utils._python_dispatch:_get_current_dispatch_mode_stack", list)


def is_in_selective_checkpoint() -> bool:
    if torch.compiler.is_dynamo_compiling() or not has_dispatch_mode():
        return False
    return any(type(mode) in _SELECTIVE_MODES for mode in _mode_stack())


@contextlib.contextmanager
def unseen_by_selective_checkpoints() -> Iterator[None]:
    """They match the operators of their two passes by name and count. Other modes still see."""
    lifted: list[Any] = []
    while is_in_selective_checkpoint():
        lifted.insert(0, _pop_mode())
    others = [mode for mode in lifted if type(mode) not in _SELECTIVE_MODES]
    for mode in others:
        _push_mode(mode)
    try:
        yield
    finally:
        for _ in others:
            _pop_mode()
        for mode in lifted:
            _push_mode(mode)


_FunctionalTensor = _find("torch._subclasses.functional_tensor:FunctionalTensor", ())


def is_functionalized(x: Any) -> bool:
    """Whether x is an input or a result of a graph whose writes are being taken out."""
    return isinstance(x, _FunctionalTensor)


def _call_under(mode: Any, types: Any, function: Callable[..., Any], args: Any) -> Any:
    """For a rule of a dispatch mode, which PyTorch calls with the mode turned off."""
    if any(hasattr(kind, "__tensor_flatten__") for kind in types):
        return NotImplemented  # A subclass goes first, and comes back with its inner tensors.
    _push_mode(mode)  # Entering it again would reset a checkpoint's count of calls.
    try:
        return function(*args)
    finally:
        _pop_mode(getattr(mode, "_mode_key", None))


def choose_when_functionalized(
    operator: Any, choose: Callable[..., Any], after_keeping: Callable[[], None], library: Any
) -> None:
    """Compilers see the function `choose(*args)` in the operator's place, unless that is None."""

    def rule(mode: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if replacement := choose(*args):
            return _call_under(mode, types, replacement, args)
        result = mode.__torch_dispatch__(function, types, args, kwargs)
        if result is not NotImplemented:
            after_keeping()
        return result

    if _FunctionalMode:
        torch.library.register_torch_dispatch(operator, _FunctionalMode, rule, lib=library)


def replace_when_rewritten(operator: Any, replacement: Callable[..., None], library: Any) -> None:
    """Compilers that take the writes out of a graph see `replacement` in the operator's place.

    So does a selective checkpoint. A kernel for the Functionalize key would serve the compilers,
    but PyTorch would then refuse the stored programs in which it has wrapped the operator itself.
    """

    def rule(mode: Any, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _call_under(mode, types, replacement, args)

    for kind in filter(None, (_FunctionalMode, *_SELECTIVE_MODES)):
        torch.library.register_torch_dispatch(operator, kind, rule, lib=library)


def _graph_being_traced() -> Any:
    return getattr(_dynamo(), "output", None) if "torch._dynamo" in sys.modules else None


def add_to_cache_key(text: str) -> None:
    """For the graph that Dynamo is tracing, if any. Inductor's caches on disk go by that key."""
    config: Any = torch.compiler.config  # Its `patch` is added as it is imported.
    output = _graph_being_traced()
    if output is None or text in (added := vars(output).setdefault("_ascend_kernels_keys", set())):
        return
    added.add(text)
    compile_graph = output.compiler_fn

    @functools.wraps(compile_graph)
    def compile_with_key(*args: Any, **kwargs: Any) -> Any:
        with config.patch(cache_key_tag=f"{config.cache_key_tag}<{text}>"):
            return compile_graph(*args, **kwargs)

    output.compiler_fn = compile_with_key


def pin_aliased_inputs(written: Tensor) -> None:
    """Has Dynamo compile again when an input that is written, and aliases another, moves.

    AOTAutograd rebuilds such inputs from their storage, at the offsets of the first call. Neither
    its guards nor the keys of its cache hold those offsets. `written` is a fake tensor.
    """
    if (output := _graph_being_traced()) is None:
        return
    from torch._dynamo.guards import GuardBuilder, install_guard
    from torch._dynamo.source import TensorProperty, TensorPropertySource

    if not torch._C._has_storage(written):  # It is batched.
        return
    storage = written.untyped_storage()
    nodes = output.root_tracer.graph.find_nodes(op="placeholder")
    inputs = [node.meta["grapharg"] for node in nodes if "grapharg" in node.meta]
    inputs = [
        it for it in inputs if isinstance(it.fake_tensor, Tensor) and type(it.example) is Tensor
    ]
    inputs = [it for it in inputs if torch._C._has_storage(it.example)]
    inputs = [it for it in inputs if it.fake_tensor.untyped_storage() is storage]
    if not inputs:
        return
    # Dynamo has not yet made inputs of the arguments that the code uses only later.
    real = inputs[0].example.untyped_storage()
    known = [*(it.example for it in inputs), *torch.utils._pytree.tree_leaves(output.local_scope)]
    known = [x for x in known if type(x) is Tensor and torch._C._has_storage(x)]
    if len({id(x) for x in known if x.untyped_storage() is real}) > 1:
        for it in inputs:
            offset = TensorPropertySource(it.source, TensorProperty.STORAGE_OFFSET)
            install_guard(offset.make_guard(GuardBuilder.EQUALS_MATCH))
        add_to_cache_key(f"offsets {[it.example.storage_offset() for it in inputs]}")


def pin_from_dynamo(written: Tensor) -> None:
    """The same, from code that Dynamo is tracing."""
    from torch._dynamo.comptime import comptime

    comptime(_pin_local)


def _pin_local(frame: Any) -> None:
    pin_aliased_inputs(frame.get_local("written").as_fake())


def check_writes_compile() -> None:
    if not _FunctionalMode:
        raise NotImplementedError(
            "ascend_kernels: compiling an in-place operator needs FunctionalTensorMode, "
            f"which torch {torch.__version__} lacks"
        )


def keep_in_order(operator: Any) -> None:
    """Tells the compilers never to drop, merge or reorder the calls of an operator."""
    effects = "torch._higher_order_ops.effects"
    register = _find(f"{effects}:_register_effectful_op", None)
    ordered = _find(f"{effects}:_EffectType.ORDERED", None)
    if register and ordered:
        register(operator, ordered)


def wrap_lowering_of_effects(wrapper: Callable[..., Any]) -> None:
    """If Inductor is loaded, it then lowers such a call by `wrapper(its own lowering, *args)`."""
    lowerings = getattr(sys.modules.get("torch._inductor.lowering"), "lowerings", {})
    effect = getattr(torch.ops.higher_order, "with_effects", None)
    if effect in lowerings and getattr(lowerings[effect], "func", None) is not wrapper:
        lowerings[effect] = functools.partial(wrapper, lowerings[effect])


def is_in_aot_inductor() -> bool:
    """It says that it is exporting too."""
    state = sys.modules.get("torch._inductor.virtualized")
    return state is not None and state.V.aot_compilation is True


def is_tracing_subgraph() -> bool:
    """A branch of `torch.cond`, a loop's body or their like. What `wrap` runs is traced inline."""
    frames = traceback.walk_stack(sys._getframe())
    modules = {str(frame.f_globals.get("__name__")) for frame, _ in frames}
    inline = {"torch._higher_order_ops.wrap"}
    return any(name.startswith("torch._higher_order_ops.") for name in modules - inline)


def inductor_internals() -> SimpleNamespace:
    """For the graph that Inductor is lowering. Raises ImportError if it has changed."""
    from torch._inductor import config
    from torch._inductor.dependencies import StarDep
    from torch._inductor.lowering import constrain_to_fake_tensors
    from torch._inductor.virtualized import V

    return SimpleNamespace(
        graph=V.graph,
        WholeBuffer=StarDep,
        with_strides_of=constrain_to_fake_tensors,
        folds_constants=config.freezing or config.aot_inductor.use_runtime_constant_folding,
    )


def refuse_in_torchair(operator: Any) -> None:
    """Without a converter, TorchAir would take any operator of Huawei's that has a like name."""

    def refuse(*args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(
            f"ascend_kernels: TorchAir's graph mode cannot run {operator.name()}. Call the "
            'compiled function inside ascend_kernels.use_backend("torch"), and draw random '
            'numbers outside it; or compile with backend="npugraph_ex", which keeps the kernels.'
        )

    refuse.require_meta = False  # type: ignore[attr-defined]
    operator._ge_converter = refuse


# Activation checkpointing.
# The number of the backward pass that this thread is running, or -1.
backward_pass = _find("torch._C:_current_graph_task_id", lambda: -1)
_current_node = _find("torch._C:_current_autograd_node", lambda: None)
_top_hooks = _find("torch._C._autograd:_top_saved_tensors_default_hooks", None)  # from torch 2.8
_is_tangent_enabled = _find("torch._C:_is_fwd_grad_enabled", _yes)


def is_in_autograd_function() -> bool:
    """In its `forward`. Only that and inference mode turn forward-mode AD off."""
    return not _is_tangent_enabled() and not torch.is_inference_mode_enabled()


def is_default_generator(source: Any) -> bool:
    """The CPU's. The dispatcher hands a kernel another Python object for the same generator."""
    default: Any = torch.default_generator
    return not isinstance(source, Tensor) and bool(source._cdata == default._cdata)


def saved_tensor_hook() -> Any:
    """The innermost pack hook, if any. Where torch does not tell which it is, True."""
    if _top_hooks:
        hooks = _top_hooks(True)
        return hooks and hooks[0]
    try:
        with torch.autograd.graph.disable_saved_tensors_hooks("a probe by ascend_kernels"):
            return None
    except RuntimeError:
        return True


def checkpoints_in(frame: FrameType) -> list[Any]:
    """The non-reentrant checkpoint, if any, whose forward this frame is running."""
    suspended = []
    if frame.f_globals is vars(torch.utils.checkpoint):
        suspended = [frame.f_locals.get("gen")]
    elif frame.f_code.co_name == "_call_impl":  # It may be made of this module's hooks.
        contract = sys.modules.get("torch.distributed._composable.contract")
        states = vars(frame.f_locals["self"]).get(contract.STATE_KEY, {}) if contract else {}
        suspended = [getattr(state, "_ac_generator", None) for state in states.values()]
    return [it.gi_frame.f_locals["new_frame"] for it in suspended if it and it.gi_frame]


def is_in_compiled_backward(*, unless_rewound: bool) -> bool:
    """Whether a compiled backward graph is calling, and not a hook or a checkpoint on its node.

    Such a graph rewinds the default generator for a call that was inside a checkpoint.
    """
    if type(_current_node()).__name__ != "CompiledFunctionBackward" or saved_tensor_hook():
        return False
    for frame, _ in traceback.walk_stack(sys._getframe()):
        file, function = frame.f_code.co_filename, frame.f_code.co_name
        is_operator = file == torch._ops.__file__ and function == "dispatch"
        if unless_rewound and is_operator and "rng_state" in frame.f_locals["self"].name():
            return False
        if function == "backward" and "_aot_autograd" in file:
            return True
    return False


def dtensor_internals() -> SimpleNamespace:
    """Imports DTensor. Raises ImportError or AttributeError if it has changed."""
    from torch.distributed.tensor import DTensor
    from torch.distributed.tensor._op_schema import OpStrategy, RuntimeSchemaInfo
    from torch.distributed.tensor._ops.utils import expand_to_full_mesh_op_strategy
    from torch.distributed.tensor.placement_types import _StridedShard

    return SimpleNamespace(
        OpStrategy=OpStrategy,
        RuntimeSchemaInfo=RuntimeSchemaInfo,
        StridedShard=_StridedShard,
        expand_to_mesh=expand_to_full_mesh_op_strategy,
        register_strategy=DTensor._op_dispatcher.sharding_propagator.register_op_strategy,
        handlers=DTensor._op_dispatcher._custom_op_handlers,
    )


_module = vars(torch.nn.modules.module)
# Where a module keeps the attributes that its `__getattr__` finds.
MODULE_REGISTRIES = ("_parameters", "_buffers", "_modules")


def has_hooks(module: torch.nn.Module, *, own_only: bool = False) -> bool:
    """Whether a call of `module` runs a hook: its own, or one registered for every module."""
    if (
        module._forward_hooks
        or module._forward_pre_hooks
        or module._backward_hooks
        or module._backward_pre_hooks
    ):
        return True
    return not own_only and bool(
        _module["_global_forward_hooks"]
        or _module["_global_forward_pre_hooks"]
        or _module["_global_backward_hooks"]
        or _module["_global_backward_pre_hooks"]
    )


def version_of(x: Tensor) -> int:
    """It rises at each write in place, to x or to any view of its memory."""
    return x._version
