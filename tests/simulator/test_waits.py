"""Blocks that wait for each other by polling global memory."""

import pytest
import torch

from ascend_kernels.simulator import SimulatorError

# Every way but the uncached one counts as a race, which a launch that is not strict lets through.
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:kernel .*, core:RuntimeWarning")]

ENTRIES = ("relay", "chain", "ping_pong", "reread", "circle", "mixed")
UNCACHED, CACHED, POINTER, COPIED, ATOMIC = WAYS = range(5)
BARE, BARRIER, COUNTER, VECTOR_WORK, OWN_STORE, SECOND_FLAG = BODIES = range(6)
FLAG, _, DATA, ANSWER = range(4)
FOR_EVER, GAVE_UP = -1, -1
CORES = {"910B": 48, "950": 64, "310P": 8}
every_way = pytest.mark.parametrize(
    ("chip", "way"),
    [(chip, way) for chip in CORES for way in WAYS if (chip, way) != ("310P", UNCACHED)],
)


@pytest.fixture
def run(compiled):
    def run(name, way, *arguments, cores=2, chip="910B", data=0, **options):
        words = torch.zeros(160, 16, dtype=torch.int32)
        words[DATA] = data
        options = {"outputs": [words], "strict": way == UNCACHED} | options
        kernel = compiled("waits.asc", chip, ENTRIES)[name]
        done = kernel.launch(words, way, *arguments, cores=cores, partial_outputs=True, **options)
        return words[:, 0].tolist(), done

    return run


@pytest.fixture
def relay(run):
    def relay(way=UNCACHED, waiter=0, sender=1, bound=FOR_EVER, body=BARE, steps=0, **options):
        options.setdefault("cores", max(waiter, sender) + 1)
        return run("relay", way, waiter, sender, bound, body, steps, **options)[0][ANSWER]

    return relay


@every_way
def test_a_spin_sees_the_flag_whatever_its_bound_and_body(relay, chip, way):
    for bound in (2, 50_000, FOR_EVER):
        for body in BODIES:
            for waiter, sender in ((0, 1), (1, 0), (2, CORES[chip] - 1)):
                assert relay(way, waiter, sender, bound, body, chip=chip) == 42


@pytest.mark.parametrize(("waiter", "sender"), [(0, 1), (1, 0)])
def test_a_bounded_spin_gives_up_only_on_a_sender_that_is_too_slow(relay, waiter, sender):
    # The work is modelled at 0.3 ms, and a load from memory at 175 ns.
    assert relay(UNCACHED, waiter, sender, bound=10, steps=20_000) == GAVE_UP
    assert relay(UNCACHED, waiter, sender, bound=2000, steps=20_000) == 42


@pytest.mark.parametrize(("way", "bound"), [(UNCACHED, 2_200_000), (CACHED, 150_000)])
def test_a_long_bounded_spin_on_nothing_gives_up(relay, way, bound):
    assert relay(way, sender=-1, bound=bound, cores=2) == GAVE_UP


@every_way
@pytest.mark.parametrize("step", [1, -1])
def test_a_chain_of_waits_unwinds(run, chip, way, step):
    cores = CORES[chip]
    words, _ = run("chain", way, step, 200, cores=cores, chip=chip)
    assert words[:cores] == list(range(1, cores + 1))[::-step]


@pytest.mark.parametrize("way", [UNCACHED, CACHED, COPIED])
def test_two_blocks_take_turns_and_let_a_third_run(run, way):
    assert run("ping_pong", way, 300, 0)[0][:2] == [300, 300]
    first, second, stopped = run("ping_pong", way, 2**30, 1000, cores=3)[0][:3]
    assert stopped == 1
    assert 10 < second <= first + 1 < 10_000


@pytest.mark.parametrize(("way", "times"), [(UNCACHED, 250_000), (CACHED, 250_000), (COPIED, 5000)])
def test_rereading_one_word_is_no_hang_though_others_wait(run, way, times):
    assert run("reread", way, times, cores=48, data=3)[0][ANSWER] == 3 * times


@pytest.mark.parametrize(("chip", "way"), [("910B", UNCACHED), ("310P", COPIED)])
def test_polling_mixes_with_barriers(compiled, chip, way):
    words, tokens, barrier = outputs = list(torch.zeros(3, 128, dtype=torch.int32))
    options = {"outputs": outputs, "partial_outputs": True, "strict": way == UNCACHED}
    kernel = compiled("waits.asc", chip, ENTRIES)["mixed"]
    kernel.launch(words, tokens, barrier, way, cores=3, **options)
    assert words[16 * ANSWER] == 42


@pytest.mark.parametrize("way", [UNCACHED, CACHED])
def test_a_wait_ends_when_only_timing_and_no_tensor_is_touched(run, way):
    arguments = ("relay", way, 0, 1, FOR_EVER, BARRIER, 2000)
    words, timed = run(*arguments, timing_only=True)
    assert not any(words)
    assert timed.sustained_us == run(*arguments)[1].sustained_us
    assert run(*arguments, timing_only=True, outputs=[])[1].sustained_us > 0


def test_a_wait_is_modelled_at_little_more_than_the_work_that_it_waits_for(run):
    waiting, alone = (run("relay", UNCACHED, w, 1, FOR_EVER, BARE, 2000)[1] for w in (0, -1))
    assert 0 < waiting.sustained_us - alone.sustained_us < 5


@pytest.mark.parametrize(
    ("way", "body", "cores"), [(UNCACHED, BARE, 48), (CACHED, SECOND_FLAG, 2), (COPIED, BARE, 3)]
)
def test_a_deadlock_is_reported(run, way, body, cores):
    with pytest.raises(SimulatorError, match=r"it would hang: it keeps reading byte \d+ of"):
        run("circle", way, body, cores=cores)


def test_a_deadlock_is_reported_though_its_loop_counts_and_stores(relay):
    with pytest.raises(SimulatorError, match=r"core 0, .*it would hang"):
        relay(sender=-1, body=OWN_STORE, cores=48)


@pytest.mark.parametrize(("chip", "way"), [("910B", UNCACHED), ("310P", CACHED)])
def test_waiting_for_a_later_wave_would_hang(relay, chip, way):
    with pytest.raises(SimulatorError, match=f"hang.* from {CORES[chip]} on are in a later wave"):
        relay(way, sender=CORES[chip], chip=chip)


@pytest.mark.parametrize("chip", ["910B", "950"])
def test_a_bounded_spin_on_a_later_wave_is_reported_and_would_give_up(relay, chip):
    options = {"sender": CORES[chip], "bound": 1000, "chip": chip}
    with pytest.raises(SimulatorError, match=r"core 0 waited in vain .* later wave"):
        relay(**options)
    assert relay(**options, strict=False) == GAVE_UP


def test_a_later_wave_may_wait_for_an_earlier_one_or_for_its_own(run, relay):
    assert run("chain", UNCACHED, -1, FOR_EVER, cores=150)[0][:150] == list(range(1, 151))
    assert relay(waiter=48, sender=95, bound=100) == 42
    assert relay(waiter=48, sender=0, bound=2, steps=20_000) == 42
