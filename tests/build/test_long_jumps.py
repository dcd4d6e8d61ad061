"""The Ascend compiler is allowed jumps beyond a 16-bit offset."""

import pytest

pytestmark = pytest.mark.slow


def test_the_option_reaches_the_ascend_compiler_alone(machine):
    result = machine.build(ASCEND_KERNELS_CHIP="910B")
    assert result.returncode == 0, result.stdout
    commands = machine.commands("")
    kernels = [words for words in commands if "--npu-arch=dav-2201" in words]
    assert len(kernels) > len(list(machine.source.glob("op_kernel/*/*.asc")))
    for words in kernels:
        assert words[words.index("-mllvm") + 1] == "-cce-aicore-jump-expand=true"
    assert [words for words in commands if "-mllvm" in words] == kernels
