"""Grids that share their voxels' centres, however they are cropped, flipped or transposed."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats
from acdc_score.geometry.grids import Grid

NOISE_VOXELS = 0.2  # positions are saved with few digits, and scanners round them


class Placement(NamedTuple):
    """Transpose by `axes` and flip `flips`. The first voxel then lies at `corner` of the target."""

    axes: tuple[int, ...]
    flips: tuple[int, ...]
    corner: tuple[int, ...]

    def turned(self, voxels: NDArray[Any]) -> NDArray[Any]:
        return np.flip(voxels.transpose(self.axes), self.flips)

    def on(self, shape: tuple[int, ...], voxels: NDArray[Any]) -> NDArray[Any]:
        """On a target of that shape, with 0 where they do not reach. What lies beyond it is cut off."""
        turned, canvas = self.turned(voxels), np.zeros(shape, voxels.dtype, order="F")
        lows, highs = np.clip([self.corner, np.add(self.corner, turned.shape)], 0, shape)
        if (highs > lows).all():
            canvas[tuple(map(slice, lows, highs))] = turned[
                tuple(map(slice, lows - self.corner, highs - self.corner))
            ]
        return canvas


def indices_of(points_mm: Floats, grid: Grid) -> Floats:
    """[point, axis], not rounded. NaN if the grid has no position."""
    with np.errstate(all="ignore"):
        if not (np.isfinite(grid.steps_mm).all() and abs(np.linalg.det(grid.directions)) > 1e-3):
            return np.full(points_mm.shape, np.nan)
        return np.asarray(np.linalg.solve(grid.steps_mm, (points_mm - grid.origin_mm).T).T)


def placement(grid: Grid, target: Grid) -> Placement | None:
    """None unless each voxel of the grid has its centre on one of the target's, or of its continuation."""
    if len(grid.shape) != 3:
        return None
    origin, *ends = indices_of(grid.origin_mm + np.vstack([np.zeros(3), grid.steps_mm.T]), target)
    steps, last = (np.array(ends) - origin).T, np.array(grid.shape) - 1
    if not np.isfinite(steps).all():
        return None
    # An axis of length 1 has a direction, and no step to fit.
    whole = np.rint(np.where(last > 0, steps, steps / np.abs(steps).max(axis=0)))
    misfit = np.abs(origin - np.rint(origin)) + np.abs(steps - whole) @ last
    is_permutation = (np.abs(whole).sum(axis=0) == 1).all() and (np.abs(whole).sum(axis=1) == 1).all()
    if not (is_permutation and misfit.max() <= NOISE_VOXELS and np.abs(origin).max() < 1e9):
        return None
    corner = np.rint(origin) + np.minimum(whole, 0) @ last
    return Placement(
        tuple(np.abs(whole).argmax(axis=1).tolist()),
        tuple(np.flatnonzero(whole.sum(axis=1) < 0).tolist()),
        tuple(corner.astype(int).tolist()),
    )


def grid_at(origin_mm: Floats, steps_mm: Floats, shape: tuple[int, ...]) -> Grid:
    """The voxel size is in single precision, as NIfTI-1 holds it, so that every format gives one score."""
    spacing_mm = np.linalg.norm(steps_mm, axis=0).astype(np.float32)
    return Grid(shape, tuple(spacing_mm.tolist()), tuple(map(tuple, np.c_[steps_mm, origin_mm].tolist())))


def part_of(grid: Grid, low: Floats, high: Floats) -> Grid:
    """From one voxel to another, which may lie beyond the grid."""
    moved = grid_at(
        grid.origin_mm + grid.steps_mm @ low, grid.steps_mm, tuple((high - low + 1).astype(int).tolist())
    )
    return replace(moved, spacing_mm=grid.spacing_mm)
