"""The back ends of torch.compile, as a test's parameters."""

import pytest

INDUCTOR = [pytest.mark.inductor, pytest.mark.slow]
# Inductor starts from the graphs that this one runs. So beside an Inductor case it adds something
# only on the oldest and newest torch, which leave that case out.
BESIDE_INDUCTOR = pytest.mark.other_torch


def _each(**options):
    marks = [pytest.mark.inductor(**options), pytest.mark.slow]
    cases = pytest.param("aot_eager", marks=BESIDE_INDUCTOR), pytest.param("inductor", marks=marks)
    return pytest.mark.parametrize("compiler", cases)


each_compiler = _each(vectors=False)
each_fusing_compiler = _each(vectors=True)
