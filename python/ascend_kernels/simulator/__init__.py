"""Runs Ascend C kernels on the CPU, checks them strictly and models their time on an NPU."""

from ascend_kernels.simulator._compile import compile_kernels
from ascend_kernels.simulator._errors import SimulatorError
from ascend_kernels.simulator._kernel import Kernel
from ascend_kernels.simulator._run import Launch, Run

__all__ = ["Kernel", "Launch", "Run", "SimulatorError", "compile_kernels"]
