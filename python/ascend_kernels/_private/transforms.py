"""The transforms of torch.func, and forward-mode AD."""

from torch import Tensor
from torch.autograd import forward_ad

from .lookup import find, need

# Without the first, PyTorch itself refuses our autograd functions under a transform.
is_transformed = find("torch._C:_are_functorch_transforms_active", lambda: False)
_transforms = find("torch._C._functorch:get_interpreter_stack", lambda: None)
innermost_transform = need(
    "torch._functorch.pyfunctorch:retrieve_current_functorch_interpreter", "a draw under vmap"
)
transform_level = need("torch._C._functorch:maybe_get_level", "a draw under vmap")
_is_batched_gradient = find("torch._C._functorch:is_legacy_batchedtensor", lambda x: False)


def may_be_batched(x: Tensor) -> bool:
    """`is_grads_batched` has a vmap of its own, which is none of torch.func's transforms."""
    return bool(is_transformed() or _is_batched_gradient(x))


def is_functionalizing() -> bool:
    return any(layer.key().name == "Functionalize" for layer in _transforms() or ())


def is_in_dual_level() -> bool:
    """For Dynamo, which keeps this up to date while it traces but not while its graphs run."""
    return getattr(forward_ad, "_current_level", 0) >= 0
