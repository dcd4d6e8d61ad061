"""`torch.vmap` rules: a whole batch is one call, with the batch as a new first axis."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._functorch.pyfunctorch import retrieve_current_functorch_interpreter
from torch.utils._pytree import tree_map

_library: Any = torch.library.Library("ascend", "FRAGMENT")
_VMAP_MODE: Any = torch._C._parse_dispatch_key("FuncTorchVmapMode")

# For each pure operator, the arguments that broadcast, and so can stay without a batch axis.
_BROADCASTING = {
    "geglu": (),
    "geglu_grad": (),
    "gelu_mul": (),
    "gelu_mul_grad": (),
    "erf": (),
    "erf_grad": (),
    "add_relu": ("x", "y"),
    "add_relu_grad": (),
    "rotary_mul": ("cos", "sin"),
    "rotary_mul_grad": ("cos", "sin"),
    "rotary_table_grad": (),  # Each sample needs table gradients of its own.
}


def _sample(x: Any, batch_dim: int | None) -> Any:
    if not isinstance(x, Tensor):
        return x
    shape = [size for axis, size in enumerate(x.shape) if axis != batch_dim]
    return torch.empty(shape, dtype=x.dtype, device="meta")


def _batch_first(x: Tensor, batch_dim: int | None, size: int, rank: int) -> Tensor:
    """Gives x the batch axis, and after it enough axes of size 1 for samples of `rank`."""
    x = x.expand(size, *x.shape) if batch_dim is None else x.movedim(batch_dim, 0)
    return x[(slice(None), *[None] * (rank + 1 - x.dim()))]


def _pure(name: str, info: Any, batch_dims: tuple[int | None, ...], *args: Any) -> Any:
    operator = getattr(torch.ops.ascend, name).default
    samples = list(map(_sample, args, batch_dims))
    # Errors then speak of one sample, and the batch axis cannot stand in for a missing axis.
    like = operator(*samples)
    rank = max(x.dim() for x in samples if isinstance(x, Tensor))
    batched = []
    for parameter, x, batch_dim in zip(operator._schema.arguments, args, batch_dims, strict=False):
        broadcasts = batch_dim is None and parameter.name in _BROADCASTING[name]
        if isinstance(x, Tensor) and not broadcasts:
            x = _batch_first(x, batch_dim, info.batch_size, rank)
        elif parameter.name == "dim" and x >= 0:
            x += 1
        batched.append(x)
    result = operator(*batched)
    return tree_map(lambda out, one: out.view(info.batch_size, *one.shape), result, like), 0


def _add_relu_(info: Any, batch_dims: tuple[int | None, ...], x: Tensor, y: Tensor) -> Any:
    x_dim, y_dim = batch_dims
    if x_dim is None:
        raise RuntimeError("add_relu_: under vmap, x must be batched if y is, to hold the results")
    torch.ops.ascend.add_relu_(_sample(x, x_dim), _sample(y, y_dim))
    if y_dim is not None:
        y = _batch_first(y, y_dim, info.batch_size, x.dim() - 1)
    torch.ops.ascend.add_relu_(x.movedim(x_dim, 0), y)
    return None, None


def _exponential_(info: Any, batch_dims: tuple[int | None, ...], x: Tensor, *args: Any) -> Any:
    assert batch_dims[0] is not None  # The only other tensor is a generator's state.
    x = x.movedim(batch_dims[0], 0)
    noise = x.new_empty(x.shape[1:]) if info.randomness == "same" else x
    torch.ops.ascend._exponential_(noise, *args)
    if noise is not x:
        x.copy_(noise)
    return None, None


def _check_randomness(x: Tensor, *args: Any) -> None:
    """Runs for every draw under vmap. The rule above sees only those into a batched tensor."""
    vmap: Any = retrieve_current_functorch_interpreter()
    if vmap.randomness() == "error":
        raise RuntimeError('exponential_: under vmap, pass randomness="different" or "same"')
    if vmap.randomness() == "different" and torch._C._functorch.maybe_get_level(x) != vmap.level():
        raise RuntimeError('exponential_: with randomness="different", x must be batched')
    with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(_VMAP_MODE)):
        torch.ops.ascend._exponential_(x, *args)


for _name in _BROADCASTING:
    torch.library.register_vmap(f"ascend::{_name}", partial(_pure, _name), lib=_library)
torch.library.register_vmap("ascend::add_relu_", _add_relu_, lib=_library)
torch.library.register_vmap("ascend::_exponential_", _exponential_, lib=_library)
_library.impl("_exponential_", _check_randomness, _VMAP_MODE.name)
