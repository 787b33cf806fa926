"""95% percentile bootstrap over patients. One seed gives every run the same draws."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.percentiles import percentile_of_sorted
from acdc_score.model.volumes import Floats

_BLOCK_CELLS = 1 << 20
_MOST_KEPT_CELLS = 1 << 25


class Bootstrap:
    """Draws as `scipy.stats.bootstrap` does with `rng=np.random.default_rng(seed)`."""

    def __init__(self, resamples: int, seed: int) -> None:
        self.resamples = resamples
        self.seed = seed
        self._kept: dict[int, list[NDArray[np.uint16]]] = {}

    def weights(self, n_patients: int) -> Iterator[NDArray[np.uint16]]:
        """[resample, patient]: how often each patient was drawn, in blocks that bound the memory."""
        if n_patients * self.resamples > _MOST_KEPT_CELLS:
            return self._draw(n_patients)
        if n_patients not in self._kept:
            self._kept[n_patients] = list(self._draw(n_patients))
        return iter(self._kept[n_patients])

    def _draw(self, n_patients: int) -> Iterator[NDArray[np.uint16]]:
        generator = np.random.default_rng(self.seed)
        block = max(1, _BLOCK_CELLS // n_patients)
        for done in range(0, self.resamples, block):
            size = min(block, self.resamples - done)
            drawn = generator.integers(0, n_patients, (size, n_patients))
            drawn += np.arange(size)[:, None] * n_patients
            yield np.bincount(drawn.ravel(), minlength=drawn.size).astype(np.uint16).reshape(drawn.shape)

    def totals(self, per_patient: Floats) -> Floats:
        """[resample, column]: the sum of each column of [patient, column] over the drawn patients."""
        # On this grid every partial sum is exact, so no BLAS build or thread count can change a bit.
        bound = np.abs(per_patient).max(axis=0) * len(per_patient)
        unit = np.ldexp(1.0, np.frexp(bound)[1] - 52)
        in_units = np.rint(per_patient / unit)
        blocks = [weights.astype(np.float64) @ in_units for weights in self.weights(len(per_patient))]
        return np.asarray(np.concatenate(blocks) * unit)

    def means(self, sums: Floats, counts: Floats) -> Floats:
        """[resample, column]: the mean over all rows of the drawn patients."""
        totals = self.totals(np.column_stack([sums, counts]))
        patient_means = sums / counts[:, None]
        return np.clip(totals[:, :-1] / totals[:, -1:], patient_means.min(axis=0), patient_means.max(axis=0))

    def mean_interval(self, sums: Floats, counts: Floats | None = None) -> tuple[Floats, Floats]:
        """Per column. One patient gives no interval."""
        if len(sums) < 2:
            undefined = np.full(sums.shape[1], np.nan)
            return undefined, undefined
        return interval_of(self.means(sums, np.ones(len(sums)) if counts is None else counts))


def interval_of(resampled: Floats) -> tuple[Floats, Floats]:
    """The middle 95% of each column of [resample, column]."""
    ordered = np.sort(np.ascontiguousarray(resampled.T)).T
    return percentile_of_sorted(ordered, 2.5), percentile_of_sorted(ordered, 97.5)
