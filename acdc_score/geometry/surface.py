"""A structure's surface: its voxels that have a neighbour outside it or outside the image.

Any number of dimensions works.
"""

import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from acdc_score.compiled import loops
from acdc_score.model.volumes import Grid, Indices, LabelMap, holding

_WORD_BITS = 64


@dataclass(frozen=True)
class Surface:
    """One bit per voxel of a box, the first axis fastest, between two blank words."""

    words: NDArray[np.uint64]
    n_voxels: int
    axes: tuple[int, ...]  # of the grid, in the order that the corner, the shape and the bits have
    corner: tuple[int, ...]
    shape: tuple[int, ...]

    @cached_property
    def box_in_3d(self) -> Indices:
        n_lacking = 3 - len(self.shape)
        return np.array([*self.corner, *(0,) * n_lacking, *self.shape, *(1,) * n_lacking], np.int64)

    def as_map(self) -> LabelMap:
        """As code 1, uncropped and with its own order of axes."""
        flat = np.unpackbits(self.words[1:].view(np.uint8), count=math.prod(self.shape), bitorder="little")
        return LabelMap(Grid(self.shape, (), ()), self.corner, flat.reshape(self.shape, order="F"))


def surfaces_of(
    label_map: LabelMap, structures: Iterable[Sequence[int]], connectivity: int = 1
) -> list[Surface]:
    """Each structure is given by its codes."""
    axes = _tied_axes_first(label_map.grid.spacing_mm)
    codes, corner = label_map.codes.transpose(axes), tuple(label_map.corner[axis] - 1 for axis in axes)
    padded = np.zeros([size + 2 for size in codes.shape], np.uint8, order="F")
    padded[(slice(1, -1),) * codes.ndim] = codes
    strides = list(itertools.accumulate((1, *padded.shape[:-1]), operator.mul))
    steps, surfaces = _neighbours(codes.ndim, connectivity) @ strides, []
    inside = np.zeros(padded.size // _WORD_BITS + 3, np.uint64)
    for own in structures:
        packed = np.packbits(holding(padded.T, own), bitorder="little")
        inside[1:].view(np.uint8)[: packed.size] = packed
        words = np.empty_like(inside)
        n_voxels = loops().keep_surface(inside, inside.size, steps, steps.size, words)
        surfaces.append(Surface(words, n_voxels, axes, corner, padded.shape))
    return surfaces


@lru_cache
def _tied_axes_first(spacing: tuple[float, ...]) -> tuple[int, ...]:
    """The searches sum the gaps along the first axes as whole numbers, for as long as their steps are equal."""
    commonest = max(spacing, key=spacing.count)
    return tuple(sorted(range(len(spacing)), key=lambda axis: spacing[axis] != commonest))


@lru_cache
def _neighbours(ndim: int, connectivity: int) -> NDArray[np.int64]:
    """[neighbour, axis]"""
    moves = itertools.product((-1, 0, 1), repeat=ndim)
    return np.array([move for move in moves if 0 < sum(map(abs, move)) <= connectivity], np.int64)
