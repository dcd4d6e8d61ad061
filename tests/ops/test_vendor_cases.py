"""The contract on the shapes that Huawei's and Liger-Kernel's own tests use, where small enough.

The list is not ours to ship: it is read from ../shared beside the checkout, if it is there.
"""

import json
import math
from pathlib import Path

import pytest
import torch

import ascend_kernels
from support import contract
from support.inputs import randn

CASES = Path(__file__).parents[3] / "shared" / "data" / "vendor-cases.json"
MOST_ELEMENTS = 2**17

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CASES.exists(), reason=f"no {CASES.name}")]


def geglu(backend, tensors, dim, approximate, activate_left, separate_inputs=False, suffix=""):
    form = ("none", "tanh")[approximate]
    if separate_inputs:
        contract.check(backend, f"gelu_mul{suffix}", *tensors, form)
    else:
        contract.check(backend, f"geglu{suffix}", *tensors, dim, form, activate_left)


def geglu_grad(backend, tensors, **options):
    geglu(backend, tensors, **options, suffix="_grad")


def erf(backend, tensors):
    contract.check(backend, "erf", *tensors)


def rotary(backend, tensors, mode, backward, transposed_view=False):
    x, cos, sin = tensors
    if transposed_view:
        x = x.transpose(1, 2).contiguous().transpose(1, 2)
    check = contract.check_training if backward else contract.check
    check(backend, "rotary_mul", x, cos, sin, mode)


def add_relu(backend, tensors, inplace=False):
    if inplace:
        contract.check_add_relu_(backend, *tensors)
    else:
        contract.check(backend, "add_relu", *tensors)


def exponential(backend, tensors, lambd, seed=0, offset=0):
    if float(lambd) < math.inf:
        contract.check_exponential(backend, *tensors, lambd, seed, offset)
    else:
        with backend.running():
            assert not ascend_kernels.exponential_(backend.place(*tensors), math.inf).any()


@pytest.mark.parametrize("check", [geglu, geglu_grad, erf, rotary, add_relu, exponential])
def test_vendor_cases(backend, check):
    if backend.chip == "310P" and check is not rotary:
        pytest.skip("the 310P has no such kernel")
    cases = {
        json.dumps({**case, "source": None}): case
        for case in json.loads(CASES.read_text())
        if case["op"] == check.__name__ and max(map(math.prod, case["shapes"])) <= MOST_ELEMENTS
    }
    assert cases
    for case in cases.values():
        tensors = [randn(shape, getattr(torch, case["dtype"]), 2) for shape in case["shapes"]]
        try:
            check(backend, tensors, **case["attrs"])
        except Exception as error:
            raise AssertionError(f"failed on {case}") from error
