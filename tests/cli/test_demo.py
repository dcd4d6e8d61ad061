"""The demo shows what it promises, and fails when the backends disagree."""

import pytest
import torch

import ascend_kernels
from ascend_kernels._cli import demo, demo_costs, machine, main
from ascend_kernels.testing import _timing as timing
from support.kernels import spoil


@pytest.fixture(autouse=True)
def _short(monkeypatch):
    monkeypatch.setattr(demo, "_SAMPLE_LENGTH", 4)
    monkeypatch.setattr(demo_costs, "_LAYER", (2, 128))
    monkeypatch.setattr(demo_costs, "_HEAD", (256, 8, 1024))  # Its logits take 1 MiB.
    monkeypatch.setattr(demo_costs, "_LOGITS", (2, 128))
    monkeypatch.setattr(timing, "BATCH_SECONDS", 0)


def test_trains_on_each_backend_and_samples(capsys):
    assert main(["demo", "--steps", "3"]) == 0
    output, progress = capsys.readouterr()
    assert not progress
    losses, rest = output.split("Modelled on the Ascend 910B")
    modelled, rest = rest.split("Measured on this CPU")
    for label in ("Ascend C kernels, simulator", "fused CPU kernels", "plain PyTorch", "agree"):
        assert label in losses
    kernels = {line.split()[0] for line in modelled.splitlines() if line}
    assert kernels >= {"gelu_mul", "gelu_mul_grad", "rotary", "rms_norm", "token_scores"}
    for label in ("geglu, with gradient", "rms_norm, with gradient", "\nsample ", "The value of"):
        assert label in rest
    (loss,) = [line for line in rest.splitlines() if line.startswith("linear_cross_entropy")]
    ours, plain = map(float, loss.split()[-2:])
    assert 1 <= ours < 2 and 3 <= plain < 4


def test_a_peak_counts_what_is_held_at_one_time():
    held = torch.empty(1000)

    def call():
        first, second = held.clone(), torch.empty(500)
        del first
        return second, ascend_kernels.erf(held), torch.empty(25)

    assert demo_costs.peak_bytes(call, "cpu") == 4 * 1525


def test_a_wrong_gradient_fails(monkeypatch, capsys):
    monkeypatch.setattr(machine, "targets", lambda: [machine.CPU])
    spoil(monkeypatch, "geglu_grad", lambda dx: dx.zero_())
    assert main(["demo", "--steps", "3"]) == 1
    assert "fused CPU kernels: the loss is" in capsys.readouterr().out


def test_a_loss_that_does_not_fall_fails(monkeypatch, capsys):
    monkeypatch.setattr(machine, "targets", lambda: [machine.CPU])
    monkeypatch.setattr(demo, "_LEARNING_RATE", 10.0)
    assert main(["demo", "--steps", "2"]) == 1
    assert "plain PyTorch: the loss did not fall" in capsys.readouterr().out


@pytest.mark.parametrize("steps", ["0", "-1", "many"])
def test_steps_must_be_a_positive_number(steps, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["demo", f"--steps={steps}"])
    assert f"must be a whole number above 0, got '{steps}'" in capsys.readouterr().err
