"""The estimate of a whole step, against arithmetic on a tiny model and against held-out rows."""

import functools
import math
from dataclasses import replace

import pytest
import torch
from benchmarks.step import fits, operators, prices, tables, vendor
from benchmarks.step.estimate import Estimate, Item, estimate, speedup
from benchmarks.step.fits import ELEMENTWISE, PRODUCT, Work
from benchmarks.step.steps import Decoding, Training, patched, plain, record
from benchmarks.step.trace import HEAD, LAYERS, Trace
from transformers import Qwen3Config

TOKENS, DEPTH, INNER, VOCABULARY, HEAD_SIZE = 32, 128, 192, 320, 64
TINY = Qwen3Config(
    vocab_size=VOCABULARY,
    hidden_size=DEPTH,
    intermediate_size=INNER,
    num_hidden_layers=1,
    num_attention_heads=2,
    num_key_value_heads=1,
    head_dim=HEAD_SIZE,
)
LAYER_WEIGHTS = DEPTH * (2 * DEPTH + 2 * HEAD_SIZE + 3 * INNER)
TRAINING = Training(TINY, TOKENS)
SFT = replace(TRAINING, trl=True)
recorded = functools.cache(record)


def calls(step, way, part):
    counts = recorded(step, way)[0].counts
    return [call for (where, call), n in counts.items() if where == part for _ in range(n)]


def multiplications(found, dtype):
    pairs = [call.tensors[-2:] for call in found if "mm" in call.name]
    return sum(math.prod(a.shape) * b.shape[1] for a, b in pairs if a.dtype is dtype)


def meta(*shape, dtype=torch.bfloat16):
    return torch.empty(shape, dtype=dtype, device="meta")


def costs_of(function, *args, **options):
    with Trace() as trace:
        function(*args, **options)
    return [cost for _, call in trace.counts for cost in prices.price(call)]


@pytest.mark.parametrize("way", [plain, vendor.fused, patched])
def test_each_weight_is_in_three_products(way):
    found = [multiplications(calls(TRAINING, way, part), torch.bfloat16) for part in (LAYERS, HEAD)]
    assert found == [3 * TOKENS * LAYER_WEIGHTS, 3 * TOKENS * DEPTH * VOCABULARY]


@pytest.mark.parametrize(("way", "narrow", "wide"), [(vendor.fused, 2, 2), (patched, 4, 0)])
def test_the_products_inside_a_fused_head_are_seen(way, narrow, wide):
    found = [multiplications(calls(SFT, way, HEAD), it) for it in (torch.bfloat16, torch.float32)]
    assert found == [count * (TOKENS - 1) * DEPTH * VOCABULARY for count in (narrow, wide)]


def test_the_vendors_operators_move_what_their_formulas_need():
    found = calls(TRAINING, vendor.fused, LAYERS)
    names = [call.name for call in found if call.operator.namespace == operators.NAMESPACE]
    counts = {name: names.count(name) for name in names}
    assert counts == {"rms_norm": 5, "rms_norm_grad": 5, "rotary": 4, "swiglu": 1, "swiglu_grad": 1}
    moved = {call.name: call.bytes_moved / (2 * TOKENS * INNER) for call in found}
    assert (moved["cat"], moved["swiglu"], moved["swiglu_grad"]) == (4, 3, 5)


def test_a_decode_step_reads_copies_and_holds_its_cache():
    batch, lengths = 4, (4096, 8192)
    short, long = [estimate(Decoding(TINY, batch, cached), plain) for cached in lengths]
    # Attention reads each added byte, and the concatenation reads and writes it.
    added_bytes = 2 * batch * 4096 * HEAD_SIZE * 2
    l2_us_per_byte = ELEMENTWISE.us(Work(4e6 + 1)) - ELEMENTWISE.us(Work(4e6))
    assert (long.ms - short.ms) * 1000 == pytest.approx(3 * added_bytes * l2_us_per_byte, rel=0.01)
    # While the keys are copied, they exist twice.
    assert long.peak_bytes - short.peak_bytes == 1.5 * added_bytes


def test_a_product_is_bound_by_its_flops_or_its_bytes():
    launch_us, tflops, tb_per_s = PRODUCT.constants
    square, flops = meta(4096, 4096), 2 * 4096**3
    (large,), (thin,) = costs_of(torch.mm, square, square), costs_of(torch.mm, square[:1], square)
    assert large.us == pytest.approx(launch_us + flops / tflops / 1e6)
    assert thin.us == pytest.approx(launch_us + 2 * 4096 * 4098 / tb_per_s / 1e6)
    (wide,) = costs_of(torch.mm, square.float(), square.float())
    assert wide.us == pytest.approx(837 * (24 * 1.85) / (20 * 1.65))


def test_a_product_copies_logits_first():
    _, copy = costs_of(torch.mm, meta(512, 151936), meta(151936, 1024))
    assert copy.us == ELEMENTWISE.us(Work(4 * 512 * 151936))


def test_causal_attention_takes_half_of_two_products():
    attend = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu
    (cost,) = costs_of(attend, *[meta(1, 32, 4096, 128)] * 3, 0.0, True)
    assert cost.us == pytest.approx(32 * 2 * 4096 * 4096 * 128 / 106e6)


def test_a_gather_reads_only_what_it_returns():
    (cost,) = costs_of(torch.gather, meta(4096, 32768), 1, meta(4096, 1, dtype=torch.int64))
    assert cost.us <= ELEMENTWISE.us(Work(4096 * (8 + 2 + 2)))


@pytest.mark.parametrize(
    ("their_name", "our_name"), [("swiglu_grad", "silu_mul_grad"), ("rms_norm_grad",) * 2]
)
def test_we_do_not_win_where_the_vendor_was_not_measured(their_name, our_name):
    theirs, ours = [
        sum(item.ms for item in estimate(TRAINING, way).items if item.operator == name)
        for way, name in ((vendor.fused, their_name), (patched, our_name))
    ]
    assert 0 < theirs <= ours


def made_of(**ms):
    costs = [prices.Cost("", 1000 * each, source, 0.2) for source, each in ms.items()]
    return Estimate([Item(LAYERS, "", 1, cost) for cost in costs], 0)


def test_a_common_cost_errs_alike_in_both_steps():
    assert speedup(made_of(common=30), made_of(common=20)) == pytest.approx((1.5, 1.5, 1.5))
    found = speedup(made_of(common=100, theirs=50), made_of(common=100, ours=10))
    assert found == pytest.approx((150 / 110, (120 + 40) / (120 + 12), (80 + 60) / (80 + 8)))


def test_a_range_that_includes_one_is_parity():
    assert tables.ratio(made_of(theirs=12), made_of(ours=10)) == "parity (0.80 to 1.80)"
    assert tables.ratio(made_of(theirs=20), made_of(ours=10)).startswith("2.00")


@pytest.mark.parametrize("fit", fits.FITS, ids=lambda fit: fit.name)
def test_a_fit_predicts_rows_that_it_never_saw(fit, monkeypatch):
    held_out, constants = fit.rows(held_out=True), fit.constants
    misses = [abs(fit.us(fits.work_of(row)) / row.median_us - 1) for row in held_out]
    assert sum(miss < 0.3 for miss in misses) > len(misses) / 2 > 2
    others = [row for row in fits.measurements(*fit.operators) if not row.is_held_out]
    monkeypatch.setattr(fits, "measurements", lambda *operators: others)
    assert replace(fit).constants == constants


def test_large_products_are_predicted_closely():
    rows = [row for row in PRODUCT.rows(held_out=True) if fits.work_of(row).flops > 3e10]
    fitted = [PRODUCT.us(fits.work_of(row)) for row in rows]
    assert len(rows) >= 4
    assert fitted == pytest.approx([row.median_us for row in rows], rel=0.15)
