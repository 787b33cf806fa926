"""A cine series, read in one pass."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from acdc_score.core.findings import Refusal
from acdc_score.core.labels import Labels
from acdc_score.core.volumes import Series, Volume
from acdc_score.formats.assembly import Stored, labels_in
from acdc_score.formats.channels import with_argmax
from acdc_score.formats.readers import header_with_shape, open_series, read_volume
from acdc_score.geometry.grids import Box, holding, occupied_box

SAVE_EVERY_FRAME = "Save every frame, or the ED and the ES frame as a file each."
_LEAST_SLICE_MM = 2  # a clip's header has less on its axis of time
_MOST_CHANNELS = 4  # or one per label value and the background, if that is more


def frames_of_series(series: Series, labels: Labels) -> Iterator[Volume]:
    """Refuses, at the latest after the last frame, what has four axes and is no cine series."""
    shape, n_values = series.shape, len(labels.scored_values)
    if len(shape) != 4:
        seen = "Its name gives no phase, and with the shape {shape:size} it is no cine series"
        raise Refusal(
            "shape-mismatch", seen, "Save a 4D series, or a 3D file for each of ED and ES.", shape=shape
        )
    channels = [size for size in (shape[0], shape[3]) if size <= max(_MOST_CHANNELS, n_values + 1)]
    largest, n_inside = 0.0, 0
    for frame in series.frames:
        if channels:
            largest = max(largest, float(frame.voxels.max()))
            n_inside += int(np.count_nonzero(frame.voxels))
        yield frame
    fills_one_channel = any(n_inside * size == math.prod(shape) for size in channels)
    if 0 < largest <= 1 and (n_values > 1 or fills_one_channel):
        seen = "Its shape is {shape:size} and no value is above 1: it looks one-hot, one channel per class"
        raise Refusal("shape-mismatch", seen, "Save the argmax over the class axis.", shape=shape)


def is_series(stored: Stored, labels: Labels) -> bool:
    """Whether a file holds frames. An axis of channels is not one of time."""
    if stored.entry.format:
        return False
    with _opened(stored) as series:
        shape = series.shape
    could_be_channels = min(shape[0], shape[-1]) <= len(labels.scored_values) + len(labels.background) + 1
    return len(shape) > 3 and not (
        could_be_channels and with_argmax(read_volume(stored.entry, stored.array), labels).channels
    )


class _PackedFrame(NamedTuple):
    """A frame without its blank margins."""

    volume: Volume  # whose voxels are those within the box
    shape: tuple[int, ...]
    box: Box

    @classmethod
    def of(cls, volume: Volume) -> "_PackedFrame":
        box = occupied_box(volume.voxels) or (slice(0, 0),) * volume.voxels.ndim
        inside = volume.voxels[box]
        with np.errstate(invalid="ignore"):
            as_bytes = inside.astype(np.uint8, order="F")
        packed = as_bytes if np.array_equal(as_bytes, inside) else inside.copy("F")
        return cls(volume._replace(voxels=packed), volume.voxels.shape, box)


class Cine:
    """The frames of a series. Only the box round each frame's labels is held, so many frames fit."""

    def __init__(self, stored: Stored, labels: Labels, wanted: Collection[int] | None = None) -> None:
        """Reads the whole file, and keeps the `wanted` frames or else all. Raises `Refusal`."""
        self.stored, self.labels = stored, labels
        with _opened(stored) as series:
            frames = enumerate(frames_of_series(series, labels))
            self._frames = {
                at: _PackedFrame.of(frame) for at, frame in frames if wanted is None or at in wanted
            }
        self.n_frames = series.shape[3]

    def frame(self, index: int) -> Volume:
        """Raises `Refusal` if the series ends before it."""
        if index not in self._frames:
            seen = "It is a series of {n_frames} frames, but ED and ES need {n_needed}"
            raise Refusal(
                "shape-mismatch", seen, SAVE_EVERY_FRAME, n_frames=self.n_frames, n_needed=index + 1
            )
        volume, shape, box = self._frames[index]
        voxels = np.zeros(shape, volume.voxels.dtype, order="F")
        voxels[box] = volume.voxels
        return volume._replace(voxels=voxels)

    @property
    def labelled(self) -> list[int]:
        """The frames that are not blank."""
        return [index for index, frame in self._frames.items() if frame.volume.voxels.size]

    def sizes_of(self, structure: str) -> dict[int, int]:
        """Its voxels in each frame that is held."""
        sizes = {}
        for index, (volume, _, _) in self._frames.items():
            rounded = np.rint(volume.voxels) if volume.voxels.dtype.kind == "f" else volume.voxels
            values = labels_in(volume, self.labels).by_structure.get(structure, ()) if rounded.size else ()
            sizes[index] = int(np.count_nonzero(holding(rounded, values)))
        return sizes


def first_frame_of(stored: Stored) -> Volume:
    """Reads no further than that. Raises `Refusal`."""
    with _opened(stored) as series:
        return next(series.frames)


@contextmanager
def _opened(stored: Stored) -> Iterator[Series]:
    with open_series(stored.entry, stored.array) as series:
        is_clip = stored.is_clip and len(series.shape) == 3 and min(series.shape) > _MOST_CHANNELS
        yield _as_clip(*series.frames) if is_clip else series


def _as_clip(volume: Volume) -> Series:
    """A 3D file of one plane has time on its third axis. A bare array is usually time, height and width."""
    voxels, header = volume.voxels, volume.header
    if header and header.grid.spacing_mm[2] > _LEAST_SLICE_MM:
        return Series(voxels.shape, iter([volume]))
    if not (header or volume.axes_are_known):
        has_time_last = voxels.shape[0] == voxels.shape[1] != voxels.shape[2]
        voxels = voxels.transpose(1, 0, 2) if has_time_last else voxels.T
    header = header and header_with_shape(header, (*voxels.shape[:2], 1))
    frames = (voxels[:, :, at : at + 1].copy("F") for at in range(voxels.shape[2]))
    volumes = (volume._replace(header=header, voxels=frame, axes_are_known=True) for frame in frames)
    return Series((*voxels.shape[:2], 1, voxels.shape[2]), volumes)
