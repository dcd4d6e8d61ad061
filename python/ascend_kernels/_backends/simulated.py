"""A simulated chip, with the package's own kernels loaded."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple


class Session(NamedTuple):
    """A device whose work somebody records.

    charging_copies(): a block inside which PyTorch's operators are recorded beside the launches.
    """

    device: Any
    charging_copies: Callable[[], AbstractContextManager[Any]]


def simulated_device(
    chip: str, *, timing_only: bool = False, on_launch: Callable[..., None] = lambda *_: None
) -> Any:
    """With `timing_only`, its kernels compute nothing and touch no tensor."""
    from .. import _simulator

    name = f"libkernels_{_simulator.architecture(chip)}.so"
    library = Path(_simulator.__file__).with_name(name)
    return _simulator.make_device(chip, str(library), timing_only, on_launch)
