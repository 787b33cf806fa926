"""Exact distances from any voxels to the nearest voxel of a target, by the cheapest of three searches."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from acdc_score.geometry.kd_tree import KdTree
from acdc_score.geometry.offsets import coordinates_of, lengths_of
from acdc_score.geometry.row_sweep import MOST_WIDTH, RowSweep
from acdc_score.model.volumes import Floats, Indices, LabelMap

# The row sweep beats the k-d tree for many starts round a compact target, as in a noisy prediction.
_LEAST_SWEPT_STARTS = 600
_MOST_SWEPT_ROWS = 2000
# A tree's query slows with the root of the target's size; the transform costs the same for every voxel.
# In the tree's units, the transform costs this much per voxel of the grid, and this much to load.
_TRANSFORM_COST_PER_VOXEL, _TRANSFORM_COST_TO_LOAD = 4, 5e6


@dataclass(frozen=True)
class Target:
    """The labelled voxels of a map. What one search builds is kept for the next."""

    labels: LabelMap
    spacing: tuple[float, ...]

    def search_for(self, n_starts: int) -> Callable[[Indices], Floats]:
        """The search that suits so many starts in all. It takes them as [axis, voxel], on the map's grid."""
        if self._suits_sweep(n_starts):
            return lambda starts: self._sweep.distances_from(*starts)
        nearest_to = self._transform() if self._suits_transform(n_starts) else self._nearest_in_tree
        return lambda starts: lengths_of(nearest_to(starts) - starts, self.spacing)

    def distances_from(self, starts: Indices) -> Floats:
        return self.search_for(starts.shape[1])(starts)

    def _suits_transform(self, n_starts: int) -> bool:
        cost = _TRANSFORM_COST_PER_VOXEL * math.prod(self.labels.grid.shape) + _TRANSFORM_COST_TO_LOAD
        return bool(n_starts * math.sqrt(np.count_nonzero(self.labels.codes)) > cost)

    def _transform(self) -> Callable[[Indices], Indices]:
        """Finds the nearest target of every voxel of the grid. That is too large to keep."""
        from scipy.ndimage import distance_transform_edt

        # SciPy is fastest with the axes in the order in which they lie in memory, and with odd sizes:
        # at 512, the voxels of a column compete for one place in the cache.
        is_free = self.labels.within(tuple(slice(0, size | 1) for size in self.labels.grid.shape)).T == 0
        nearest = distance_transform_edt(
            is_free, self.spacing[::-1], return_distances=False, return_indices=True
        )
        return lambda starts: nearest[(slice(None, None, -1), *starts[::-1])].astype(np.intp)

    def _nearest_in_tree(self, starts: Indices) -> Indices:
        return self._voxels.take(self._tree.query(self._positions(starts))[1], axis=1)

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
    def _tree(self) -> KdTree:
        return KdTree(self._positions(self._voxels), leaf_size=64)

    def _positions(self, voxels: Indices) -> Floats:
        return np.column_stack([along * step for along, step in zip(voxels, self.spacing, strict=True)])
