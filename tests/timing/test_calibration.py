"""The model stays within its aim of the published task and vector times."""

import pytest
from benchmarks.modelled.calibration.published import ROWS
from benchmarks.modelled.calibration.report import AIM, compare

pytestmark = pytest.mark.slow

# The model cannot see unrolling, which gains 3% here.
KNOWN_MISSES = {"950 x64: 13 operations in two loops, unrolled": 0.103}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_modelled_time_is_near_the_published(row):
    errors = compare(row).errors()
    assert max(map(abs, errors)) <= KNOWN_MISSES.get(row.name, AIM), errors
