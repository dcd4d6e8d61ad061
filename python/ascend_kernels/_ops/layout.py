"""Shapes and strides. Real and fake tensors go through the same code, so they cannot disagree."""

from collections.abc import Sequence

from torch import Tensor


def memory_order(x: Tensor) -> list[int]:
    """The axes of x from the largest stride to the smallest."""
    strides = x.stride()
    order: list[int] = []
    for axis in range(x.dim()):  # by insertion, as Dynamo cannot trace sorted() of symbolic keys
        position = len(order)
        while position > 0 and strides[order[position - 1]] < strides[axis]:
            position -= 1
        order.insert(position, axis)
    return order


def allocate_like(x: Tensor, shape: Sequence[int]) -> Tensor:
    """A dense tensor of x's rank, in x's memory order. An expanded x has none: row-major then."""
    if x.is_contiguous() or _is_expanded(x):
        return x.new_empty(size=shape)  # by position, a torch.Size takes twice as long
    strides = [1] * x.dim()
    step = 1
    for axis in reversed(memory_order(x)):
        strides[axis] = step
        step = step * shape[axis]
    return x.new_empty_strided(shape, strides)


def _is_expanded(x: Tensor) -> bool:
    return any(stride == 0 for stride in x.stride())


def same_shape(first: Sequence[int], second: Sequence[int]) -> bool:
    # Tuples compare their items before their lengths, which would constrain symbolic sizes.
    return len(first) == len(second) and first == second


def broadcasts_to(shape: Sequence[int], target: Sequence[int]) -> bool:
    extra = len(target) - len(shape)
    if extra < 0:
        return False
    for axis, size in enumerate(shape):  # noqa: SIM110 (a generator costs twice as much)
        if size != target[extra + axis] and size != 1:
            return False
    return True


def broadcast_shape(first: Sequence[int], second: Sequence[int]) -> tuple[int, ...] | None:
    """The shape that both broadcast to, if any."""
    if len(first) < len(second):
        first, second = second, first
    extra = len(first) - len(second)
    shape = list(first)
    for axis, size in enumerate(second):
        if shape[extra + axis] == 1:
            shape[extra + axis] = size
    return tuple(shape) if broadcasts_to(second, shape) else None


def overlaps_partly(x: Tensor, y: Tensor) -> bool:
    """Whether writing an element of x could change another element of y, of the same shape."""
    x_start, y_start = x.data_ptr(), y.data_ptr()
    if x_start == y_start:
        return x.stride() != y.stride()
    return (
        y_start - x_start < span_bytes(x)
        if x_start < y_start
        else x_start - y_start < span_bytes(y)
    )


def span_bytes(x: Tensor) -> int:
    """The distance from the start of x's first element to the end of its last."""
    if x.is_contiguous():
        return x.nbytes
    last = sum((size - 1) * stride for size, stride in zip(x.shape, x.stride(), strict=True))
    return (last + 1) * x.itemsize
