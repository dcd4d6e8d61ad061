"""Compiling and launching a kernel of one's own."""

import ctypes
import runpy
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

from ascend_kernels.simulator import SimulatorError, compile_kernels

EXAMPLE = Path(__file__).parents[2] / "examples" / "own_kernel"


class Pair(ctypes.Structure):
    _fields_ = (("first", ctypes.c_int32), ("second", ctypes.c_float))


ARGUMENTS = (Pair(0, 0.5), Pair(-7, 1.5), -128, 2**31, True, 0.25)


@pytest.fixture
def kernels(compiled):
    return compiled("launches.asc", entries=("parameters", "scaled"), auto_sync=True)


def test_example_matches_torch_and_shows_an_overrun(capsys):
    runpy.run_path(str(EXAMPLE / "run.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert "matches PyTorch" in printed
    assert "it writes outside the elements of every tensor" in printed


def test_every_kind_of_argument_arrives(kernels):
    y = torch.empty(6)
    kernels["parameters"].launch(y, *ARGUMENTS, outputs=[y])
    assert y.tolist() == [0.5, -7, 1.5, -128, 2**31, 0.25]
    kernels["parameters"].launch(y, None, bytes(ARGUMENTS[1]), *ARGUMENTS[2:], outputs=[y])
    assert y[:2].tolist() == [-1, -7]


@pytest.mark.parametrize(
    ("index", "argument", "error", "message"),
    [
        (1, 3, TypeError, "argument 1 is a pointer"),
        (1, torch.empty(2, device="meta"), ValueError, "argument 1 must be a strided CPU tensor"),
        (2, b"abc", ValueError, "argument 2 is a struct of 8 bytes, got 3"),
        (2, 1, TypeError, "argument 2 is a struct"),
        (3, 128, ValueError, "argument 3 must be from -128 to 127, got 128"),
        (4, -1, ValueError, "argument 4 must be from 0 to 4294967295, got -1"),
        (4, 1.0, TypeError, "argument 4 is an integer, got 1.0"),
        (5, 2, ValueError, "argument 5 must be from 0 to 1"),
        (6, "1", TypeError, "argument 6 is a float"),
    ],
)
def test_a_wrong_argument_is_refused_before_the_launch(kernels, index, argument, error, message):
    y = torch.zeros(6)
    arguments = [y, *ARGUMENTS]
    arguments[index] = argument
    with pytest.raises(error, match=f"parameters: {message}"):
        kernels["parameters"].launch(*arguments, outputs=[y])
    assert not y.any()


def test_a_wrong_launch_is_refused(kernels):
    y = torch.zeros(256)
    with pytest.raises(TypeError, match="scaled takes 3 arguments, got 1"):
        kernels["scaled"].launch(y)
    with pytest.raises(TypeError, match="outputs must be a list"):
        kernels["scaled"].launch(y, y, 1, outputs=y)
    with pytest.raises(SimulatorError, match="needs 1 to 65535 cores, got 0"):
        kernels["scaled"].launch(y, y, 1, cores=0)


def test_a_wrong_compilation_is_refused(tmp_path):
    source = EXAMPLE / "silu.asc"
    with pytest.raises(ValueError, match=r"chip must be one of '910B', .* got 'A100'"):
        compile_kernels(source, ["silu<true>"], chip="A100")
    with pytest.raises(TypeError, match="entries must be a list"):
        compile_kernels(source, "silu<true>")
    with pytest.raises(FileNotFoundError):
        compile_kernels(tmp_path / "absent.asc", ["silu"])
    with pytest.raises(SimulatorError, match=r"(?s)does not compile.*no_such_kernel"):
        compile_kernels(source, ["no_such_kernel"])


def test_timing_only_touches_nothing_and_models_the_same_launch(kernels):
    x, y = torch.randn(100 * 256), torch.zeros(100 * 256)
    timed = kernels["scaled"].launch(y, x, 100, cores=7, outputs=[y], timing_only=True)
    assert not y.any()
    full = kernels["scaled"].launch(y, x, 100, cores=7, outputs=[y])
    assert torch.equal(y, 2 * x.abs())
    assert timed == full
    launch = full.launches[0]
    assert (launch.cores, launch.bytes_read, launch.bytes_written) == (7, x.nbytes, y.nbytes)


def test_writing_an_output_is_visible_to_autograd(kernels):
    result = torch.randn(256, requires_grad=True).exp()
    kernels["scaled"].launch(result, result, 1, outputs=[result])
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


def test_threads_simulate_side_by_side(kernels):
    def is_right(seed):
        x = torch.randn(64 * 256, generator=torch.Generator().manual_seed(seed))
        y = x.clone()
        kernels["scaled"].launch(y, y, 64, cores=5, outputs=[y])
        return torch.equal(y, 2 * x.abs())

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(32)))
