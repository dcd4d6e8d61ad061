"""The Ascend compiler reads each file twice, and does not tell the host pass which chip it is."""

import re

import pytest

from ascend_kernels._npu_chips import ARCHITECTURES
from installs import ROOT, run

pytestmark = pytest.mark.slow

ENTRY_OR_LAUNCH = re.compile(r"__global__[^{]*|[^;{}]*<<<[^;]*")


@pytest.mark.parametrize("source", sorted(ROOT.glob("op_kernel/*.asc")), ids=lambda path: path.name)
def test_both_passes_see_the_same_entries_and_launches(source, tmp_path):
    (tmp_path / "kernel_operator.h").touch()
    includes = (f"-I{folder}" for folder in (ROOT, ROOT / "csrc/npu/include", tmp_path))
    preprocess = ("g++", "-E", "-P", "-x", "c++", "-std=c++17", source, *includes)

    host = run(*preprocess)
    assert "__NPU_ARCH__" not in host
    assert "__global__" in host and "<<<" in host
    for arch in ARCHITECTURES.values():
        device = run(*preprocess, f"-D__NPU_ARCH__={arch}")
        assert ENTRY_OR_LAUNCH.findall(device) == ENTRY_OR_LAUNCH.findall(host)
