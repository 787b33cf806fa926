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
from acdc_score.formats.bounded import require_size
from acdc_score.formats.dicom.elements import bad_element, integer, numbers
from acdc_score.geometry.grids import Grid
from acdc_score.geometry.lattice import NOISE_VOXELS, grid_at, indices_of

LPS_TO_RAS = np.array([-1.0, -1.0, 1.0])
_ITEM_HEADER_BYTES = 8
_POSITION_GROUP, _POSITION = 0x00209113, 0x00200032
_ORIENTATION_GROUP, _MEASURES_GROUP = 0x00209116, 0x00289110
_SAME_PLANE_MM, _DIRECTION_NOISE = 0.02, 2e-3


class Plane(NamedTuple):
    """Where one frame lies in the patient."""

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
    """The bytes of one element in a frame's functional group. None if pydicom has parsed the group.

    This is a short cut: parsing each frame's groups would take longer than scoring the case.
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
    """The plane of each frame of a file."""
    shared, shape = shared_groups(dataset), (integer(dataset, "Columns"), integer(dataset, "Rows"))
    planes: list[Plane] = []
    for frame in dataset.get("PerFrameFunctionalGroupsSequence") or [Dataset()]:
        if raw := sole_value(frame, _POSITION_GROUP, _POSITION):
            position = np.array(raw.strip(b" \0").split(b"\\"), np.float64)
        else:
            group = group_of(frame, shared, "PlanePositionSequence") or dataset
            position = numbers(group, "ImagePositionPatient")
        if position.size != 3 or not np.isfinite(position).all():
            raise bad_element("ImagePositionPatient", "gives no position in the patient")
        if planes and _ORIENTATION_GROUP not in frame and _MEASURES_GROUP not in frame:
            planes.append(planes[0]._replace(origin_mm=position * LPS_TO_RAS))
            continue
        orientation = group_of(frame, shared, "PlaneOrientationSequence") or dataset
        cosines = numbers(orientation, "ImageOrientationPatient")
        if cosines.size != 6:
            raise bad_element("ImageOrientationPatient", "gives no orientation")
        measures = group_of(frame, shared, "PixelMeasuresSequence") or dataset
        directions, pixel_mm = cosines.reshape(2, 3) * LPS_TO_RAS, numbers(measures, "PixelSpacing")[::-1]
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        has_pixel_size = pixel_mm.size == 2 and 1e-6 < pixel_mm.min() <= pixel_mm.max() < 1e6
        if not has_pixel_size:
            raise bad_element("PixelSpacing", "gives no valid pixel size")
        if not np.linalg.norm(np.cross(*directions)) > 0.9:
            raise bad_element("ImageOrientationPatient", "gives no orientation")
        gap_mm, thickness_mm = (
            next((abs(size) for size in numbers(measures, name).tolist() if 1e-6 < abs(size) < 1e6), None)
            for name in ("SpacingBetweenSlices", "SliceThickness")
        )
        planes.append(Plane(position * LPS_TO_RAS, directions.T * pixel_mm, shape, gap_mm, thickness_mm))
    return planes


def gaps_between(planes: Sequence[Plane]) -> Floats:
    """The distance from each slice to the next, in mm. Frames in one plane count as one slice."""
    gaps = np.diff(np.sort(np.array([plane.origin_mm for plane in planes]) @ planes[0].normal))
    return np.asarray(gaps[gaps > _SAME_PLANE_MM])


class StackedPlanes(NamedTuple):
    grid: Grid
    starts: Indices  # [plane, axis]: the voxel at which each plane starts


def stacked(planes: Sequence[Plane], step_mm: float) -> StackedPlanes | None:
    """Stacks the planes on a grid whose slices are `step_mm` apart. None if they do not fit one."""
    first = planes[0]
    if not all(plane.steps_mm is first.steps_mm or first.is_like(plane) for plane in planes):
        raise Refusal("uneven-slices", "Its slices are not parallel, or differ in their pixels")
    origins = np.array([plane.origin_mm for plane in planes])
    steps = np.c_[first.steps_mm, first.normal * step_mm]
    places = indices_of(origins, grid_at(first.origin_mm, steps, (1, 1, 1)))
    starts = np.rint(places)
    if not np.abs(places - starts).max() <= NOISE_VOXELS / 2:
        return None
    low = starts.min(axis=0)
    shape = tuple(int(size) for size in starts.max(axis=0) - low + (*first.shape, 1))
    require_size(shape)
    return StackedPlanes(grid_at(first.origin_mm + steps @ low, steps, shape), (starts - low).astype(np.intp))


def measured_step(planes: Sequence[Plane]) -> float | None:
    """The distance between slices in mm: the least gap, refined over the whole stack.

    If the file states a distance that agrees, that is taken, as it has less rounding error.
    """
    gaps, stated = gaps_between(planes), planes[0].gap_mm or planes[0].thickness_mm
    if not gaps.size:
        return stated
    step = float(gaps.sum() / np.rint(gaps / gaps.min()).sum())
    return stated if stated and abs(stated / step - 1) < 1e-3 else step


def uneven(planes: Sequence[Plane], slices: str = "Its slices") -> Refusal:
    """The refusal of planes that fit no grid. `slices` is what the message calls them."""
    gaps = list(dict.fromkeys(f"{gap:.4g}" for gap in gaps_between(planes)))
    if len(gaps) > 1:
        seen = "{slices} are unevenly spaced, with gaps of {gaps_mm:few} mm"
        return Refusal("uneven-slices", seen, slices=slices, gaps_mm=gaps)
    return Refusal("uneven-slices", "{slices} are shifted against each other", slices=slices)
