"""Tile, then launch an Ascend C kernel. Each function's first argument is a device capsule."""

from torch import Tensor

class StridedError(Exception): ...
class UnsupportedError(Exception): ...

def geglu(device: object, out: Tensor, x: Tensor, dim: int, tanh: bool, left: bool, /) -> None: ...
def geglu_grad(
    device: object,
    dx: Tensor,
    grad: Tensor,
    x: Tensor,
    gelu: Tensor | None,
    dim: int,
    tanh: bool,
    left: bool,
    /,
) -> None: ...
def gelu_mul(device: object, out: Tensor, gate: Tensor, up: Tensor, tanh: bool, /) -> None: ...
def gelu_mul_grad(
    device: object,
    dgate: Tensor,
    dup: Tensor,
    grad: Tensor,
    gate: Tensor,
    up: Tensor,
    tanh: bool,
    /,
) -> None: ...
def erf(device: object, out: Tensor, x: Tensor, /) -> None: ...
def erf_grad(device: object, dx: Tensor, grad: Tensor, x: Tensor, /) -> None: ...
def add_relu(device: object, out: Tensor, x: Tensor, y: Tensor, /) -> None: ...
def add_relu_grad(device: object, dx: Tensor, grad: Tensor, result: Tensor, /) -> None: ...
def rotary(
    device: object,
    out: Tensor,
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    interleave: bool,
    transpose: bool,
    /,
) -> None: ...
def rotary_table_grad(
    device: object, dcos: Tensor, dsin: Tensor, grad: Tensor, x: Tensor, interleave: bool, /
) -> None: ...
def exponential(
    device: object, out: Tensor, lambd: float, seed: int, offset: int, grid_threads: int, /
) -> None: ...
