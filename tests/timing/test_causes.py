"""Each cause of the timing model, alone in a kernel, against arithmetic on published figures."""

import functools
from pathlib import Path

import pytest
import torch
from pytest import approx

from ascend_kernels.simulator import compile_kernels

pytestmark = pytest.mark.slow

CYCLES_PER_US = 1850
TILE_BYTES = 32768
MEMORY_BYTES_PER_US = 1.49e6
ENTRIES = [
    "scale",
    "strided_read",
    "load_and_compute",
    "load",
    "store",
    "count",
    "walk",
    "peek",
    "calls",
    *("called<8>", "called<64>", "called<128>", "inlined<64>"),
]


@functools.cache
def kernels():
    return compile_kernels(Path(__file__).with_name("kernels.asc"), ENTRIES, chip="910B")


def launch(name, *arguments, cores=1, outputs=()):
    run = kernels()[name].launch(*arguments, cores=cores, outputs=outputs, timing_only=True)
    return run.launches[0]


def vector_cycles(record):
    return record.pipe_us[1] * CYCLES_PER_US


def work_us(record):
    return record.time_us - record._timing.launch_us


def tiles(count):
    return torch.empty(count, TILE_BYTES // 4)


def store(tiles_per_core, bypass_l2=False):
    x = tiles(48 * tiles_per_core)
    return launch("store", x, tiles_per_core, bypass_l2, cores=48, outputs=[x])


def test_dependent_instructions_each_pay_the_fixed_cost():
    assert vector_cycles(launch("scale", 1, False)) == approx(100 * (16 + 22))


def test_independent_instructions_pay_it_only_at_a_barrier():
    assert vector_cycles(launch("scale", 20, False)) == approx(100 * 16 + 22)
    assert vector_cycles(launch("scale", 20, True)) == approx(100 * (16 + 22))


@pytest.mark.parametrize(("stride", "cycles"), [(0, 1), (1, 1), (4, 2), (8, 4), (16, 8), (17, 1)])
def test_blocks_of_one_bank_group_are_read_in_turn(stride, cycles):
    assert vector_cycles(launch("strided_read", stride)) == approx(100 * cycles + 22)


def test_pipes_overlap_unless_flags_order_them():
    free, ordered = (launch("load_and_compute", tiles(100), flags) for flags in (False, True))
    assert work_us(free) == approx(free.pipe_us[2], rel=0.01)
    assert work_us(ordered) == approx(sum(ordered.pipe_us[1:3]), rel=0.01)
    assert vector_cycles(free) == approx(100 * (2 * 128 + 22))


def test_one_core_is_bound_by_its_port_and_many_by_memory():
    one, many = (
        launch("load", tiles(cores * 200), 200, 1, False, cores=cores) for cores in (1, 48)
    )
    assert one.bytes_read / work_us(one) == approx(77 * 2**30 / 1e6, rel=0.02)
    assert many.bytes_read / work_us(many) == approx(MEMORY_BYTES_PER_US, rel=0.05)
    assert (one.bound_by, many.bound_by) == ("load", "memory")


def test_bypassing_l2_speeds_no_read_and_forgoes_reuse():
    def read_us(passes, bypass_l2):
        return work_us(launch("load", tiles(48 * 50), 50, passes, bypass_l2, cores=48))

    assert read_us(1, True) == read_us(1, False)
    assert read_us(2, True) == approx(2 * read_us(1, True), rel=0.03)
    assert read_us(2, False) == approx((1 + 1.49 / 5.2) * read_us(1, False), rel=0.05)


def test_l2_absorbs_writes_only_until_it_is_full():
    fits, spills, spills_more = store(80), store(200), store(400)
    assert fits.bytes_written / work_us(fits) > 3 * MEMORY_BYTES_PER_US
    extra_bytes = spills_more.bytes_written - spills.bytes_written
    assert extra_bytes / (spills_more.time_us - spills.time_us) < MEMORY_BYTES_PER_US


def test_writes_that_bypass_l2_are_not_absorbed():
    record = store(80, bypass_l2=True)
    assert record.bytes_written / work_us(record) < MEMORY_BYTES_PER_US


def test_blocks_beyond_the_cores_run_in_waves():
    one, three = (launch("scale", 1, False, cores=48 * waves) for waves in (1, 3))
    assert work_us(three) == approx(3 * work_us(one))


def test_time_does_not_depend_on_where_the_host_put_a_tensor():
    tensors = [tiles(48 * 3 + spare) for spare in range(8)]
    assert len({launch("load", x, 3, 2, False, cores=48).time_us for x in tensors}) == 1


def scalar_cycles(record):
    return record.pipe_us.scalar * CYCLES_PER_US


def test_a_kernels_own_loop_costs_the_same_for_each_step_and_on_every_run():
    none, some, more, again = (launch("count", steps, 1) for steps in (0, 1000, 2000, 2000))
    assert 1000 <= scalar_cycles(some) - scalar_cycles(none) <= 5000
    assert more.time_us - some.time_us == approx(some.time_us - none.time_us, rel=0.01)
    assert (more.time_us, more.bound_by) == (again.time_us, "scalar")


def test_a_loop_on_a_pointer_is_charged_too():
    x = torch.zeros(10000, dtype=torch.uint8)
    by_pointer, by_index = launch("walk", x, 10000), launch("count", 10000, 1)
    assert 0.9 < scalar_cycles(by_pointer) / scalar_cycles(by_index) < 2.1


def test_the_simulators_own_checks_are_not_charged():
    x = tiles(1)
    record = launch("calls", x, 64, 8, 0, outputs=[x])
    assert scalar_cycles(record) == approx(2 * 4 + 2 * 6)


def test_the_first_scalar_read_of_a_line_waits_for_memory():
    near, far = (launch("peek", tiles(1), step) for step in (15, 16))
    assert far.time_us - near.time_us == approx(0.175 - 30 / CYCLES_PER_US)


def fetch_us(name, cores=1):
    """What the first pass over a kernel's code costs the scalar pipe, beyond a later pass."""
    none, one, two = (launch(name, passes, cores=cores).pipe_us.scalar for passes in range(3))
    return (one - none) - (two - one)


def test_code_is_fetched_once_and_the_shortest_comes_with_the_launch():
    assert fetch_us("called<8>") == approx(0, abs=0.005)
    # On one core, the vendor's kernels in Ascend C take 2 to 3 µs longer than its plain Add.
    assert 2 < fetch_us("called<64>") < 3
    assert fetch_us("called<128>") - fetch_us("called<64>") == approx(64 * 0.01)


def test_a_helper_is_fetched_for_each_call_whatever_the_hosts_compiler_inlines():
    assert fetch_us("called<64>") == approx(fetch_us("inlined<64>"), abs=0.02)


def test_each_core_fetches_the_code_but_a_later_block_finds_it():
    one = fetch_us("called<64>")
    assert [fetch_us("called<64>", cores) for cores in (48, 96)] == approx([one, one])


@pytest.mark.parametrize(("cores", "measured_us"), [(1, 1.5), (8, 2.8), (40, 7.4)])
def test_a_small_launch_grows_with_its_cores_as_the_vendors_do(cores, measured_us):
    x = tiles(1)
    record = launch("load", x, 0, 0, False, cores=cores)
    assert 0.75 * measured_us < record.sustained_us < measured_us


def test_in_a_stream_a_launch_finds_its_first_bytes_in_l2():
    def saved_us(tiles_per_core):
        record = launch("load", tiles(48 * tiles_per_core), tiles_per_core, 1, False, cores=48)
        return record.time_us - record.sustained_us

    assert 0 < saved_us(2) < saved_us(6) < saved_us(20)
    assert saved_us(100) == approx(saved_us(20), rel=0.1)
