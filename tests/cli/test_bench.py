"""`bench` reports every operator. Nothing here depends on how fast any is."""

import json
import sys
from contextlib import closing
from unittest import mock

import pytest
import torch

from ascend_kernels._cli import bench, main
from ascend_kernels.testing import _timing as timing
from ascend_kernels.testing import records

# Like the real one with its task queue on, it is of no use after an operator has failed.
FAILING_TORCH_NPU = """
failed = False

def npu_geglu(x, dim, approximate, activate_left):
    global failed
    failed = True
    raise RuntimeError("tiling failed")

def npu_rotary_mul(x, cos, sin):
    assert not failed
    return x * cos
"""


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(bench, "SIZES", {"cpu": (2, 128), "npu": (2, 128)})
    monkeypatch.setattr(timing, "BATCH_SECONDS", 0)


def test_table(capsys):
    assert main(["bench"]) == 0
    output, progress = capsys.readouterr()
    assert not progress
    rows = [line.split() for line in output.splitlines()]
    (row,) = [row for row in rows if row[:3] == ["geglu", "backward", "float16"]]
    assert all(float(cell) > 0 for cell in row[3:6])


@pytest.mark.parametrize("to_file", [False, True])
def test_json(to_file, tmp_path, capsys):
    path = tmp_path / "times.json"
    assert main(["bench", "--json", *[str(path)] * to_file]) == 0
    report = json.loads(path.read_text() if to_file else capsys.readouterr().out)
    assert (report["version"], report["backend"]) == (1, report["device"])
    operators = {result["operator"].split()[0] for result in report["results"]}
    assert operators == {name for name, record in records().items() if record.public}
    for result in report["results"]:
        assert result["time_us"]["ours"] > 0
        assert result["time_us"]["eager"] > 0


@pytest.mark.parametrize("failure", [SystemExit, KeyboardInterrupt])
def test_the_file_is_kept_until_there_is_something_to_write(failure, tmp_path, monkeypatch):
    path = tmp_path / "times.json"
    path.write_text("earlier results")
    monkeypatch.setattr(bench, "_measure", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(failure):
        main(["bench", "--json", str(path), *["--typo"] * (failure is SystemExit)])
    assert path.read_text() == "earlier results"


@pytest.mark.parametrize("name", [".", "missing/times.json"])
def test_a_file_that_cannot_be_written_is_refused_before_the_work(name, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["bench", "--json", str(tmp_path / name)])
    assert "cannot write to" in capsys.readouterr().err


def test_times_are_per_call_and_leave_out_the_first(monkeypatch):
    clock, costs = [0.0], iter([1.0])

    def call():
        clock[0] += next(costs, 0.003)

    monkeypatch.setattr(timing, "BATCH_SECONDS", 0.02)
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock[0])
    assert timing.microseconds({"call": call}, "cpu") == {"call": pytest.approx(3000)}


@pytest.mark.slow
def test_a_failing_vendor_operator_spoils_no_other_time(monkeypatch, tmp_path, capsys):
    (tmp_path / "torch_npu.py").write_text(FAILING_TORCH_NPU)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "torch_npu", None)  # So that it is put back afterwards.
    del sys.modules["torch_npu"]
    names = ("geglu", "rotary_mul", "exponential_")
    with closing(bench._VendorProcess()) as vendor:
        jobs = [bench._Job(name, False, torch.float32, (2, 128), "cpu") for name in names]
        results = failed, sound, missing = [bench._measure(job, vendor) for job in jobs]
    assert failed["errors"] == {"torch_npu": "RuntimeError: tiling failed"}
    assert sound["time_us"].keys() == {"ours", "eager", "torch_npu"}
    assert failed["time_us"].keys() == missing["time_us"].keys() == {"ours", "eager"}

    report = {"machine": {}, "device": "npu", "backend": "npu", "size": (2, 128)}
    bench._print_table(report | {"results": results}, ("eager", "torch_npu"))
    output = capsys.readouterr().out
    assert "geglu, forward, float32: torch_npu failed: RuntimeError: tiling failed" in output
