"""`check` passes on a sound installation, and fails on each kind of wrong result."""

import pytest
import torch

from ascend_kernels import _backend
from ascend_kernels._cli import check, machine, main
from ascend_kernels._cli.cases import CASES


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(check, "SIZES", ((5, 37),))


@pytest.fixture
def cpu_only(monkeypatch):
    monkeypatch.setattr(machine, "targets", lambda: [machine.CPU])


def spoil(monkeypatch, kernel, change):
    """Makes a CPU kernel's first output wrong."""
    sound = getattr(_backend.cpu_kernels, kernel)

    def spoilt(out, *args):
        sound(out, *args)
        change(out)

    monkeypatch.setattr(_backend.cpu_kernels, kernel, spoilt)


def failed_rows(output):
    return {line.split()[0] for line in output.splitlines() if "cpu: FAILED" in line}


def test_passes_on_every_backend(capsys):
    assert main(["check"]) == 0
    output = capsys.readouterr().out
    assert str(torch.__version__) in output
    assert output.count("simulator: ok") == output.count("cpu: ok") == len(CASES)


@pytest.mark.parametrize(
    ("kernel", "rows"),
    [
        ("geglu", {"geglu"}),
        ("geglu_grad", {"geglu", "geglu_grad"}),
        ("gelu_mul", {"gelu_mul"}),
        ("gelu_mul_grad", {"gelu_mul"}),
        ("erf", {"erf"}),
        ("erf_grad", {"erf"}),
        ("add_relu", {"add_relu", "add_relu_"}),
        ("add_relu_grad", {"add_relu", "add_relu_"}),
        ("rotary", {"rotary_mul"}),
        ("rotary_table_grad", {"rotary_mul"}),
        ("exponential", {"exponential_"}),
    ],
)
def test_a_kernel_that_is_slightly_off_fails(kernel, rows, monkeypatch, capsys, cpu_only):
    spoil(monkeypatch, kernel, lambda out: out.detach().mul_(1 + 2e-5))
    assert main(["check"]) == 1
    assert failed_rows(capsys.readouterr().out) == rows


def test_other_noise_picks_other_tokens(monkeypatch, capsys, cpu_only):
    spoil(monkeypatch, "exponential", lambda out: out.copy_(out.flip(0)))
    assert main(["check"]) == 1
    assert failed_rows(capsys.readouterr().out) == {"exponential_", "multinomial"}


def test_one_nan_fails(monkeypatch, capsys, cpu_only):
    spoil(monkeypatch, "erf_grad", lambda out: out[-1, -1].fill_(torch.nan))
    assert main(["check"]) == 1
    assert failed_rows(capsys.readouterr().out) == {"erf"}


def test_an_exception_is_reported_and_the_rest_still_runs(monkeypatch, capsys, cpu_only):
    spoil(monkeypatch, "erf", lambda out: 1 / 0)
    assert main(["check"]) == 1
    output = capsys.readouterr().out
    assert "erf on the CPU, torch.float32 (5, 37): ZeroDivisionError" in output
    assert output.count("cpu: ok") == len(CASES) - 1


def test_says_which_operators_a_chip_lacks(monkeypatch, capsys):
    small_chip = machine.Target("310P", "cpu", lambda: _backend.simulate("310P"))
    monkeypatch.setattr(machine, "targets", lambda: [small_chip])
    assert main(["check"]) == 0
    fallbacks = capsys.readouterr().out.partition("the torch formula ran")[2]
    assert "exponential_ on the 310P" in fallbacks


def test_says_why_the_formulas_run_in_place_of_kernels(monkeypatch, capsys, cpu_only):
    monkeypatch.setattr(_backend, "_why_no_cpu_kernels", "it was not built")
    assert main(["check"]) == 0
    output = capsys.readouterr().out
    assert "it was not built" in output
    assert output.count("torch: ok") == len(CASES)
