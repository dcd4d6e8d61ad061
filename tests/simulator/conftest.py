import functools
import re
from pathlib import Path

import pytest

from ascend_kernels.simulator import compile_kernels

KERNELS = Path(__file__).with_name("kernels")


@functools.cache
def _compile(file, chip="910B", entries=None, auto_sync=False):
    source = KERNELS / file
    entries = entries or re.findall(r"^KERNEL\((\w+)", source.read_text(), re.MULTILINE)
    # These kernels do little work, so compiling them is most of what they cost.
    flags = ["-O0", "-Wall", "-Wextra", "-Werror"]
    return compile_kernels(source, entries, chip=chip, auto_sync=auto_sync, flags=flags)


@pytest.fixture(scope="session")
def compiled():
    """Compiles a file of kernels/ once: the named entries, or else each KERNEL(name)."""
    return _compile
