"""DICOM SEG: binary, fractional or a label map. Frames are placed by their position, never by their order."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from acdc_score.arrays import Indices, Mask
from acdc_score.core.findings import Refusal
from acdc_score.core.labels import MOST_CODES
from acdc_score.core.volumes import Segment, Volume
from acdc_score.formats.bounded import OpenFile, require_size
from acdc_score.formats.dicom.files import MOST_BYTES, pixels_of, read_dataset, refusing_bad_dicom, text
from acdc_score.formats.dicom.planes import (
    Plane,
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
from acdc_score.geometry.lattice import part_of, placement

MOST_FRAMES = 50_000
_LEAST_TELLING_GAPS = 3
_SEGMENT_GROUP, _SEGMENT_NUMBER = 0x0062000A, 0x0062000B


def read_seg(file: OpenFile) -> Volume:
    with refusing_bad_dicom():
        dataset = read_dataset(file.entry)
        n_frames, described = int(dataset.get("NumberOfFrames", 1)), list(dataset.SegmentSequence)
        require_size((int(dataset.Columns), int(dataset.Rows), n_frames), MOST_BYTES)
        if n_frames > MOST_FRAMES or len(described) > MOST_CODES:
            raise Refusal(
                "too-large", f"It is past the limit of {MOST_FRAMES:,} frames or {MOST_CODES} segments"
            )
        planes, frames = planes_of(dataset), pixels_of(dataset)
        if len(planes) != len(frames):
            raise Refusal("unreadable-file", f"It has {len(frames)} frames, and a position for {len(planes)}")
        series = file.entry.series if isinstance(file.entry.series, Grid) else None
        grid, starts = _grid_of(planes, file.grid or series, len(referenced_images(dataset)))
        segments = list(_segments(dataset, frames, starts, grid))
    if series and (placed := placement(grid, series)):
        # Its images say which slices it omits.
        low = np.minimum(placed.corner, 0)
        high = np.maximum(np.add(placed.corner, np.take(grid.shape, placed.axes)), series.shape) - 1
        grid, placed = (
            part_of(series, low, high),
            placed._replace(corner=tuple(np.subtract(placed.corner, low))),
        )
        require_size(grid.shape)
        move = partial(_moved, placed, grid.shape)
        segments = [
            each._replace(mask=partial(move, each.mask), shares=each.shares and partial(move, each.shares))
            for each in segments
        ]
    voxels = np.broadcast_to(np.uint8(0), grid.shape)
    return Volume(
        header_from_grid(grid), voxels, may_be_cropped=True, is_placed=True, segments=tuple(segments)
    )


def _moved(placed: Any, shape: tuple[int, ...], voxels: Callable[[], NDArray[Any]]) -> NDArray[Any]:
    return np.asarray(placed.on(shape, voxels()))


def referenced_images(dataset: Dataset) -> set[str]:
    return {
        text(instance, "ReferencedSOPInstanceUID")
        for series in dataset.get("ReferencedSeriesSequence") or ()
        for instance in series.get("ReferencedInstanceSequence") or ()
    }


def _grid_of(planes: Sequence[Plane], known: Grid | None, n_images: int) -> tuple[Grid, Indices]:
    """Blank frames are omitted, so the least gap may be several slices. A known grid says how many."""
    first, gaps, measured = planes[0], gaps_between(planes), measured_step(planes)
    if known and np.isfinite(known.steps_mm).all():
        step_mm = float(np.abs(first.normal @ known.steps_mm).max())
        # A thick slice that happens to lie on a thin one is no reason to read it as thin.
        is_thicker = first.gap_mm and measured and min(first.gap_mm, measured) > 1.5 * step_mm
        if not is_thicker and (found := stacked(planes, step_mm)) and placement(found[0], known):
            return found
    # Some writers state the slices' thickness as their spacing, which a row of wider gaps gives away.
    is_stated = (
        first.gap_mm and measured and (len(gaps) < _LEAST_TELLING_GAPS or gaps.min() < 1.5 * first.gap_mm)
    )
    if first.gap_mm and is_stated and (found := stacked(planes, first.gap_mm)):
        return found
    if measured is None:
        raise Refusal(
            "unreadable-file",
            "It has one slice, and does not say how thick that is",
            "Put its images beside it.",
        )
    found = stacked(planes, measured)
    if found is None or len(gaps) + 1 <= n_images < found[0].shape[2] > 2 * n_images:
        raise uneven(planes)
    return found


def _segments(dataset: Dataset, frames: NDArray[Any], starts: Indices, grid: Grid) -> Iterator[Segment]:
    kind, shared = text(dataset, "SegmentationType"), shared_groups(dataset)
    owners = np.zeros(len(frames), np.intp)
    if kind != "LABELMAP":
        owners = np.array(
            [_owner(frame, shared) for frame in dataset.get("PerFrameFunctionalGroupsSequence") or [shared]]
        )
    if len(np.unique(np.c_[owners, starts], axis=0)) < len(frames):
        seen = "It has several frames of one segment in one slice, as a cine would"
        raise Refusal("shape-mismatch", seen, "Export one file for ED and one for ES.")
    certain = int(dataset.MaximumFractionalValue) if kind == "FRACTIONAL" else 1

    def values_of(number: int) -> NDArray[np.uint8]:
        values = np.zeros(grid.shape, np.uint8, order="F")
        for at in range(len(frames)) if kind == "LABELMAP" else np.flatnonzero(owners == number):
            (x, y, z), frame = starts[at], frames[at].T
            values[x : x + frame.shape[0], y : y + frame.shape[1], z] = (
                frame == number if kind == "LABELMAP" else frame
            )
        return values

    def mask_of(number: int) -> Mask:
        return values_of(number) >= max(1, math.ceil(certain / 2))

    def shares_of(number: int) -> NDArray[np.float32]:
        return np.asarray(values_of(number) / np.float32(certain), np.float32)

    numbers = {int(item.SegmentNumber): item for item in dataset.SegmentSequence}
    if kind != "LABELMAP" and not set(owners.tolist()) <= numbers.keys():
        raise Refusal(
            "unreadable-file", "A frame belongs to a segment that it does not describe", "Export it again."
        )
    for number, item in numbers.items():
        name, meaning = (
            text(item, "SegmentLabel") or f"segment {number}",
            coded_meaning(item, "SegmentedPropertyTypeCodeSequence"),
        )
        if not (
            kind == "LABELMAP"
            and (
                number in (0, dataset.get("PixelPaddingValue")) and "background" in f"{name}{meaning}".lower()
            )
        ):
            yield Segment(
                name, partial(mask_of, number), meaning, partial(shares_of, number) if certain > 1 else None
            )


def _owner(frame: Dataset, shared: Dataset) -> int:
    if raw := sole_value(frame, _SEGMENT_GROUP, _SEGMENT_NUMBER):
        return int.from_bytes(raw, "little")
    return int(
        (group_of(frame, shared, "SegmentIdentificationSequence") or Dataset()).ReferencedSegmentNumber
    )


def coded_meaning(item: Dataset, keyword: str) -> str:
    """With its modifier, as in "Left Ventricle"."""
    code = (item.get(keyword) or [Dataset()])[0]
    modifiers = (
        code.get("SegmentedPropertyTypeModifierCodeSequence")
        or item.get("SegmentedPropertyTypeModifierCodeSequence")
        or ()
    )
    meaning = text(code, "CodeMeaning")
    sides = [text(modifier, "CodeMeaning") for modifier in modifiers]
    return " ".join([*(side for side in sides if side.lower() not in meaning.lower()), meaning])
