"""Each structure's probability in every voxel, and how well those fit the truth."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats, Mask
from acdc_score.core.labels import Labels
from acdc_score.core.volumes import BESIDE, FRACTIONS, PROBABILITIES, Channels

LEAST_PROBABILITY = 1e-7  # so that one voxel cannot make a log-likelihood infinite

N_BINS = 20
# As MONAI has them: a little over 1 in all, and each bin holds its upper end.
_UPPER_ENDS = np.linspace(0, 1 + 2**-23, N_BINS + 1).astype(np.float32)[1:]


class Probabilities(NamedTuple):
    """On the grid of their label map."""

    terms: Sequence[Sequence[NDArray[Any]]]  # per structure, the channels that add up to it

    @classmethod
    def of(cls, channels: Channels | None, labels: Labels) -> "Probabilities | None":
        """None unless they are probabilities, and give one for every structure."""
        if channels is None or channels.kind not in (PROBABILITIES, FRACTIONS, BESIDE):
            return None
        by_values = dict(zip(channels.labels, channels.values, strict=True))
        # A structure has a channel of its own, or else one for each of its label values.
        needed = [
            [values] if values in by_values else [(value,) for value in values] for values in labels.values
        ]
        if not all(key in by_values for keys in needed for key in keys):
            return None
        return cls([[by_values[key] for key in keys] for keys in needed])

    def each(self, change: Callable[[NDArray[Any]], NDArray[Any]]) -> "Probabilities":
        return Probabilities([list(map(change, channels)) for channels in self.terms])

    def at(self, structure: int) -> NDArray[np.float32]:
        first, *others = self.terms[structure]
        return np.asarray(np.clip(sum(others, first.astype(np.float32)), 0, 1), np.float32)

    def expected_dice(self, structure: int, drawn: Mask) -> float:
        """Of what was drawn, were the probabilities true. Those next to 0 are left out: they are too many."""
        shares = self.at(structure)
        whole = np.count_nonzero(drawn) + float(shares[shares > _UPPER_ENDS[0]].sum(dtype=np.float64))
        return min(1.0, 2 * float(shares[drawn].sum(dtype=np.float64)) / whole) if whole else 1.0

    def entropy_bits(self) -> NDArray[np.float32]:
        """Of the structure that is least certain in each voxel."""
        doubt = np.maximum.reduce(
            [np.minimum(shares, 1 - shares) for shares in map(self.at, range(len(self.terms)))]
        )
        doubt = doubt.clip(LEAST_PROBABILITY)
        return np.asarray(-doubt * np.log2(doubt) - (1 - doubt) * np.log2(1 - doubt))


class Calibration(NamedTuple):
    """Of one structure in one case. The first three are per bin."""

    n_voxels: Floats
    expected: Floats  # the sum of their probabilities
    n_true: Floats
    brier: float
    nll: float

    @classmethod
    def of(cls, shares: NDArray[np.float32], is_true: Mask) -> "Calibration":
        """Both are flat."""
        # Nearly all voxels are in the first bin, which is quicker to take as the rest.
        beyond = np.flatnonzero(shares > _UPPER_ENDS[0])
        bins = _UPPER_ENDS.searchsorted(shares[beyond])
        sums = np.array(
            [np.bincount(bins, each, N_BINS) for each in (None, shares[beyond], is_true[beyond])], float
        )
        errors = shares.astype(np.float64)
        sums[:, 0] = (shares.size, errors.sum(), np.count_nonzero(is_true)) - sums.sum(axis=1)
        errors[is_true] = 1 - errors[is_true]
        nll = -np.log1p(-np.minimum(errors, 1 - LEAST_PROBABILITY)).mean()
        return cls(sums[0], sums[1].clip(0), sums[2], float(np.square(errors).mean()), float(nll))

    @property
    def ece(self) -> float:
        return float(np.abs(self.expected - self.n_true).sum() / self.n_voxels.sum())

    @property
    def ace(self) -> float:
        filled = self.n_voxels > 0
        return float((np.abs(self.expected - self.n_true)[filled] / self.n_voxels[filled]).mean())
