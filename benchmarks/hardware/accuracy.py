"""How far a modelled time can be trusted, for whatever prints one."""

from __future__ import annotations

import bisect
from collections.abc import Iterable

_MEASURED_CHIP = "910B4-1"
_UNVALIDATED = {"310P", "910B4", "950"}
_BAND_ENDS_MB = (1, 30)
# The model's median errors on the vendor's RmsNorm, AddRmsNorm and SwiGlu, for each band of sizes.
_ERRORS = {_MEASURED_CHIP: (0.31, 0.29, 0.12)}


def margin(chip: str, bytes_moved: int) -> float:
    """The model's held-out median error on a kernel of this size, as a fraction.

    A chip without measurements is given the error of the one that has them.
    """
    errors = _ERRORS.get(chip, _ERRORS[_MEASURED_CHIP])
    return errors[bisect.bisect(_BAND_ENDS_MB, bytes_moved / 1e6)]


def caveat(chips: Iterable[str]) -> str:
    """What must stand beside a table of times that are modelled on these chips."""
    (small, medium, large), (low, high) = _ERRORS[_MEASURED_CHIP], _BAND_ENDS_MB
    text = (
        f"On held-out shapes measured on a {_MEASURED_CHIP}, the model's median error is "
        f"{small:.0%} under {low} MB, {medium:.0%} up to {high} MB and {large:.0%} above, "
        "so a margin within that is parity."
    )
    unvalidated = ", ".join(sorted(_UNVALIDATED.intersection(chips)))
    return f"{text} Times for the {unvalidated} are unvalidated." if unvalidated else text
