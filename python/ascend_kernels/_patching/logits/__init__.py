"""What runs between a patched model's head and its loss. `fusions/loss.py` puts it there."""
