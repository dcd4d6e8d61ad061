"""Which elements a call reads and writes: masks, strides, gathers and strided tensors."""

import struct

import numpy as np
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ascend_kernels.simulator import SimulatorError

LENGTH = 4096
DTYPES = {"float": torch.float32, "half": torch.float16}
ENTRIES = (*(f"{k}<{t}>" for k in ("strided_sub", "rearrange") for t in DTYPES), "copy_rows")
FORMS = ["count", "bits", "register", "counter"]


@pytest.fixture(scope="module")
def kernels(compiled):
    return compiled("layouts.asc", entries=ENTRIES)


def small_integers(c_type, seed):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(-99, 100, (LENGTH,), generator=generator).to(DTYPES[c_type])


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    c_type=st.sampled_from(list(DTYPES)),
    form=st.sampled_from(FORMS),
    repeats=st.integers(0, 9),
    block=st.tuples(st.integers(1, 3), st.integers(0, 3), st.integers(0, 3)),
    repeat=st.tuples(*[st.sampled_from([0, 1, 3, 8, 24])] * 3),
    data=st.data(),
)
def test_masks_and_strides_pick_the_documented_lanes(
    kernels, c_type, form, repeats, block, repeat, data
):
    d, a, b = (small_integers(c_type, seed) for seed in range(3))
    per_block = 32 // d.element_size()
    lanes = 8 * per_block
    if form == "counter":
        mask = data.draw(st.integers(0, 9 * lanes))
        active = [divmod(i, lanes) for i in range(mask)]
    else:
        mask = data.draw(st.integers(0, lanes if form == "count" else 2**lanes - 1))
        bits = 2**mask - 1 if form == "count" else mask
        active = [(r, i) for r in range(repeats) for i in range(lanes) if bits >> i & 1]
    expected, sources = d.numpy().copy(), (a.numpy(), b.numpy())
    for r, lane in active:
        at = [
            (r * repeat[k] + lane // per_block * block[k]) * per_block + lane % per_block
            for k in range(3)
        ]
        expected[at[0]] = sources[0][at[1]] - sources[1][at[2]]
    words = (mask % 2**64, mask >> 64)
    strides = struct.pack("2Qi7B0Q", *words, FORMS.index(form), repeats, *block, *repeat)
    kernels[f"strided_sub<{c_type}>"].launch(d, a, b, strides, outputs=[d])
    np.testing.assert_array_equal(d, expected)


def and_count(kept):
    return [*kept, len(kept)]


def kept_by_bits(x, words, block):
    bits = np.unpackbits(words.view(np.uint8), bitorder="little").reshape(-1, 256)
    return x[: 16 * block][bits[:2, : 8 * block].ravel() == 1]


def padded_rows(x, block):
    return np.pad(x[1:22].reshape(3, 7)[:, :5], [(0, 0), (2, block - 7)], constant_values=-1)


# The start of the result, from the source, a table of 32-bit words and the elements in a block.
REARRANGEMENTS = {
    "Brcb": lambda x, words, block: x[:24].repeat(block),
    "Gather": lambda x, words, block: x[block + words[:301] // x.itemsize],
    "GatherMask odd": lambda x, words, block: and_count(x[1 : 24 * block : 2]),
    "GatherMask counted": lambda x, words, block: and_count(
        x.reshape(-1, 2 * block)[:3, 2:12:4].ravel()
    ),
    "GatherMask bits": lambda x, words, block: and_count(kept_by_bits(x, words, block)),
    "Copy": lambda x, words, block: x.reshape(-1, block)[:15:3],
    "DataCopy": lambda x, words, block: x.reshape(-1, block)[:15:3],
    "CreateVecIndex": lambda x, words, block: np.arange(301) - 5,
    "ArithProgression": lambda x, words, block: 9 - 2 * np.arange(301),
    "ReduceSum": lambda x, words, block: [x[:130].sum(dtype=np.float64)],
    "TransDataTo5HD": lambda x, words, block: x[: 32 * block].reshape(16, -1).T,
    "Copy counted": lambda x, words, block: x[: 36 * block].reshape(3, -1)[:, : 10 * block],
    "DataCopyPad": lambda x, words, block: padded_rows(x, block),
}


@pytest.mark.parametrize("c_type", DTYPES)
@pytest.mark.parametrize("call", REARRANGEMENTS)
def test_rearrangement_writes_its_result_and_nothing_else(kernels, c_type, call):
    y, x = small_integers(c_type, 0), small_integers(c_type, 1)
    words = 4 * torch.randint(2000, (LENGTH,), generator=torch.Generator().manual_seed(2)).int()
    expected = y.numpy().copy()
    start = np.ravel(REARRANGEMENTS[call](x.numpy(), words.numpy(), 32 // x.element_size()))
    expected[: len(start)] = start
    kernels[f"rearrange<{c_type}>"].launch(
        y, x, words, list(REARRANGEMENTS).index(call), outputs=[y]
    )
    np.testing.assert_array_equal(y, expected)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(
    sizes=st.lists(st.integers(1, 4), min_size=1, max_size=3),
    strides=st.lists(st.integers(0, 9), min_size=3, max_size=3),
    bursts=st.integers(1, 3),
    length=st.integers(1, 4),
    pitch=st.integers(1, 9),
)
def test_a_read_passes_exactly_when_it_stays_on_the_elements_of_a_view(
    kernels, sizes, strides, bursts, length, pitch
):
    assume(pitch >= length)
    x, y = torch.arange(128.0).as_strided(sizes, strides[: len(sizes)]), torch.zeros(128)
    wanted = [row * pitch + i for row in range(bursts) for i in range(length)]

    def copy():
        kernel = kernels["copy_rows"]
        kernel.launch(y, x, None, bursts, length, pitch, outputs=[y], partial_outputs=True)

    if missing := sorted(set(wanted) - set(x.flatten().tolist())):
        with pytest.raises(SimulatorError, match="it reads outside the elements of every tensor"):
            copy()
        assert not y[int(missing[0]) :].any()
    else:
        copy()
        assert y[wanted].tolist() == wanted


def test_one_burst_may_span_tensors_that_together_cover_it(kernels):
    x, y = torch.randn(50, 2), torch.empty(50, 2)
    kernels["copy_rows"].launch(y, x[:, 0], x[:, 1], 1, 100, 100, outputs=[y[:, 1], y[:, 0]])
    assert torch.equal(y, x)


def test_the_gaps_of_a_strided_output_are_not_written(kernels):
    x, y = torch.ones(4, 6), torch.zeros(4, 6)
    with pytest.raises(SimulatorError, match=r"it writes outside .* at byte 20 of"):
        kernels["copy_rows"].launch(y[:, :5], x, None, 4, 6, 6, outputs=[y[:, :5]])
    assert not y.any()


def test_an_output_element_left_unwritten_is_reported(kernels):
    x, y = torch.ones(4, 6), torch.zeros(4, 6)
    kernels["copy_rows"].launch(y, x, None, 4, 5, 6, outputs=[y[:, :5]])
    with pytest.raises(
        SimulatorError, match="kernel copy_rows: no core writes byte 20 of output 0"
    ):
        kernels["copy_rows"].launch(y, x, None, 4, 5, 6, outputs=[y])
