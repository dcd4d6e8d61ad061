"""How far a modelled time can be trusted, for whatever prints one."""

from __future__ import annotations

import bisect
import statistics
from collections.abc import Iterable

from . import predictions
from .predictions import Prediction

BANDS = ("under 1 MB", "from 1 to 30 MB", "above 30 MB")
_BAND_ENDS = (1e6, 30e6)
_UNVALIDATED = {"310P", "910B4", "950"}


def band_of(bytes_moved: int) -> str:
    return BANDS[bisect.bisect(_BAND_ENDS, bytes_moved)]


def within(band: str, every: Iterable[Prediction]) -> list[Prediction]:
    return [each for each in every if band_of(each.measured.bytes_moved) == band]


def held_out(every: Iterable[Prediction]) -> list[Prediction]:
    return [each for each in every if each.measured.is_held_out]


def median_error(chosen: Iterable[Prediction]) -> float:
    return statistics.median(abs(each.error) for each in chosen)


def bias(chosen: Iterable[Prediction]) -> float:
    """Negative if the model is too fast."""
    return statistics.median(each.error for each in chosen)


def _error_in(band: str) -> float:
    unseen = held_out(predictions.of_fitted_kernels()), predictions.of_blind_kernels()
    return max(median_error(within(band, each)) for each in unseen)


def margin(bytes_moved: int) -> float:
    """The model's median error at this size: on held-out shapes, or on blind ones if larger."""
    return _error_in(band_of(bytes_moved))


def caveat(chips: Iterable[str]) -> str:
    """What must stand beside a table of times that are modelled on these chips."""
    small, medium, large = (f"{_error_in(band):.0%} {band}" for band in BANDS)
    text = (
        f"On measured shapes that it was not fitted to, the model's median error is {small}, "
        f"{medium} and {large}. A margin within that is parity."
    )
    unvalidated = ", ".join(sorted(_UNVALIDATED.intersection(chips)))
    return f"{text} Times for the {unvalidated} are unvalidated." if unvalidated else text
