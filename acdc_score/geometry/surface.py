"""Surfaces, and the distances between them, for all structures of a case in one search.

A structure's surface is its voxels that have a neighbour outside it or outside the image. Distances run
between voxel centres. Any number of dimensions works.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from acdc_score.geometry.far_search import Target
from acdc_score.geometry.lengths import Lengths
from acdc_score.geometry.near_search import NOT_NEAR, neighbourhood, places_near
from acdc_score.geometry.offsets import coordinates_of
from acdc_score.model.volumes import Box, Codes, Indices, LabelMap, box_round, structure_of

# In a larger box the structures are searched one by one, which takes a third of the memory.
_MOST_VOXELS_AT_ONCE = 1 << 22
_STARTS_AT_A_TIME = 1 << 18


@dataclass(frozen=True)
class Surface:
    """A label map with the interior of each structure cleared."""

    labels: LabelMap
    targets: dict[tuple[int, tuple[float, ...]], Target] = field(default_factory=dict)

    def only(self, code: int) -> "Surface":
        """One structure's surface, as code 1."""
        return Surface(structure_of(self.labels, code))

    def target(self, code: int, spacing: tuple[float, ...]) -> Target:
        """One structure's surface. It is kept, so that a reference's serves all runs."""
        if (code, spacing) not in self.targets:
            self.targets[code, spacing] = Target(structure_of(self.labels, code), spacing)
        return self.targets[code, spacing]


@dataclass(frozen=True)
class Distances:
    """One distance per surface voxel of a structure, to the other surface."""

    from_prediction: Lengths
    from_reference: Lengths

    @property
    def directions(self) -> tuple[Lengths, Lengths]:
        return self.from_prediction, self.from_reference

    @cached_property
    def pooled(self) -> Lengths:
        return Lengths.pooling(self.directions)


def surface_of(label_map: LabelMap, connectivity: int = 1) -> Surface:
    if label_map.codes.size == 0:
        return Surface(label_map)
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
    return Surface(LabelMap(label_map.grid, label_map.corner, padded[(slice(1, -1),) * ndim]))


@lru_cache
def _forward_neighbours(ndim: int, connectivity: int) -> list[tuple[int, ...]]:
    """One of each pair of opposite neighbours."""
    moves = itertools.product((-1, 0, 1), repeat=ndim)
    return [move for move in moves if move > (0,) * ndim and sum(map(abs, move)) <= connectivity]


def surface_distances(
    prediction: Surface, reference: Surface, codes: Sequence[int], spacing: tuple[float, ...]
) -> dict[int, Distances]:
    """For codes that both surfaces hold."""
    if not codes:
        return {}
    box = box_round(prediction.labels, reference.labels, neighbourhood(spacing).reach)
    if len(codes) > 1 and math.prod(side.stop - side.start for side in box) > _MOST_VOXELS_AT_ONCE:
        return {
            code: surface_distances(prediction.only(code), reference.only(code), [1], spacing)[1]
            for code in codes
        }
    searches = [_Search(box, max(codes), spacing) for _ in range(2)]
    _search_near(
        searches, [surface.labels.within(box).ravel(order="F") for surface in (prediction, reference)]
    )
    return {
        code: Distances(searches[0].lengths(code, reference), searches[1].lengths(code, prediction))
        for code in codes
    }


def _search_near(searches: Sequence["_Search"], fields: Sequence[Codes]) -> None:
    """Both directions, in blocks that bound the memory."""
    for first in range(0, fields[0].size, _MOST_VOXELS_AT_ONCE):
        blocks = [flat[first : first + _MOST_VOXELS_AT_ONCE] for flat in fields]
        either = ((blocks[0] | blocks[1]) != 0).nonzero()[0]
        held = [block.take(either) for block in blocks]
        apart = held[0] != held[1]
        on_both = np.bincount(held[0] * ~apart, minlength=256)
        for search, start_codes, other_field in zip(searches, held, fields[::-1], strict=True):
            searched = (apart & (start_codes != 0)).nonzero()[0]
            search.add(on_both, either.take(searched) + first, start_codes.take(searched), other_field)


class _Search:
    """The distances from one surface to the other: a tally of the near ones, and the voxels that are far."""

    def __init__(self, box: Box, last_code: int, spacing: tuple[float, ...]) -> None:
        self._shape, self._spacing = tuple(side.stop - side.start for side in box), spacing
        self._corner = [[side.start] for side in box]
        self._lengths = neighbourhood(spacing).lengths
        self._tally = np.zeros((last_code + 1, NOT_NEAR + 1), np.intp)  # [code, place among the lengths]
        self._far: list[tuple[Indices, Codes]] = []

    def add(self, on_both: Indices, starts: Indices, wanted: Codes, other_field: Codes) -> None:
        places = places_near(other_field, self._shape, starts, wanted, self._spacing)
        tally = self._tally.ravel()
        tally += np.bincount(wanted * np.intp(NOT_NEAR + 1) + places, minlength=tally.size)[: tally.size]
        self._tally[:, 0] += on_both[: len(self._tally)]
        if (far := (places == NOT_NEAR).nonzero()[0]).size:
            self._far.append(
                (starts.take(far).astype(np.min_scalar_type(other_field.size)), wanted.take(far))
            )

    def lengths(self, code: int, other: Surface) -> Lengths:
        counts = self._tally[code]
        occurring = counts[:NOT_NEAR].nonzero()[0]
        parts = [Lengths(self._lengths.take(occurring), counts.take(occurring))]
        if counts[NOT_NEAR]:
            search = other.target(code, self._spacing).search_for(int(counts[NOT_NEAR]))
            parts += (Lengths.of(search(starts)) for starts in self._far_starts(code))
        return Lengths.pooling(parts)

    def _far_starts(self, code: int) -> Iterator[Indices]:
        for starts, wanted in self._far:
            own = starts[wanted == code]
            for at in range(0, own.size, _STARTS_AT_A_TIME):
                yield (
                    coordinates_of(own[at : at + _STARTS_AT_A_TIME].astype(np.intp), self._shape)
                    + self._corner
                )


def farthest_voxel(
    start: Surface, other: Surface, spacing: tuple[float, ...]
) -> tuple[float, list[int]] | None:
    """The largest distance from one structure's surface to the other's, and where. None if that is 0."""
    box = box_round(start.labels, other.labels, neighbourhood(spacing).reach)
    shape, corner = tuple(side.stop - side.start for side in box), [[side.start] for side in box]
    own, others = (surface.labels.within(box).ravel(order="F") for surface in (start, other))
    if not (starts := (own > others).nonzero()[0]).size:
        return None
    places = places_near(others, shape, starts, own.take(starts), spacing)
    voxels = coordinates_of(starts[places == places.max()], shape) + corner
    if places.max() < NOT_NEAR:
        return float(neighbourhood(spacing).lengths[places.max()]), voxels[:, 0].tolist()
    lengths = other.target(1, spacing).distances_from(voxels)
    return float(lengths.max()), voxels[:, lengths.argmax()].tolist()
