import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor

import ascend_kernels
from ascend_kernels import simulate, use_backend
from ascend_kernels._backends import choice
from ascend_kernels._backends.choice import explain
from support import reference
from support.backends import CPU
from support.bounds import assert_within_bounds
from support.kernels import declarations_run

X = torch.ones(64)


def python(program, **environment):
    environment = {**os.environ, **environment}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_innermost_block_wins_and_is_undone_by_an_exception():
    with simulate() as outer:
        with simulate("950") as inner:
            ascend_kernels.erf(X)
        with pytest.raises(KeyError), use_backend("torch"):
            ascend_kernels.erf(X)
            raise KeyError
        with CPU.running("erf"):
            ascend_kernels.erf(X)
        ascend_kernels.geglu(X)
    ascend_kernels.erf(X)
    assert [launch.kernel for launch in outer.launches] == ["gelu_mul"]
    assert [launch.kernel for launch in inner.launches] == ["erf"]


def test_choice_reaches_other_threads():
    with simulate() as run, ThreadPoolExecutor(1) as pool:
        pool.submit(ascend_kernels.erf, X).result()
    assert len(run.launches) == 1


def test_blocks_may_end_in_any_order():
    first, second = use_backend("simulator"), use_backend("torch")
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert explain("cpu")[0] == "torch"
    second.__exit__(None, None, None)
    assert explain("cpu")[0] == "cpu"


def test_simulator_can_be_chosen_by_name(monkeypatch):
    with simulate():
        expected = ascend_kernels.erf(X)
    monkeypatch.setattr(choice, "_cpu", None)  # so that the CPU kernels cannot answer
    with use_backend("simulator"), declarations_run() as ran:
        assert torch.equal(ascend_kernels.erf(X), expected)
    assert ran == {"erf"}


def test_unknown_chip_is_refused():
    with pytest.raises(ValueError, match="910C"), simulate("910C"):
        pass
    assert explain("cpu")[0] == "cpu"


def test_missing_kernel_warns_once_and_says_why():
    with simulate("310P"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for size in (8, 16, 8):
            ascend_kernels.erf(X[:size])
    (warning,) = caught
    assert "erf runs its torch formula" in str(warning.message)
    assert "310P" in str(warning.message)


def test_explain_says_why_a_device_has_no_kernel():
    assert explain("cuda:1") == ("torch", "there are no kernels for cuda tensors")


def test_wrapper_subclass_reaches_the_kernel_with_its_plain_tensors():
    x, y = torch.randn(8), torch.randn(8)
    with CPU.running("erf"):
        out = ascend_kernels.erf(TwoTensor(x, y))
    assert_within_bounds(out.a, *reference.erf(x))
    assert_within_bounds(out.b, *reference.erf(y))


@pytest.mark.slow
def test_without_native_libraries_or_torch_npu_a_model_trains_after_one_warning():
    result = python(
        """
import sys, warnings
for name in ("_native", "_simulator", "_npu"):
    sys.modules[f"ascend_kernels.{name}"] = None
sys.modules["torch_npu"] = None
import torch, ascend_kernels
warnings.simplefilter("always")
x = torch.randn(2, 77, 2560, requires_grad=True)
ascend_kernels.erf(ascend_kernels.geglu(x)).sum().backward()
assert x.grad.isfinite().all() and x.grad.any()
assert "torch._dynamo" not in sys.modules
""",
        TORCH_DEVICE_BACKEND_AUTOLOAD="0",
    )
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("without a C++ compiler") == 1


@pytest.mark.slow
def test_environment_sets_the_initial_backend():
    program = """
import os, pytest
with pytest.raises(ValueError, match="BACKEND must be 'auto', 'torch' or 'simulator', got 'gpu'"):
    import ascend_kernels
os.environ["ASCEND_KERNELS_BACKEND"] = "simulator"
import ascend_kernels
from ascend_kernels._backends.choice import explain
print(explain("cpu"))
"""
    result = python(program, ASCEND_KERNELS_BACKEND="gpu")
    assert result.stdout == "('simulator', 'chosen by ASCEND_KERNELS_BACKEND')\n", result.stderr


@pytest.mark.parametrize("requires_grad", [False, True])
def test_a_kernel_that_the_user_registers_is_reached_through_autograd(requires_grad):
    with torch.library._scoped_library("ascend", "FRAGMENT") as library:
        library.impl("erf", lambda x: torch.full_like(x, 7), "CPU")
        assert torch.ops.ascend.erf(torch.ones(1, requires_grad=requires_grad)) == 7
