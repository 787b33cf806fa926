"""The distances of a surface's voxels, as a tally: however many voxels there are, few lengths occur."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from acdc_score.compiled import loops
from acdc_score.model.volumes import Floats, Indices


class Lengths:
    """`counts` says how often each of the ascending `values` occurs. None is 0."""

    def __init__(self, values: Floats, counts: Indices) -> None:
        self.values, self.counts = values, counts

    @classmethod
    def of(cls, lengths: Floats, size: int) -> "Lengths":
        """Of `size` in all, where those that are not given are 0. It sorts the given ones in place."""
        lengths.sort()
        values, counts = np.empty(lengths.size + 1), np.empty(lengths.size + 1, np.int64)
        n_values = loops().tally(lengths, lengths.size, size - lengths.size, values, counts)
        return cls(values[:n_values].copy(), counts[:n_values].copy())

    @classmethod
    def pooling(cls, parts: Sequence["Lengths"]) -> "Lengths":
        if len(parts) == 1:
            return parts[0]
        values = np.concatenate([part.values for part in parts])
        order = values.argsort(kind="stable")
        return cls(values.take(order), np.concatenate([part.counts for part in parts]).take(order))

    @cached_property
    def _ends(self) -> Indices:
        return self.counts.cumsum()

    @property
    def size(self) -> int:
        return int(self._ends[-1])

    @property
    def largest(self) -> float:
        return float(self.values[-1])

    @property
    def mean(self) -> float:
        """Equal lengths are counted together first, so equal distances give equal bits, however found."""
        is_last = np.append(self.values[1:] != self.values[:-1], True)
        ends = self._ends[is_last]
        return float((self.values[is_last] * (ends - np.append(0, ends[:-1]))).sum()) / self.size

    def percentile(self, percent: float) -> float:
        """Interpolated linearly, as `np.percentile` does."""
        position = (self.size - 1) * (percent / 100)
        below = int(position)
        places = self._ends.searchsorted((below, min(below + 1, self.size - 1)), side="right")
        low, high = self.values.take(places).tolist()
        return float(low + (high - low) * (position - below))

    def share_within(self, length: float) -> float:
        n_values = int(self.values.searchsorted(length, side="right"))
        return int(self._ends[n_values - 1]) / self.size if n_values else 0.0
