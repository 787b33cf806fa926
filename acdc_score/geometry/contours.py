"""Outlines of 2D masks, finer than their pixels. Images are [row, column], and points are in pixels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.geometry.pieces import runs_of

MARGIN = 3  # of blank pixels, which a mask needs on every side
_Image = NDArray[np.float32]


class Outline(NamedTuple):
    """The points where a smoothed mask crosses one half."""

    points: Floats  # [point, (row, column)]
    inner: Indices  # the pixel on each side of a point, in the flat image
    outer: Indices


def filled(mask: Mask) -> Mask:
    """The mask with its holes filled. The first piece of the background is the outside."""
    rest = runs_of(~mask.ravel(), [mask.shape[1]], touch_diagonally=False)
    return mask | rest.painted(rest.pieces != 0, mask.size).reshape(mask.shape) if rest.pieces.any() else mask


def smoothed(mask: Mask) -> _Image:
    """Smooths a mask by the binomial kernel 1, 4, 6, 4, 1, whose standard deviation is one pixel."""
    flat = mask.astype(np.uint16).ravel()
    for step in (1, 1, mask.shape[1], mask.shape[1]):
        before, flat = flat, 2 * flat
        flat[step:] += before[:-step]
        flat[:-step] += before[step:]
    return (flat * np.float32(1 / 256)).reshape(mask.shape)


def outline_of(image: _Image) -> Outline:
    """Where a smoothed mask crosses one half between two neighbouring pixels, interpolated linearly."""
    flat, width = image.ravel(), image.shape[1]
    is_inside, parts = flat > 0.5, []
    for axis, step in enumerate((width, 1)):
        first = np.flatnonzero(is_inside[:-step] != is_inside[step:])
        points = np.stack(np.divmod(first, width), axis=1).astype(np.float64)
        points[:, axis] += (flat[first] - 0.5) / (flat[first] - flat[first + step])
        parts.append((points, first + step * ~is_inside[first], first + step * is_inside[first]))
    return Outline(*map(np.concatenate, zip(*parts, strict=True)))


def values_at(image: _Image, points: Floats) -> Floats:
    """Interpolates the image bilinearly at [..., (row, column)]. Points beyond it get the edge's value."""
    within = np.clip(points, 0, np.array(image.shape) - 1.000001)
    row, column = np.moveaxis(within.astype(np.intp), -1, 0)
    down, across = np.moveaxis(within % 1, -1, 0)
    upper, lower = (
        image[at, column] * (1 - across) + image[at, column + 1] * across for at in (row, row + 1)
    )
    return np.asarray(upper * (1 - down) + lower * down)
