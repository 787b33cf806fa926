"""The distances of a surface's voxels, as a tally: however many voxels there are, few lengths occur."""

import numpy as np

from acdc_score.arrays import Floats, Indices
from acdc_score.compiled import loops


class Lengths:
    """A tally of distances: `counts` says how often each of the ascending `values` occurs, at least once."""

    def __init__(self, values: Floats, counts: Indices) -> None:
        self.values, self.counts, self._ends = values, counts, np.add.accumulate(counts)

    @classmethod
    def of(cls, lengths: Floats, size: int) -> "Lengths":
        """Tallies `lengths`, and as many zeros as make `size` in all. It sorts `lengths` in place."""
        lengths.sort()
        values, counts = np.empty(lengths.size + 1), np.empty(lengths.size + 1, np.int64)
        n_values = loops().tally(lengths, size - lengths.size, values, counts)
        return cls(values[:n_values].copy(), counts[:n_values].copy())

    @property
    def size(self) -> int:
        return int(self._ends[-1])

    @property
    def largest(self) -> float:
        return float(self.values[-1])

    @property
    def mean(self) -> float:
        """The mean. It is summed from the tally, so the order of the distances cannot change a bit of it."""
        return float(np.add.reduce(self.values * self.counts)) / self.size

    def percentile(self, percent: float) -> float:
        """Interpolated linearly, as `np.percentile` does."""
        last = self.size - 1
        position = last * (percent / 100)
        below = int(position)
        low = self.values.item(self._ends.searchsorted(below, "right"))
        high = self.values.item(self._ends.searchsorted(min(below + 1, last), "right"))
        return float(low + (high - low) * (position - below))

    def share_within(self, length: float) -> float:
        n_values = int(self.values.searchsorted(length, "right"))
        return int(self._ends[n_values - 1]) / self.size if n_values else 0.0
