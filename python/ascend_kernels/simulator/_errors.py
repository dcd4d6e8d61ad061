"""The simulator's exception."""


class SimulatorError(RuntimeError):
    """A kernel does not compile for the chip, or broke one of the chip's rules as it ran."""

    __module__ = "ascend_kernels.simulator"
