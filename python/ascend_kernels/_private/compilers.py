"""The compilers of a traced graph: Inductor and TorchAir."""

import functools
import sys
import traceback
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

import torch

from .lookup import find


def keep_in_order(operator: Any) -> None:
    """Tells the compilers never to drop, merge or reorder the calls of an operator."""
    effects = "torch._higher_order_ops.effects"
    register = find(f"{effects}:_register_effectful_op", None)
    ordered = find(f"{effects}:_EffectType.ORDERED", None)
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
