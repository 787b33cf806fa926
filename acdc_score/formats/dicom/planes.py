"""Where DICOM's frames lie, and the grid that they make. Positions are turned into NIfTI's RAS space."""

import io
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydicom import Dataset
from pydicom.dataelem import RawDataElement
from pydicom.filereader import data_element_generator

from acdc_score.arrays import Floats, Indices
from acdc_score.core.findings import Refusal
from acdc_score.core.text import first_few
from acdc_score.formats.bounded import require_size
from acdc_score.formats.dicom.files import numbers
from acdc_score.geometry.grids import Grid
from acdc_score.geometry.lattice import NOISE_VOXELS, grid_at, indices_of

LPS_TO_RAS = np.array([-1.0, -1.0, 1.0])
_ITEM_HEADER_BYTES = 8
_POSITION_GROUP, _POSITION, _ORIENTATION_GROUP, _MEASURES_GROUP = (
    0x00209113,
    0x00200032,
    0x00209116,
    0x00289110,
)
_SAME_PLANE_MM, _DIRECTION_NOISE = 0.02, 2e-3


class Plane(NamedTuple):
    """One frame."""

    origin_mm: Floats
    steps_mm: Floats  # [coordinate, axis]: to the next column, and to the next row
    shape: tuple[int, int]  # columns, rows
    gap_mm: float | None  # to the next slice, where it is stated
    thickness_mm: float | None

    @property
    def normal(self) -> Floats:
        normal = np.cross(*self.steps_mm.T)
        return np.asarray(normal / np.linalg.norm(normal))

    def is_like(self, other: "Plane") -> bool:
        """Whether it has the same pixels in the same directions."""
        noise_mm = _DIRECTION_NOISE * np.abs(self.steps_mm).max()
        return self.shape == other.shape and bool(np.abs(self.steps_mm - other.steps_mm).max() <= noise_mm)


def group_of(frame: Dataset, shared: Dataset, keyword: str) -> Dataset | None:
    """A functional group: the frame's own, or else the one that all frames share."""
    items = frame.get(keyword) or shared.get(keyword)
    return items[0] if items else None


def sole_value(frame: Dataset, group: int, tag: int) -> bytes | None:
    """An element of a frame's group that holds little else, if pydicom has not parsed that group yet.

    Parsing each frame's groups would take longer than scoring the case.
    """
    raw = frame.get_item(group)
    if not (isinstance(raw, RawDataElement) and raw.value and raw.is_little_endian):
        return None
    elements = data_element_generator(io.BytesIO(raw.value[_ITEM_HEADER_BYTES:]), raw.is_implicit_VR, True)
    return next((element.value for element in elements if element.tag == tag), None)


def shared_groups(dataset: Dataset) -> Dataset:
    groups: Dataset = (dataset.get("SharedFunctionalGroupsSequence") or [Dataset()])[0]
    return groups


def planes_of(dataset: Dataset) -> list[Plane]:
    """Of each frame."""
    shared, shape = shared_groups(dataset), (int(dataset.Columns), int(dataset.Rows))
    planes: list[Plane] = []
    for frame in dataset.get("PerFrameFunctionalGroupsSequence") or [Dataset()]:
        if raw := sole_value(frame, _POSITION_GROUP, _POSITION):
            position = np.array(raw.strip(b" \0").split(b"\\"), np.float64)
        else:
            position = numbers(
                group_of(frame, shared, "PlanePositionSequence") or dataset, "ImagePositionPatient"
            )
        if position.size != 3 or not np.isfinite(position).all():
            raise Refusal("unreadable-file", "Its frames have no position in the patient", "Export it again.")
        if planes and _ORIENTATION_GROUP not in frame and _MEASURES_GROUP not in frame:
            planes.append(planes[0]._replace(origin_mm=position * LPS_TO_RAS))
            continue
        cosines = numbers(
            group_of(frame, shared, "PlaneOrientationSequence") or dataset, "ImageOrientationPatient"
        )
        measures = group_of(frame, shared, "PixelMeasuresSequence") or dataset
        directions, pixel_mm = cosines.reshape(2, 3) * LPS_TO_RAS, numbers(measures, "PixelSpacing")[::-1]
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        if not (
            pixel_mm.size == 2
            and 1e-6 < pixel_mm.min() <= pixel_mm.max() < 1e6
            and np.linalg.norm(np.cross(*directions)) > 0.9
        ):
            raise Refusal(
                "unreadable-file", "Its frames have no valid pixel size or orientation", "Export it again."
            )
        gap_mm, thickness_mm = (
            next((abs(size) for size in numbers(measures, name).tolist() if 1e-6 < abs(size) < 1e6), None)
            for name in ("SpacingBetweenSlices", "SliceThickness")
        )
        planes.append(Plane(position * LPS_TO_RAS, directions.T * pixel_mm, shape, gap_mm, thickness_mm))
    return planes


def gaps_between(planes: Sequence[Plane]) -> Floats:
    """In mm, from each slice to the next."""
    gaps = np.diff(np.sort(np.array([plane.origin_mm for plane in planes]) @ planes[0].normal))
    return np.asarray(gaps[gaps > _SAME_PLANE_MM])


def stacked(planes: Sequence[Plane], step_mm: float) -> tuple[Grid, Indices] | None:
    """The grid with that step that holds all planes, and where each starts in it. None if they do not fit."""
    first = planes[0]
    if not all(plane.steps_mm is first.steps_mm or first.is_like(plane) for plane in planes):
        raise Refusal("uneven-slices", "Its slices are not parallel, or differ in their pixels")
    origins, steps = (
        np.array([plane.origin_mm for plane in planes]),
        np.c_[first.steps_mm, first.normal * step_mm],
    )
    places = indices_of(origins, grid_at(first.origin_mm, steps, (1, 1, 1)))
    starts = np.rint(places)
    if not np.abs(places - starts).max() <= NOISE_VOXELS / 2:
        return None
    low = starts.min(axis=0)
    shape = tuple(int(size) for size in starts.max(axis=0) - low + (*first.shape, 1))
    require_size(shape)
    return grid_at(first.origin_mm + steps @ low, steps, shape), (starts - low).astype(np.intp)


def measured_step(planes: Sequence[Plane]) -> float | None:
    """The least gap, refined over the whole stack.

    A stated gap that agrees is taken, as it has fewer errors.
    """
    gaps, stated = gaps_between(planes), planes[0].gap_mm or planes[0].thickness_mm
    if not gaps.size:
        return stated
    step = float(gaps.sum() / np.rint(gaps / gaps.min()).sum())
    return stated if stated and abs(stated / step - 1) < 1e-3 else step


def uneven(planes: Sequence[Plane], whose: str = "Its slices") -> Refusal:
    gaps = list(dict.fromkeys(f"{gap:.4g}" for gap in gaps_between(planes)))
    cause = (
        f"are unevenly spaced, with gaps of {first_few(gaps)} mm"
        if len(gaps) > 1
        else "are shifted against each other"
    )
    return Refusal("uneven-slices", f"{whose} {cause}")
