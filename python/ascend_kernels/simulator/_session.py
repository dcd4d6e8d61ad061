"""Runs the package's own operators on a simulated chip, and records what they do."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ascend_kernels._backends.choice import use_session
from ascend_kernels._backends.simulated import Session, simulated_device
from ascend_kernels.simulator._copies import charging_copies
from ascend_kernels.simulator._recording import record_launch
from ascend_kernels.simulator._run import Run


@contextmanager
def simulate(chip: str = "910B", *, timing_only: bool = False) -> Iterator[Run]:
    """Runs operators on CPU tensors through their Ascend C kernels, on a simulated chip.

    `chip` is "910B" or "A3" (48 cores), "910B3", "910B4" or "910B4-1" (40), "950" or "310P". With
    `timing_only` the kernels compute nothing and leave their outputs unwritten, which is quicker.

    >>> with simulate("910B") as run:
    ...     y = ascend_kernels.erf(torch.randn(4096))
    >>> run.launches[0].kernel
    'erf'
    """
    run = Run(chip)
    device = simulated_device(chip, timing_only=timing_only, on_launch=partial(record_launch, run))
    with use_session(Session(device, partial(charging_copies, run))):
        yield run
