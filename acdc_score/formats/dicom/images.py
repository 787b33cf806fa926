"""The images that labels were drawn on. Their pixels are decoded only to draw them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from acdc_score.core.findings import Refusal
from acdc_score.core.grouping import group_by
from acdc_score.core.volumes import Volume
from acdc_score.formats.bounded import require_size
from acdc_score.formats.dicom.elements import numbers, surface_m2_of, text
from acdc_score.formats.dicom.files import PIXELS, pixels_of, read_dataset, refusing_bad_dicom
from acdc_score.formats.dicom.planes import Plane, gaps_between, measured_step, planes_of, stacked, uneven
from acdc_score.formats.images.nifti import header_from_grid
from acdc_score.formats.sources import Entry, FilePart
from acdc_score.geometry.grids import Grid
from acdc_score.structs import replace


class Image(NamedTuple):
    """One frame of a file."""

    entry: Entry
    frame: int
    plane: Plane
    patient_id: str
    series_uid: str
    uid: str
    number: int | None  # InstanceNumber
    trigger_ms: float
    surface_m2: float | None = None  # of the patient's body


class Stack(NamedTuple):
    """The images of one series, sorted into the slices of their grid."""

    grid: Grid
    slices: list[list[Image]]  # each in order of time

    def shown(self, uids: Collection[str]) -> tuple[FilePart, ...]:
        """One image per slice, at the moment of those that `images_named` gave. Empty if that is unknown."""
        named = [_moment_among(cine, uids) for cine in self.slices]
        moments = [at for at in named if at is not None]
        if not moments and any(len(cine) > 1 for cine in self.slices):
            return ()
        usual = max(moments, key=moments.count, default=0)
        chosen = (
            cine[min(usual if at is None else at, len(cine) - 1)]
            for cine, at in zip(self.slices, named, strict=True)
        )
        return tuple(FilePart(replace(image.entry, series=self.grid), image.frame) for image in chosen)


def _moment_among(cine: Sequence[Image], names: Collection[str]) -> int | None:
    """The frames of an Enhanced MR share one UID, so there it takes a frame's number."""
    by_frame = [at for at, image in enumerate(cine) if f"{image.uid}#{image.frame + 1}" in names]
    by_uid = [at for at, image in enumerate(cine) if image.uid in names]
    is_one_file = len(by_uid) > 1 and cine[by_uid[0]].uid == cine[by_uid[1]].uid
    return next(iter(by_frame or ([] if is_one_file else by_uid)), None)


def images_in(entry: Entry) -> list[Image]:
    """The frames of an image file. A damaged file has none, nor has one without a position, like a report."""
    with suppress(Refusal), refusing_bad_dicom():
        dataset = read_dataset(entry, PIXELS)
        ids = [text(dataset, name) for name in ("PatientID", "SeriesInstanceUID", "SOPInstanceUID")]
        patient_id, series_uid, uid = ids
        number = next(map(int, numbers(dataset, "InstanceNumber")), None)
        trigger_ms = next(map(float, numbers(dataset, "TriggerTime")), 0.0)
        surface_m2 = surface_m2_of(dataset)
        return [
            Image(entry, frame, plane, patient_id, series_uid, uid, number, trigger_ms, surface_m2)
            for frame, plane in enumerate(planes_of(dataset))
        ]
    return []


def stack_of(images: Sequence[Image]) -> Stack:
    """Sorts images into slices. Raises `Refusal` unless these are evenly spaced, with none missing."""
    planes = [image.plane for image in images]
    stack = stacked(planes, measured_step(planes) or 1.0)
    if stack is None or stack.grid.shape != (*planes[0].shape, len(gaps_between(planes)) + 1):
        raise uneven(planes, "The slices of its images")
    slices: list[list[Image]] = [[] for _ in range(stack.grid.shape[2])]
    for image, level in zip(images, stack.starts[:, 2].tolist(), strict=True):
        slices[level].append(image)
    for cine in slices:  # each slice has trigger times of its own
        cine.sort(key=lambda image: (image.trigger_ms, image.number or 0, image.frame))
    return Stack(stack.grid, slices)


def possible_stacks(images: Iterable[Image]) -> Iterator[list[Image]]:
    """The groups of images that could be one stack.

    These are each series, and then all series with the same pixels together: some scanners save a series per
    slice.
    """
    alike: list[list[Image]] = []
    for image in images:
        if group := next((group for group in alike if group[0].plane.is_like(image.plane)), None):
            group.append(image)
        else:
            alike.append([image])
    for group in alike:
        series = group_by(group, lambda image: image.series_uid)
        yield from series.values()
        if len(series) > 1:
            yield group


def best_stack(
    images: Iterable[Image], named: Collection[str], holds: Callable[[Grid], bool]
) -> Stack | None:
    """The stack that labels were drawn on: one whose grid `holds` them, with the `named` UIDs if any has.

    None if no stack holds them. Raises `Refusal` if uneven slices may be the cause, or if several stacks
    could be meant.
    """
    fitting, faults, uids = [], [], {name.partition("#")[0] for name in named}
    for group in possible_stacks(images):
        try:
            stack = stack_of(group)
        except Refusal as refusal:
            faults.append(refusal)
            continue
        if holds(stack.grid):
            fitting.append((any(image.uid in uids for image in group), stack))
    if not fitting:
        if faults:
            raise faults[0]
        return None
    stacks = [stack for is_named, stack in fitting if is_named] or [stack for _, stack in fitting]
    if any(not stacks[0].slices[0][0].plane.is_like(stack.slices[0][0].plane) for stack in stacks):
        seen = "Several image series with different pixels hold it, and it names none of them"
        raise Refusal("unreadable-file", seen, "Keep only the series that it was drawn on beside it.")
    return max(stacks, key=lambda stack: len(stack.slices))


def read_images(parts: Sequence[FilePart]) -> Volume:
    """Decodes the images that `Stack.shown` chose into one volume."""
    grid = parts[0].entry.series
    assert isinstance(grid, Grid)
    require_size(grid.shape)
    with refusing_bad_dicom():
        planes = [pixels_of(read_dataset(part.entry), part.slice)[0].T for part in parts]
        return Volume(header_from_grid(grid), np.stack(planes, -1), is_placed=True)
