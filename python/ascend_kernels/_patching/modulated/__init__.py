"""A LayerNorm that waits for its modulation, which may be in another module, branch or helper."""
