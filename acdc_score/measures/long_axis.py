"""Volumes from long-axis images: the LV's by Simpson's discs, and the atria's by area and length.

Both are defined in Lang et al. 2015 (doi:10.1016/j.echo.2014.10.003).
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats, Mask
from acdc_score.geometry.contours import MARGIN, filled, outline_of, smoothed, values_at
from acdc_score.geometry.grids import LabelMap, box_round
from acdc_score.geometry.pieces import largest_piece

N_DISCS = 20
_LEAST_PIXELS = 10
_SAMPLES_PER_CHORD = 600
_ANGLES = np.radians(np.arange(0, 360, 2))
_NORMALS = np.c_[np.cos(_ANGLES), np.sin(_ANGLES)]
_LEAST_STRAIGHT = 0.55  # of a chamber's width, along its base. A ruler touches about a third of an ellipse's
_MOST_ROUND = 1.05  # length over width, up to which any axis gives the same length


class Discs(NamedTuple):
    """An LV in one view. Lengths are in mm, or in pixels if there is no voxel size."""

    length: float
    diameters: tuple[float, ...]  # from the base to the apex
    has_spacing: bool


class Atrium(NamedTuple):
    """In one view."""

    area_mm2: float
    length_mm: float


class _Chamber:
    """The largest piece of a structure in an image. Points are in mm, along the image's two axes."""

    def __init__(self, part: LabelMap) -> None:
        piece, grid = largest_piece(part), part.grid
        piece = piece.without_flat_axes()
        self.pixel = np.array(grid.measured.spacing_mm if grid.has_spacing else (1.0, 1.0))
        self.mask = filled(np.ascontiguousarray(piece.within(box_round(piece, piece, (MARGIN, MARGIN)))) != 0)
        self.corner = (np.array(piece.corner) - MARGIN) * self.pixel
        self.area = float(np.count_nonzero(self.mask) * self.pixel.prod())
        self._image = smoothed(self.mask)
        self.outline = outline_of(self._image).points * self.pixel + self.corner

    @classmethod
    def of(cls, part: LabelMap) -> "_Chamber | None":
        if len(part.grid.flat_axes) != 1 or np.count_nonzero(part.codes) < _LEAST_PIXELS:
            return None
        return chamber if len((chamber := cls(part)).outline) >= _LEAST_PIXELS else None

    @property
    def pixels(self) -> Floats:
        return np.asarray(np.argwhere(self.mask) * self.pixel + self.corner)

    def chords(self, through: Floats, direction: Floats) -> Floats:
        """How much of each line lies inside. The lines are parallel, and each goes through one point."""
        reach = float(np.hypot(*(np.array(self.mask.shape) * self.pixel)))
        steps, step = np.linspace(-reach, reach, 2 * _SAMPLES_PER_CHORD, retstep=True)
        points = through[:, None] + steps[:, None] * direction
        return np.asarray(
            (values_at(self._image, (points - self.corner) / self.pixel) > 0.5).sum(axis=1) * step
        )


def _turned(direction: Floats) -> Floats:
    return np.array([-direction[1], direction[0]])


def _unit(vector: Floats) -> Floats:
    return vector / (float(np.hypot(*vector)) or 1.0)


class _Rulers(NamedTuple):
    """A ruler held against a chamber from each of the `_NORMALS`.

    The first three are per point of its outline.
    """

    heights: Floats
    depths: Floats  # behind the ruler
    touches: Mask
    lows: Floats  # the ends of the stretch that it touches
    highs: Floats
    widths: Floats  # of the chamber, along the ruler

    @classmethod
    def against(cls, chamber: _Chamber) -> "_Rulers":
        heights, offsets = _NORMALS @ chamber.outline.T, _NORMALS @ _turned(chamber.outline.T)
        depths = heights.max(axis=1, keepdims=True) - heights
        touches = depths <= max(chamber.pixel.max(), 0.03 * math.sqrt(chamber.area))
        lows = np.where(touches, offsets, np.inf).min(axis=1)
        highs = np.where(touches, offsets, -np.inf).max(axis=1)
        return cls(heights, depths, touches, lows, highs, np.ptp(offsets, axis=1))


def _axis_from_shape(atrium: _Chamber) -> Floats | None:
    """Across its one straight side, which is the valve.

    None if it has none, since an atrium may be wide or long.
    """
    rulers = _Rulers.against(atrium)
    shares = (rulers.highs - rulers.lows) / rulers.widths
    base: Floats = _NORMALS[shares.argmax()]
    rivals = shares[np.abs(_NORMALS @ base) < math.sqrt(0.5)]
    is_round = rulers.widths.max() <= _MOST_ROUND * rulers.widths.min()
    return base if is_round or shares.max() >= max(_LEAST_STRAIGHT, 1.25 * rivals.max()) else None


def _long_axis(lv: _Chamber) -> tuple[Floats, Floats]:
    """The middle of the base, and the apex.

    The base is the side that is cut off: a ruler held against it touches most of the chamber's width. The
    septum can be nearly as straight, so a side counts for more the deeper the chamber lies behind it.
    """
    heights, depths, touches, lows, highs, widths = _Rulers.against(lv)
    best = ((highs - lows) / widths * np.sqrt(depths.max(axis=1) / widths)).argmax()
    normal = _NORMALS[best]
    base = normal * np.median(heights[best, touches[best]]) - _turned(normal) * (lows[best] + highs[best]) / 2
    far = lv.outline[depths[best] >= 0.9 * depths[best].max()]
    # The mean of the farthest points, as any one of them wanders with the pixels' steps.
    distances = np.hypot(*(far - base).T)
    tip = far[distances >= distances.max() - lv.pixel.max() / 2].mean(axis=0)
    return base, base + _unit(tip - base) * distances.max()


def discs_of(lv: LabelMap) -> Discs | None:
    """None if there is next to no LV."""
    if (chamber := _Chamber.of(lv)) is None:
        return None
    base, apex = _long_axis(chamber)
    middles = base + ((np.arange(N_DISCS) + 0.5) / N_DISCS)[:, None] * (apex - base)
    diameters = chamber.chords(middles, _turned(_unit(apex - base)))
    return Discs(float(np.hypot(*(apex - base))), tuple(diameters.tolist()), lv.grid.has_spacing)


def simpson_ml(views: Sequence[Discs]) -> float:
    """Of one phase, from two views or from one. The length is the longer of theirs."""
    sections = float(np.dot(views[0].diameters, views[-1].diameters))
    return math.pi / 4 * sections * max(view.length for view in views) / N_DISCS / 1000


def direction_of_heart(lv: LabelMap) -> Floats | None:
    """Of the LV's long axis, in its image."""
    chamber = _Chamber.of(lv)
    return _unit(np.subtract(*_long_axis(chamber))) if chamber else None


def atrium_of(part: LabelMap, direction: Floats | None) -> Atrium | None:
    """Its length runs from edge to edge, through the centres of its first and last third along `direction`.

    Without a direction its shape must give one.
    """
    if (chamber := _Chamber.of(part)) is None or not part.grid.has_spacing:
        return None
    if (direction := _axis_from_shape(chamber) if direction is None else direction) is None:
        return None
    pixels = chamber.pixels
    along = pixels @ direction
    low, high = np.quantile(along, (1 / 3, 2 / 3))
    first, last = pixels[along <= low].mean(axis=0), pixels[along >= high].mean(axis=0)
    length_mm = float(chamber.chords(first[None], _unit(last - first))[0])
    return Atrium(chamber.area, length_mm) if length_mm else None


def area_length_ml(views: Sequence[Atrium]) -> float:
    """From two views or from one. The length is the mean of theirs."""
    areas_mm4 = views[0].area_mm2 * views[-1].area_mm2
    return 8 * areas_mm4 / (3 * math.pi * fmean(view.length_mm for view in views)) / 1000
