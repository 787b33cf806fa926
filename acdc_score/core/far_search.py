"""Exact distances from any voxels to the nearest voxel of a target, by a k-d tree or a row sweep."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pykdtree.kdtree import KDTree

from acdc_score.core.offsets import coordinates_of, lengths_of, squared_length
from acdc_score.model.volumes import Floats, Indices, LabelMap

# The row sweep beats the k-d tree for many starts round a compact target, as in a noisy prediction.
_LEAST_SWEPT_STARTS = 600
_MOST_SWEPT_ROWS = 2000
_MOST_SWEPT_WIDTH = 8192  # keeps its gaps within int16
_SWEEP_BLOCK = 150_000  # fits a core's cache
_LEAST_HALVED_ROWS = 5


@dataclass(frozen=True)
class Target:
    """The labelled voxels of a map. What one search builds is kept for the next."""

    labels: LabelMap
    spacing: tuple[float, ...]

    def distances_from(self, starts: Indices) -> Floats:
        """`starts` is [axis, voxel], on the map's grid."""
        starts = starts - np.array(self.labels.corner)[:, None]
        n_starts = starts.shape[1]
        if (
            len(self.spacing) == 3
            and self.spacing[0] == self.spacing[1]
            and n_starts >= _LEAST_SWEPT_STARTS
            and self.labels.codes[0].size <= min(_MOST_SWEPT_ROWS, n_starts)
            and max(self.labels.grid.shape) <= _MOST_SWEPT_WIDTH
        ):
            return self._sweep_rows(*starts)
        nearest = self._tree.query(self._positions(starts))[1]
        return lengths_of(self._voxels.take(nearest, axis=1) - starts, self.spacing)

    @cached_property
    def _voxels(self) -> Indices:
        codes = self.labels.codes
        return coordinates_of(np.flatnonzero(codes.ravel(order="F") != 0), codes.shape)

    @cached_property
    def _tree(self) -> Any:
        return KDTree(self._positions(self._voxels), leafsize=64)

    def _positions(self, voxels: Indices) -> Floats:
        return np.ascontiguousarray((voxels * np.array(self.spacing)[:, None]).T)

    def _sweep_rows(self, x: Indices, y: Indices, z: Indices) -> Floats:
        """A distance transform, one axis at a time, evaluated only where it is asked for."""
        xs, ys = np.arange(x.min(), x.max() + 1), np.arange(y.min(), y.max() + 1)
        columns, column_of = _distinct((y - ys[0]) * xs.size + (x - xs[0]), xs.size * ys.size)
        column_y, column_x = np.divmod(columns, xs.size)
        along_x, along_y = self._squared_gaps_to_rows(xs, ys)

        _, height, depth = self.labels.codes.shape
        in_plane = np.empty((depth, columns.size), along_x.dtype)
        block = max(1, _SWEEP_BLOCK // (height * depth))
        for first in range(0, columns.size, block):
            part = slice(first, first + block)
            squared = along_x.take(column_x[part], axis=0)
            squared += along_y.take(column_y[part], axis=0)
            in_plane[:, part] = _least_per_slice(squared, depth)

        least = np.full(x.size, np.inf)
        for level in np.flatnonzero(self._filled_rows.reshape(height, depth).any(axis=0)):
            parts = (in_plane[level].take(column_of), self.spacing[0]), ((z - level) ** 2, self.spacing[2])
            np.minimum(least, squared_length(parts), out=least)
        return np.asarray(np.sqrt(least))

    def _squared_gaps_to_rows(self, xs: Indices, ys: Indices) -> tuple[NDArray[Any], NDArray[Any]]:
        """[x, row] and [y, row], which add up to the squared gap to the nearest voxel in each row (y, z).

        They have the narrowest type that holds that sum. An empty row gives the type's largest value.
        """
        width, height, depth = self.labels.codes.shape
        inside = xs.clip(0, width - 1)
        gaps_x = self._gaps_in_rows[inside] + np.abs(xs - inside).astype(np.int16)[:, None]
        gaps_x *= self._filled_rows
        gaps_y = np.abs(ys[:, None] - np.arange(height))
        kind = np.min_scalar_type(int(gaps_x.max()) ** 2 + int(gaps_y.max()) ** 2)
        along_x = gaps_x.astype(kind) ** 2
        along_x[:, ~self._filled_rows] = np.iinfo(kind).max
        return along_x, np.repeat(gaps_y.astype(kind) ** 2, depth, axis=1) * self._filled_rows

    @cached_property
    def _gaps_in_rows(self) -> NDArray[np.int16]:
        """[x, row]: how far along its row the nearest voxel lies."""
        width = len(self.labels.codes)
        rows = self.labels.codes.reshape(width, -1) != 0
        beyond = np.int16(2 * _MOST_SWEPT_WIDTH)
        own = np.arange(width, dtype=np.int16)[:, None]
        before = np.maximum.accumulate(np.where(rows, own, -beyond))
        after = np.minimum.accumulate(np.where(rows, own, beyond)[::-1])[::-1]
        return np.asarray(np.minimum(own - before, after - own))

    @cached_property
    def _filled_rows(self) -> NDArray[np.bool_]:
        return np.asarray(self._gaps_in_rows.min(axis=0) == 0)


def _distinct(keys: Indices, end: int) -> tuple[Indices, Indices]:
    """What `np.unique` gives with `return_inverse`, without its sort, for keys from 0 to below `end`."""
    occurs = np.zeros(end, np.bool_)
    occurs[keys] = True
    distinct = np.flatnonzero(occurs)
    places = np.empty(end, np.intp)
    places[distinct] = np.arange(distinct.size)
    return distinct, places[keys]


def _least_per_slice(squared: NDArray[Any], depth: int) -> NDArray[Any]:
    """From [column, row (y, z)] to [z, column]. It halves y first: NumPy reduces a short axis slowly."""
    while (height := squared.shape[1] // depth) >= _LEAST_HALVED_ROWS:
        half = height // 2 * depth
        squared = np.minimum(squared[:, :-half], squared[:, half:])
    return np.asarray(squared.T.copy().reshape(height, depth, -1).min(axis=0))
