"""`sample` against Transformers' filters in float64, and against a recording of an H100."""

import json
import math
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import ascend_kernels
from ascend_kernels import PhiloxGenerator, RowGenerators, sample
from ascend_kernels.testing.exponential import cuda_stream
from support import sampling
from support.backends import CPU, SIM_910B, SIM_950, TORCH
from support.bounds import assert_same_bits
from support.sampling import ROWS

LONG = 20011  # Several tiles, and more than a shortlist holds.
OPTIONS = [
    {},
    {"temperature": 0.0},
    {"top_k": 1},
    {"top_k": 50, "temperature": 0.7},
    {"top_k": 1024, "top_p": 0.83},
    {"top_k": 9000, "top_p": 0.61, "temperature": 2.0},
    {"top_k": LONG - 1},
    {"top_p": 0.0},
    {"top_p": 0.013},
    {"top_p": 0.937},
    {"min_p": 0.3},
    {"min_p": 0.99},
    {"top_k": 3000, "top_p": 0.77, "min_p": 0.02, "temperature": 30.0},
]
OFF = {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.0}
COLUMNS = {
    name: torch.tensor([each.get(name, off) for each in OPTIONS]) for name, off in OFF.items()
}
kernels = pytest.mark.parametrize("backend", [CPU, SIM_910B, SIM_950], ids=str)


@pytest.mark.slow
@pytest.mark.parametrize("backend", [TORCH, CPU, SIM_910B, SIM_950], ids=str)
@pytest.mark.parametrize("kind", ROWS)
def test_every_mix_of_options_in_one_call(backend, kind):
    logits = torch.stack([ROWS[kind](LONG) for _ in OPTIONS])
    sampling.check(backend, logits, **COLUMNS)


@pytest.mark.slow
@pytest.mark.parametrize("length", [1, 2, 63, 1000])
def test_short_rows(backend, dtype, length):
    logits = torch.stack([ROWS[kind](length) for kind in list(ROWS)[: len(OPTIONS)]])
    sampling.check(backend, logits.clamp(min=-6e4).to(dtype), **COLUMNS)


@pytest.mark.slow
@pytest.mark.parametrize("options", OPTIONS[:5] + OPTIONS[9:11], ids=str)
def test_numbers_as_options_on_the_last_position_of_a_16_bit_model(main_backend, options):
    logits = (2 * torch.randn(3, 2, 9001)).bfloat16()[:, -1]
    sampling.check(main_backend, logits, PhiloxGenerator(7, 8), **options)


@pytest.mark.slow
@kernels
def test_a_vocabulary_of_a_million(backend):
    logits = torch.stack([ROWS[kind](2**20 + 3) for kind in ("peaked", "spread")]).half()
    options = {"top_k": torch.tensor([1024, 0]), "top_p": torch.tensor([1.0, 0.6])}
    sampling.check(backend, logits, gpu=(92, 1536), **options)


@pytest.mark.slow
@pytest.mark.parametrize("per_row", [False, True])
@pytest.mark.parametrize("top_k", [0, 300])
def test_a_row_takes_many_words_and_counters_of_a_small_gpu(backend, per_row, top_k):
    generator = None if per_row else PhiloxGenerator(2**63 + 5, 4 * (2**32 - 2))
    sampling.check(backend, 0.1 * torch.randn(5, 4500), generator, gpu=(3, 256), top_k=top_k)


@pytest.mark.slow
def test_top_p_ranks_the_higher_of_equal_indices_above(backend):
    logits = torch.tensor([0.0, 5, 0, 5, 5, 0, 5, -math.inf]).repeat(40, 1)
    for top_p, kept in ((0.0, {6}), (0.3, {6, 4}), (0.6, {6, 4, 3})):
        tokens, logprobs = sampling.check(backend, logits, top_p=top_p)
        assert set(tokens.tolist()) == kept
        torch.testing.assert_close(logprobs, torch.full((40,), -math.log(len(kept))))


@pytest.mark.slow
def test_top_k_keeps_every_equal_of_the_kth(backend):
    logits = torch.tensor([1.0, 0.5, 0.5, 0.4, 0.5]).repeat(60, 1)
    assert set(sampling.check(backend, logits, top_k=2)[0].tolist()) == {0, 1, 2, 4}


BAD_ROWS = {
    "nan": lambda row: row.index_fill_(0, torch.tensor(len(row) - 1), math.nan),
    "negative nan": lambda row: row.index_fill_(0, torch.tensor(0), -math.nan),
    "inf": lambda row: row.index_fill_(0, torch.tensor(len(row) // 2), math.inf),
    "nothing finite": lambda row: row.fill_(-math.inf),
}
BAD_VALUES = [
    *(("temperature", value) for value in (-1, math.inf, math.nan)),
    *((name, value) for name in ("top_p", "min_p") for value in (-0.1, 1.01, math.nan)),
]


@pytest.mark.parametrize("temperature", [0.0, 1.0])
def test_a_bad_row_gives_minus_one_and_disturbs_no_other(backend, dtype, temperature):
    bad = len(BAD_ROWS) + len(BAD_VALUES)
    logits = (9 * torch.randn(bad + 2, 8000)).to(dtype)
    options = {
        name: torch.full((bad + 2,), value, dtype=dtype)
        for name, value in (("temperature", temperature), ("top_p", 1), ("min_p", 0))
    }
    clean = sampling.run(backend, logits, first := sampling.generators(backend, bad + 2), **options)
    for row, spoil in zip(logits[1:], BAD_ROWS.values(), strict=False):
        spoil(row)
    for row, (name, value) in enumerate(BAD_VALUES, 1 + len(BAD_ROWS)):
        options[name][row] = value
    second = sampling.generators(backend, bad + 2)
    tokens, logprobs = sampling.run(backend, logits, second, **options)
    assert tokens.tolist() == [clean[0][0], *[-1] * bad, clean[0][-1]]
    assert logprobs[1:-1].isnan().all()
    assert_same_bits(logprobs[[0, -1]], clean[1][[0, -1]])
    assert second.get_state() == first.get_state()


def test_extreme_options_keep_their_meaning(main_backend):
    logits = torch.tensor([[1.0, 3, 3, -math.inf]]).repeat(50, 1)

    def kept(**options):
        generators = sampling.generators(main_backend, 50)
        return set(sampling.run(main_backend, logits, generators, **options)[0].tolist())

    def column(value):
        return torch.full((50,), value, dtype=torch.float64)

    assert kept(temperature=1e-300) == kept(temperature=column(1e-300)) == {1, 2}
    assert kept(temperature=1e300) == kept(temperature=column(1e300)) == {0, 1, 2}
    assert kept(top_k=2**70) == kept(top_k=torch.full((50,), 2**32 + 1)) == {0, 1, 2}
    assert kept(min_p=1) == {1, 2}
    assert kept(top_p=column(1 + 1e-12)) == kept(min_p=column(-1e-300)) == {-1}


@pytest.mark.slow
@pytest.mark.parametrize("temperature", [2.0**-140, 2.0**-127, 2.0**126, 3e38])
@pytest.mark.parametrize("options", [{}, {"top_p": 0.8}, {"min_p": 0.2}], ids=str)
def test_a_temperature_at_either_end_of_float32(backend, temperature, options):
    """At the upper end, the logits' distances overflow too."""
    logits = (2 * torch.rand(4, 50).double() - 1) * min(3 * temperature, 3.4e38)
    sampling.check(backend, logits.float(), temperature=temperature, **options)


@pytest.mark.slow
@kernels
def test_a_row_does_not_depend_on_its_batch(backend):
    logits = torch.stack([ROWS["rounded"](LONG) for _ in OPTIONS]).repeat(4, 1)
    columns = {name: column.repeat(4) for name, column in COLUMNS.items()}
    together = sampling.run(backend, logits, sampling.generators(backend, len(logits)), **columns)
    for row, options in enumerate(OPTIONS):
        generator = sampling.generators(backend, 1, first=row)
        alone = sampling.run(backend, logits[row, None], generator, **options)
        assert alone[0] == together[0][row]
        assert_same_bits(alone[1][0], together[1][row])


@pytest.mark.parametrize("options", [{}, {"temperature": 0}, {"top_k": 1}], ids=str)
def test_the_advance_is_that_of_the_noise_whatever_the_options(main_backend, options):
    logits = torch.randn(3, 2100)
    shared, rows = (
        PhiloxGenerator(1, 4),
        RowGenerators([1, 2, 3], [0, 8, 2**64 - 4], main_backend.device),
    )
    for generator in (shared, rows):
        sampling.run(main_backend, logits, generator, gpu=(1, 256), **options)
    assert (shared.offset, rows.get_state()["offsets"]) == (4 + 28, [12, 20, 8])


def test_tokens_are_those_that_an_h100_drew(main_backend):
    recording = json.loads((Path(__file__).parents[1] / "data/cuda-exponential.json").read_text())
    for case in recording["multinomial"]:
        weights = torch.arange(case["batch"] * case["vocab"]) * 7919 % 1009 + 1
        logits = weights.view(-1, case["vocab"]).double().log().float()
        generator = PhiloxGenerator(case["seed"])
        for tokens in case["tokens"][: 1 if main_backend.chip else None]:
            assert sampling.run(main_backend, logits, generator)[0].tolist() == tokens


@pytest.mark.slow
def test_a_batch_that_cuda_would_split():
    length = 2**20 + 1  # The halves part in the middle of a row.
    logits, generator = torch.randn(length).expand(513, -1), PhiloxGenerator(3)
    tokens, kept = sample(logits, top_k=9, generator=generator), logits[0].topk(9)
    half, whole = 513 * length // 2, 4 * -(-513 * length // (4 * 132 * 2048))
    first = cuda_stream(half, index=[0])[1]
    for row in (0, 255, 256, 257, 512):
        noise = [
            cuda_stream(half, 1, 3, whole + first * (i >= half), index=[i - half * (i >= half)])[0]
            for i in (row * length + kept.indices).tolist()
        ]
        assert tokens[row] == kept.indices[(kept.values - torch.cat(noise).log()).argmax()]
    assert generator.offset == whole + 2 * first


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "draws"), [(CPU, 40000), (TORCH, 2000), (SIM_910B, 600)], ids=str
)
def test_frequencies(backend, draws):
    row, options = torch.linspace(0, 3, 12), {"temperature": 1.3, "top_k": 9, "top_p": 0.9}
    chances = sampling.filtered(row, **options).exp()
    tokens, _ = sampling.run(backend, row.expand(draws, -1), RowGenerators(range(draws)), **options)
    counts, kept = tokens.bincount(minlength=12), chances > 0
    assert kept.sum() == 7
    assert not counts[~kept].any()
    chi_squared = ((counts - draws * chances).square() / (draws * chances))[kept].sum()
    assert chi_squared < 22.5  # Six degrees of freedom pass it once in a thousand.


def test_the_formula_neither_sorts_nor_reads_a_value():
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            seen.add(func.overloadpacket.__name__)
            return func(*args, **(kwargs or {}))

    seen, logits = set(), torch.randn(len(OPTIONS), 99)
    with Watch():
        ascend_kernels._ops.sample_formula.pick_tokens(logits, logits.abs(), *COLUMNS.values())
    assert "scatter_add" in seen
    assert not seen & {"sort", "topk", "kthvalue", "_local_scalar_dense", "nonzero"}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"temperature": -1}, ValueError, "temperature must be finite and at least 0, got -1"),
        ({"temperature": math.inf}, ValueError, "temperature must be finite"),
        ({"top_p": math.nan}, ValueError, "top_p must be from 0 to 1, got nan"),
        ({"min_p": 1.5}, ValueError, "min_p must be from 0 to 1, got 1.5"),
        ({"top_k": 1.0}, TypeError, "top_k must be an integer or a tensor, got float"),
        ({"top_p": [1, 1]}, TypeError, "top_p must be a number or a tensor, got list"),
        ({"top_k": torch.ones(2)}, TypeError, "top_k must be int32 or int64, got torch.float32"),
        ({"min_p": torch.ones(2).long()}, TypeError, "min_p must be float32.*got torch.int64"),
        (
            {"top_p": torch.ones(2, 1)},
            ValueError,
            r"top_p must .* shape \(2,\), got shape \(2, 1\)",
        ),
        (
            {"top_p": torch.ones(2, device="meta")},
            ValueError,
            "top_p must be on the device of logits",
        ),
        ({"logits": torch.ones(5)}, ValueError, r"logits must be \[batch, vocabulary\].*\(5,\)"),
        ({"logits": torch.ones(2, 0)}, ValueError, r"logits must be .* got shape \(2, 0\)"),
        ({"logits": torch.ones(2, 1).expand(2, 2**24 + 1)}, ValueError, r"logits .* 2\*\*24"),
        ({"logits": [[1.0]]}, TypeError, "logits must be a tensor, got list"),
        ({"logits": torch.ones(3, 5)}, ValueError, "logits must have a row for each of the 2"),
        (
            {"logits": torch.ones(2, 5, device="meta")},
            ValueError,
            "RowGenerators must be on the dev",
        ),
        ({"generator": 5}, TypeError, "generator must be a PhiloxGenerator, RowGenerators"),
        ({"gpu": "V100"}, ValueError, "gpu must be one of"),
    ],
)
@pytest.mark.parametrize("backend", [TORCH, CPU, SIM_910B], ids=str)
def test_bad_arguments_raise_before_anything_is_drawn(backend, options, error, message):
    generator = RowGenerators([1, 2])
    with backend.running(), pytest.raises(error, match=f"sample: {message}"):
        sample(**{"logits": torch.ones(2, 5), "generator": generator, **options})
    assert not generator.offsets.any()
