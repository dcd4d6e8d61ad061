"""Bad weights trap on the device, and good ones cost no wait."""

import contextlib
import math
from unittest import mock

import pytest
import torch

import ascend_kernels
from ascend_kernels import RowGenerators
from ascend_kernels._backends import npu as npu_backend
from ascend_kernels._backends.assertion import assert_on_device
from npu import hooks, own_process

BAD_ROWS = {
    "nan": [1.0, math.nan, 2.0],
    "inf": [1.0, math.inf, 2.0],
    "negative": [1.0, -1.0, 2.0],
    "zeros": [0.0, 0.0, 0.0],
}
WAITS = {
    "cpu": torch.Tensor.cpu,
    "item": lambda tokens: tokens[0, 0].item(),
    "tolist": torch.Tensor.tolist,
    "synchronize": lambda tokens: torch.npu.synchronize(),
}
KERNEL = "assert_valid_probabilities_kernel"


def weights_with(row):
    return torch.tensor([[1.0, 2.0, 3.0], BAD_ROWS[row]])


def draw(weights, generators=None):
    return ascend_kernels.multinomial(weights, generator=generators)


@contextlib.contextmanager
def without_kernels():
    missing = mock.patch.object(npu_backend, "unavailable_reason", return_value="none were built")
    with hooks.first_use(), missing, pytest.warns(UserWarning, match="none were built"):
        yield


@pytest.mark.parametrize("row", BAD_ROWS)
@own_process.test
def test_bad_weights_raise(row):
    weights = weights_with(row).npu()
    # The stand-in's argmax waits, so here the error comes from within the call.
    with own_process.raises_trap(KERNEL):
        draw(weights).cpu()


@pytest.mark.parametrize(("row", "wait"), list(zip(BAD_ROWS, WAITS, strict=True)))
@own_process.test
def test_a_replay_on_bad_weights_raises_at_the_next_wait(row, wait):
    weights = torch.tensor([[0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]).npu()
    generators = RowGenerators([1, 2], device="npu")
    with torch.npu.graph(graph := torch.npu.NPUGraph()):  # which refuses any wait
        tokens = draw(weights, generators)
    graph.replay()
    assert tokens.tolist() == [[1], [2]]
    weights.copy_(weights_with(row))
    graph.replay()
    with own_process.raises_trap(KERNEL):
        WAITS[wait](tokens)


@own_process.test
def test_the_assertion_waits_for_nothing_and_fails_only_its_own_device():
    holds, fails = (torch.tensor(value).to("npu:1") for value in (True, False))
    with hooks.queue_held():
        assert_on_device(holds, "unseen")
    torch.npu.synchronize(1)
    with hooks.queue_held():
        assert_on_device(fails, "unseen")
    with own_process.raises_trap(KERNEL):
        torch.npu.synchronize(1)
    assert draw(torch.tensor([0.0, 1.0]).to("npu:0")).tolist() == [1]


@pytest.mark.parametrize("row", BAD_ROWS)
@pytest.mark.parametrize("reason", ["chosen", "no_kernels"])
def test_the_formulas_raise_at_once(row, reason):
    formulas = ascend_kernels.use_backend("torch") if reason == "chosen" else without_kernels()
    with formulas, pytest.raises(RuntimeError, match="multinomial: weights must be finite"):
        draw(weights_with(row).npu())


@own_process.test
def test_a_graph_of_the_formulas_traps_too():
    condition = torch.tensor(False).npu()
    with ascend_kernels.use_backend("torch"), torch.npu.graph(graph := torch.npu.NPUGraph()):
        assert_on_device(condition, "unseen")
    graph.replay()
    with own_process.raises_trap(KERNEL):
        torch.npu.synchronize()


def test_without_kernels_a_graph_refuses_the_check():
    weights, generators = torch.ones(2, 3).npu(), RowGenerators([1, 2], device="npu")
    refused = pytest.raises(RuntimeError, match="cannot capture this check: multinomial")
    with without_kernels(), torch.npu.graph(torch.npu.NPUGraph()), refused:
        draw(weights, generators)
