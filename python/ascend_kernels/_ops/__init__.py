"""The operators, one family a file. Importing a family registers it as `torch.ops.ascend.*`."""
