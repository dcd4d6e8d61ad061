"""`check` passes on a sound installation, and fails on each kind of wrong result."""

import functools

import pytest
import torch

from ascend_kernels import simulate
from ascend_kernels._backends import choice
from ascend_kernels._cli import cases, check, machine, main, report
from ascend_kernels.testing import records
from support.kernels import spoil


@functools.cache
def cases_of(name):
    """No run changes them, and their references are much of a run's time."""
    return list(cases.cases(records()[name]))


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(cases, "SHAPES", ((5, 37),))
    monkeypatch.setattr(cases, "WORKLOAD_SIZE", (2, 128))
    monkeypatch.setattr(check, "cases", lambda record: cases_of(record.name))


@pytest.fixture
def cpu_only(monkeypatch):
    monkeypatch.setattr(machine, "targets", lambda: [machine.CPU])


def failed_rows(output):
    return {line.split()[0] for line in output.splitlines() if "cpu: FAILED" in line}


def test_passes_on_every_backend(capsys):
    assert main(["check"]) == 0
    output, progress = capsys.readouterr()
    assert not progress
    assert str(torch.__version__) in output
    assert output.count("simulator: ok") == output.count("cpu: ok") == len(records())


@pytest.mark.parametrize(
    ("kernel", "rows"),
    [
        ("geglu", {"geglu"}),
        ("geglu_grad", {"geglu", "geglu_grad"}),
        ("gelu_mul", {"gelu_mul"}),
        ("gelu_mul_grad", {"gelu_mul", "gelu_mul_grad"}),
        ("erf", {"erf"}),
        ("erf_grad", {"erf", "erf_grad"}),
        ("add_relu", {"add_relu"}),
        ("add_relu_", {"add_relu_"}),
        ("add_relu_grad", {"add_relu", "add_relu_", "add_relu_grad"}),
        ("rotary_mul", {"rotary_mul"}),
        ("rotary_mul_grad", {"rotary_mul", "rotary_mul_grad"}),
        ("rotary_table_grad", {"rotary_mul", "rotary_qk", "rotary_table_grad"}),
        ("exponential_", {"exponential_"}),
    ],
)
def test_a_kernel_that_is_slightly_off_fails(kernel, rows, monkeypatch, capsys, cpu_only):
    spoil(monkeypatch, kernel, lambda out: out.detach().mul_(1 + 2e-5))
    assert main(["check"]) == 1
    assert failed_rows(capsys.readouterr().out) == rows


def test_other_noise_picks_other_tokens(monkeypatch, capsys, cpu_only):
    spoil(monkeypatch, "exponential_", lambda out: out.copy_(out.flip(0)))
    assert main(["check"]) == 1
    assert failed_rows(capsys.readouterr().out) == {"exponential_", "multinomial"}


def test_one_nan_fails(monkeypatch, capsys, cpu_only):
    spoil(monkeypatch, "erf_grad", lambda out: out[-1, -1].fill_(torch.nan))
    assert main(["check"]) == 1
    assert failed_rows(capsys.readouterr().out) == {"erf", "erf_grad"}


def test_an_exception_is_reported_and_the_rest_still_runs(monkeypatch, capsys, cpu_only):
    spoil(monkeypatch, "erf", lambda out: 1 / 0)
    assert main(["check"]) == 1
    output = capsys.readouterr().out
    assert "erf on the CPU, float32 (5, 37): ZeroDivisionError" in output
    assert output.count("cpu: ok") == len(records()) - 1


def test_says_which_operators_a_chip_lacks(monkeypatch, capsys):
    small_chip = machine.Target("310P", "cpu", lambda: simulate("310P"))
    monkeypatch.setattr(machine, "targets", lambda: [small_chip])
    assert main(["check"]) == 0
    fallbacks = capsys.readouterr().out.partition("the torch formula ran")[2]
    assert "exponential_ on the 310P" in fallbacks


def test_says_why_the_formulas_run_in_place_of_kernels(monkeypatch, capsys, cpu_only):
    monkeypatch.setattr(choice, "_why_no_native", "it was not built")
    monkeypatch.setattr(choice, "ready", [])
    monkeypatch.setattr(choice, "_cpu", None)
    assert main(["check"]) == 0
    output = capsys.readouterr().out
    assert "it was not built" in output
    assert output.count("torch: ok") == len(records())


def test_report_has_versions_the_build_log_and_each_result(monkeypatch, tmp_path, cpu_only):
    monkeypatch.setattr(report, "BUILD_LOG", tmp_path / "build.log")
    report.BUILD_LOG.write_bytes(b"bisheng: warning in \xff.asc")
    monkeypatch.setenv("TASK_QUEUE_ENABLE", "2")
    monkeypatch.setenv("ASCEND_PASSWORD", "hunter2")
    spoil(monkeypatch, "erf_grad", lambda out: 1 / 0)
    assert main(["check", "--report", str(tmp_path / "report.txt")]) == 1
    text = (tmp_path / "report.txt").read_text()
    for part in (str(torch.__version__), "bisheng: warning in", "TASK_QUEUE_ENABLE=2", "Traceback"):
        assert part in text
    assert "hunter2" not in text
    for name, record in records().items():
        for case in cases.cases(record):
            verdict = "FAILED" if name.startswith("erf") else "ok"
            assert f"\n{name} on the CPU, {case.label}: {verdict}" in text


def test_report_names_the_call_that_never_returned(monkeypatch, tmp_path, cpu_only):
    path, seen = tmp_path / "report.txt", []
    spoil(monkeypatch, "erf", lambda out: seen.append(path.read_text()))
    main(["check", "--report", str(path)])
    assert seen[0].endswith("\nerf on the CPU, float32 (5, 37): ")


def test_a_mistyped_command_keeps_the_earlier_report(tmp_path):
    path = tmp_path / "report.txt"
    path.write_text("earlier")
    with pytest.raises(SystemExit):
        main(["check", "--report", str(path), "--typo"])
    assert path.read_text() == "earlier"
