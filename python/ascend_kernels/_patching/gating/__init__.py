"""The parts of the kind "mlp": finding a gating, plain or clamped, and what runs in its place."""
