"""Metrics that follow from voxel counts. Where a ratio is 0/0, two empty masks score 1 and one scores 0."""

from typing import NamedTuple

import numpy as np

from acdc_score.model.volumes import LabelMap


class Overlap(NamedTuple):
    """Voxel counts of one structure."""

    predicted: float
    reference: float
    shared: float

    def _share_of(self, voxels: float) -> float:
        if voxels:
            return self.shared / voxels
        return float(self.predicted == self.reference == 0)

    @property
    def dice(self) -> float:
        return self._share_of((self.predicted + self.reference) / 2)

    @property
    def jaccard(self) -> float:
        return self._share_of(self.predicted + self.reference - self.shared)

    @property
    def sensitivity(self) -> float:
        return self._share_of(self.reference)

    @property
    def precision(self) -> float:
        return self._share_of(self.predicted)

    def specificity(self, grid_voxels: int) -> float:
        negatives = grid_voxels - self.reference
        return (negatives - self.predicted + self.shared) / negatives if negatives else 0.0


def shared_counts(prediction: LabelMap, reference: LabelMap, n_codes: int) -> list[int]:
    """For each code from 1, the voxels that hold it in both maps."""
    if not prediction.codes.size:
        return [0] * n_codes
    agreed = prediction.within(reference.box)
    agreed *= (agreed == reference.codes).view(np.uint8)
    return [int(np.count_nonzero(agreed == code)) for code in range(1, n_codes + 1)]
