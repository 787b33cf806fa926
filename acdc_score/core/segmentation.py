"""A label map with its structures, and what is derived from it once for all runs."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from acdc_score.arrays import Mask
from acdc_score.core.keys import HEART, LV, MYO, RV
from acdc_score.core.labels import Piece
from acdc_score.core.volumes import Wall, combined
from acdc_score.geometry.grids import Box, Grid, LabelMap, cropped_map, holding, structure_of
from acdc_score.geometry.overlap import areas_by_code, areas_of, code_counts
from acdc_score.geometry.pieces import largest_piece
from acdc_score.geometry.surface import Surface, surfaces_of
from acdc_score.structs import Struct, field, replace

Derived = TypeVar("Derived")
_MOST_UNCROPPED = 8


class Segmentation(Struct, frozen=True, dict=True):
    """Where structures overlap, each kind of overlap has a code of its own, and a structure has several."""

    labels: LabelMap
    structures: tuple[str, ...]
    codes: tuple[tuple[int, ...], ...]  # per structure
    ignored: LabelMap | None = None  # the voxels of a reference that count for nothing
    wall: Wall = field(default_factory=Wall)

    @property
    def grid(self) -> Grid:
        return self.labels.grid

    @cached_property
    def is_plain(self) -> bool:
        """Whether the structures have the codes 1, 2, 3 and so on, so that one pass serves them all."""
        return all(codes == (number,) for number, codes in enumerate(self.codes, 1))

    @cached_property
    def counts(self) -> list[int]:
        """Of voxels, per structure."""
        if self.is_plain:
            return code_counts(self.labels.codes, len(self.codes))
        return list(map(self.count_with, self.codes))

    def areas_across(self, axis: int) -> list[list[int]]:
        """Of voxels, per structure and per slice of its box."""
        slices = self.labels.codes.swapaxes(axis, -1).T
        if self.is_plain:
            return list(areas_by_code(slices, range(1, len(self.codes) + 1)).tolist())
        return [areas_of(holding(slices, codes)).tolist() for codes in self.codes]

    def count_with(self, codes: tuple[int, ...]) -> int:
        return int(np.count_nonzero(holding(self.labels.codes, codes)))

    def count_of(self, structure: str) -> int:
        return self.counts[self.structures.index(structure)] if structure in self.structures else 0

    def codes_of(self, *structures: str) -> tuple[int, ...]:
        """Of those that it has."""
        named = zip(self.structures, self.codes, strict=True)
        return tuple(code for name, codes in named if name in structures for code in codes)

    @cached_property
    def parts(self) -> list[LabelMap]:
        """Each structure alone."""
        return [structure_of(self.labels, *codes) for codes in self.codes]

    def masks(self, box: Box) -> Iterator[Mask]:
        """Each structure within a box."""
        inside = self.labels.within(box)
        return (holding(inside, codes) for codes in self.codes)

    @cached_property
    def surfaces(self) -> list[Surface]:
        """Per structure. Many are cropped first, as each has a bit for every voxel of its box."""
        if len(self.codes) > _MOST_UNCROPPED:
            return [surfaces_of(part.without_flat_axes(), [(1,)])[0] for part in self.parts]
        return surfaces_of(self.labels.without_flat_axes(), self.codes)

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    def derived(self, function: "Callable[[Segmentation], Derived]") -> Derived:
        """What the function gives for it. That is kept, so that a reference's serves all runs."""
        if function not in self._derived:
            self._derived[function] = function(self)
        return cast(Derived, self._derived[function])

    def with_labels(self, labels: LabelMap) -> "Segmentation":
        return Segmentation(labels, self.structures, self.codes, wall=self.wall)

    def as_judged_by(self, reference: "Segmentation") -> "Segmentation":
        """Blank where the reference does not know what lies there."""
        if reference.ignored is None and not reference.wall.undrawn:
            return self
        kept, box = self.labels.codes.copy("F"), self.labels.box
        if reference.ignored:
            kept[reference.ignored.within(box) != 0] = 0
        if reference.wall.undrawn:
            codes = dict(zip(self.structures, self.codes, strict=True))
            wall = sorted(set(codes[MYO]) - {*codes.get(LV, ()), *codes.get(RV, ())})
            kept[holding(kept, wall) & np.isin(range(box[2].start, box[2].stop), reference.wall.undrawn)] = 0
        judged = self.with_labels(cropped_map(kept, self.grid, self.labels.corner))
        return replace(judged, wall=self.wall._replace(undrawn=reference.wall.undrawn))

    def largest_kept(self, of: Piece) -> "Segmentation":
        if of == Piece.HEART:
            kept = largest_piece(self.labels)
            return self if kept is self.labels else self.with_labels(kept)
        masks = (largest_piece(part).within(self.labels.box) != 0 for part in self.parts)
        codes, members = combined(masks, len(self.parts))
        return Segmentation(cropped_map(codes, self.grid, self.labels.corner), self.structures, members)

    def digest(self) -> str:
        """Of the structures and the voxel size, whatever label values and format the file has."""
        if self.structures == HEART and self.is_plain:
            digest = hashlib.sha256(_as_bytes(self.labels))
        else:
            digest = hashlib.sha256()
            for name, part in sorted(zip(self.structures, self.parts, strict=True), key=lambda pair: pair[0]):
                digest.update(name.encode(errors="replace") + b"\0" + _as_bytes(part))
        if self.ignored:
            digest.update(b"ignored\0" + _as_bytes(self.ignored))
        if self.wall.undrawn:
            digest.update(f"without wall {self.wall.undrawn}".encode())
        return digest.hexdigest()[:32]

    def part_of(self, *structures: str) -> LabelMap:
        """The voxels of these structures, as one."""
        return structure_of(self.labels, *self.codes_of(*structures))


def _as_bytes(label_map: LabelMap) -> bytes:
    label_map = label_map.without_flat_axes()
    layout = np.array([*label_map.grid.shape, *label_map.corner, *label_map.codes.shape], "<i8")
    spacing = np.array(label_map.grid.spacing_mm, "<f4")
    return layout.tobytes() + spacing.tobytes() + label_map.codes.tobytes("F")
