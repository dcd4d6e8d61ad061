"""Modelled NPU times: `python -m benchmarks.modelled --help`."""
