"""The fused CPU kernels. csrc/cpu/operators.h says what they expect."""

from torch import Tensor

def geglu(
    out: Tensor, x: Tensor, dim: int, tanh: bool, activate_left: bool, threads: int, /
) -> None: ...
def geglu_grad(
    dx: Tensor,
    grad: Tensor,
    x: Tensor,
    gelu: Tensor | None,
    dim: int,
    tanh: bool,
    activate_left: bool,
    threads: int,
    /,
) -> None: ...
def gelu_mul(out: Tensor, gate: Tensor, up: Tensor, tanh: bool, threads: int, /) -> None: ...
def gelu_mul_grad(
    dgate: Tensor, dup: Tensor, grad: Tensor, gate: Tensor, up: Tensor, tanh: bool, threads: int, /
) -> None: ...
def erf(out: Tensor, x: Tensor, threads: int, /) -> None: ...
def erf_grad(dx: Tensor, grad: Tensor, x: Tensor, threads: int, /) -> None: ...
def add_relu(out: Tensor, x: Tensor, y: Tensor, threads: int, /) -> None: ...
def add_relu_grad(dx: Tensor, grad: Tensor, result: Tensor, threads: int, /) -> None: ...
def rotary(
    out: Tensor,
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    interleave: bool,
    transpose: bool,
    threads: int,
    /,
) -> None: ...
def rotary_table_grad(
    dcos: Tensor, dsin: Tensor, grad: Tensor, x: Tensor, interleave: bool, threads: int, /
) -> None: ...
def exponential(
    out: Tensor, lambd: float, seed: int, offset: int, grid_threads: int, threads: int, /
) -> None: ...
def instruction_sets() -> list[str]:
    """Those that this machine can run, narrowest first. The last is the default."""

def use_instruction_set(name: str, /) -> None: ...
