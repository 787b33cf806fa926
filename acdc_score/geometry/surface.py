"""A structure's surface: its voxels that have a neighbour outside it or outside the image.

Any number of dimensions works.
"""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from acdc_score.compiled import loops
from acdc_score.geometry.grids import Grid, LabelMap
from acdc_score.structs import Struct

_WORD_BITS = 64


class Surface(Struct, frozen=True):
    """One bit per voxel of a box, the first axis fastest, between two blank words."""

    words: NDArray[np.uint64]
    n_voxels: int
    axes: tuple[int, ...]  # of the grid, in the order that the corner, the shape and the bits have
    corner: tuple[int, ...]
    shape: tuple[int, ...]
    box_in_3d: NDArray[np.int64]  # the corner and the shape, for search.c

    def as_map(self) -> LabelMap:
        """The surface's voxels as code 1, uncropped and in the surface's own order of axes."""
        flat = np.unpackbits(self.words[1:].view(np.uint8), count=math.prod(self.shape), bitorder="little")
        return LabelMap(Grid(self.shape, (), ()), self.corner, flat.reshape(self.shape, order="F"))


def surfaces_of(
    label_map: LabelMap, structures: Iterable[Sequence[int]], connectivity: int = 1
) -> list[Surface]:
    """The surface of each structure, which is given by its codes.

    `connectivity` says along how many axes a neighbour may differ: with 1, neighbours share a face.
    """
    axes = _tied_axes_first(label_map.grid.spacing_mm)
    codes, corner = label_map.codes.transpose(axes), tuple(label_map.corner[axis] - 1 for axis in axes)
    shape = tuple(size + 2 for size in codes.shape)
    n_padded, steps = math.prod(shape), _steps_to_neighbours(shape[:-1], connectivity)
    inside, surfaces = np.empty(n_padded // _WORD_BITS + 3, np.uint64), []
    voxels = np.zeros(_WORD_BITS * inside.size, np.uint8)
    voxels[_WORD_BITS : _WORD_BITS + n_padded].reshape(shape, order="F")[(slice(1, -1),) * codes.ndim] = codes
    box_in_3d = np.array([*(*corner, 0, 0)[:3], *(*shape, 1, 1)[:3]], np.int64)
    for structure in structures:
        held, words = np.array(structure, np.uint8), np.empty(inside.size, np.uint64)
        n_voxels = loops().find_surface(voxels, held, steps, inside, words)
        surfaces.append(Surface(words, n_voxels, axes, corner, shape, box_in_3d))
    return surfaces


def _steps_to_neighbours(sizes: tuple[int, ...], connectivity: int) -> NDArray[np.int64]:
    """The offsets from a voxel to its neighbours, in a flattened array whose first axes have these sizes."""
    strides = np.array(list(itertools.accumulate((1, *sizes), operator.mul)), np.int64)
    return _neighbours(strides.size, connectivity) @ strides


@lru_cache
def _tied_axes_first(spacing: tuple[float, ...]) -> tuple[int, ...]:
    """An order of the axes that starts with those of the commonest voxel size.

    Along leading axes of one size, squared gaps are summed as integers, without rounding.
    """
    commonest = max(spacing, key=spacing.count)
    return tuple(sorted(range(len(spacing)), key=lambda axis: spacing[axis] != commonest))


@lru_cache
def _neighbours(ndim: int, connectivity: int) -> NDArray[np.int64]:
    """The moves from a voxel to its neighbours, as [neighbour, axis]."""
    moves = itertools.product((-1, 0, 1), repeat=ndim)
    return np.array([move for move in moves if 0 < sum(map(abs, move)) <= connectivity], np.int64)
