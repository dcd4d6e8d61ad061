"""Fused PyTorch operators for Ascend NPUs, with CPU kernels and a simulator for everywhere else."""

from . import compat, nn
from ._backends.choice import use_backend
from ._ops.add_relu import add_relu
from ._ops.add_relu_inplace import add_relu_
from ._ops.clamped_swiglu import clamped_silu_mul, clamped_swiglu
from ._ops.cross_entropy import cross_entropy, token_logprobs
from ._ops.erf import erf
from ._ops.exponential import exponential_
from ._ops.gated_add import gated_add
from ._ops.geglu import geglu
from ._ops.gelu_mul import gelu_mul
from ._ops.layer_norm import layer_norm
from ._ops.linear_loss import linear_cross_entropy, linear_logprobs
from ._ops.multinomial import multinomial
from ._ops.rms_norm import add_rms_norm, rms_norm
from ._ops.rotary import rotary_mul
from ._ops.rotary_cached import rotary_cached_
from ._ops.rotary_qk import rotary_qk
from ._ops.sample import sample
from ._ops.swiglu import silu_mul, swiglu
from ._patching import patch
from ._random.generator import PhiloxGenerator
from ._random.rows import RowGenerators
from ._torch.sharding import install_with_dtensor as _install_sharding_rules
from ._version import __version__ as __version__
from .integrations._cuda_sampling import cuda_sampling
from .integrations._generate import generate
from .simulator._session import simulate

_install_sharding_rules()

__all__ = [
    "PhiloxGenerator",
    "RowGenerators",
    "add_relu",
    "add_relu_",
    "add_rms_norm",
    "clamped_silu_mul",
    "clamped_swiglu",
    "compat",
    "cross_entropy",
    "cuda_sampling",
    "erf",
    "exponential_",
    "gated_add",
    "geglu",
    "gelu_mul",
    "generate",
    "layer_norm",
    "linear_cross_entropy",
    "linear_logprobs",
    "multinomial",
    "nn",
    "patch",
    "rms_norm",
    "rotary_cached_",
    "rotary_mul",
    "rotary_qk",
    "sample",
    "silu_mul",
    "simulate",
    "swiglu",
    "token_logprobs",
    "use_backend",
]
