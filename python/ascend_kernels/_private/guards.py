"""When a compiled graph may be used again: Dynamo's guards, and the keys of Inductor's caches."""

import functools
from typing import Any

import torch
import torch.compiler.config
from torch import Tensor

from .tracers import graph_being_traced


def add_to_cache_key(text: str) -> None:
    """For the graph that Dynamo is tracing, if any. Inductor's caches on disk go by that key."""
    config: Any = torch.compiler.config  # Its `patch` is added as it is imported.
    output = graph_being_traced()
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
    if (output := graph_being_traced()) is None:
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
