"""A record of each operator, which the tests, `check`, `bench` and the benchmarks all read.

Each module here whose name has no underscore in front holds the records of one family. They share
no code with any backend. This package serves the project's own tools, and may change with them.

>>> erf = records()["erf"]
>>> (x,) = erf.sample((3, 5), torch.float16, 0)
>>> (result,), (expected,) = erf.run(x), erf.reference(x)
>>> bool((expected.error_share(result) <= 1).all())
True
"""

import functools
import importlib
import pkgutil
from collections.abc import Mapping

from ._accuracy import DTYPES, TOLERANCES, Expected, autograd, dtype_name, smallest_positive, wide
from ._arguments import Arguments, Make, Shape, map_tensors, only_tensors, randn
from ._record import VARIANTS, Record
from ._timing import microseconds
from ._workload import Model, Sweep, Workload

__all__ = [
    "DTYPES",
    "TOLERANCES",
    "VARIANTS",
    "Arguments",
    "Expected",
    "Make",
    "Model",
    "Record",
    "Shape",
    "Sweep",
    "Workload",
    "autograd",
    "dtype_name",
    "map_tensors",
    "microseconds",
    "only_tensors",
    "randn",
    "records",
    "smallest_positive",
    "wide",
]


@functools.cache
def records() -> Mapping[str, Record]:
    """Every record, by its operator's name."""
    families = [
        importlib.import_module(f"{__name__}.{module.name}")
        for module in pkgutil.iter_modules(__path__)
        if not module.name.startswith("_")
    ]
    return {r.name: r for family in families for r in vars(family).values() if type(r) is Record}
