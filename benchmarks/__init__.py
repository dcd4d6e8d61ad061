"""Benchmarks: `cpu` is measured and `modelled` comes from the simulator."""
