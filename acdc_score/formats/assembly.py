"""One case's volume from its files: a frame of a series, a stack of slices, or structures joined by name."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Refusal
from acdc_score.core.labels import Labels
from acdc_score.core.text import first_few, size_text
from acdc_score.core.volumes import Header, Series, Volume
from acdc_score.formats.bounded import require_size
from acdc_score.formats.channels import with_argmax, with_probabilities_beside
from acdc_score.formats.dicom_kinds import IMAGE
from acdc_score.formats.named import by_segments, is_scored, joined
from acdc_score.formats.readers import open_series, read_volume, volume_extension
from acdc_score.formats.sources import Entry
from acdc_score.geometry.grids import Grid, holding, without_spare_axes

CONTOUR_TEXT = "contour text"
_MOST_CHANNELS = 4  # or one per label value and the background, if that is more


class Part(NamedTuple):
    entry: Entry
    slice: int | None = None
    structure: str = ""


class Stored(NamedTuple):
    """Where one case lies. It can be sent to another process and read there."""

    parts: tuple[Part, ...]
    array: str | None = None
    frame: int | None = None  # of a series, from 0
    frames: tuple[int, ...] = ()  # all that are needed of that series, so that it is read once
    n_frames: int | None = None  # that it must have

    @property
    def entry(self) -> Entry:
        return self.parts[0].entry

    @property
    def path(self) -> str:
        return self.entry.path


class Loader:
    """It keeps the needed frames of the last series, and the last few DICOM files."""

    def __init__(self, labels: Labels, seeks_probabilities: bool = False) -> None:
        self._labels, self._seeks_probabilities = labels, seeks_probabilities
        self._series: Entry | None = None
        self._frames: dict[int, Volume] = {}
        self._placed: dict[Stored, Volume] = {}

    def load(self, stored: Stored, grid: Grid | None = None) -> Volume:
        """`grid` is the reference's, on which a run's contours are drawn."""
        if stored.frame is not None:
            if self._series != stored.entry:
                self._frames, self._series = self._needed_frames(stored), stored.entry
            return self._frames[stored.frame]
        first = stored.parts[0]
        if first.entry.format == CONTOUR_TEXT:
            from acdc_score.formats.contour_text import read_contours

            return by_segments(read_contours(stored.parts), self._labels)
        if first.entry.format == IMAGE:
            from acdc_score.formats.dicom.images import read_images

            return read_images(stored.parts)
        if first.structure:
            return self._joined(stored)
        if first.slice is not None:
            return _stacked(stored.parts, stored.array)
        if first.entry.format:
            # A cropped reference asks for each run's extent first, and parsing DICOM twice is slow.
            if stored not in self._placed:
                self._placed = dict(list(self._placed.items())[-3:])
                self._placed[stored] = by_segments(read_volume(first.entry, None, grid), self._labels)
            return self._placed[stored]
        volume = read_volume(first.entry, stored.array)
        is_plain_nrrd = volume_extension(stored.path) == ".nrrd" and volume.voxels.shape[3:] == (1,)
        if is_plain_nrrd and not any(is_scored(segment.name, self._labels) for segment in volume.segments):
            return replace(volume, voxels=volume.voxels[..., 0], segments=())  # a label map, read by value
        if volume.segments:
            return by_segments(volume, self._labels)
        volume = with_argmax(volume, self._labels)
        if self._seeks_probabilities and not volume.channels:
            return with_probabilities_beside(volume, first.entry, self._labels)
        return volume

    def _needed_frames(self, stored: Stored) -> dict[int, Volume]:
        with open_series(stored.entry, stored.array) as series:
            kept = {
                at: frame
                for at, frame in enumerate(frames_of_series(series, self._labels))
                if at in stored.frames
            }
        n_frames = series.shape[3]
        if stored.n_frames not in (None, n_frames) or len(kept) < len(stored.frames):
            needed = (
                f"the reference's has {stored.n_frames}"
                if stored.n_frames
                else f"ED and ES need {max(stored.frames) + 1}"
            )
            advice = "Save every frame, or the ED and the ES frame as a file each."
            raise Refusal("shape-mismatch", f"It is a series of {n_frames} frames, but {needed}", advice)
        return kept

    def _joined(self, stored: Stored) -> Volume:
        by_name: dict[str, list[Part]] = {}
        for part in stored.parts:
            by_name.setdefault(part.structure, []).append(part)
        # Files of other structures are not even read, unless one must give the grid.
        names = [name for name in by_name if is_scored(name, self._labels)] or list(by_name)[:1]
        first, masks = None, {}
        for name in names:
            volume = _stacked(by_name[name], stored.array)
            first = first or volume
            if volume.voxels.shape != first.voxels.shape or not _lie_alike(volume.header, first.header):
                seen = f"The files of {names[0]} and {name} lie on different grids"
                raise Refusal("shape-mismatch", seen, "Save all structures on one grid.")
            masks[name] = mask = volume.voxels != 0
            if (inside := volume.voxels[mask]).size and not (inside[0] >= 1 and (inside == inside[0]).all()):
                seen = f"{by_name[name][0].entry.path} should hold one structure, but is not binary"
                raise Refusal("unknown-label", seen, "Save 0 outside the structure and 1 inside.")
        assert first
        return joined(first, list(masks.items()), by_name, self._labels)


def _lie_alike(first: Header | None, second: Header | None) -> bool:
    return not (first and second) or bool(
        np.allclose(first.grid.affine_mm, second.grid.affine_mm, atol=1e-2, equal_nan=True)
    )


def _stacked(parts: Sequence[Part], array: str | None) -> Volume:
    if parts[0].slice is None:
        return read_volume(parts[0].entry, array)
    by_number = {part.slice or 0: part.entry for part in parts}
    expected = range(min(*by_number, 1), max(by_number) + 1)
    if len(by_number) < len(expected):
        lacking = first_few(itertools.islice((number for number in expected if number not in by_number), 5))
        raise Refusal("missing-slice", f"Its slices go up to number {expected[-1]}, but lack {lacking}")
    first = read_volume(by_number[expected[0]], array)
    shape = _plane_of(first).shape
    require_size((*shape, len(expected)))
    planes = [_plane_of(first)]
    for number in expected[1:]:
        planes.append(_plane_of(read_volume(by_number[number], array)))
        if planes[-1].shape != shape:
            seen = (
                f"Its slice {number} has the shape {size_text(planes[-1].shape)}, "
                f"but the first {size_text(shape)}"
            )
            raise Refusal("shape-mismatch", seen, "Save every slice on one grid.")
    # Frameworks cut .h5 slices from arrays that are indexed z, y, x.
    voxels = np.stack(
        [plane.T if volume_extension(parts[0].entry.path) in (".h5", ".hdf5") else plane for plane in planes],
        -1,
    )
    spacing_mm = first.header.grid.spacing_mm if first.header and not first.header.is_placeholder else None
    if spacing_mm and spacing_mm[2] in (0, 1):  # what a 2D image's header has in place of a thickness
        spacing_mm = (*spacing_mm[:2], math.nan)
    return Volume(
        None,
        voxels,
        axes_are_known=True,
        spacing_mm=spacing_mm,
        is_picture=first.is_picture,
        rival_arrays=first.rival_arrays,
    )


def _plane_of(volume: Volume) -> NDArray[Any]:
    voxels = without_spare_axes(volume.voxels)
    if voxels.ndim == 3 and 1 in (voxels.shape[0], voxels.shape[2]) and not volume.segments:
        voxels = voxels[:, :, 0] if voxels.shape[2] == 1 else voxels[0]
    if voxels.ndim != 2:
        seen = f"It is named as one slice, but has the shape {size_text(volume.voxels.shape)}"
        raise Refusal("shape-mismatch", seen, "Save one 2D label map per slice.")
    return voxels


def frames_of_series(series: Series, labels: Labels) -> Iterator[Volume]:
    """Refuses, at the latest after the last frame, what has four axes and is no cine series."""
    shape, n_values = series.shape, len(labels.scored_values)
    if len(shape) != 4:
        seen = f"Its name gives no phase, and with the shape {size_text(shape)} it is no cine series"
        raise Refusal("shape-mismatch", seen, "Save a 4D series, or a 3D file for each of ED and ES.")
    channels = [size for size in (shape[0], shape[3]) if size <= max(_MOST_CHANNELS, n_values + 1)]
    largest, n_inside = 0.0, 0
    for frame in series.frames:
        if channels:
            largest, n_inside = (
                max(largest, float(frame.voxels.max())),
                n_inside + int(np.count_nonzero(frame.voxels)),
            )
        yield frame
    fills_one_channel = any(n_inside * size == math.prod(shape) for size in channels)
    if 0 < largest <= 1 and (n_values > 1 or fills_one_channel):
        seen = (
            f"Its shape is {size_text(shape)} and no value is above 1: it looks one-hot, "
            "one channel per class"
        )
        raise Refusal("shape-mismatch", seen, "Save the argmax over the class axis.")


def is_series(entry: Entry, array: str | None, labels: Labels) -> bool:
    """An axis of channels is not one of time."""
    if entry.format:
        return False
    with open_series(entry, array) as series:
        shape = series.shape
    could_be_channels = min(shape[0], shape[-1]) <= len(labels.scored_values) + len(labels.background) + 1
    return len(shape) > 3 and not (
        could_be_channels and with_argmax(read_volume(entry, array), labels).channels
    )


def labels_in(volume: Volume, labels: Labels) -> Labels:
    """What a volume's values mean. In a picture, 0 and white alone are a binary mask."""
    if volume.labels or not volume.is_picture:
        return volume.labels or labels
    white = int(volume.voxels.max())
    is_unnamed = white not in (*labels.scored_values, *labels.background, *labels.ignored)
    if white not in (255, 65535) or not is_unnamed or not holding(volume.voxels, (0, white)).all():
        return labels
    inside = labels.scored_values[0] if len(labels.scored_values) == 1 else 1
    return replace(
        labels,
        values=tuple(
            tuple(white if value == inside else value for value in values) for values in labels.values
        ),
    )
