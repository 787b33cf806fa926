"""Grids, boxes and label maps. Arrays are indexed x, y, z and lie in memory as in the file, x fastest."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Codes, Floats, Mask
from acdc_score.compiled import loops
from acdc_score.structs import Struct

Box: TypeAlias = tuple[slice, ...]
Number = TypeVar("Number", int, float)


class Grid(Struct, frozen=True, dict=True):
    """Where a volume's voxels lie."""

    shape: tuple[int, ...]  # three axes, or more in a file that is no label map
    spacing_mm: tuple[float, ...]  # which ACDC's affine does not give
    affine_mm: tuple[tuple[float, ...], ...]  # three rows, in NIfTI's RAS space
    is_part: bool = False  # some slices of a volume, which stay 3D however few they are

    @cached_property
    def flat_axes(self) -> tuple[int, ...]:
        """The axes of length 1. A grid that has one is a 2D image, which has contours and no volumes."""
        return () if self.is_part else tuple(axis for axis, size in enumerate(self.shape) if size == 1)

    def without_flat_axes(self, per_axis: Sequence[Number]) -> tuple[Number, ...]:
        """Drops the values of the flat axes from a value per axis. A single voxel keeps its first axis."""
        flat = self.flat_axes
        return tuple(value for axis, value in enumerate(per_axis) if axis not in flat) or (per_axis[0],)

    @property
    def n_voxels(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def has_spacing(self) -> bool:
        return not any(map(math.isnan, self.measured.spacing_mm))

    @cached_property
    def voxel_ml(self) -> float:
        return math.nan if self.flat_axes else math.prod(self.spacing_mm) / 1000

    @property
    def measured(self) -> "Grid":
        """The grid on which distances are measured."""
        if not self.flat_axes:
            return self
        return Grid(self.without_flat_axes(self.shape), self.without_flat_axes(self.spacing_mm), (), True)

    @property
    def unplaced(self) -> "Grid":
        """Its shape and voxel size alone, which many patients share."""
        return Grid(self.shape, self.spacing_mm, (), self.is_part)

    @property
    def diagonal_mm(self) -> float:
        return math.hypot(*(size * step for size, step in zip(self.shape, self.spacing_mm, strict=True)))

    @property
    def diagonal_voxels(self) -> float:
        return math.hypot(*self.shape)

    @cached_property
    def steps_mm(self) -> Floats:
        """One column per axis: from a voxel to the next. Its length is the voxel size, as in ITK."""
        return np.asarray(self.directions * [step or 1.0 for step in self.spacing_mm[:3]])

    @property
    def origin_mm(self) -> Floats:
        return np.array(self.affine_mm)[:, 3]

    @property
    def affine_scale(self) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(np.linalg.norm(np.array(self.affine_mm)[:, :3], axis=0))

    @property
    def directions(self) -> Floats:
        """One unit column per axis. NaN where the affine gives none."""
        with np.errstate(all="ignore"):
            return np.asarray(np.array(self.affine_mm)[:, :3] / self.affine_scale)


class LabelMap(Struct, frozen=True, dict=True):
    """Structure codes on a grid. Only the box round the labelled voxels is held."""

    grid: Grid
    corner: tuple[int, ...]
    codes: Codes

    @cached_property
    def box(self) -> Box:
        return tuple(slice(low, low + size) for low, size in zip(self.corner, self.codes.shape, strict=True))

    def within(self, box: Box) -> Codes:
        """The codes inside any box, which may reach beyond the grid."""
        canvas = np.zeros([side.stop - side.start for side in box], np.uint8, order="F")
        into, out_of = [], []
        for side, low, size in zip(box, self.corner, self.codes.shape, strict=True):
            start = max(side.start, low)
            stop = max(start, min(side.stop, low + size))
            into.append(slice(start - side.start, stop - side.start))
            out_of.append(slice(start - low, stop - low))
        canvas[tuple(into)] = self.codes[tuple(out_of)]
        return canvas

    def without_flat_axes(self) -> "LabelMap":
        grid = self.grid
        if not grid.flat_axes:
            return self
        codes = self.codes.reshape(grid.without_flat_axes(self.codes.shape), order="F")
        return LabelMap(grid.measured, grid.without_flat_axes(self.corner), codes)

    def whole(self) -> Codes:
        """The codes on the whole grid."""
        return self.within(tuple(slice(0, size) for size in self.grid.shape))


def blank_map(grid: Grid) -> LabelMap:
    """A label map without any labelled voxel."""
    return LabelMap(grid, (0,) * len(grid.shape), np.zeros((0,) * len(grid.shape), np.uint8))


def occupied_box(voxels: NDArray[Any]) -> Box | None:
    """The smallest box round the non-zero voxels, or None if there are none."""
    if voxels.size == 0:
        return None
    occupied = voxels if voxels.dtype == np.uint8 else (voxels != 0).view(np.uint8)
    is_turned = abs(occupied.strides[0]) < abs(occupied.strides[-1])
    occupied = np.ascontiguousarray(occupied.T if is_turned else occupied)
    shape, ends = np.array(occupied.shape[::-1], np.int64), np.empty((occupied.ndim, 2), np.int64)
    if not loops().find_box(occupied, shape, ends):
        return None
    sides = tuple(slice(start, stop) for start, stop in ends.tolist())
    return sides if is_turned else sides[::-1]


def cropped_map(codes: Codes, grid: Grid, corner: tuple[int, ...] | None = None) -> LabelMap:
    """The label map of codes whose first voxel lies at `corner`, by default the grid's own."""
    box = occupied_box(codes)
    if box is None:
        return blank_map(grid)
    start = tuple(low + side.start for low, side in zip(corner or (0,) * len(box), box, strict=True))
    return LabelMap(grid, start, np.asfortranarray(codes[box]))


def structure_of(label_map: LabelMap, *codes: int) -> LabelMap:
    """The voxels that hold any of the codes, as code 1, in their own box."""
    return cropped_map(holding(label_map.codes, codes).view(np.uint8), label_map.grid, label_map.corner)


def holding(voxels: NDArray[Any], values: Sequence[int]) -> Mask:
    """What `np.isin` gives, but faster for a few values, and in the voxels' own memory order."""
    mask: Mask = voxels == values[0] if values else np.zeros_like(voxels, np.bool_)
    for value in values[1:]:
        mask |= voxels == value
    return mask


def shared_box(first: Box, second: Box) -> Box:
    """The intersection of two boxes, which may be empty."""
    ends = ((max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))
    return tuple(slice(start, max(start, stop)) for start, stop in ends)


def box_round(first: LabelMap, second: LabelMap, margins: tuple[int, ...] | None = None) -> Box:
    """The smallest box that holds the labelled voxels of both maps, widened by a margin per axis."""
    boxes = [label_map.box for label_map in (first, second) if label_map.codes.size] or [first.box]
    return tuple(
        slice(min(box[axis].start for box in boxes) - margin, max(box[axis].stop for box in boxes) + margin)
        for axis, margin in enumerate(margins or (0,) * len(first.corner))
    )


def shifted(box: Box, corner: Sequence[int]) -> Box:
    """The same box, counted from `corner`."""
    return tuple(slice(side.start - low, side.stop - low) for side, low in zip(box, corner, strict=True))


def spatial_shape(sizes: Sequence[int]) -> tuple[int, ...]:
    """A shape padded to three axes, without any later axis of length 1: ITK saves a vector as the fifth."""
    shape = [*sizes, 1, 1][: max(3, len(sizes))]
    return (*shape[:3], *(size for size in shape[3:] if size != 1))


def without_spare_axes(array: NDArray[Any]) -> NDArray[Any]:
    """Drops axes of length 1 from either end of an array, until three axes are left."""
    while array.ndim > 3 and 1 in (array.shape[0], array.shape[-1]):
        array = array[0] if array.shape[0] == 1 else array[..., 0]
    return array
