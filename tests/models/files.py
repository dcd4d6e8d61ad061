"""Modules whose source is made by a test. `patch` reads source, so each needs a real file."""

import importlib.util
import itertools

HEADER = "import math\nimport torch\nfrom torch import nn\nfrom torch.nn import functional as F\n"
_count = itertools.count()


def imported(folder, source):
    """`source` is text, which gets the usual imports, or a whole file's bytes."""
    path = folder / f"layers_{next(_count)}.py"
    path.write_bytes(source if isinstance(source, bytes) else (HEADER + source).encode())
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
