"""Huawei's compiler back ends. TorchAir converts each graph for GE, which PyTorch then runs."""

import sys
from unittest import mock

import pytest
import torch

import ascend_kernels
from npu import hooks
from support import contract, heads
from support.bounds import assert_within_bounds
from support.inputs import RECORDS, arguments, floating, map_tensors, only_tensors, randn

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:Your compiler for AOTAutograd"),  # about TorchAir's
    pytest.mark.filterwarnings("ignore:Cannot create tensor with internal format"),
]
FUNCTIONS = [name for name, record in RECORDS.items() if record.public and not record.random]


@pytest.fixture(scope="module")
def torchair():
    """The real one, without the three libraries that link GE."""
    executor = type("TorchNpuGraphBase", (), {"__init__": lambda self, name: None})
    for package in ("torchair", "torch_npu.dynamo.torchair"):
        for name in ("_torchair", "_npu_graph_executor", "_npu_utils"):
            sys.modules[f"{package}.core.{name}"] = mock.MagicMock(TorchNpuGraphBase=executor)
    import torchair

    return torchair


@pytest.fixture
def compile_for_ge(torchair):
    config = torchair.CompilerConfig()
    config.debug.run_eagerly = True
    backend = torchair.get_npu_backend(compiler_config=config)
    torch.compiler.reset()
    return lambda function, **options: torch.compile(
        function, backend=backend, fullgraph=True, **options
    )


@pytest.mark.parametrize("operator", FUNCTIONS)
def test_each_formula_converts(operator, compile_for_ge):
    record = RECORDS[operator]
    calls = [
        arguments(operator, (2, 5, 16), dtype, variant)
        for variant, dtype in enumerate((torch.bfloat16, torch.float32))
    ]
    placed = [map_tensors(torch.Tensor.npu, args) for args in calls]
    for args in placed:
        for x in floating(args):
            x.requires_grad_(bool(record.gradients))
    function = record.function
    written = [record.writable(args) for args in placed]
    with ascend_kernels.use_backend("torch"):
        results = compile_for_ge(lambda: [function(*args) for args in written])()
    if record.writes:
        results = [[args[index] for index in record.writes] for args in written]
    results = [only_tensors(result) for result in results]

    if not record.gradients:
        for args, outputs in zip(calls, results, strict=True):
            for out, exact in zip(outputs, record.reference(*args), strict=True):
                assert_within_bounds(out, exact)
        return
    grads = [[randn(y.shape, y.dtype) for y in record.with_gradient(ys)] for ys in results]
    torch.autograd.backward(
        [y for ys in results for y in record.with_gradient(ys)],
        [grad.npu() for each in grads for grad in each],
    )
    for args, leaves, outputs, grad in zip(calls, placed, results, grads, strict=True):
        contract.assert_trained(operator, args, grad, outputs + [x.grad for x in floating(leaves)])


def test_a_linear_head_converts(compile_for_ge):
    compiled = compile_for_ge(lambda *args: ascend_kernels.linear_cross_entropy(*args))
    with ascend_kernels.use_backend("torch"):
        found = heads.train(compiled, args := heads.head(), place=torch.Tensor.npu)
    heads.assert_as_accurate(found, heads.plain_loss, args)


def test_a_patched_model_converts(compile_for_ge):
    from integrations import small_models

    model, tokens = small_models.build("llama", num_hidden_layers=1).eval(), small_models.tokens()
    expected = model(tokens, use_cache=False).logits
    ascend_kernels.patch(model.npu())
    model.set_attn_implementation("eager")
    inputs = dict(input_ids=tokens.npu(), use_cache=False)
    with torch.no_grad():
        before = hooks.launches()
        model(**inputs).logits.cpu()
        assert hooks.launches() > before
        with ascend_kernels.use_backend("torch"):
            logits = compile_for_ge(model, dynamic=True)(**inputs).logits
    torch.testing.assert_close(logits.cpu(), expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("operator", ["erf", "add_relu_"])
def test_a_kernel_is_refused_with_the_remedy(operator, compile_for_ge):
    args = map_tensors(torch.Tensor.npu, arguments(operator, (2, 16)))
    traced = operator.rstrip("_")  # A compiler sees the pure form.
    with pytest.raises(Exception, match=rf'cannot run ascend::{traced}\b.*use_backend\("torch"\)'):
        compile_for_ge(RECORDS[operator].function)(*args)


def test_npugraph_ex_replays_the_kernels():
    compiled = torch.compile(lambda x: ascend_kernels.geglu(x), backend="npugraph_ex")
    x, counts = torch.zeros(4, 64).npu(), [hooks.launches()]
    for _ in range(3):
        x.copy_(values := randn((4, 64)))
        assert_within_bounds(compiled(x), *RECORDS["geglu"].reference(values))
        counts.append(hooks.launches())
    assert counts[0] < counts[1] and counts[2] == counts[3]  # a replay launches nothing anew
