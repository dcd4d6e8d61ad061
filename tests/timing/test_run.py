"""What a user sees of a run: the table and the timeline."""

import graphlib
import itertools
import json
import re
from collections import defaultdict
from pathlib import Path

import pytest
import torch
from pytest import approx

import ascend_kernels
from ascend_kernels.simulator import copy_us


@pytest.fixture(scope="module")
def run():
    with ascend_kernels.simulate("910B") as run:
        ascend_kernels.erf(torch.randn(8))
        ascend_kernels.erf(torch.randn(8))
        ascend_kernels.add_relu(torch.randn(2**22), torch.randn(2**22))
        ascend_kernels.exponential_(torch.empty(2**18))
    return run


def test_table_has_a_row_for_each_distinct_launch(run):
    title, _, _, *rows, _ = str(run).splitlines()
    assert "Modelled" in title
    assert f"{sum(launch.sustained_us for launch in run.launches):.2f} µs" in title
    erf, add_relu, exponential = (row.split() for row in rows)
    assert (erf[:2], erf[4]) == (["erf", "2"], "scalar")
    assert (exponential[:2], exponential[4]) == (["exponential", "1"], "vector")

    launch = run.launches[2]
    share = copy_us("910B", 2 * 4 * 2**22, 4 * 2**22) / launch.sustained_us
    assert add_relu[:6] == [
        "add_relu",
        "1",
        str(launch.cores),
        f"{launch.sustained_us:.2f}",
        "memory",
        f"{share:.0%}",
    ]
    assert 0 < float(add_relu[6]) <= 192
    assert add_relu[7] == f"{launch.time_us:.2f}"


def test_a_run_without_launches_prints_and_saves(tmp_path):
    with ascend_kernels.simulate("950") as run:
        pass
    assert "950, not measured: 0.00 µs" in str(run)
    run.save_timeline(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert {event["ph"] for event in events} == {"M"}


def test_timeline_has_named_tracks_of_slices_that_do_not_overlap(run, tmp_path):
    run.save_timeline(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    tracks = defaultdict(list)
    for event in events:
        if event["ph"] == "X":
            tracks[event["tid"]].append(event)

    pipes = {"scalar (S)", "vector (V)", "load (MTE2)", "store (MTE3)"}
    assert {names[tid] for tid in tracks} == {"launches", *pipes}
    end_us = sum(launch.time_us for launch in run.launches)
    for tid, slices in tracks.items():
        for before, after in itertools.pairwise(slices):
            assert before["ts"] + before["dur"] <= after["ts"] + 1e-9
        assert slices[-1]["ts"] + slices[-1]["dur"] <= end_us + 0.01
        if names[tid] == "launches":
            assert [(each["name"], each["dur"]) for each in slices] == [
                (launch.kernel, approx(launch.time_us, abs=1e-3)) for launch in run.launches
            ]


def test_modelled_time_is_repeatable_and_independent_of_the_values():
    with ascend_kernels.simulate() as run:
        for scale in (0, 1, 1e30):
            ascend_kernels.geglu(scale * torch.randn(37, 2002))
    assert len({launch.time_us for launch in run.launches}) == 1


def test_the_simulators_modules_import_each_other_in_one_direction():
    folder = Path(ascend_kernels.simulator.__file__).parent
    imports = {
        path.stem: re.findall(
            r"^ *from (?:ascend_kernels\.simulator)?\.(\w+) ", path.read_text(), re.M
        )
        for path in folder.glob("*.py")
    }
    assert {"_report", "_timeline"} <= set(imports["_run"])
    graphlib.TopologicalSorter(imports).prepare()  # It raises on a circle.
