"""Exact distances between two surfaces, from voxel centre to voxel centre."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from acdc_score.arrays import Floats, Indices
from acdc_score.compiled import constant, loops, room_for
from acdc_score.geometry.grids import box_round, structure_of
from acdc_score.geometry.surface import Surface

# The transform costs about as much per voxel as this many lookups of the search.
_LOOKUPS_PER_VOXEL = 64
_SPARE_SHARE = 16  # a search gives up once it is one part in so many behind its pace


class Lengths:
    """A tally of distances: `counts` says how often each of the ascending `values` occurs, at least once.

    However many voxels a surface has, few lengths occur.
    """

    def __init__(self, values: Floats, counts: Indices) -> None:
        self.values, self.counts, self._ends = values, counts, np.add.accumulate(counts)

    @classmethod
    def of(cls, lengths: Floats, size: int) -> "Lengths":
        """Tallies `lengths`, and as many zeros as make `size` in all. It sorts `lengths` in place."""
        lengths.sort()
        values, counts = np.empty(lengths.size + 1), np.empty(lengths.size + 1, np.int64)
        n_values = loops().tally(lengths, size - lengths.size, values, counts)
        return cls(values[:n_values].copy(), counts[:n_values].copy())

    @property
    def size(self) -> int:
        return int(self._ends[-1])

    @property
    def largest(self) -> float:
        return float(self.values[-1])

    @property
    def mean(self) -> float:
        """The mean. It is summed from the tally, so the order of the distances cannot change a bit of it."""
        return float(np.add.reduce(self.values * self.counts)) / self.size

    def percentile(self, percent: float) -> float:
        """Interpolated linearly, as `np.percentile` does."""
        last = self.size - 1
        position = last * (percent / 100)
        below = int(position)
        low = self.values.item(self._ends.searchsorted(below, "right"))
        high = self.values.item(self._ends.searchsorted(min(below + 1, last), "right"))
        return float(low + (high - low) * (position - below))

    def share_within(self, length: float) -> float:
        n_values = int(self.values.searchsorted(length, "right"))
        return int(self._ends[n_values - 1]) / self.size if n_values else 0.0


class Distances:
    """One distance per voxel of a structure's two surfaces, to the other surface. Neither may be empty."""

    def __init__(self, prediction: Surface, reference: Surface, spacing: tuple[float, ...]) -> None:
        self._ways, self._spacing = ((prediction, reference), (reference, prediction)), spacing

    @cached_property
    def from_prediction(self) -> Lengths:
        return lengths_along(self._ways[:1], self._spacing)

    @cached_property
    def from_reference(self) -> Lengths:
        return lengths_along(self._ways[1:], self._spacing)

    @property
    def directions(self) -> tuple[Lengths, Lengths]:
        return self.from_prediction, self.from_reference

    @cached_property
    def pooled(self) -> Lengths:
        return lengths_along(self._ways, self._spacing)


def lengths_along(ways: Sequence[tuple[Surface, Surface]], spacing: tuple[float, ...]) -> Lengths:
    """The distances from each voxel of a pair's first surface to its second, pooled over the pairs."""
    apart = np.concatenate([_distances_apart(start, target, spacing) for start, target in ways])
    return Lengths.of(apart, sum(start.n_voxels for start, _ in ways))


def farthest_voxel(
    first: Surface, second: Surface, spacing: tuple[float, ...]
) -> tuple[float, list[int]] | None:
    """The Hausdorff distance, and a voxel of either surface from which it runs. None if it is 0."""
    ways = [(_distances_apart(*way, spacing), *way) for way in ((first, second), (second, first))]
    lengths, start, target = max(ways, key=lambda way: way[0].max(initial=0))
    if not lengths.size:
        return None
    starts = start.as_map()
    is_apart = starts.codes > target.as_map().within(starts.box)
    place = np.unravel_index(np.flatnonzero(is_apart.T)[lengths.argmax()], is_apart.shape, "F")
    return float(lengths.max()), [starts.corner[at] + int(place[at]) for at in np.argsort(start.axes)]


def _distances_apart(start: Surface, target: Surface, spacing: tuple[float, ...]) -> Floats:
    """From each voxel of `start` that is not on `target` to the nearest that is, in the order of the bits.

    The search is quick where few voxels are far. Where it would take longer than a distance transform it
    gives up, so that time grows no faster than the box.
    """
    assert start.axes == target.axes
    steps, n_tied, steps_in_3d = _steps_along(start.axes, spacing)
    is_searchable = len(steps) <= 3 and max(target.shape) <= constant("most_rows")
    lengths = _by_search(start, target, steps_in_3d, n_tied) if is_searchable else None
    return _by_transform(start, target, steps, n_tied) if lengths is None else lengths


@lru_cache(maxsize=4)
def _steps_along(axes: tuple[int, ...], spacing: tuple[float, ...]) -> tuple[Sequence[float], int, Floats]:
    """The steps, how many of the first are equal, and the steps as search.c takes them."""
    steps = [spacing[axis] for axis in axes]
    n_tied = next((at for at, step in enumerate(steps) if step != steps[0]), len(steps))
    return steps, n_tied, np.array([*steps, 1, 1][:3], np.float64)


def _by_search(start: Surface, target: Surface, steps: Floats, n_tied: int) -> Floats | None:
    """The distances by search.c, or None if it gives up."""
    width, height, depth = target.box_in_3d[3:].tolist()
    lengths = np.empty(start.n_voxels)
    n_lookups = _LOOKUPS_PER_VOXEL * (math.prod(start.shape) + math.prod(target.shape))
    n_apart = loops().search_planes(
        start.words,
        start.box_in_3d,
        target.words,
        target.box_in_3d,
        steps,
        n_tied,
        n_lookups // _SPARE_SHARE,
        n_lookups // start.n_voxels,
        room_for(depth, "plane"),
        np.empty((width + constant("spare_columns")) * height * depth, np.float32),
        lengths,
    )
    return lengths[:n_apart] if n_apart >= 0 else None


def _by_transform(start: Surface, target: Surface, steps: Sequence[float], n_tied: int) -> Floats:
    """The distances by an exact distance transform of the box round both surfaces, an axis at a time."""
    starts, targets = (structure_of(surface.as_map(), 1) for surface in (start, target))
    # With odd sizes, the voxels of a column do not compete for one place in the cache.
    sides = box_round(starts, targets)
    box = tuple(slice(side.start, side.start + ((side.stop - side.start) | 1)) for side in sides)
    is_target = targets.within(box).T
    squared = np.where(is_target, 0.0, np.inf)
    for axis, step in enumerate(steps):
        *outer, size = squared.shape[: squared.ndim - axis]
        n_outer, weight = math.prod(outer), 1 if axis < n_tied else step * step
        n_inner = squared.size // (n_outer * size)
        loops().spread_along(squared, n_outer, size, n_inner, weight, room_for(size, "parabola"))
        if axis + 1 == n_tied:
            squared *= step * step
    lengths: Floats = squared[is_target < starts.within(box).T]
    return np.sqrt(lengths, out=lengths)
