"""A launch does not compile if its entry's parameters outgrow what the Ascend compiler allows."""

import subprocess
import sys

import pytest

from installs import ROOT, run

pytestmark = pytest.mark.slow

# The launch is handed one struct of 744 bytes, and the entry receives it twice.
KERNEL = """
#include "op_kernel/common/export.h"
struct Tiling { char bytes[744]; };
void entry(Tiling, Tiling, %s) {}
void Launch(Tiling tiling) { entry<<<1, ASCEND_RESERVED, nullptr>>>(tiling, tiling, %s); }
"""


@pytest.mark.parametrize(
    ("parameters", "fits"),
    [
        (["long", "long", "long"], True),
        (["long", "long", "long", "char"], False),
        (["char", "long", "char", "long"], False),  # Only its padding makes this too large.
    ],
)
def test_an_entry_takes_1536_bytes_less_three_words(parameters, fits, tmp_path):
    source, plain = tmp_path / "kernel.asc", tmp_path / "kernel.cpp"
    source.write_text(KERNEL % (", ".join(parameters), ", ".join("0" * len(parameters))))
    run(sys.executable, ROOT / "tools/plain_launches.py", source, plain)
    includes = [f"-I{ROOT}", f"-I{ROOT}/csrc/simulator/include"]
    command = ["g++", "-std=c++17", "-fsyntax-only", *includes, plain]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode == 0) == fits, result.stderr
    assert fits or "arguments must fit 1,536 bytes" in result.stderr
