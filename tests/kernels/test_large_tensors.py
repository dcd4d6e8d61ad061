"""Offsets beyond 32 bits, in the tilings and in the kernels."""

import math
import subprocess
from pathlib import Path

import pytest
import torch

from support.backends import SIM_310P, SIM_910B, SIM_950
from support.bounds import assert_within_bounds
from support.inputs import RECORDS, arguments, map_tensors, only_tensors

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def tile_cover(tmp_path_factory):
    program = tmp_path_factory.mktemp("tiling") / "tile_cover"
    sources = [Path(__file__).with_name("tile_cover.cpp")]
    for start in ("elementwise", "rotary", "tile_shape", "ub_plan"):
        sources += (ROOT / "op_host").glob(f"{start}*.cpp")
    options = ["-std=c++17", f"-I{ROOT}", "-DASCEND_HOST_LANES=<csrc/cpu/simd/lanes.h>"]
    subprocess.run(["c++", *options, *sources, "-o", program], check=True)
    return program


@pytest.mark.slow
@pytest.mark.parametrize(
    ("operator", "shape"), [("geglu", (75000, 28672)), ("rotary", (1, 32, 524289, 128))]
)
def test_tiles_cover_the_tensor_exactly_once(tile_cover, operator, shape):
    covered = subprocess.check_output([tile_cover, operator, *map(str, shape)])
    assert int(covered) == math.prod(shape) > 2**31


@pytest.mark.parametrize(
    ("backend", "operator"),
    [
        (SIM_910B, "geglu_grad"),
        (SIM_950, "geglu"),
        (SIM_910B, "rotary_mul"),
        (SIM_910B, "rotary_table_grad"),
        (SIM_310P, "rotary_mul"),
    ],
    ids=str,
)
def test_rows_further_apart_than_a_copy_can_stride(backend, operator):
    pitch = 2**31 + 4096
    memory = torch.empty(pitch + 4096, dtype=torch.float16)  # only the pages in use are touched
    starts = iter(range(0, 4096, 512))
    args = map_tensors(
        lambda x: memory.as_strided(x.shape, (pitch, 1), next(starts)).copy_(x),
        arguments(operator, (2, 64), torch.float16),
    )
    with backend.running(*RECORDS[operator].launches(*args), on_310p=True):
        outputs = only_tensors(getattr(torch.ops.ascend, operator)(*args))
    for out, exact in zip(outputs, RECORDS[operator].reference(*args), strict=True):
        assert_within_bounds(out, exact)
