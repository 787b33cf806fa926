"""A cine series, read in one pass."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Refusal
from acdc_score.core.keys import ED, ES, LV, PHASES
from acdc_score.core.labels import Labels
from acdc_score.core.volumes import Series, Volume
from acdc_score.formats.assembly import Stored
from acdc_score.formats.channels import with_argmax
from acdc_score.formats.readers import open_series, read_volume
from acdc_score.formats.sources import Entry
from acdc_score.geometry.grids import Box, holding, occupied_box

SAVE_EVERY_FRAME = "Save every frame, or the ED and the ES frame as a file each."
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


def is_series(entry: Entry, array: str | None, labels: Labels) -> bool:
    """Whether a file holds frames. An axis of channels is not one of time."""
    if entry.format:
        return False
    with open_series(entry, array) as series:
        shape = series.shape
    could_be_channels = min(shape[0], shape[-1]) <= len(labels.scored_values) + len(labels.background) + 1
    return len(shape) > 3 and not (
        could_be_channels and with_argmax(read_volume(entry, array), labels).channels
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
        return cls(replace(volume, voxels=packed), volume.voxels.shape, box)


class Cine:
    """The frames of a series. Only the box round each frame's labels is held, so many frames fit."""

    def __init__(self, stored: Stored, labels: Labels, wanted: Collection[int] | None = None) -> None:
        """Reads the whole file, and keeps the `wanted` frames or else all. Raises `Refusal`."""
        self.stored, self._labels = stored, labels
        with open_series(stored.entry, stored.array) as series:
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
        return replace(volume, voxels=voxels)

    @property
    def labelled(self) -> list[int]:
        """The frames that are not blank."""
        return [index for index, frame in self._frames.items() if frame.volume.voxels.size]

    def phases_by_lv(self, ed_frame: int | None) -> dict[str, int]:
        """ES is the frame with the smallest LV. ED has the largest, unless it is given. Raises `Refusal`."""
        sizes = {index: self._lv_voxels(frame.volume.voxels) for index, frame in self._frames.items()}
        with_lv = [index for index, size in sizes.items() if size]
        if len(with_lv) < len(PHASES):
            seen = (
                "{n} of its {n_frames} frames have an LV under {labels}, "
                "so ED and ES cannot be found by its size"
            )
            advice = "Check --labels, or name the frames in an Info.cfg."
            raise Refusal(
                "shape-mismatch", seen, advice, n=len(with_lv), n_frames=len(sizes), labels=str(self._labels)
            )
        ed = max(with_lv, key=sizes.__getitem__) if ed_frame is None else ed_frame
        return {ED: ed, ES: min((index for index in with_lv if index != ed), key=sizes.__getitem__)}

    def _lv_voxels(self, voxels: NDArray[Any]) -> int:
        rounded = np.rint(voxels) if voxels.dtype.kind == "f" else voxels
        return int(np.count_nonzero(holding(rounded, self._labels.by_structure.get(LV, ()))))


def first_frame_of(stored: Stored) -> Volume:
    """Reads no further than that. Raises `Refusal`."""
    with open_series(stored.entry, stored.array) as series:
        return next(series.frames)
