"""The model stays within its aim of every published task and vector time."""

import pytest
from benchmarks.modelled.calibration.published import ROWS
from benchmarks.modelled.calibration.report import AIM, compare

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_modelled_time_is_near_the_published(row):
    errors = compare(row).errors()
    assert max(map(abs, errors)) <= AIM, errors
