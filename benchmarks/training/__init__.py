"""What the fused loss does for a fine-tune: `python -m benchmarks.training`."""
