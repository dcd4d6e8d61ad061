"""The choice of instruction set."""

import platform
from pathlib import Path

import pytest
import torch

import ascend_kernels
from ascend_kernels import _cpu

NEEDS = {
    "sse2": {"sse2"},
    "avx2": {"avx2", "fma", "f16c"},
    "avx512": {"avx512f", "avx512bw", "avx512dq", "avx512vl"},
    "neon": {"asimd"},
}


@pytest.mark.skipif(platform.machine() not in ("x86_64", "aarch64"), reason="has only one")
def test_offers_what_linux_reports():
    flags = set(Path("/proc/cpuinfo").read_text().split())
    assert _cpu.instruction_sets() == [name for name, needs in NEEDS.items() if needs <= flags]


@pytest.mark.skipif("avx2" not in _cpu.instruction_sets(), reason="needs two instruction sets")
def test_the_default_is_wide_and_can_be_overridden():
    # Only SSE2 lacks a fused multiply-add, which shows in the last bits.
    x = torch.randn(1000)
    results = {"default": ascend_kernels.erf(x)}
    for name in _cpu.instruction_sets():
        _cpu.use_instruction_set(name)
        results[name] = ascend_kernels.erf(x)
    for name, result in results.items():
        assert torch.equal(result, results["default"]) == (name != "sse2")


def test_refuses_one_that_the_machine_lacks():
    with pytest.raises(ValueError, match="no instruction set named 'mmx'"):
        _cpu.use_instruction_set("mmx")
