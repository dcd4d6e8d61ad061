"""An operator's call as a function of tensors alone, which is what tracers and transforms take."""

import copy

import pytest
import torch

from support.bounds import assert_within_bounds
from support.inputs import RECORDS, floating, map_floating, only_tensors

PUBLIC = [name for name, record in RECORDS.items() if record.public]


def each_of(names):
    return pytest.mark.parametrize("operator", list(names), ids=lambda name: f"{name}-op")


class Call(torch.nn.Module):
    """Holds the other arguments, with a generator of its own. Gives the list of outputs."""

    def __init__(self, operator, args, *, in_place=False):
        super().__init__()
        record = RECORDS[operator]
        self.function, self.writes, self.in_place = record.function, tuple(record.writes), in_place
        self.others = [... if torch.is_tensor(x) else copy.deepcopy(x) for x in args]

    def forward(self, *tensors):
        rest = iter(tensors)
        args = [next(rest) if x is ... else x for x in self.others]
        written = [index for index in self.writes if args[index] is not None]
        for index in [] if self.in_place else written:
            args[index] = args[index].clone()
        result = self.function(*args)
        return only_tensors([args[index] for index in written] if written else result)


def vjp(call, args):
    """`torch.func.vjp` of a `Call`, which holds the tensors of integers constant."""

    def of_floating(*tensors):
        rest = iter(tensors)
        return call(*only_tensors(map_floating(lambda _: next(rest), args)))

    return torch.func.vjp(of_floating, *floating(args))


def assert_right(operator, args, outputs):
    """The outputs of a first call with `args` are within the bounds of float64."""
    for pair in zip(outputs, RECORDS[operator].reference(*args), strict=True):
        assert_within_bounds(*pair, operator)
