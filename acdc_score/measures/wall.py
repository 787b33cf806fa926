"""The thickness of the LV's wall in short-axis slices, and its means in the AHA's 16 segments.

The segments are those of Cerqueira et al. 2002 (doi:10.1161/hc0402.102975).
"""

import math
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.geometry.axes import axes_across_slices
from acdc_score.geometry.contours import MARGIN, filled, outline_of, smoothed
from acdc_score.geometry.grids import LabelMap, box_round, holding
from acdc_score.geometry.kd_tree import distances_to_nearest
from acdc_score.geometry.overlap import areas_of

N_SEGMENTS = 16
_LEAST_PIXELS = 10  # of both the cavity and the myocardium, in a slice that counts
_LEAST_SUPERIOR = 0.3  # of a unit vector; with less, a header does not tell which wall is the upper one
_APART_MM = 1e4  # between slices, so that no search leaves its own
# The segments from the septum towards the anterior wall, in the basal, the middle and the apical third.
_SECTORS = ((2, 1, 6, 5, 4, 3), (8, 7, 12, 11, 10, 9), (14, 13, 16, 15))
_MIRRORED = (4, 3, 2, 1, 6, 5, 10, 9, 8, 7, 12, 11, 15, 14, 13, 16)


class Thickness(NamedTuple):
    mean_mm: float = math.nan
    max_mm: float = math.nan
    # As if the anterior wall were the septum turned from the first axis towards the second.
    turned_mm: tuple[float, ...] = ()
    turn: int = 0  # by the header: 1 if that is so, -1 if it is the other way, 0 if it does not tell
    acdc_turn: int = 1  # the same if its array once lay as ACDC's do, by the flips that its header records

    def segments_mm(self, is_acdc: bool) -> tuple[float, ...]:
        """From segment 1 on. Empty without a septum, or if nothing tells which wall is the anterior one."""
        turn = self.turn or is_acdc * self.acdc_turn
        if not (turn and self.turned_mm):
            return ()
        return self.turned_mm if turn > 0 else tuple(self.turned_mm[number - 1] for number in _MIRRORED)


def thickness_of(
    label_map: LabelMap, lv: tuple[int, ...], myocardium: tuple[int, ...], rv: tuple[int, ...]
) -> Thickness:
    """From each point of the endocardium to the nearest of the epicardium.

    The structures are given by code.
    """
    grid = label_map.grid
    across = next(iter(axes_across_slices(label_map, lv)), None)
    if across is None or not (label_map.codes.size and grid.has_spacing):
        return Thickness()
    first, second = (axis for axis in range(3) if axis != across)
    margins = tuple(0 if axis == across else MARGIN for axis in range(3))
    codes = label_map.within(box_round(label_map, label_map, margins)).transpose(across, second, first)
    pixel_mm = np.array([grid.spacing_mm[second], grid.spacing_mm[first]])
    cavity, muscle = holding(codes, lv), holding(codes, myocardium)
    sizes = areas_of(cavity), areas_of(muscle & ~cavity)
    if not (counted := np.flatnonzero(np.minimum(*sizes) >= _LEAST_PIXELS)).size:
        return Thickness()
    points_mm, slices, thickness_mm = _along_endocardium(cavity[counted], muscle[counted], pixel_mm)
    if not slices.size:
        return Thickness()
    whole = Thickness(float(thickness_mm.mean()), float(thickness_mm.max()))
    centres_mm = np.array([np.argwhere(plane).mean(axis=0) for plane in cavity[counted]]) * pixel_mm
    septum = _septum(holding(codes[counted], rv), muscle[counted], centres_mm, pixel_mm)
    if septum is None or counted.size < len(_SECTORS):
        return whole
    thirds = _thirds(areas_of(codes[counted]))
    turns = (np.arctan2(*(points_mm - centres_mm[slices]).T) - septum) / math.tau
    anterior = -math.sin(septum) * grid.directions[:, first] + math.cos(septum) * grid.directions[:, second]
    return whole._replace(
        turned_mm=_by_segment(thickness_mm, thirds[slices], turns),
        turn=int(np.sign(anterior[2])) if abs(anterior[2]) > _LEAST_SUPERIOR else 0,
        acdc_turn=round(np.nan_to_num(np.cross(*grid.directions.T[[first, second]])[2], nan=1)),
    )


def _along_endocardium(cavity: Mask, muscle: Mask, pixel_mm: Floats) -> tuple[Floats, Indices, Floats]:
    """Its points, their slices and the thickness at each. The masks are [slice, row, column]."""
    _, height, width = cavity.shape
    inner = filled(cavity.reshape(-1, width))
    outer = filled(inner | muscle.reshape(-1, width))

    def placed(points: Floats) -> Floats:
        slices, rows = np.divmod(points[:, 0], height)
        return np.column_stack([rows * pixel_mm[0], points[:, 1] * pixel_mm[1], slices * _APART_MM])

    endocardium, epicardium = (outline_of(smoothed(mask)) for mask in (inner, outer))
    points_mm = placed(endocardium.points)
    if not (points_mm.size and epicardium.points.size):
        return np.zeros((0, 2)), np.zeros(0, np.intp), np.zeros(0)
    thickness_mm = distances_to_nearest(points_mm, placed(epicardium.points))
    # Where the ring is open there is no wall, and beside the gap the nearest edge is the wall's cut end.
    is_kept = thickness_mm < _APART_MM
    if (is_open := ~outer.ravel()[endocardium.outer]).any():
        is_kept &= distances_to_nearest(points_mm, points_mm[is_open]) > thickness_mm + 1.5 * pixel_mm.max()
    slices = np.rint(points_mm[is_kept, 2] / _APART_MM).astype(np.intp)
    return points_mm[is_kept, :2], slices, thickness_mm[is_kept]


def _septum(rv: Mask, muscle: Mask, centres_mm: Floats, pixel_mm: Floats) -> float | None:
    """Its direction from the LV's centre, in the middlemost slice in which the RV meets the muscle."""
    beside = np.logical_or.reduce([np.roll(rv, step, axis) for axis in (1, 2) for step in (-2, -1, 1, 2)])
    for facing in (beside & muscle, rv):
        if (slices := np.flatnonzero(facing.any(axis=(1, 2)))).size:
            middle = slices[np.abs(slices - (len(rv) - 1) / 2).argmin()]
            offsets_mm = np.argwhere(facing[middle]) * pixel_mm - centres_mm[middle]
            return float(np.angle(np.exp(1j * np.arctan2(*offsets_mm.T)).sum()))
    return None


def _thirds(sizes: Indices) -> Indices:
    """Of each slice, from 0 at the base, which is the end where the heart is larger."""
    thirds, half = (3 * (2 * np.arange(len(sizes)) + 1)) // (2 * len(sizes)), len(sizes) // 2
    return thirds[::-1] if sizes[-half:].sum() > sizes[:half].sum() else thirds


def _by_segment(thickness_mm: Floats, thirds: Indices, turns: Floats) -> tuple[float, ...]:
    """The septum's middle divides two segments, but at the apex it is the middle of one."""
    numbers = np.zeros(len(turns), np.intp)
    for third, sectors in enumerate(_SECTORS):
        places = turns[thirds == third] * len(sectors) + (0.5 if len(sectors) == 4 else 0)
        numbers[thirds == third] = np.take(sectors, np.floor(places).astype(np.intp), mode="wrap")
    counts, sums_mm = (np.bincount(numbers, weights, N_SEGMENTS + 1)[1:] for weights in (None, thickness_mm))
    return tuple(np.divide(sums_mm, counts, np.full(N_SEGMENTS, np.nan), where=counts > 0).tolist())
