"""Connected pieces, found on runs of voxels along x. A heart has thousands of runs, and far more voxels."""

from collections.abc import Sequence

import numpy as np

from acdc_score.arrays import Indices, Mask
from acdc_score.compiled import loops
from acdc_score.geometry.grids import LabelMap, box_round, cropped_map
from acdc_score.structs import Struct


class Runs(Struct, frozen=True):
    """The stretches of true values in a flattened mask, and the connected pieces that they make."""

    edges: Indices  # each run's start, and then its stop
    pieces: Indices  # each run's piece, as the number of that piece's first run

    @property
    def starts(self) -> Indices:
        return self.edges[::2]

    @property
    def sizes(self) -> Indices:
        """Each piece's number of voxels, at the place of its first run. The other runs have 0."""
        return np.bincount(self.pieces, self.edges[1::2] - self.starts, self.pieces.size).astype(np.intp)

    @property
    def is_first(self) -> Mask:
        return np.asarray(self.pieces == np.arange(self.pieces.size))

    def painted(self, chosen: Mask, size: int) -> Mask:
        """The flat mask of some of the runs."""
        mask = np.zeros(size, np.bool_)
        loops().paint_runs(self.edges, chosen, mask)
        return mask


def runs_of(flat: Mask, row_steps: Sequence[int], touch_diagonally: bool) -> Runs:
    """Finds the runs of a flattened mask, and joins those that touch. The mask needs a uniform margin.

    `row_steps` are the offsets from a row to the later rows that it touches.
    """
    values, steps = flat.view(np.uint8), np.array(row_steps, np.int64)
    n_edges = np.count_nonzero(values[1:] != values[:-1]) + bool(flat[0]) + bool(flat[-1])
    edges, pieces = np.empty(n_edges, np.int64), np.empty(n_edges // 2, np.int64)
    loops().find_edges(values, edges)
    loops().join_runs(edges, steps, touch_diagonally, pieces)
    return Runs(edges, pieces)


def largest_piece(label_map: LabelMap) -> LabelMap:
    """Keeps the largest 26-connected piece of all labelled voxels together.

    Of several that are as large, it keeps the one that starts at the least x, y, z.
    """
    if label_map.codes.size == 0:
        return label_map
    padded = label_map.within(box_round(label_map, label_map, (1, 1, 1)))
    row, plane = padded.strides[1:]
    flat = padded.ravel(order="F")
    runs = runs_of(flat != 0, (row, plane, plane - row, plane + row), touch_diagonally=True)
    if not runs.pieces.any():
        return label_map
    sizes = runs.sizes
    rivals = np.flatnonzero(sizes[runs.pieces] == sizes.max())
    firsts = np.ravel_multi_index(np.unravel_index(runs.starts[rivals], padded.shape, "F"), padded.shape)
    flat[runs.painted(runs.pieces != runs.pieces[rivals[firsts.argmin()]], flat.size)] = 0
    return cropped_map(padded, label_map.grid, tuple(low - 1 for low in label_map.corner))
