"""DICOM RTSTRUCT. Contours are placed by their position, since their references to images are often stale."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from acdc_score.arrays import Floats, Mask
from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.labels import MOST_CODES
from acdc_score.core.volumes import Segment, Volume
from acdc_score.formats.bounded import OpenFile, require_size
from acdc_score.formats.dicom.files import EXPORT_AGAIN, numbers, read_dataset, refusing_bad_dicom, text
from acdc_score.formats.dicom.planes import LPS_TO_RAS
from acdc_score.formats.dicom.seg import coded_meaning
from acdc_score.formats.images.nifti import header_from_grid
from acdc_score.geometry.grids import Grid
from acdc_score.geometry.lattice import NOISE_VOXELS, indices_of, part_of
from acdc_score.geometry.polygons import are_traced, inside, inside_or_on, n_crossings

MOST_CONTOURS, MOST_OUTLINE_PIXELS = 50_000, 10_000_000


class Region(NamedTuple):
    """A named region of interest, with the meaning of its DICOM code."""

    name: str
    meaning: str
    contours: list[Floats]  # each is [point, coordinate], in mm
    images: set[str]  # that its contours refer to


def regions_of(dataset: Dataset) -> list[Region]:
    """The regions with their closed contours. A region that has only points or lines is left out."""
    names = {int(item.ROINumber): text(item, "ROIName") for item in dataset.StructureSetROISequence}
    meanings = {
        int(item.ReferencedROINumber): coded_meaning(item, "RTROIIdentificationCodeSequence")
        for item in dataset.RTROIObservationsSequence
    }
    drawn = {
        int(item.ReferencedROINumber): item.get("ContourSequence") or ()
        for item in dataset.ROIContourSequence
    }
    if len(names) > MOST_CODES or sum(map(len, drawn.values())) > MOST_CONTOURS:
        seen = "It is past the limit of {regions} regions or {contours:,} contours"
        raise Refusal("too-large", seen, regions=MOST_CODES, contours=MOST_CONTOURS)
    regions = []
    for number, name in names.items():
        items = drawn.get(number, ())
        closed = [item for item in items if text(item, "ContourGeometricType").startswith("CLOSED")]
        contours = [numbers(item, "ContourData").reshape(-1, 3) * LPS_TO_RAS for item in closed]
        if not all(len(points) and np.isfinite(points).all() for points in contours):
            seen = "A contour of {name} has no valid points"
            raise Refusal("unreadable-file", seen, EXPORT_AGAIN, name=name)
        images = {
            text(image, "ReferencedSOPInstanceUID")
            for item in closed
            for image in item.get("ContourImageSequence") or ()
        }
        if closed or not items:
            regions.append(Region(name or f"region {number}", meanings.get(number, ""), contours, images))
    return regions


def read_rtstruct(file: OpenFile) -> Volume:
    """Reads the regions as segments on the reference's grid, or else on the grid of their own images."""
    with refusing_bad_dicom():
        regions = regions_of(read_dataset(file.entry))
    grid = file.grid or file.entry.series
    if isinstance(grid, Problem):
        raise Refusal.of(grid)
    if grid is None:
        seen = "Contours have no grid of their own, and no image series lies in the same folder tree"
        raise Refusal("unreadable-file", seen, "Put the DICOM images that they were drawn on beside them.")
    if np.isnan(indices_of(np.zeros((1, 3)), grid)).any():
        seen = "Contours are placed by their position, and the reference has none"
        raise Refusal("shape-mismatch", seen, "Score against files that have their headers.")
    if not regions:
        raise Refusal("unreadable-file", "It has no region with closed contours", EXPORT_AGAIN)
    placed = [[indices_of(points, grid) for points in region.contours] for region in regions]
    all_contours = [points for contours in placed for points in contours]
    across = axis_across(all_contours, grid)
    low, high = np.zeros(3), np.array(grid.shape) - 1.0
    if file.grid:  # it is continued to hold the contours, as a cropped reference may end before they do
        reached = np.rint(np.vstack([low, high, *all_contours]))
        low = np.maximum(reached.min(axis=0), -high - 64)
        high = np.minimum(reached.max(axis=0), 2 * high + 64)
    grid = part_of(grid, low, high)
    require_size(grid.shape)
    segments = []
    for region, contours in zip(regions, placed, strict=True):
        mask = partial(_drawn, region.name, [points - low for points in contours], grid, across)
        segments.append(Segment(region.name, mask, region.meaning))
    voxels = np.broadcast_to(np.uint8(0), grid.shape)
    return Volume(header_from_grid(grid), voxels, is_placed=True, is_contours=True, segments=tuple(segments))


def axis_across(contours: Sequence[Floats], grid: Grid) -> int:
    """The axis along which the contours are flat. Their points are voxel indices."""
    spreads = np.sum([np.zeros(3), *(np.ptp(points, axis=0) for points in contours)], axis=0)
    return 2 - int(np.argmin(np.round(spreads[::-1] * grid.spacing_mm[::-1], 2)))


def slice_of(points: Floats, across: int, n_slices: int) -> int | None:
    """The slice along the axis `across` in which a contour lies. None if it lies in none."""
    level = round(float(points[0, across]))
    is_in_plane = np.abs(points[:, across] - level).max() <= NOISE_VOXELS
    return level if is_in_plane and 0 <= level < n_slices else None


def _drawn(name: str, contours: Sequence[Floats], grid: Grid, across: int) -> Mask:
    """The mask of a region, whose contours are given in voxel indices."""
    by_slice: dict[int, list[Floats]] = {}
    for points in contours:
        if (level := slice_of(points, across, grid.shape[across])) is None:
            nearest = np.clip(round(points[0, across]), 0, grid.shape[across] - 1)
            off_mm = float(np.abs(points[:, across] - nearest).max() * grid.spacing_mm[across])
            seen = "A contour of {name} lies {off_mm:.3g} mm off the nearest slice"
            raise Refusal("contour-off-plane", seen, name=name, off_mm=off_mm)
        by_slice.setdefault(level, []).append(np.delete(points, across, axis=1))
    outlines = [points for polygons in by_slice.values() for points in polygons]
    if outlines and n_crossings(outlines) > MOST_OUTLINE_PIXELS:
        seen = "The contours of {name} are longer than the limit of {limit:,} pixels"
        raise Refusal("too-large", seen, name=name, limit=MOST_OUTLINE_PIXELS)
    fill = inside_or_on if outlines and are_traced(outlines) else inside
    mask = np.zeros(grid.shape, np.bool_, order="F")
    slices = np.moveaxis(mask, across, 0)
    for level, polygons in by_slice.items():
        slices[level] = fill(polygons, slices.shape[1:])
    return mask
