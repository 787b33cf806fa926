"""Along which axis of its grid a chamber is cut into short-axis slices."""

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.geometry.grids import LabelMap

_THICK_SLICE_MM = 5  # which only a stack that was planned on the heart has
# Of the cavity in a short-axis stack: its cuts' length over their width, and their centres' drift per mm.
_MOST_ASPECT, _MOST_DRIFT = 1.35, 0.6


def axis_across_slices(cavity: LabelMap) -> int | None:
    """None where the chamber lies askew, as in an axial CT. Without a voxel size it is the shortest axis."""
    grid = cavity.grid
    if grid.flat_axes or not grid.has_spacing:
        return 2 - int(np.argmin(grid.shape[::-1]))
    steps_mm = np.array(grid.spacing_mm)
    coarsest = 2 - int(np.argmax(steps_mm[::-1]))
    if steps_mm[coarsest] >= _THICK_SLICE_MM or not cavity.codes.size:
        return coarsest
    # A voxel has a spread of its own, which matters where there are few.
    spread = np.cov((np.argwhere(cavity.codes) * steps_mm).T, bias=True) + np.diag(steps_mm**2 / 12)
    has_slices = steps_mm[coarsest] > 1.5 * np.median(steps_mm)
    aspects = {axis: _aspect_of_cuts(spread, axis) for axis in ([coarsest] if has_slices else (2, 1, 0))}
    roundest = min(aspects, key=lambda axis: round(aspects[axis], 1))
    return roundest if aspects[roundest] <= _MOST_ASPECT else None


def _aspect_of_cuts(spread: Floats, axis: int) -> float:
    """How far from round the cuts across an axis are. It is infinite if their centres drift."""
    others = [other for other in range(3) if other != axis]
    drift = spread[others, axis] / spread[axis, axis]
    narrow, wide = np.linalg.eigvalsh(spread[np.ix_(others, others)] - np.outer(drift, spread[others, axis]))
    return float(np.sqrt(wide / narrow)) if np.hypot(*drift) <= _MOST_DRIFT else np.inf
