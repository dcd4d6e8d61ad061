"""The softmax of rows, from the statistics of their parts."""

import math

import torch
from torch import Tensor


class SoftmaxParts:
    """Each tensor of parts has them along its last axis, and each result has an axis of 1 there.

    A part's peak is its largest value, but finite, and its total is the sum of exp(value - peak).
    So a part that is all -inf has a total of 0. Its other statistics are NaN, and are not used.
    """

    def __init__(self, peaks: Tensor, totals: Tensor) -> None:
        self.peak = peaks.amax(-1, keepdim=True)
        self._peaks, self._totals, self._shifts = peaks, totals, peaks - self.peak
        weights = totals * self._shifts.exp()
        self.total = weights.sum(-1, keepdim=True)
        self._shares = weights / self.total

    def in_whole_row(self, logprobs: Tensor) -> Tensor:
        """Takes a log-probability within each part, and gives each as one within the row."""
        below_peak = torch.where(self._totals == 0, -math.inf, logprobs + self._totals.log())
        return below_peak + self._shifts - self.total.log()

    def entropy(self, entropies: Tensor) -> Tensor:
        return self._expectation(entropies - self._shares.log())

    def sum_of_squares(self, squares: Tensor) -> Tensor:
        return self._expectation(self._shares * squares)

    def of_first_peak(self, values: Tensor) -> Tensor:
        """The value of the first part that has the row's peak."""
        peaks = torch.where(self._totals == 0, -math.inf, self._peaks)
        return values.gather(-1, peaks.argmax(-1, keepdim=True))

    def _expectation(self, values: Tensor) -> Tensor:
        terms = torch.where(self._shares == 0, 0, self._shares * values)
        return terms.sum(-1, keepdim=True)
