"""What is particular to `cross_entropy` and `token_logprobs`."""

import io
import math
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

import ascend_kernels as ak
from ascend_kernels._backends import choice
from ascend_kernels._ops.cross_entropy import token_statistics
from ascend_kernels.simulator import SimulatorError
from ascend_kernels.testing import Expected
from support import contract
from support.backends import CPU, DEVICES, SIM_910B, SIM_950, TORCH
from support.bounds import DTYPES, assert_same_bits, assert_within_bounds
from support.calls import Call, assert_right
from support.inputs import RECORDS, map_tensors, randn
from support.special import special_values

ops = torch.ops.ascend
PART = 12288  # The kernels cut a longer row into parts, and merge their statistics.
each_backend = pytest.mark.parametrize(
    "backend", [TORCH, CPU, SIM_910B, SIM_950, *DEVICES], ids=str
)
each_kernel = pytest.mark.parametrize("backend", [CPU, SIM_910B, SIM_950], ids=str)


def batch(rows, width, dtype=torch.float32):
    return randn((rows, width), dtype, 3), torch.randint(width, (rows,))


def check_logprobs(backend, logits, tokens, scale=1.0, softcap=None, temperature=1.0):
    """Checks both outputs, and the gradient for a random weight on each token's."""
    options = -100, scale, softcap, temperature, True
    contract.check_training(backend, "token_logprobs", logits, tokens, *options)


def with_gradient(function, logits, *args, **options):
    logits = logits.detach().requires_grad_()
    result = function(logits, *args, **options)
    outputs = list(result) if isinstance(result, tuple) else [result]
    return [*outputs, *torch.autograd.grad(sum(out.sum() for out in outputs), logits)]


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("smoothing", [0, 0.1, 1])
def test_it_is_torchs_cross_entropy_of_the_widened_logits(reduction, smoothing):
    logits, target = batch(9, 11, torch.bfloat16)
    target[0] = 3  # The ignored index may be a token of the vocabulary.
    options = {"ignore_index": 3, "reduction": reduction, "label_smoothing": smoothing}
    assert_close(
        with_gradient(ak.cross_entropy, logits, target, **options),
        with_gradient(lambda x: F.cross_entropy(x.float(), target, **options), logits),
    )


def test_one_row_needs_no_batch_axis(main_backend):
    logits, token = torch.randn(7), torch.tensor(4)
    check_logprobs(main_backend, logits, token)
    contract.check_training(main_backend, "cross_entropy", logits, token, -100, "none", 0.1)


@each_backend
def test_each_token_has_its_own_incoming_gradient(backend, dtype):
    logits, target = batch(37, 1003, dtype)
    target[0] = -100
    contract.check_training(backend, "cross_entropy", logits, target, -100, "none")


@each_backend
@pytest.mark.parametrize("width", [1003, 129920])
def test_no_padding_enters_the_sums(backend, width):
    logits, tokens = batch(2, width)
    check_logprobs(backend, logits / 10 - 30, tokens)
    contract.check(backend, "cross_entropy", logits / 10 - 30, tokens, -100, "none", 0.5)


@each_kernel
def test_a_huge_cap_changes_nothing(backend, monkeypatch):
    monkeypatch.setattr(choice._choices[0], "warned", set())
    logits, tokens = batch(5, 203)
    expected = with_gradient(lambda x: F.cross_entropy(x.double(), tokens).float(), logits)
    with backend.active(), pytest.warns(UserWarning, match="softcap up to 256"):
        assert_close(with_gradient(ak.cross_entropy, logits, tokens, softcap=1e9), expected)


@each_backend
def test_scales_caps_and_temperatures(backend):
    """The first three are those of Cohere, Granite and Gemma 2."""
    options = [
        (0.0625, None),
        (1 / 8, None),
        (1, 30),
        (3, 2, 0.1),
        (-2, None, 4),
        (-1, 5),
        (0, 5),
        (0,),
    ]
    for index, each in enumerate(options):
        logits, tokens = batch(5, 203, DTYPES[index % 3])
        check_logprobs(backend, 5 * logits, tokens, *each)


@each_kernel
def test_widths_around_every_boundary(backend):
    widths = [n + step for n in (2, 8, 64, 512, PART, 2 * PART) for step in (-1, 0, 1)]
    for index, width in enumerate(widths):
        logits, tokens = batch(3, width, DTYPES[(index + index // 3) % 3])
        tokens[:2] = torch.tensor([0, width - 1])
        check_logprobs(backend, logits, tokens.int() if index % 2 else tokens)


@each_kernel
def test_tokens_at_the_edges_of_parts(backend):
    """Forward cuts these rows in two. Backward chooses its cuts, but only at multiples of 512."""
    edges = torch.arange(512, 2 * PART, 512)
    check_logprobs(backend, batch(2 * len(edges), 2 * PART)[0], torch.cat((edges - 1, edges)))


@each_backend
def test_many_rows_of_a_tiny_vocabulary(backend):
    check_logprobs(backend, *batch(9001, 2, torch.float16))


@pytest.mark.slow
@each_backend
def test_a_vocabulary_of_over_a_million(backend):
    logits, tokens = batch(1, 2**20 + 3, torch.bfloat16)
    check_logprobs(backend, logits / 30, tokens)  # Small logits make the bound tight.


@each_backend
def test_masked_tokens_add_nothing_even_where_they_fill_a_part(backend):
    logits, _ = batch(4, 2 * PART + 100)
    logits[0, : 2 * PART] = logits[1, 50:] = logits[2, 1:-1] = -math.inf
    logits[3, ::2] = -math.inf  # Its token is masked too, and still has a finite gradient.
    check_logprobs(backend, logits, torch.tensor([2 * PART, 49, 0, 8]), temperature=0.7)


@each_backend
def test_the_least_finite_logit_masks_too(backend):
    logits, tokens = batch(3, 70)
    is_masked = (torch.arange(70) % 2 == 0) & (torch.arange(70) != tokens[:, None])
    with backend.active():
        finite, infinite = (
            with_gradient(
                lambda x: 8 * sum(ak.token_logprobs(x, backend.place(tokens), return_entropy=True)),
                backend.place(logits.masked_fill(is_masked, fill)),
            )
            for fill in (torch.finfo(torch.float32).min, -math.inf)
        )
    assert_close(finite, infinite)


@each_backend
@pytest.mark.parametrize("softcap", [None, 4.0])
def test_every_triple_of_special_values(backend, dtype, softcap):
    """A row with a NaN, +inf or only -inf is NaN, as torch's is. A cap tames infinities."""
    values = special_values(dtype)
    values = values[(values.abs() < 1e30) | ~values.isfinite()][::2]
    values = torch.cat((values, torch.tensor([math.inf, -math.inf, math.nan], dtype=dtype)))
    logits = torch.cartesian_prod(values, values, values)
    check_logprobs(backend, logits, torch.arange(len(logits)) % 3, softcap=softcap)


@each_backend
@pytest.mark.parametrize("width", [5, PART + 5])
def test_an_ignored_row_gives_zeros_whatever_it_holds(backend, width):
    logits = torch.tensor([math.nan, math.inf, -math.inf, 1.0])[:, None].repeat(1, width)
    logits, tokens = map_tensors(backend.place, (logits.requires_grad_(), torch.full((4,), -100)))
    with backend.active():
        outputs = [
            *ak.token_logprobs(logits, tokens, return_entropy=True),
            ak.cross_entropy(logits, tokens, reduction="none", label_smoothing=0.1, softcap=3.0),
        ]
        grads = [torch.full_like(out, math.nan) for out in outputs]
        (gradient,) = torch.autograd.grad(outputs, logits, grads)
        mean, mean_gradient = with_gradient(ak.cross_entropy, logits, tokens)
        statistics = token_statistics(logits, tokens)
    for out in outputs:
        assert_same_bits(out, torch.zeros(4))
    assert mean.isnan()
    assert not any(x.any() for x in (gradient, mean_gradient, *statistics))


@pytest.mark.parametrize("softcap", [None, 4.0])
def test_second_derivatives_pass_over_masked_tokens_and_ignored_rows(main_backend, softcap):
    """They are those of the logits that count, on their own. A capped -inf is a constant."""
    clean, tokens = torch.randn(2, 4), torch.tensor([0, 2, -100])
    logits = F.pad(F.pad(clean, (0, 1), value=-math.inf), (0, 0, 0, 1), value=math.nan)

    def ours(x):
        found = ak.token_logprobs(x, tokens.to(x.device), softcap=softcap, return_entropy=True)
        return (found[0].square() + found[1].square()).sum()

    def plain(x):
        if softcap:
            x = F.pad(softcap * (x / softcap).tanh(), (0, 1), value=-softcap)
        log_p = x.log_softmax(-1)
        entropy = -(log_p.exp() * log_p).sum(-1)
        return (log_p[(0, 1), (0, 2)].square() + entropy.square()).sum()

    exact = F.pad(torch.autograd.functional.hessian(plain, clean.double()), (0, 1) * 4).float()
    with main_backend.active():
        placed = main_backend.place(logits)
        assert_close(torch.autograd.functional.hessian(ours, placed).cpu(), exact)
        assert_close(torch.func.hessian(ours)(placed).cpu(), exact)


@each_backend
@pytest.mark.parametrize("width", [1, 70, 2 * PART + 9])
@pytest.mark.parametrize("scale", [2.0, -1.0, 0.0])
def test_the_statistics_that_trainers_log(backend, width, scale):
    """The rows are full of ties. Tokens are the first largest, the last largest, or any."""
    logits = torch.randint(-3, 4, (6, width)).bfloat16()
    z = 5 * torch.tanh(logits.double() * scale / 5) / 0.5
    first, last = z.argmax(-1), width - 1 - z.flip(-1).argmax(-1)
    tokens = torch.cat((first[:2], last[2:4], torch.randint(width, (2,))))
    options = {"scale": scale, "softcap": 5.0, "temperature": 0.5}
    placed = map_tensors(backend.place, (logits.requires_grad_(), tokens))
    with backend.running(*RECORDS["token_logprobs"].kernels):
        found = token_statistics(*placed, **options)
    expected = RECORDS["token_logprobs"].reference(logits, tokens, -100, *options.values(), True)
    expected += [Expected(x, 11) for x in (z.softmax(-1).square().sum(-1).log(), z.mean(-1))]
    for pair in zip(found[:4], expected, strict=True):
        assert_within_bounds(*pair)
    assert torch.equal(found.is_first_largest.cpu(), tokens == first)
    assert [x.requires_grad for x in found] == [True, True, False, False, False]


def test_the_statistics_have_the_gradient_of_token_logprobs(main_backend):
    args = map_tensors(main_backend.place, batch(3, 70))
    with main_backend.active():
        found = with_gradient(lambda *args: token_statistics(*args)[:2], *args)
        assert_close(found, with_gradient(ak.token_logprobs, *args, return_entropy=True))


@each_kernel
@pytest.mark.parametrize("width", [70, 2 * PART + 9])
def test_a_rows_bits_do_not_depend_on_its_batch(backend, width):
    logits, tokens = batch(65, width, torch.bfloat16)
    with backend.active():
        many, few = (
            with_gradient(ak.token_logprobs, logits[rows], tokens[rows], return_entropy=True)
            for rows in (slice(None), slice(-2, None))
        )
    for whole, part in zip(many, few, strict=True):
        assert_same_bits(whole[-2:], part)


@pytest.mark.parametrize("chip", ["910B", "950"])
def test_shifted_logits_are_read_in_place_and_once_each_way(chip):
    logits, labels = randn((2, 5, 4096), torch.bfloat16), torch.randint(4096, (2, 5))
    logits = logits[:, :-1].requires_grad_()
    with ak.simulate(chip) as forward:
        outputs = ak.token_logprobs(logits, labels[:, 1:], return_entropy=True)
    with ak.simulate(chip) as backward:
        torch.autograd.grad(sum(outputs).sum(), logits)
    for run, writes in ((forward, 0), (backward, 1)):
        read = sum(step.bytes_read for step in (*run.launches, *run.copies))
        written = sum(step.bytes_written for step in (*run.launches, *run.copies))
        assert (read, written) == pytest.approx(
            (logits.nbytes, writes * logits.nbytes), abs=logits.nbytes / 20
        )


@pytest.mark.parametrize(
    ("function", "options", "values"),
    [
        (ak.cross_entropy, {"label_smoothing": 0.1}, 3),
        (ak.token_logprobs, {}, 3),
        (ak.token_logprobs, {"return_entropy": True}, 4),
    ],
)
def test_backward_keeps_only_the_logits_and_a_few_values_a_row(
    main_backend, function, options, values
):
    logits, tokens = map_tensors(main_backend.place, batch(6, 50, torch.bfloat16))
    saved = []
    with main_backend.active(), torch.autograd.graph.saved_tensors_hooks(saved.append, id):
        function(logits.requires_grad_(), tokens, **options)
    assert saved[0].data_ptr() == logits.data_ptr()
    assert [x.numel() for x in saved[1:] if x.dim()] == [6] * values


def test_a_gradient_that_is_not_finite_stays_visible_to_loss_scaling(main_backend):
    logits, tokens = map_tensors(main_backend.place, batch(3, 9, torch.float16))
    grad = main_backend.place(torch.tensor([math.inf, math.nan, 1]))
    with main_backend.active():
        ak.token_logprobs(logits.requires_grad_(), tokens).backward(grad)
    assert logits.grad.isfinite().all(-1).tolist() == [False, False, True]


def test_backward_refuses_overwritten_logits_but_not_overwritten_results(main_backend):
    leaf, tokens = map_tensors(main_backend.place, batch(3, 9))
    with main_backend.active():
        expected = with_gradient(ak.token_logprobs, leaf, tokens, return_entropy=True)[-1]
        logits = leaf.requires_grad_() * 1
        outputs = ak.token_logprobs(logits, tokens, return_entropy=True)
        loss = sum(out.mul_(2).sum() for out in outputs)
        assert_close(torch.autograd.grad(loss, leaf, retain_graph=True)[0], 2 * expected)
        logits.add_(1)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@pytest.mark.parametrize("bad", [9, -1, 2**32 + 1, 2**32 - 100])
@pytest.mark.parametrize(
    ("operator", "name"), [("cross_entropy", "target"), ("token_logprobs", "tokens")]
)
def test_a_token_outside_the_vocabulary_raises(operator, name, bad):
    """The low halves of the last two are a valid token and the ignored index."""
    function, logits, tokens = getattr(ak, operator), torch.randn(3, 9), torch.tensor([1, bad, 2])
    calls = [
        (TORCH, function),
        (CPU, function),
        (CPU, torch.vmap(function)),
        (CPU, torch.func.grad(lambda *args: function(*args).sum())),
    ]
    for backend, call in calls:
        message = rf"{operator}: {name} must .*\b9\b.*got {bad}"
        with backend.active(), pytest.raises(IndexError, match=message):
            call(logits, tokens)
    for backend in (SIM_910B, SIM_950):
        with backend.active(), pytest.raises(SimulatorError, match=r"(?i)trap"):
            function(logits, tokens)


X, T = torch.zeros(2, 4), torch.zeros(2, dtype=torch.int64)
ROWS, OPTIONS = torch.zeros(2, 1), (-100, 1.0, 0.0, 1.0, 0, 4)
BAD_CALLS = [
    (lambda: ak.cross_entropy(X[0, 0], T[0]), "cross_entropy: logits .*at least one axis"),
    (lambda: ak.cross_entropy(X, X.softmax(-1)), "cross_entropy: target .*got torch.float32"),
    (lambda: ak.cross_entropy(X.T, T), r"cross_entropy: target .*\(4,\), got \(2,\)"),
    (lambda: ak.cross_entropy(X, T, reduction="max"), "cross_entropy: reduction .*got 'max'"),
    (lambda: ak.cross_entropy(X, T, label_smoothing=1.5), "cross_entropy: label_smo.*got 1.5"),
    (lambda: ak.cross_entropy(X, T, ignore_index=None), "cross_entropy: ignore_index .*got None"),
    (lambda: ak.cross_entropy(X, T, softcap=0), "cross_entropy: softcap .*got 0"),
    (lambda: ops.cross_entropy(X, T, scale=math.nan), "cross_entropy: scale .*got nan"),
    (lambda: ak.token_logprobs(X, T[:, None]), r"token_logprobs: tokens .*got \(2, 1\)"),
    (lambda: ak.token_logprobs(X, T.short()), "token_logprobs: tokens .*got torch.int16"),
    (lambda: ak.token_logprobs(X, T, softcap=math.inf), "token_logprobs: softcap .*got inf"),
    (lambda: ak.token_logprobs(X, T, temperature=0), "token_logprobs: temperature .*got 0"),
    (lambda: ak.token_logprobs(X, T, temperature=X[0]), "token_logprobs: temperature .*got tensor"),
    (lambda: ak.token_logprobs(X, T, return_entropy=1), "token_logprobs: return_entropy .*got 1"),
    (lambda: ops._token_scores(X, T[:, None], *OPTIONS[:4], 1, 4), "scores: .*first_token 1"),
    (
        lambda: ops._token_scores_grad(X, T[:, None], ROWS, ROWS, None, None, ROWS, None, *OPTIONS),
        "_token_scores_grad: entropy .*got None",
    ),
    (
        lambda: ops._token_scores_grad(X, T[:, None], ROWS, ROWS[1:], *[None] * 4, *OPTIONS),
        r"_token_scores_grad: total .*got \(1, 1\)",
    ),
]


@pytest.mark.parametrize(("call", "message"), BAD_CALLS, ids=[row[1][:40] for row in BAD_CALLS])
def test_bad_call(call, message):
    with CPU.running(), pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_vmapped_batch_is_one_call():
    logits, target = torch.randn(3, 5, 9), torch.randint(9, (3, 5))
    with ak.simulate() as run:
        losses = torch.vmap(ak.cross_entropy)(logits, target)
    assert len(run.launches) == 1
    assert_close(losses, torch.vmap(F.cross_entropy)(logits, target))


class Head(torch.nn.Module):
    def forward(self, logits: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
        loss = ak.cross_entropy(logits, tokens, label_smoothing=0.1, softcap=5.0)
        return loss + ak.token_logprobs(logits, tokens, temperature=0.5)


def test_an_exported_program_takes_any_vocabulary_and_trains():
    rows, width = torch.export.Dim("rows"), torch.export.Dim("width")
    sizes = {0: rows, 1: width}, {0: rows}
    program = torch.export.export(Head(), batch(3, 9), dynamic_shapes=sizes)
    assert "ascend.cross_entropy" in program.graph_module.code
    torch.export.save(program.run_decompositions(), file := io.BytesIO())
    file.seek(0)
    args = batch(5, 70)
    with CPU.running(*RECORDS["cross_entropy"].kernels, *RECORDS["cross_entropy"].backward_kernels):
        found = with_gradient(torch.export.load(file).module(), *args)
    assert_close(found, with_gradient(Head(), *args))


@pytest.mark.filterwarnings("ignore:`torch.jit.*` is deprecated:DeprecationWarning")
def test_torchscript():
    args = batch(3, 9)
    assert_close(with_gradient(torch.jit.script(Head()), *args), with_gradient(Head(), *args))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")  # Both exporters warn about their own code.
@pytest.mark.parametrize("dynamo", [False, True])
def test_onnx_gets_the_formula(dynamo, tmp_path):
    runtime, path = pytest.importorskip("onnxruntime"), tmp_path / "head.onnx"
    torch.onnx.export(Head().eval(), batch(3, 9), path, dynamo=dynamo, input_names=["x", "tokens"])
    session, (x, tokens) = runtime.InferenceSession(path), batch(3, 9)
    x[0], tokens[0] = math.nan, -100
    inputs = {"x": x.numpy(), "tokens": tokens.numpy()}
    assert_close(torch.from_numpy(session.run(None, inputs)[0]), Head()(x, tokens))
    tokens[1] = -1
    with pytest.raises(Exception, match="Out of range"):
        session.run(None, inputs)


@pytest.mark.inductor(vectors=True)
@pytest.mark.slow
def test_inductors_formula_keeps_the_bounds_and_raises_for_a_bad_token(request):
    """An error inside one of Inductor's parallel loops would abort the process."""
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    logits, tokens = batch(4, 129920)
    logits, tokens[:2] = logits / 30, torch.tensor([-100, 0])
    logits[0], logits[1, 1::2] = math.nan, -math.inf
    args = logits, tokens, -100, 1.0, None, 0.7, True
    compiled = torch.compile(Call("token_logprobs", args), fullgraph=True)
    with TORCH.active():
        assert_right("token_logprobs", args, compiled(logits, tokens))
        tokens[3] = 129920
        with pytest.raises(IndexError, match=r"token_logprobs: a token .*got 129920"):
            compiled(logits, tokens)
