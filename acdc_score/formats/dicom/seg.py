"""DICOM SEG: binary, fractional or a label map. Frames are placed by their position, never by their order."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from acdc_score.arrays import Indices, Mask
from acdc_score.core.findings import Note, Refusal
from acdc_score.core.labels import MOST_CODES, usual_structure
from acdc_score.core.volumes import Segment, Volume
from acdc_score.formats.bounded import OpenFile, require_size
from acdc_score.formats.dicom.elements import EXPORT_AGAIN, images_named, integer, text
from acdc_score.formats.dicom.files import MOST_BYTES, pixels_of, read_dataset, refusing_bad_dicom
from acdc_score.formats.dicom.planes import (
    Plane,
    StackedPlanes,
    gaps_between,
    group_of,
    measured_step,
    planes_of,
    shared_groups,
    sole_value,
    stacked,
    uneven,
)
from acdc_score.formats.images.nifti import header_from_grid
from acdc_score.geometry.grids import Grid
from acdc_score.geometry.lattice import Placement, part_of, placement
from acdc_score.structs import replace

MOST_FRAMES = 50_000
_LEAST_TELLING_GAPS = 3
_SEGMENT_GROUP, _SEGMENT_NUMBER = 0x0062000A, 0x0062000B
_READ_AS_BINARY = Note(
    "It is called fractional but holds only 0 and 1, as dcmjs writes it, so 1 was taken for inside"
)
_MODIFIERS = "SegmentedPropertyTypeModifierCodeSequence"


def read_seg(file: OpenFile) -> Volume:
    """Reads the segments. If their images lie beside them, the volume covers all slices of those."""
    with refusing_bad_dicom():
        dataset = read_dataset(file.entry)
        n_frames, described = int(dataset.get("NumberOfFrames", 1)), list(dataset.SegmentSequence)
        require_size((integer(dataset, "Columns"), integer(dataset, "Rows"), n_frames), MOST_BYTES)
        if n_frames > MOST_FRAMES or len(described) > MOST_CODES:
            seen = "It is past the limit of {most_frames:,} frames or {segments} segments"
            raise Refusal("too-large", seen, most_frames=MOST_FRAMES, segments=MOST_CODES)
        planes, frames = planes_of(dataset), pixels_of(dataset)
        if len(planes) != len(frames):
            seen = "It has {n_frames} frames, and a position for {n_positions}"
            raise Refusal("unreadable-file", seen, n_frames=len(frames), n_positions=len(planes))
        series = file.entry.series if isinstance(file.entry.series, Grid) else None
        grid, starts = _grid_of(planes, file.grid or series, len(referenced_images(dataset)))
        is_fractional = text(dataset, "SegmentationType") == "FRACTIONAL"
        full_value = integer(dataset, "MaximumFractionalValue") if is_fractional else 1
        is_misnamed = full_value > 2 and frames.max() == 1
        segments = list(_segments(dataset, frames, starts, grid, 1 if is_misnamed else full_value))
    if series and (placed := placement(grid, series)):
        # Its images say which slices it omits.
        low = np.minimum(placed.corner, 0)
        high = np.maximum(np.add(placed.corner, np.take(grid.shape, placed.axes)), series.shape) - 1
        grid = part_of(series, low, high)
        require_size(grid.shape)
        placed = replace(placed, corner=tuple(np.subtract(placed.corner, low)))
        segments = [_moved(segment, placed, grid.shape) for segment in segments]
    voxels = np.broadcast_to(np.uint8(0), grid.shape)
    header = header_from_grid(grid)
    remarks = (_READ_AS_BINARY,) if is_misnamed else ()
    return Volume(
        header, voxels, may_be_cropped=True, is_placed=True, segments=tuple(segments), remarks=remarks
    )


def _moved(segment: Segment, placed: Placement, shape: tuple[int, ...]) -> Segment:
    """The segment on a larger grid. Its voxels are still made only when they are asked for."""

    def moved(voxels: Callable[[], NDArray[Any]]) -> Callable[[], NDArray[Any]]:
        return lambda: placed.on(shape, voxels())

    return segment._replace(mask=moved(segment.mask), shares=segment.shares and moved(segment.shares))


def referenced_images(dataset: Dataset) -> set[str]:
    """The UIDs of the images that a SEG was drawn on."""
    return {
        text(instance, "ReferencedSOPInstanceUID")
        for series in dataset.get("ReferencedSeriesSequence") or ()
        for instance in series.get("ReferencedInstanceSequence") or ()
    }


def _grid_of(planes: Sequence[Plane], known: Grid | None, n_images: int) -> StackedPlanes:
    """Stacks the frames on a grid.

    A SEG omits blank frames, so the least gap between frames may be several slices. The `known` grid, of the
    reference or of the images, says how many.
    """
    first, gaps, measured = planes[0], gaps_between(planes), measured_step(planes)
    if known and np.isfinite(known.steps_mm).all():
        step_mm = float(np.abs(first.normal @ known.steps_mm).max())
        # A thick slice that happens to lie on a thin one is no reason to read it as thin.
        is_thicker = first.gap_mm and measured and min(first.gap_mm, measured) > 1.5 * step_mm
        if not is_thicker and (stack := stacked(planes, step_mm)) and placement(stack.grid, known):
            return stack
    # Some writers state the slices' thickness as their spacing, which a row of wider gaps gives away.
    is_belied = first.gap_mm and len(gaps) >= _LEAST_TELLING_GAPS and gaps.min() >= 1.5 * first.gap_mm
    if first.gap_mm and measured and not is_belied and (stack := stacked(planes, first.gap_mm)):
        return stack
    if measured is None:
        seen = "It has one slice, and does not say how thick that is"
        raise Refusal("unreadable-file", seen, "Put its images beside it.")
    stack = stacked(planes, measured)
    if stack is None or len(gaps) + 1 <= n_images < stack.grid.shape[2] > 2 * n_images:
        raise uneven(planes)
    return stack


def _segments(
    dataset: Dataset, frames: NDArray[Any], starts: Indices, grid: Grid, full_value: int
) -> Iterator[Segment]:
    kind, shared = text(dataset, "SegmentationType"), shared_groups(dataset)
    is_label_map, owners = kind == "LABELMAP", np.zeros(len(frames), np.intp)
    if not is_label_map:
        per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or [shared]
        owners = np.array([_owner(frame, shared) for frame in per_frame])
    if len(np.unique(np.c_[owners, starts], axis=0)) < len(frames):
        seen = "It has several frames of one segment in one slice, as a cine would"
        raise Refusal("shape-mismatch", seen, "Export one file for ED and one for ES.")
    # An occupancy is the share of a voxel that a segment fills, which is no probability.
    has_probabilities = full_value > 1 and text(dataset, "SegmentationFractionalType") != "OCCUPANCY"

    def values_of(number: int) -> NDArray[np.uint8]:
        values = np.zeros(grid.shape, np.uint8, order="F")
        for at in range(len(frames)) if is_label_map else np.flatnonzero(owners == number):
            (x, y, z), frame = starts[at], frames[at].T
            width, height = frame.shape
            values[x : x + width, y : y + height, z] = frame == number if is_label_map else frame
        return values

    def mask_of(number: int) -> Mask:
        return values_of(number) >= max(1, math.ceil(full_value / 2))

    def shares_of(number: int) -> NDArray[np.float32]:
        return np.asarray(values_of(number) / np.float32(full_value), np.float32)

    numbers = {integer(item, "SegmentNumber"): item for item in dataset.SegmentSequence}
    if not is_label_map and not set(owners.tolist()) <= numbers.keys():
        seen = "A frame belongs to a segment that it does not describe"
        raise Refusal("unreadable-file", seen, EXPORT_AGAIN)
    for number, item in numbers.items():
        name = text(item, "SegmentLabel") or f"segment {number}"
        meaning = coded_meaning(item, "SegmentedPropertyTypeCodeSequence")
        is_padding = is_label_map and number in (0, dataset.get("PixelPaddingValue"))
        if not is_padding or usual_structure(name):
            shares = partial(shares_of, number) if has_probabilities else None
            yield Segment(name, partial(mask_of, number), meaning, shares)


def _owner(frame: Dataset, shared: Dataset) -> int:
    """The number of the segment that a frame belongs to."""
    if raw := sole_value(frame, _SEGMENT_GROUP, _SEGMENT_NUMBER):
        return int.from_bytes(raw, "little")
    group = group_of(frame, shared, "SegmentIdentificationSequence") or Dataset()
    return integer(group, "ReferencedSegmentNumber")


def coded_meaning(item: Dataset, keyword: str) -> str:
    """The meaning of an item's code, with its modifier in front, as in "Left Ventricle"."""
    code = (item.get(keyword) or [Dataset()])[0]
    modifiers = code.get(_MODIFIERS) or item.get(_MODIFIERS) or ()
    meaning = text(code, "CodeMeaning")
    sides = [text(modifier, "CodeMeaning") for modifier in modifiers]
    return " ".join([*(side for side in sides if side.lower() not in meaning.lower()), meaning])


def frames_drawn_on(dataset: Dataset) -> frozenset[str]:
    """The images that a SEG's frames name: see `images_named`."""
    frames = dataset.get("PerFrameFunctionalGroupsSequence") or ()
    derivations = (item for frame in frames for item in frame.get("DerivationImageSequence") or ())
    return images_named(image for item in derivations for image in item.get("SourceImageSequence") or ())
