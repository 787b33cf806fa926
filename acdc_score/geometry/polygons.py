"""Closed contours as masks. Points are (x, y) in pixels, and a pixel's centre is at its index."""

from collections.abc import Sequence

import numpy as np

from acdc_score.arrays import Floats, Indices, Mask

_CENTRE_NOISE = 0.02


def inside(polygons: Sequence[Floats], shape: tuple[int, ...]) -> Mask:
    """The pixels whose centres lie inside an odd number of polygons, so that nested ones make holes.

    A centre on an edge counts on the low side of x and y alone. That keeps the area true where many do.
    """
    starts, ends = _edges([np.round(points, 3) for points in polygons])
    first, last = (
        np.ceil(pick(starts[:, 1], ends[:, 1])).clip(0, shape[1]).astype(np.intp)
        for pick in (np.minimum, np.maximum)
    )
    edge, step = _repeated(last - first)
    rows, start, run = first[edge] + step, starts[edge], (ends - starts)[edge]
    crossings = start[:, 0] + (rows - start[:, 1]) * run[:, 0] / run[:, 1]
    columns = np.ceil(np.round(crossings, 6)).clip(0, shape[0]).astype(np.intp)
    flips = np.zeros((shape[0] + 1, shape[1]), np.uint8)
    np.bitwise_xor.at(flips, (columns, rows), 1)
    return np.bitwise_xor.accumulate(flips[:-1]).view(np.bool_)


def n_crossings(polygons: Sequence[Floats]) -> float:
    """The length of the polygons along x plus that along y, in pixels. It bounds the cost of drawing them."""
    starts, ends = _edges(polygons)
    return float(np.abs(ends - starts).sum())


def are_traced(polygons: Sequence[Floats]) -> bool:
    """Whether they run from centre to centre along rows, columns and diagonals, as masks are traced."""
    starts, ends = _edges(polygons)
    across, down = np.abs(np.rint(ends) - np.rint(starts)).T
    is_on_centres = np.abs(starts - np.rint(starts)).max() <= _CENTRE_NOISE
    return bool(is_on_centres and ((across == 0) | (down == 0) | (across == down)).all())


def inside_or_on(polygons: Sequence[Floats], shape: tuple[int, ...]) -> Mask:
    """The mask from which the polygons were traced: their own pixels belong to it, round a hole too."""
    polygons = [np.rint(points) for points in polygons]
    mask, (starts, ends) = inside(polygons, shape), _edges(polygons)
    edge, step = _repeated(np.abs(ends - starts).max(axis=1).astype(np.intp) + 1)
    pixels = (starts[edge] + np.sign(ends - starts)[edge] * step[:, None]).astype(np.intp)
    mask[tuple(pixels[((pixels >= 0) & (pixels < shape[:2])).all(axis=1)].T)] = True
    return mask


def area(points: Floats) -> float:
    """The area of a polygon in a plane, whose points may have two or three coordinates."""
    centred = np.pad(points - points[0], ((0, 0), (0, 3 - points.shape[1])))
    return float(np.linalg.norm(np.cross(centred, np.roll(centred, -1, axis=0)).sum(axis=0))) / 2


def _edges(polygons: Sequence[Floats]) -> tuple[Floats, Floats]:
    return np.concatenate(polygons), np.concatenate([np.roll(points, -1, axis=0) for points in polygons])


def _repeated(counts: Indices) -> tuple[Indices, Indices]:
    """Each index as often as its count, and the number of each repeat."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]
