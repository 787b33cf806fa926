"""Grids that share their voxels' centres, however they are cropped, flipped or transposed."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats
from acdc_score.geometry.grids import Grid
from acdc_score.structs import Struct, replace

NOISE_VOXELS = 0.2  # positions are saved with few digits, and scanners round them


class Placement(Struct, frozen=True):
    """How to lay voxels on a target grid: transpose by `axes`, flip `flips`, and start at `corner`."""

    axes: tuple[int, ...]
    flips: tuple[int, ...]
    corner: tuple[int, ...]

    def turned(self, voxels: NDArray[Any]) -> NDArray[Any]:
        return np.flip(voxels.transpose(self.axes), self.flips)

    def on(self, shape: tuple[int, ...], voxels: NDArray[Any]) -> NDArray[Any]:
        """The voxels on a target of that shape: 0 where they do not reach, and cut off beyond it."""
        turned, canvas = self.turned(voxels), np.zeros(shape, voxels.dtype, order="F")
        lows, highs = np.clip([self.corner, np.add(self.corner, turned.shape)], 0, shape)
        if (highs > lows).all():
            inside = tuple(map(slice, lows - self.corner, highs - self.corner))
            canvas[tuple(map(slice, lows, highs))] = turned[inside]
        return canvas


def indices_of(points_mm: Floats, grid: Grid) -> Floats:
    """The [point, axis] voxel indices of points in space, not rounded. NaN if the grid has no position."""
    with np.errstate(all="ignore"):
        if not (np.isfinite(grid.steps_mm).all() and abs(np.linalg.det(grid.directions)) > 1e-3):
            return np.full(points_mm.shape, np.nan)
        return np.asarray(np.linalg.solve(grid.steps_mm, (points_mm - grid.origin_mm).T).T)


def placement(grid: Grid, target: Grid) -> Placement | None:
    """How a grid lies on a target. None unless its voxels have their centres on the target's lattice.

    They may lie beyond the target's edges.
    """
    if len(grid.shape) != 3:
        return None
    origin, *ends = indices_of(grid.origin_mm + np.vstack([np.zeros(3), grid.steps_mm.T]), target)
    steps, last = (np.array(ends) - origin).T, np.array(grid.shape) - 1
    if not np.isfinite(steps).all():
        return None
    # An axis of length 1 has a direction, and no step to fit.
    rounded = np.rint(np.where(last > 0, steps, steps / np.abs(steps).max(axis=0)))
    misfit = np.abs(origin - np.rint(origin)) + np.abs(steps - rounded) @ last
    is_permutation = (np.abs(rounded).sum(axis=0) == 1).all() and (np.abs(rounded).sum(axis=1) == 1).all()
    if not (is_permutation and misfit.max() <= NOISE_VOXELS and np.abs(origin).max() < 1e9):
        return None
    corner = np.rint(origin) + np.minimum(rounded, 0) @ last
    return Placement(
        tuple(np.abs(rounded).argmax(axis=1).tolist()),
        tuple(np.flatnonzero(rounded.sum(axis=1) < 0).tolist()),
        tuple(corner.astype(int).tolist()),
    )


def grid_at(origin_mm: Floats, steps_mm: Floats, shape: tuple[int, ...]) -> Grid:
    """The grid with that origin, and a column of `steps_mm` for each axis.

    The voxel size is in single precision, as NIfTI-1 holds it, so that every format gives one score.
    """
    spacing_mm = np.linalg.norm(steps_mm, axis=0).astype(np.float32)
    return Grid(shape, tuple(spacing_mm.tolist()), tuple(map(tuple, np.c_[steps_mm, origin_mm].tolist())))


def part_of(grid: Grid, low: Floats, high: Floats) -> Grid:
    """The grid from the voxel `low` to the voxel `high`, both included. They may lie beyond its edges."""
    shape = tuple((high - low + 1).astype(int).tolist())
    moved = grid_at(grid.origin_mm + grid.steps_mm @ low, grid.steps_mm, shape)
    return replace(moved, spacing_mm=grid.spacing_mm)
