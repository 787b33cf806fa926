"""DICOM RTSTRUCT. Contours are placed by their position, since their references to images are often stale."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from pydicom import Dataset

from acdc_score.arrays import Floats
from acdc_score.core.findings import Note, Problem, Refusal
from acdc_score.core.labels import MOST_CODES, squeezed
from acdc_score.core.volumes import Segment, Volume
from acdc_score.formats.bounded import OpenFile, require_size
from acdc_score.formats.dicom.contours import Region, axis_across, mask_of, with_pixel_sizes_exchanged
from acdc_score.formats.dicom.elements import bad_element, images_named, integer, numbers, text
from acdc_score.formats.dicom.files import read_dataset, refusing_bad_dicom
from acdc_score.formats.dicom.planes import LPS_TO_RAS
from acdc_score.formats.dicom.seg import coded_meaning
from acdc_score.formats.images.nifti import header_from_grid
from acdc_score.geometry.grids import Grid
from acdc_score.geometry.lattice import indices_of, part_of
from acdc_score.geometry.polygons import are_traced

MOST_CONTOURS = 50_000
_MOST_GAP = 0.05  # of its length, between the ends of a contour that is closed in all but name


def regions_of(dataset: Dataset) -> list[Region]:
    """The regions with their contours in mm.

    One that has only points is left out.
    """

    def by_number(sequence: str, keyword: str = "ReferencedROINumber") -> dict[int, Dataset]:
        return {integer(item, keyword): item for item in dataset.get(sequence) or ()}

    listed, observed = (
        by_number("StructureSetROISequence", "ROINumber"),
        by_number("RTROIObservationsSequence"),
    )
    drawn = {
        number: item.get("ContourSequence") or () for number, item in by_number("ROIContourSequence").items()
    }
    if "ROIContourSequence" not in dataset:
        raise bad_element("ROIContourSequence", "is missing, so it has no contours")
    if len(listed | drawn) > MOST_CODES or sum(map(len, drawn.values())) > MOST_CONTOURS:
        seen = "It is past the limit of {regions} regions or {contours:,} contours"
        raise Refusal("too-large", seen, regions=MOST_CODES, contours=MOST_CONTOURS)
    regions = []
    for number in listed | drawn:
        observation = observed.get(number, Dataset())
        name = text(listed.get(number, Dataset()), "ROIName") or text(observation, "ROIObservationLabel")
        region = Region(
            name or f"region {number}", coded_meaning(observation, "RTROIIdentificationCodeSequence"), [], []
        )
        lines = [item for item in drawn.get(number, ()) if text(item, "ContourGeometricType") != "POINT"]
        for item in lines:
            points = numbers(item, "ContourData")
            if not points.size or points.size % 3 or not np.isfinite(points).all():
                raise bad_element("ContourData", "has no valid points")
            if _is_closed(item, points := points.reshape(-1, 3) * LPS_TO_RAS):
                region.contours.append(points)
                region.images.append(images_named(item.get("ContourImageSequence") or ()))
        if lines or not drawn.get(number):
            regions.append(region._replace(n_open=len(lines) - len(region.contours)))
    return regions


def read_rtstruct(file: OpenFile) -> Volume:
    """Reads the regions as segments on the reference's grid, or else on the grid of their own images."""
    with refusing_bad_dicom():
        dataset = read_dataset(file.entry)
        regions, writer = regions_of(dataset), text(dataset, "ManufacturerModelName")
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
        raise bad_element("ROIContourSequence", "has no region with closed contours")
    placed = [[indices_of(points, grid) for points in region.contours] for region in regions]
    all_contours = [points for contours in placed for points in contours]
    across = axis_across(all_contours, grid)
    remark = (
        _as_rt_utils_meant(all_contours, grid, across)
        if all_contours and squeezed(writer) == "rtutils"
        else None
    )
    low, high = np.zeros(3), np.array(grid.shape) - 1.0
    if file.grid:  # it is continued to hold the contours, as a cropped reference may end before they do
        reached = np.rint(np.vstack([low, high, *all_contours]))
        low = np.maximum(reached.min(axis=0), -high - 64)
        high = np.minimum(reached.max(axis=0), 2 * high + 64)
    grid = part_of(grid, low, high)
    require_size(grid.shape)
    segments = []
    for region, contours in zip(regions, placed, strict=True):
        mask = partial(mask_of, region._replace(contours=[points - low for points in contours]), grid, across)
        segments.append(Segment(region.name, mask, region.meaning))
    voxels = np.broadcast_to(np.uint8(0), grid.shape)
    volume = Volume(
        header_from_grid(grid), voxels, is_placed=True, is_contours=True, segments=tuple(segments)
    )
    return volume._replace(remarks=(remark,)) if remark else volume


def _is_closed(item: Dataset, points: Floats) -> bool:
    kind = text(item, "ContourGeometricType")
    if kind != "OPEN_PLANAR":
        return kind.startswith("CLOSED")
    steps = np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1)
    return bool(len(points) > 2 and steps[0] <= _MOST_GAP * steps.sum())


def _as_rt_utils_meant(contours: Sequence[Floats], grid: Grid, across: int) -> Problem | Note | None:
    """Moves contours in voxel indices, if rt-utils has exchanged the two sizes of their pixels."""
    sizes = np.delete(grid.spacing_mm, across)
    if np.isclose(sizes[0], sizes[1], rtol=1e-4) or are_traced(
        [np.delete(points, across, axis=1) for points in contours]
    ):
        return None
    seen = "It was written by rt-utils, which exchanges the two sizes of pixels that are not square"
    if (change := with_pixel_sizes_exchanged(contours, grid, across)) is None:
        return Problem("unclear-position", seen, "Export the mask as NIfTI or SEG instead.")
    for points in contours:
        points[:] = points * change[0] + change[1]
    return Note(seen + ". That was undone")
