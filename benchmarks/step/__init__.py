"""How long a whole step takes, as an estimate: `python -m benchmarks.step`."""
