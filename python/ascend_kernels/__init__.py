"""Fused PyTorch operators for Ascend NPUs, with CPU kernels and a simulator for everywhere else."""

from . import nn
from ._backend import simulate, use_backend
from ._generator import PhiloxGenerator
from ._ops.add_relu import add_relu
from ._ops.add_relu_inplace import add_relu_
from ._ops.erf import erf
from ._ops.exponential import exponential_
from ._ops.geglu import geglu
from ._ops.gelu_mul import gelu_mul
from ._ops.multinomial import multinomial
from ._ops.rotary import rotary_mul

# isort: split
# These build on the operators above. Importing _sharding and _vmap registers their rules.
from . import _sharding, _vmap, compat  # noqa: F401
from ._patching import patch

__all__ = [
    "PhiloxGenerator",
    "add_relu",
    "add_relu_",
    "compat",
    "erf",
    "exponential_",
    "geglu",
    "gelu_mul",
    "multinomial",
    "nn",
    "patch",
    "rotary_mul",
    "simulate",
    "use_backend",
]
