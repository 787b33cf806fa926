"""Along which axis of its grid a chamber is cut into short-axis slices."""

from collections.abc import Sequence

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.geometry.grids import LabelMap, structure_of

_THICK_SLICE_MM = 5  # which only a stack that was planned on the heart has
# Of the cavity in a short-axis stack: its cuts' length over their width, and their centres' drift per mm.
_MOST_ASPECT, _MOST_DRIFT = 1.35, 0.6


def shortest_axis(sizes: Sequence[float]) -> int:
    """Of three. A tie goes to the later axis, where files mostly have their slices."""
    return min((2, 1, 0), key=sizes.__getitem__)


def axes_across_slices(labels: LabelMap, cavity_codes: Sequence[int]) -> list[int]:
    """The likeliest comes first. There is none where the chamber lies askew, as in an axial CT.

    Without a voxel size it is the shortest axis.
    """
    grid = labels.grid
    if grid.flat_axes or not grid.has_spacing:
        return [shortest_axis(grid.shape)]
    steps_mm = np.array(grid.spacing_mm)
    thicknesses = (steps_mm / min(grid.spacing_mm)).round(1).tolist()
    axes = sorted((2, 1, 0), key=lambda axis: -thicknesses[axis])
    if steps_mm[axes[0]] >= _THICK_SLICE_MM or not (cavity := structure_of(labels, *cavity_codes)).codes.size:
        return axes[:1]
    # A voxel has a spread of its own, which matters where there are few.
    spread = np.cov((np.argwhere(cavity.codes) * steps_mm).T, bias=True) + np.diag(steps_mm**2 / 12)
    has_slices = steps_mm[axes[0]] > 1.5 * steps_mm[axes[1]]
    return [axis for axis in axes[: 1 if has_slices else 3] if _aspect_of_cuts(spread, axis) <= _MOST_ASPECT]


def _aspect_of_cuts(spread: Floats, axis: int) -> float:
    """How far from round the cuts across an axis are. It is infinite if their centres drift."""
    others = [other for other in range(3) if other != axis]
    drift = spread[others, axis] / spread[axis, axis]
    narrow, wide = np.linalg.eigvalsh(spread[np.ix_(others, others)] - np.outer(drift, spread[others, axis]))
    return float(np.sqrt(wide / narrow)) if np.hypot(*drift) <= _MOST_DRIFT else np.inf
