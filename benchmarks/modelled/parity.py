"""Our modelled time against the vendor's, and whether the model can tell the two apart."""

from __future__ import annotations

from dataclasses import dataclass

from ..hardware.accuracy import margin

_LEAST_MARGIN = 0.05


@dataclass(frozen=True)
class Speedup:
    ratio: float  # The vendor's time over ours.
    bytes_moved: int

    @property
    def is_parity(self) -> bool:
        """The model's error is a share of the true time, so a model 30% fast shows 1.43 times."""
        return abs(1 / self.ratio - 1) <= max(_LEAST_MARGIN, margin(self.bytes_moved))

    def __str__(self) -> str:
        return f"parity ({self.ratio:.2f})" if self.is_parity else f"{self.ratio:.2f}"
