"""Rotary's ways to lie in UB, on small integers, whose results are exact in any order."""

import random

import pytest
import torch

import ascend_kernels
from support.inputs import RECORDS, expected

WIDTHS = [2, 6, 10, 20, 33, 36, 64, 66, 72, 80, 100, 250, 1002, 2046, 2100, 3002]


def integers(shape, dtype):
    return torch.randint(-4, 5, shape).to(dtype)


def assert_exact(operator, *args):
    exact = expected(operator, *args)
    for result, each in zip(RECORDS[operator].run(*args), exact, strict=True):
        assert torch.equal(result, each.exact.to(result.dtype)), operator


def check_exactly(chip, grad, x, *rest):
    with ascend_kernels.simulate(chip) as run:
        assert_exact("rotary_mul", x, *rest)
        assert_exact("rotary_mul_grad", grad, *rest)
        assert_exact("rotary_table_grad", grad, x, *rest)
    return [launch.kernel for launch in run.launches]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_any_width_and_broadcast(seed):
    pick = random.Random(seed).choice
    dtype, width = pick([torch.float32, torch.bfloat16, torch.float16]), pick(WIDTHS)
    turning = pick([width // 2] * 3 + [pick(range(width // 2)) + 1]) * 2
    rows = [pick([1, 2, 3]), pick([1, 2, 3, 7, 50, 301, 2000]), pick([1, 2, 3, 7, 16, 65, 900])]
    most = pick([30_000, 400_000])
    while rows[0] * rows[1] * rows[2] * width > most:
        rows[rows.index(max(rows))] //= 2
    table = [pick([1, rows[0]]), *pick([(rows[1], 1), (1, rows[2]), (1, 1), rows[1:]])]
    margin, table_margin = pick([0, 0, 1]), pick([0, 0, 2])
    x = integers((*rows[:2], rows[2] + margin, width), dtype)[:, :, margin:]
    tables = integers((2, *table, turning + table_margin), pick([dtype, torch.float32]))
    args = integers(x.shape, dtype), x, *tables[..., :turning], pick(["half", "interleave"])
    check_exactly(pick(["910B", "950"]), *args)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_any_few_tokens(seed):
    pick = random.Random(seed).choice
    dtype, width = (
        pick([torch.float32, torch.bfloat16, torch.float16]),
        pick([16, 32, 64, 96, 128, 160, 1024]),
    )
    tokens, table_dtype = pick([1, 2, 5, 17, 70 * 128 // width]), pick([dtype, torch.float32])

    def heads():
        count, margin = pick([1, 2, 3, 9, 32]), pick([0, 0, 16, 3])
        if pick([False, False, True]):
            return integers((count, tokens, width + margin), dtype)[..., margin:].transpose(0, 1)
        return integers((tokens, count + 1, width + margin), dtype)[:, 1:, margin:]

    q, k = heads(), heads()
    tables = integers((2, pick([tokens, tokens, 1]), 1, width), table_dtype)
    positions = torch.randint(9, (tokens, 2), dtype=pick([torch.int32, torch.int64]))[:, 1]
    cache = integers((9, width + 2), table_dtype)[:, : pick([width, width // 2])]
    with ascend_kernels.simulate(pick(["910B", "950"])):
        assert_exact(pick(["rotary_qk", "rotary_qk_grad"]), q, k, *tables, "half")
        assert_exact("rotary_cached_", q, pick([k, k, None]), positions, cache, "half")


@pytest.mark.parametrize("width", [66, 128, 4100])
def test_cores_share_the_sums_of_a_small_table(width):
    grad, x = integers((2, max(300_000 // width, 200), 1, width), torch.bfloat16)
    tables = integers((2, 1, width), torch.bfloat16)
    assert "sum_parts" in check_exactly("910B", grad, x, *tables, "half")
