"""The contours of one region of an RTSTRUCT as a mask. Their points are voxel indices."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats, Mask
from acdc_score.core.findings import Refusal
from acdc_score.core.keys import MYO
from acdc_score.core.labels import is_epicardium, usual_structure
from acdc_score.geometry.axes import shortest_axis
from acdc_score.geometry.grids import Grid
from acdc_score.geometry.lattice import NOISE_VOXELS
from acdc_score.geometry.polygons import are_traced, inside, inside_or_on, n_crossings

MOST_OUTLINE_PIXELS = 10_000_000
_MOST_HOLES, _MOST_HOLES_IN_A_SLICE = 0.3, 0.45  # of a cavity. Papillary muscles take less
_MOST_COMPARED = 32  # contours in a slice. More are specks, and no drawing
_ONE_FILE_PER_PHASE = "Export one file for ED and one for ES, with each contour once."


class Region(NamedTuple):
    """A named region of interest, with the meaning of its DICOM code."""

    name: str
    meaning: str
    contours: list[Floats]  # the closed ones. Each is [point, coordinate]
    images: list[frozenset[str]]  # that each of them refers to: see `images_named`
    n_open: int = 0


def axis_across(contours: Sequence[Floats], grid: Grid) -> int:
    """The axis along which the contours are flat."""
    spreads = np.sum([np.zeros(3), *(np.ptp(points, axis=0) for points in contours)], axis=0)
    return shortest_axis(np.round(spreads * grid.spacing_mm, 2).tolist())


def slice_of(points: Floats, across: int, n_slices: int) -> int | None:
    """The slice along the axis `across` in which a contour lies. None if it lies in none."""
    level = round(float(points[0, across]))
    is_in_plane = np.abs(points[:, across] - level).max() <= NOISE_VOXELS
    return level if is_in_plane and 0 <= level < n_slices else None


def mask_of(region: Region, grid: Grid, across: int) -> Mask:
    """Raises `Refusal` unless the contours are one whole drawing."""
    if region.n_open:
        seen = "{name} has {n:count open contour}, whose inside is unknown"
        raise Refusal(
            "unreadable-file", seen, "Close it, and export again.", name=region.name, n=region.n_open
        )
    by_slice = _by_slice(region, grid, across)
    outlines = [points for polygons in by_slice.values() for points in polygons]
    if outlines and n_crossings(outlines) > MOST_OUTLINE_PIXELS:
        seen = "The contours of {name} are longer than the limit of {limit:,} pixels"
        raise Refusal("too-large", seen, name=region.name, limit=MOST_OUTLINE_PIXELS)
    if len(by_slice) > 2 and (gaps := np.diff(sorted(by_slice))).min() > 1:
        seen = "The contours of {name} skip slices: they are {step} or more slices apart"
        advice = "Interpolate the contours before you export them."
        raise Refusal("missing-slice", seen, advice, name=region.name, step=int(gaps.min()))
    fill = inside_or_on if outlines and are_traced(outlines) else inside
    mask = np.zeros(grid.shape, np.bool_, order="F")
    slices = np.moveaxis(mask, across, 0)
    for level, polygons in by_slice.items():
        slices[level] = fill(polygons, slices.shape[1:])
    _require_one_drawing(region, by_slice, slices)
    return mask


def _by_slice(region: Region, grid: Grid, across: int) -> dict[int, list[Floats]]:
    """A contour that is stored twice counts once: by parity the two would cancel."""
    distinct: dict[int, dict[bytes, Floats]] = {}
    images: dict[int, frozenset[str]] = {}
    for points, named in zip(region.contours, region.images, strict=True):
        if (level := slice_of(points, across, grid.shape[across])) is None:
            nearest = np.clip(round(points[0, across]), 0, grid.shape[across] - 1)
            off_mm = float(np.abs(points[:, across] - nearest).max() * grid.spacing_mm[across])
            seen = "A contour of {name} lies {off_mm:.3g} mm off the nearest slice"
            raise Refusal("contour-off-plane", seen, name=region.name, off_mm=off_mm)
        if named and named.isdisjoint(images.setdefault(level, named)):
            seen = "{name} has contours on several images of one slice, as of ED and of ES"
            raise Refusal("duplicate-case", seen, _ONE_FILE_PER_PHASE, name=region.name)
        flat = np.delete(points, across, axis=1)
        distinct.setdefault(level, {})[np.unique(flat.round(2) @ (1, 1j) + 0).tobytes()] = flat
    return {level: list(polygons.values()) for level, polygons in distinct.items()}


def _require_one_drawing(region: Region, by_slice: Mapping[int, Sequence[Floats]], slices: Mask) -> None:
    """Two drawings in one region cancel.

    That leaves large holes in a cavity, and an island in a wall's hole.
    """
    structure = usual_structure(region.name) or usual_structure(region.meaning)
    if not (structure or is_epicardium(region.name)):
        return
    n_doubled = np.zeros(len(slices))
    for level, polygons in by_slice.items():
        if 1 < len(polygons) <= _MOST_COMPARED:
            depth = np.sum([inside([points], slices.shape[1:]) for points in polygons], axis=0)
            n_doubled[level] = np.count_nonzero(depth >= (3 if structure == MYO else 2))
    filled = np.count_nonzero(slices, axis=(1, 2)) + n_doubled
    is_in_a_slice = (n_doubled > np.maximum(_MOST_HOLES_IN_A_SLICE * filled, 0.1 * filled.max())).any()
    if is_in_a_slice or n_doubled.sum() > _MOST_HOLES * filled.sum():
        seen = "The contours of {name} lie within each other, as two drawings or a wall would"
        raise Refusal("duplicate-case", seen, _ONE_FILE_PER_PHASE, name=region.name)


def with_pixel_sizes_exchanged(
    contours: Sequence[Floats], grid: Grid, across: int
) -> tuple[Floats, Floats] | None:
    """The scale and the shift that put traced contours back on the pixels' centres, if just one pair does.

    rt-utils steps along each axis by the other's pixel size, from the image's first corner.
    """
    plane = [axis for axis in range(3) if axis != across]
    scale, fits = np.ones(3), []
    scale[plane] = np.divide(np.take(grid.spacing_mm, plane), np.take(grid.spacing_mm, plane[::-1]))
    for ends in itertools.product((0, 1), repeat=2):
        corner = np.zeros(3)
        corner[plane] = (np.take(grid.shape, plane) - 1) * ends
        shift = corner * (1 - scale)
        fits += (
            [(scale, shift)]
            if are_traced([(points * scale + shift)[:, plane] for points in contours])
            else []
        )
    return fits[0] if len(fits) == 1 else None
