"""Percentiles, and 95% bootstrap intervals over patients. One seed gives every run the same draws."""

import math
import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats, Indices

_TAIL = 0.025
_BLOCK_CELLS = 1 << 20
_MOST_BLOCK_RESAMPLES = 1 << 12
_MOST_BYTES_IN_MEMORY = 1 << 25
# Shares of a column's scale, below which a sum is rounding noise.
_NO_SPREAD, _NO_SHIFT = 1e-13, 1e-9


class Interval(NamedTuple):
    """The ends of an interval for each column."""

    low: Floats
    high: Floats


class Bootstrap:
    """Resamples patients, with the draws of `scipy.stats.bootstrap(rng=np.random.default_rng(seed))`."""

    def __init__(self, resamples: int, seed: int) -> None:
        self.resamples = resamples
        self.seed = seed
        self._drawn: dict[tuple[int, int], IO[bytes]] = {}
        self._kept: dict[int, list[Floats]] = {}

    def __getstate__(self) -> dict[str, Any]:
        """Pickles it without the draws, which another process makes again."""
        return vars(self) | {"_drawn": {}, "_kept": {}}

    def weights(self, n_patients: int) -> Iterator[NDArray[np.uint8]]:
        """[resample, patient]: how often each patient was drawn, in blocks that bound the memory."""
        block = max(1, min(_BLOCK_CELLS // n_patients, _MOST_BLOCK_RESAMPLES))
        key = n_patients, os.getpid()  # a fork would share the position in a file
        if key not in self._drawn:
            self._drawn[key] = self._draw(n_patients, block)
        drawn = self._drawn[key]
        for done in range(0, self.resamples, block):
            drawn.seek(done * n_patients)
            yield np.frombuffer(drawn.read(block * n_patients), np.uint8).reshape(-1, n_patients)

    def _draw(self, n_patients: int, block: int) -> IO[bytes]:
        """Draws all resamples once. Reading them back is far cheaper, so those beyond memory go to a file."""
        kept = tempfile.SpooledTemporaryFile(_MOST_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, kept.close)
        generator = np.random.default_rng(self.seed)
        for done in range(0, self.resamples, block):
            size = min(block, self.resamples - done)
            drawn = generator.integers(0, n_patients, (size, n_patients))
            drawn += np.arange(size)[:, None] * n_patients
            kept.write(np.bincount(drawn.ravel(), minlength=drawn.size).astype(np.uint8).tobytes())
        return kept

    def totals(self, per_patient: Floats) -> Floats:
        """[resample, column]: the sum of each column of [patient, column] over the drawn patients."""
        return np.concatenate(list(self._totals_by_block(per_patient)), axis=1).T

    def _totals_by_block(self, per_patient: Floats) -> Iterator[Floats]:
        """The totals as blocks of [column, resample]."""
        # On this grid every partial sum is exact, so no BLAS build or thread count can change a bit.
        bound = np.abs(per_patient).max(axis=0) * len(per_patient)
        unit = np.ldexp(1.0, np.frexp(bound)[1] - 52)
        in_units = np.rint(per_patient / unit).T
        for weights in self._weights_as_floats(len(per_patient)):
            totals = in_units @ weights
            totals *= unit[:, None]
            yield totals

    def _weights_as_floats(self, n_patients: int) -> Iterable[Floats]:
        """The weights as blocks of [patient, resample].

        Those of the last number of patients are kept if they are small, as most tables have the same number.
        """
        blocks = (weights.T.astype(np.float64, "C") for weights in self.weights(n_patients))
        if n_patients * self.resamples > _BLOCK_CELLS:
            return blocks
        if n_patients not in self._kept:
            self._kept = {n_patients: list(blocks)}
        return self._kept[n_patients]

    def mean_interval(self, sums: Floats, counts: Floats | None = None) -> Interval:
        """The studentised (bootstrap-t) interval of each column's mean, within the patients' own range.

        `sums` is [patient, column], and `counts` says how many rows each patient's sum is of. One patient
        gives no interval, and nor does a column with an undefined value.
        """
        counts = np.ones(len(sums)) if counts is None else counts
        is_defined = np.isfinite(sums).all(axis=0) & (len(sums) > 1)
        sums = np.where(is_defined, sums, 0)
        mean = sums.sum(axis=0) / counts.sum()
        residuals = sums - mean * counts[:, None]
        error = np.sqrt((residuals**2).sum(axis=0)) / counts.sum()
        ordered = np.concatenate(list(self._t_values(residuals, counts)), axis=1)
        ordered.sort()
        # No interpolation: t may be infinite.
        outermost = math.floor(_TAIL * (self.resamples - 1))
        patient_means = sums / counts[:, None]
        t_values = np.where(error > 0, ordered[:, [-1 - outermost, outermost]].T, 0)
        ends = np.minimum(np.maximum(mean - t_values * error, patient_means.min(0)), patient_means.max(0))
        return Interval(*np.where(is_defined, ends, np.nan))

    def _t_values(self, residuals: Floats, counts: Floats) -> Iterator[Floats]:
        """Blocks of [column, resample]: how far a resample's mean lies off, in its own standard errors."""
        n_patients, n_columns = residuals.shape
        largest = np.abs(residuals).max(axis=0)[:, None]
        is_balanced = counts.min() == counts.max()
        parts = [residuals, residuals**2]
        if not is_balanced:
            parts += [residuals * counts[:, None], counts[:, None], counts[:, None] ** 2]
        for totals in self._totals_by_block(np.hstack(parts)):
            shift, squares = totals[:n_columns], totals[n_columns : 2 * n_columns]
            if is_balanced:
                spread = squares - shift**2 / n_patients
            else:
                offset = shift / totals[-2]
                spread = squares - 2 * offset * totals[2 * n_columns : -2] + offset**2 * totals[-1]
            is_flat = spread <= _NO_SPREAD * n_patients * largest**2
            spread[is_flat] = 1
            t_values = shift / np.sqrt(spread)
            if is_flat.any():
                is_at_mean = np.abs(shift) <= _NO_SHIFT * n_patients * largest
                t_values[is_flat] = np.where(is_at_mean[is_flat], 0, np.copysign(np.inf, shift[is_flat]))
            yield t_values


class NoBootstrap(Bootstrap):
    """For when only the means are wanted: it draws nothing, and every interval is undefined."""

    def __init__(self) -> None:
        super().__init__(0, 0)

    def mean_interval(self, sums: Floats, counts: Floats | None = None) -> Interval:
        return Interval(*np.full((2, sums.shape[1]), np.nan))


def percentile_interval(resampled: Floats) -> Interval:
    """The middle 95% of each column of [resample, column]."""
    ordered = np.sort(np.ascontiguousarray(resampled.T)).T
    return Interval(*(percentile_of_sorted(ordered, percent) for percent in (2.5, 97.5)))


def percentile_of_sorted(values: Floats, percent: float) -> Floats:
    """A percentile of values that are sorted along the first axis, interpolated as `np.percentile` does."""
    position = (len(values) - 1) * (percent / 100)
    below = int(position)
    low, high = values[below], values[min(below + 1, len(values) - 1)]
    return np.asarray(low + (high - low) * (position - below))


def totals_by(groups: Indices, n_groups: int, values: Floats) -> Floats:
    """The sums of `values` along their first axis, each in its group."""
    totals = np.zeros((n_groups, *values.shape[1:]))
    if groups.size:
        order = np.argsort(groups, kind="stable")
        starts = np.flatnonzero(np.diff(groups[order], prepend=-1))
        totals[groups[order[starts]]] = np.add.reduceat(values[order], starts)
    return totals
