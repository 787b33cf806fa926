"""Surfaces, and the distances between them, for all structures of a case in one search.

A structure's surface is its voxels that have a neighbour outside it or outside the image. Distances run
between voxel centres. Any number of dimensions works.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from acdc_score.core.nearest import distances_far, distances_near, reach_of
from acdc_score.model.volumes import Codes, Floats, LabelMap, box_round


@dataclass(frozen=True)
class Distances:
    """One distance per surface voxel of a structure, to the other surface. Each array is sorted."""

    from_prediction: Floats
    from_reference: Floats

    @property
    def directions(self) -> tuple[Floats, Floats]:
        return self.from_prediction, self.from_reference

    @cached_property
    def pooled(self) -> Floats:
        return np.sort(np.concatenate(self.directions))


def surface_of(label_map: LabelMap, connectivity: int = 1) -> LabelMap:
    """The map with the interior of each structure cleared."""
    if label_map.codes.size == 0:
        return label_map
    ndim = label_map.codes.ndim
    padded = label_map.within(box_round(label_map, label_map, (1,) * ndim))
    flat = padded.ravel(order="F")
    on_surface = np.zeros(flat.size, np.bool_)
    for neighbour in _forward_neighbours(ndim, connectivity):
        step = abs(sum(move * stride for move, stride in zip(neighbour, padded.strides, strict=True)))
        differs = flat[step:] != flat[:-step]
        on_surface[step:] |= differs
        on_surface[:-step] |= differs
    flat *= on_surface.view(np.uint8)
    return LabelMap(label_map.grid, label_map.corner, padded[(slice(1, -1),) * ndim])


@lru_cache
def _forward_neighbours(ndim: int, connectivity: int) -> list[tuple[int, ...]]:
    """One of each pair of opposite neighbours."""
    moves = itertools.product((-1, 0, 1), repeat=ndim)
    return [move for move in moves if move > (0,) * ndim and sum(map(abs, move)) <= connectivity]


def surface_distances(
    prediction: LabelMap, reference: LabelMap, codes: Sequence[int], spacing: tuple[float, ...]
) -> dict[int, Distances]:
    """The distances between two results of `surface_of`, for codes that both of them hold."""
    if not codes:
        return {}
    box = box_round(prediction, reference, reach_of(spacing))
    shape = tuple(side.stop - side.start for side in box)
    surfaces = [each.within(box).ravel(order="F") for each in (prediction, reference)]
    either = np.flatnonzero((surfaces[0] | surfaces[1]) != 0)
    held = [surface.take(either) for surface in surfaces]
    apart = held[0] != held[1]

    def directed(own: Codes, other: Codes) -> Iterator[Floats]:
        searched = np.flatnonzero(apart & (own != 0))
        starts, wanted = either.take(searched), own.take(searched)
        near = distances_near(other, shape, starts, wanted, spacing)
        for code in codes:
            of_code = np.flatnonzero(wanted == code)
            measured = near.take(of_code)
            far = np.flatnonzero(np.isinf(measured))
            if far.size:
                targets = (other == code).reshape(shape, order="F")
                measured[far] = distances_far(starts[of_code[far]], targets, spacing)
            measured.sort()
            on_both = np.count_nonzero(own == code) - measured.size
            yield np.concatenate([np.zeros(on_both), measured])

    both_ways = map(Distances, directed(held[0], surfaces[1]), directed(held[1], surfaces[0]))
    return dict(zip(codes, both_ways, strict=True))
