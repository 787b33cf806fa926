"""Exact distances from voxels to the nearest voxel of a target. Voxels are flat indices, x fastest.

Most of a prediction's surface lies next to the reference's, so `distances_near` tries grid offsets in order
of length. `distances_far` takes what is left. Every route gives the same float for the same offset.
"""

import itertools
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pykdtree.kdtree import KDTree

from acdc_score.core.labels import occupied_box
from acdc_score.model.volumes import Codes, Floats, Indices, Mask

# Offsets are tried in rounds that end at these counts, while a round stays cheaper than the far search.
_ROUND_ENDS = (4, 12, 36, 100, 300, 550)
_MOST_LOOKUPS = 300_000
# The row sweep beats the k-d tree for many starts round a compact target, as in a noisy prediction.
_LEAST_SWEPT_STARTS = 600
_MOST_SWEPT_ROWS = 2000
_MOST_SWEPT_WIDTH = 8192  # keeps its gaps within int16
_SWEEP_BLOCK = 400_000


def reach_of(spacing: tuple[float, ...]) -> tuple[int, ...]:
    """The margin that `distances_near` needs along each axis."""
    return _offsets_by_length(spacing)[2]


def distances_near(
    field: Codes, shape: tuple[int, ...], starts: Indices, wanted: Codes, spacing: tuple[float, ...]
) -> Floats:
    """From each start to the nearest other voxel that holds its wanted code. Infinity if none is near."""
    offsets, lengths, _ = _offsets_by_length(spacing)
    steps = offsets @ np.cumprod((1, *shape[:-1]))
    nearest = np.empty(starts.size, np.intp)
    pending = np.arange(starts.size)
    for first, end in itertools.pairwise((0, *_ROUND_ENDS)):
        tried = steps[first:end]
        if not 0 < pending.size * tried.size <= max(_MOST_LOOKUPS, 4 * pending.size):
            break
        hits = field.take(tried[:, None] + starts) == wanted
        # The earliest hit weighs most. NumPy's max is many times faster than its argmax along this axis.
        weight = (hits.view(np.uint8) * np.arange(tried.size, 0, -1, dtype=np.uint8)[:, None]).max(axis=0)
        nearest[pending] = (first + tried.size) - weight.astype(np.intp)
        missed = np.flatnonzero(weight == 0)
        pending, starts, wanted = pending[missed], starts[missed], wanted[missed]
    nearest[pending] = steps.size
    return lengths[nearest]


def distances_far(starts: Indices, targets: Mask, spacing: tuple[float, ...]) -> Floats:
    voxels = _coordinates(starts, targets.shape)
    square_pixels = targets.ndim == 3 and spacing[0] == spacing[1]
    if square_pixels and starts.size >= _LEAST_SWEPT_STARTS and max(targets.shape) <= _MOST_SWEPT_WIDTH:
        box = occupied_box(targets.view(np.uint8))
        if box and targets[box][0].size <= min(_MOST_SWEPT_ROWS, starts.size):
            x, y, z = (index - side.start for index, side in zip(voxels, box, strict=True))
            return _sweep_rows(x, y, z, targets[box], spacing)
    return _search_tree(
        voxels, _coordinates(np.flatnonzero(targets.ravel(order="F")), targets.shape), spacing
    )


def _coordinates(voxels: Indices, shape: tuple[int, ...]) -> Indices:
    """[axis, voxel]. What `np.unravel_index` gives, but faster."""
    coordinates = np.empty((len(shape), voxels.size), np.intp)
    for axis, size in enumerate(shape[:-1]):
        rest = voxels // size
        coordinates[axis], voxels = voxels - rest * size, rest
    coordinates[-1] = voxels
    return coordinates


def _sweep_rows(x: Indices, y: Indices, z: Indices, targets: Mask, spacing: tuple[float, ...]) -> Floats:
    """A distance transform, one axis at a time, evaluated only where it is asked for."""
    _, height, depth = targets.shape
    span = int(x.max() - x.min()) + 1
    columns, column_of = np.unique((y - y.min()) * span + (x - x.min()), return_inverse=True)
    along_x, along_y = _squared_gaps_to_rows(
        targets, np.arange(x.min(), x.max() + 1), np.arange(y.min(), y.max() + 1)
    )

    in_plane = np.empty((depth, columns.size), along_x.dtype)
    block = max(1, _SWEEP_BLOCK // (height * depth))
    for first in range(0, columns.size, block):
        block_y, block_x = np.divmod(columns[first : first + block], span)
        squared = along_x.take(block_x, axis=0)
        squared += along_y.take(block_y, axis=0)
        # The minimum over y, by halving: NumPy reduces a short axis slowly.
        while half := squared.shape[1] // depth // 2 * depth:
            squared = np.minimum(squared[:, :-half], squared[:, half:])
        in_plane[:, first : first + block] = squared.T

    least = np.full(x.size, np.inf)
    for level in np.flatnonzero(targets.any(axis=(0, 1))):
        parts = (in_plane[level].take(column_of), spacing[0]), ((z - level) ** 2, spacing[2])
        np.minimum(least, _squared_length(parts), out=least)
    return np.asarray(np.sqrt(least))


def _squared_gaps_to_rows(targets: Mask, x: Indices, y: Indices) -> tuple[NDArray[Any], NDArray[Any]]:
    """[x, row] and [y, row], which add up to the squared gap to the nearest target in each row (y, z).

    They have the narrowest type that holds that sum. An empty row gives the type's largest value.
    """
    width, height, depth = targets.shape
    rows = targets.reshape(width, -1)
    filled = rows.any(axis=0)
    beyond = np.int16(2 * _MOST_SWEPT_WIDTH)
    own = np.arange(width, dtype=np.int16)[:, None]
    before = np.maximum.accumulate(np.where(rows, own, -beyond))
    after = np.minimum.accumulate(np.where(rows, own, beyond)[::-1])[::-1]
    inside = x.clip(0, width - 1)
    gaps_x = np.minimum(own - before, after - own)[inside] + np.abs(x - inside).astype(np.int16)[:, None]
    gaps_x *= filled
    gaps_y = np.abs(y[:, None] - np.arange(height))
    kind = np.min_scalar_type(int(gaps_x.max()) ** 2 + int(gaps_y.max()) ** 2)
    along_x = gaps_x.astype(kind) ** 2
    along_x[:, ~filled] = np.iinfo(kind).max
    return along_x, np.repeat(gaps_y.astype(kind) ** 2, depth, axis=1) * filled


def _search_tree(starts: Indices, targets: Indices, spacing: tuple[float, ...]) -> Floats:
    steps = np.array(spacing)[:, None]
    tree = KDTree((targets * steps).T.copy(), leafsize=64)
    nearest = tree.query((starts * steps).T.copy())[1]
    return _lengths((targets.take(nearest, axis=1) - starts).T, spacing)


def _lengths(offsets: Indices, spacing: tuple[float, ...]) -> Floats:
    return np.sqrt(_squared_length(zip(offsets.T**2, spacing, strict=True)))


def _squared_length(squares_and_steps: Iterable[tuple[NDArray[Any], float]]) -> Floats:
    """Axes of one spacing are summed as integers, so that (3, 4) and (5, 0) tie exactly when ranked."""
    by_step: dict[float, NDArray[Any]] = {}
    for squares, step in squares_and_steps:
        by_step[step] = by_step[step] + squares if step in by_step else squares
    first, *rest = (squares * (step * step) for step, squares in by_step.items())
    return np.asarray(sum(rest, first))


@lru_cache(maxsize=64)
def _offsets_by_length(spacing: tuple[float, ...]) -> tuple[Indices, Floats, tuple[int, ...]]:
    """The shortest offsets in order, their lengths followed by infinity, and their reach along each axis."""
    count = _ROUND_ENDS[-1]
    radius = min(spacing)
    while math.prod(2 * int(radius * 1.1 / step) + 1 for step in spacing) <= 2 * count:
        radius *= 1.1
    half_widths = np.array([int(radius / step) for step in spacing])
    offsets = np.indices(2 * half_widths + 1).reshape(len(spacing), -1).T - half_widths
    lengths = _lengths(offsets, spacing)
    # Only inside the radius is no shorter offset left out of the block.
    order = np.argsort(lengths, kind="stable")[1 : min(count + 1, np.count_nonzero(lengths <= radius))]
    reach = np.abs(offsets[order]).max(axis=0, initial=0)
    return offsets[order], np.append(lengths[order], np.inf), tuple(reach.tolist())
