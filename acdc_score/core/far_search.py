"""Exact distances from any voxels to the nearest voxel of a target, by a k-d tree or a row sweep."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from pykdtree.kdtree import KDTree

from acdc_score.core.offsets import coordinates_of, lengths_of
from acdc_score.core.row_sweep import MOST_WIDTH, RowSweep
from acdc_score.model.volumes import Floats, Indices, LabelMap

# The row sweep beats the k-d tree for many starts round a compact target, as in a noisy prediction.
_LEAST_SWEPT_STARTS = 600
_MOST_SWEPT_ROWS = 2000


@dataclass(frozen=True)
class Target:
    """The labelled voxels of a map. What one search builds is kept for the next."""

    labels: LabelMap
    spacing: tuple[float, ...]

    def distances_from(self, starts: Indices) -> Floats:
        """`starts` is [axis, voxel], on the map's grid."""
        if self._suits_sweep(starts.shape[1]):
            return self._sweep.distances_from(*starts)
        nearest = self._tree.query(self._positions(starts))[1]
        return lengths_of(self._voxels.take(nearest, axis=1) - starts, self.spacing)

    def _suits_sweep(self, n_starts: int) -> bool:
        """Earlier searches have no say, so that a run's last digits cannot depend on its batch."""
        return (
            len(self.spacing) == 3
            and self.spacing[0] == self.spacing[1]
            and n_starts >= _LEAST_SWEPT_STARTS
            and self.labels.codes[0].size <= min(_MOST_SWEPT_ROWS, n_starts)
            and max(self.labels.grid.shape) <= MOST_WIDTH
        )

    @cached_property
    def _sweep(self) -> RowSweep:
        return RowSweep(self.labels, self.spacing)

    @cached_property
    def _voxels(self) -> Indices:
        codes = self.labels.codes
        in_box = coordinates_of(np.flatnonzero(codes.ravel(order="F") != 0), codes.shape)
        return np.asarray(in_box + np.array(self.labels.corner)[:, None])

    @cached_property
    def _tree(self) -> Any:
        return KDTree(self._positions(self._voxels), leafsize=64)

    def _positions(self, voxels: Indices) -> Floats:
        return np.ascontiguousarray((voxels * np.array(self.spacing)[:, None]).T)
