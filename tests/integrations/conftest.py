from collections import Counter

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode


class OperatorCalls(TorchDispatchMode):
    """Counts the calls of torch.ops.ascend, by name."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if func.namespace == "ascend":
            self.counts[func.overloadpacket.__name__] += 1
        return func(*args, **(kwargs or {}))


@pytest.fixture
def calls():
    """`calls(f)` runs f and says which of our operators it reached."""

    def count(function):
        with OperatorCalls() as mode:
            function()
        return dict(mode.counts)

    return count


@pytest.fixture
def operator_names():
    names = torch._C._dispatch_get_all_op_names()
    ours = {name.removeprefix("ascend::") for name in names if name.startswith("ascend::")}
    return ours - {"_exponential_like"}  # Only torch.compile calls it, on plain tensors.
