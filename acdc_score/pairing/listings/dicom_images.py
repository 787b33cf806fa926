"""Finds the images that each SEG or RTSTRUCT was drawn on.

They give a reference its grid, and its pictures.
"""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from acdc_score.core.findings import Problem, Refusal
from acdc_score.core.grouping import group_by
from acdc_score.formats.assembly import Stored
from acdc_score.formats.dicom.contours import slice_of
from acdc_score.formats.dicom.files import PIXELS, read_dataset, refusing_bad_dicom
from acdc_score.formats.dicom.identity import Identity
from acdc_score.formats.dicom.images import Image, Stack, best_stack, images_in, stack_of
from acdc_score.formats.dicom.planes import planes_of
from acdc_score.formats.dicom.rtstruct import regions_of
from acdc_score.formats.dicom.seg import frames_drawn_on
from acdc_score.formats.dicom_kinds import Sniffed
from acdc_score.formats.readers import SEG
from acdc_score.formats.sources import Entry
from acdc_score.geometry.grids import Grid
from acdc_score.geometry.lattice import grid_at, indices_of, placement
from acdc_score.parallel import process_count, run_tasks

_HEADERS_PER_PLAIN_CASE = 6


class DrawnOn(NamedTuple):
    series: Grid | Problem | None = None
    shown: Stored | None = None
    surface_m2: float | None = None  # of the patient's body

    @classmethod
    def of(cls, stack: Stack, named: Collection[str]) -> "DrawnOn":
        parts = stack.shown(named)
        return cls(stack.grid, Stored(parts) if parts else None, stack.slices[0][0].surface_m2)


def read_headers(entries: Sequence[Entry], jobs: int | None) -> list[Image]:
    batches = [entries[at : at + 32] for at in range(0, len(entries), 32)]
    by_batch = run_tasks(
        _images_in_each, batches, process_count(jobs, 1 + len(entries) // _HEADERS_PER_PLAIN_CASE)
    )
    return [image for batch in by_batch for image in batch]


def _images_in_each(entries: Iterable[Entry]) -> list[Image]:
    return [image for entry in entries for image in images_in(entry)]


class ImageShelf:
    """A cine has hundreds of files. So the headers of those that a SEG names are tried first."""

    def __init__(self, images: Sequence[Sniffed], jobs: int | None) -> None:
        self._images, self._jobs = images, jobs

    def find(self, entries: Sequence[Entry], identities: Sequence[Identity]) -> list[DrawnOn]:
        if not self._images:
            return [DrawnOn()] * len(entries)
        by_uid = {image.uid: image.entry for image in self._images}
        named = [([by_uid[uid] for uid in sorted(head.images) if uid in by_uid], head) for head in identities]
        processes = process_count(self._jobs, 2 * len(entries))
        by_uids = run_tasks(_among_named, named, processes)
        if None not in by_uids:
            return [stack or DrawnOn() for stack in by_uids]
        headers = read_headers([image.entry for image in self._images], self._jobs)
        by_patient = group_by(headers, lambda image: image.patient_id)
        only = next(iter(by_patient.values())) if len(by_patient) == 1 else []
        work = [
            (entry, _nearest(entry, by_patient.get(head.patient_id, only)), head)
            for entry, head, first in zip(entries, identities, by_uids, strict=True)
            if first is None
        ]
        searched = iter(run_tasks(_by_position, work, processes))
        return [first or next(searched) for first in by_uids]


def _nearest(entry: Entry, images: Sequence[Image]) -> list[list[Image]]:
    """Those under the file's own folder, then under the folder above, and so on."""
    parts, groups = entry.path.split("/")[:-1], list[list[Image]]()
    for depth in range(len(parts), -1, -1):
        folder = "".join(f"{part}/" for part in parts[:depth])
        under = [image for image in images if image.entry.path.startswith(folder)]
        groups += [under] if len(under) > len(groups[-1] if groups else ()) else []
    return groups


def _among_named(work: tuple[Sequence[Entry], Identity]) -> DrawnOn | None:
    """None if they are no whole stack, as when it names only those that it has labels in, or a whole cine."""
    entries, identity = work
    with suppress(Refusal):
        if images := _images_in_each(entries):
            stack, plane = stack_of(images), images[0].plane
            has_no_gap = stack.grid.spacing_mm[2] < 1.5 * (plane.gap_mm or plane.thickness_mm or 0)
            if stack.grid.shape[2] > 1 and has_no_gap and stack.shown(identity.images):
                return DrawnOn.of(stack, identity.images)
    return None


def _by_position(work: tuple[Entry, Sequence[Sequence[Image]], Identity]) -> DrawnOn:
    entry, groups, identity = work
    try:
        with refusing_bad_dicom():
            if entry.format == SEG:
                dataset = read_dataset(entry, PIXELS)
                planes, named = planes_of(dataset), identity.images | frames_drawn_on(dataset)
                frames = [
                    grid_at(plane.origin_mm, np.c_[plane.steps_mm, plane.normal], (*plane.shape, 1))
                    for plane in planes
                ]
            else:
                regions = regions_of(read_dataset(entry))
                contours = [points for region in regions for points in region.contours]
                named = frozenset(name for region in regions for names in region.images for name in names)

        def holds(grid: Grid) -> bool:
            if entry.format == SEG:
                return all(
                    (place := placement(frame, grid)) and 0 <= place.corner[2] < grid.shape[2]
                    for frame in frames
                )
            # Most, so that one stray contour is named as such when it is read.
            levels = [slice_of(indices_of(points, grid), 2, grid.shape[2]) for points in contours]
            return 2 * levels.count(None) < len(levels) or not levels

        for images in groups:
            if stack := best_stack(images, named, holds):
                return DrawnOn.of(stack, named)
    except Refusal as refusal:
        return DrawnOn(refusal.problem)
    seen = "Its contours lie in the slices of no image series in the same folder tree"
    problem = Problem("contour-off-plane", seen, "Put the images that they were drawn on beside them.")
    return DrawnOn(problem if groups else None)
