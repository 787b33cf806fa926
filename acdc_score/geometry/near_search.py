"""Exact distances from voxels to a target close by. Voxels are flat indices, x fastest.

Most of a prediction's surface lies next to the reference's, so the shortest offsets are tried one by one.
The voxels that are left look at their whole neighbourhood, which is fetched a row at a time.
"""

import itertools
import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from acdc_score.geometry.offsets import coordinates_of, lengths_of
from acdc_score.model.volumes import Codes, Floats, Indices

# Single offsets are tried in rounds that end at these counts.
_ROUND_ENDS = (4, 12, 36)
_N_OFFSETS = 550
# Past these, the far search is cheaper.
_MOST_LOOKUPS, _MOST_ROWS = 300_000, 150_000
_BYTES_AT_A_TIME = 1 << 18
NOT_NEAR = 255


class Neighbourhood(NamedTuple):
    offsets: Indices  # [offset, axis], the shortest first
    lengths: Floats  # those that the offsets have, ascending from 0
    nearness: Codes  # of each offset: NOT_NEAR less its length's place, so more the nearer it is
    reach: tuple[int, ...]  # the margin that a search needs along each axis
    row_starts: Indices  # [row, axis]: the offsets at which its rows along x start
    row_nearness: Codes  # of each voxel of those rows; 0 outside the neighbourhood


def places_near(
    field: Codes, shape: tuple[int, ...], starts: Indices, wanted: Codes, spacing: tuple[float, ...]
) -> Codes:
    """How far each start is from the nearest other voxel that holds its wanted code.

    That is a place among the neighbourhood's `lengths`, or NOT_NEAR.
    """
    around = neighbourhood(spacing)
    strides = np.array([math.prod(shape[:axis]) for axis in range(len(shape))])
    steps = around.offsets[: _ROUND_ENDS[-1]] @ strides
    found, pending, n_before = np.zeros(starts.size, np.uint8), np.arange(starts.size), math.inf
    for first, end in itertools.pairwise((0, *_ROUND_ENDS)):
        tried = steps[first:end]
        # A round that has halved the starts shows a dense target, where the next will do so too.
        is_worth_it = pending.size * tried.size <= _MOST_LOOKUPS or 2 * pending.size <= n_before
        if not (pending.size and tried.size and is_worth_it):
            break
        hits = (field.take(tried[:, None] + starts) == wanted).view(np.uint8)
        hits *= around.nearness[first : first + tried.size, None]
        found[pending] = nearness = hits.max(axis=0)
        missed, n_before = (nearness == 0).nonzero()[0], pending.size
        pending, starts, wanted = pending.take(missed), starts.take(missed), wanted.take(missed)
    if 0 < pending.size * len(around.row_starts) <= _MOST_ROWS:
        found[pending] = _by_rows(field, strides, starts, wanted, around)
    return NOT_NEAR - found


def _by_rows(field: Codes, strides: Indices, starts: Indices, wanted: Codes, around: Neighbourhood) -> Codes:
    width, steps = 2 * around.reach[0] + 1, around.row_starts @ strides
    # Each item is the row that starts at that voxel, so one lookup fetches all of it.
    rows = np.ndarray(field.size - width + 1, f"V{width}", field, strides=(1,))
    nearness, block = np.empty(starts.size, np.uint8), max(1, _BYTES_AT_A_TIME // around.row_nearness.size)
    for part in (slice(first, first + block) for first in range(0, starts.size, block)):
        hits = (rows[starts[part, None] + steps].view(np.uint8) == wanted[part, None]).view(np.uint8)
        hits *= around.row_nearness
        nearness[part] = hits.max(axis=1)
    return nearness


@lru_cache(maxsize=64)
def neighbourhood(spacing: tuple[float, ...]) -> Neighbourhood:
    offsets, lengths = _shortest_offsets(spacing)
    reach = np.abs(offsets).max(axis=0, initial=0)
    is_longer = np.diff(lengths, prepend=0) > 0
    nearness = (NOT_NEAR - is_longer.cumsum()).astype(np.uint8)
    block = np.zeros(2 * reach + 1, np.uint8, order="F")
    block[tuple((offsets + reach).T)] = nearness
    rows = block.ravel(order="F").reshape(-1, len(block))
    used = np.flatnonzero(rows.any(axis=1))
    return Neighbourhood(
        offsets,
        np.append(0, lengths[is_longer]),
        nearness,
        tuple(reach.tolist()),
        coordinates_of(used * len(block), block.shape).T - reach,
        rows[used].ravel(),
    )


def _shortest_offsets(spacing: tuple[float, ...]) -> tuple[Indices, Floats]:
    """In order, with their lengths. Those are of fewer than 255 sizes, so that a byte can rank them."""
    radius = min(spacing)
    while math.prod(2 * int(radius * 1.1 / step) + 1 for step in spacing) <= 2 * _N_OFFSETS:
        radius *= 1.1
    half_widths = np.array([int(radius / step) for step in spacing])
    offsets = np.indices(2 * half_widths + 1).reshape(len(spacing), -1).T - half_widths
    lengths = lengths_of(offsets.T, spacing)
    # Only inside the radius is no shorter offset left out of the block.
    order = np.argsort(lengths, kind="stable")[1 : min(_N_OFFSETS + 1, np.count_nonzero(lengths <= radius))]
    order = order[(np.diff(lengths[order], prepend=0) > 0).cumsum() < NOT_NEAR]
    return offsets[order], lengths[order]
