"""Measured speed and memory of the CPU kernels. Run `python -m benchmarks.cpu`."""
