"""A network's output with a channel per class, as the label map that it stands for."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from posixpath import basename
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Refusal
from acdc_score.core.labels import Labels
from acdc_score.core.volumes import Channels, Volume
from acdc_score.formats.readers import choose_array, read_volume, volume_extension
from acdc_score.formats.sources import Entry
from acdc_score.geometry.grids import without_spare_axes

PROBABILITIES, ONE_HOT, LOGITS = "probabilities", "one-hot maps", "logits"
FRACTIONS, BESIDE = "fractional segments", "probabilities beside labels"
_SUM_NOISE = 0.02  # of half precision, and of resampling
_SAMPLE_SIDE = 24
_ENDINGS_BESIDE, _ARRAYS = (".npz", ".npy", ".h5"), ("probabilities", "softmax", "prob")
_TURNS: tuple[Callable[[NDArray[Any]], NDArray[Any]], ...] = (
    lambda array: np.atleast_3d(array.T),
    np.atleast_3d,
)
_MOST_DISAGREEMENT = 0.25  # post-processing may have changed some of the labels


def with_argmax(volume: Volume, labels: Labels) -> Volume:
    """Any other volume is returned as it is. Frames of labels are never channels: they are whole numbers."""
    array = without_spare_axes(volume.voxels)
    if array.ndim not in (3, 4) or volume.segments:
        return volume
    for axis in (-1, 0) if volume.header else (0, -1):
        if found := as_channels(np.moveaxis(array, axis, 0), labels):
            voxels, header = (
                painted(found, labels),
                volume.header if axis and array.ndim == volume.voxels.ndim else None,
            )
            if header:
                voxels, found = np.atleast_3d(voxels), found.each(np.atleast_3d)
                header = replace(header, grid=replace(header.grid, shape=voxels.shape))
            return replace(volume, header=header, voxels=voxels, channels=found, is_picture=False)
    return volume


def with_probabilities_beside(volume: Volume, entry: Entry, labels: Labels) -> Volume:
    """nnU-Net saves them under the label map's name, indexed z, y, x.

    Those of another prediction are not taken.
    """
    stem = basename(entry.path)[: -len(volume_extension(entry.path))]
    for other in filter(None, (entry.beside(stem + ending) for ending in _ENDINGS_BESIDE)):
        with suppress(Refusal):
            found = with_argmax(read_volume(other, choose_array([other], _ARRAYS)), labels)
            turns = [turn for turn in _TURNS if turn(found.voxels).shape == volume.voxels.shape]
            if found.channels and found.channels.kind == PROBABILITIES and turns:
                errors = [np.count_nonzero(turn(found.voxels) != volume.voxels) for turn in turns]
                n_labelled = np.count_nonzero(found.voxels) + np.count_nonzero(volume.voxels)
                if min(errors) <= _MOST_DISAGREEMENT * n_labelled:
                    channels = found.channels.each(turns[errors.index(min(errors))])
                    return replace(volume, channels=channels._replace(kind=BESIDE))
    return volume


def as_channels(values: NDArray[Any], labels: Labels) -> Channels | None:
    """`values` is [channel, ...]. None if they are no network's output for these labels."""
    classes = sorted({0, *labels.scored_values, *labels.background})
    is_of_regions = len(values) == len(labels.regions)
    if not is_of_regions and len(values) not in (len(classes), classes[-1] + 1):
        return None
    sample = values[
        (slice(None), *(slice(None, None, 1 + size // _SAMPLE_SIDE) for size in values.shape[1:]))
    ]
    sample, is_stack = sample.astype(np.float64), values.ndim == 4
    is_whole = bool((np.abs(sample - np.rint(sample)) < 1e-6).all())
    if is_whole and not (sample.min() >= 0 and sample.max() <= 1):
        return None
    low, high = float(values.min()), float(values.max())
    if is_stack and not np.isfinite([low, high]).all():
        raise Refusal(
            "non-integer-labels", "Its channels hold NaN or infinite values", "Has the training diverged?"
        )
    is_share = low >= 0 and high <= 1 + _SUM_NOISE
    if is_of_regions:
        regions = tuple(own for own, _ in labels.regions)
        return Channels(PROBABILITIES, list(values), regions) if is_stack and is_share else None
    meanings = tuple((value,) for value in (classes if len(values) == len(classes) else range(len(values))))
    if is_share and (np.abs(sample.sum(axis=0) - 1) <= _SUM_NOISE).all():
        return Channels(ONE_HOT if is_whole and _is_binary(values) else PROBABILITIES, list(values), meanings)
    return (
        Channels(LOGITS, list(values), meanings)
        if is_stack and not is_whole and not is_share and _are_logits(sample)
        else None
    )


def _is_binary(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "f" or bool(((values == 0) | (values == 1)).all())


def _are_logits(sample: NDArray[Any]) -> bool:
    """The background wins most voxels, as it would not among the frames of an image or of blurred labels."""
    return bool((sample[0] > sample[1:].max(axis=0)).mean() > 0.5)


def painted(channels: Channels, labels: Labels) -> NDArray[Any]:
    values = channels.values
    found = np.zeros_like(values[0], np.min_scalar_type(max(map(max, channels.labels))))
    if len(values) == len(labels.regions):  # as nnU-Net does: the later over the earlier
        for channel, (_, value) in zip(values, labels.regions, strict=True):
            found[channel > 0.5] = value
        return found
    # Channel by channel, which is many times faster than `argmax` along a slow axis.
    kind = np.promote_types(values[0].dtype, np.float32) if values[0].dtype.kind == "f" else values[0].dtype
    best = values[0].astype(kind)
    for channel, (value,) in zip(values[1:], channels.labels[1:], strict=True):
        channel = channel.astype(kind, copy=False)
        np.maximum(found, (channel > best) * found.dtype.type(value), out=found)
        np.maximum(best, channel, out=best)
    return found
