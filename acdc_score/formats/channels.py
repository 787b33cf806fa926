"""A network's output with a channel per class, as the label map that it stands for."""

from collections.abc import Callable
from contextlib import suppress
from posixpath import basename
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Refusal
from acdc_score.core.labels import Labels
from acdc_score.core.volumes import BESIDE, LOGITS, ONE_HOT, PROBABILITIES, Channels, Volume
from acdc_score.formats.readers import choose_array, header_with_shape, read_volume, volume_extension
from acdc_score.formats.sources import Entry
from acdc_score.geometry.grids import without_spare_axes

_SUM_NOISE = 0.02  # of half precision, and of resampling
_SAMPLE_SIDE = 24
_ENDINGS_BESIDE, _ARRAYS = (".npz", ".npy", ".h5"), ("probabilities", "softmax", "prob")
_TURNS: tuple[Callable[..., NDArray[Any]], ...] = (lambda array: np.atleast_3d(array.T), np.atleast_3d)
_MOST_DISAGREEMENT = 0.25  # post-processing may have changed some of the labels


def with_argmax(volume: Volume, labels: Labels) -> Volume:
    """Turns a volume with a channel per class into its label map, and returns any other as it is.

    The frames of a cine of labels are never taken for channels, since they hold integers above 1.
    """
    array = without_spare_axes(volume.voxels)
    if array.ndim not in (3, 4) or volume.segments:
        return volume
    for axis in (-1, 0) if volume.header else (0, -1):
        if channels := as_channels(array.transpose(-1, *range(array.ndim - 1)) if axis else array, labels):
            voxels = painted(channels, labels)
            header = volume.header if axis and array.ndim == volume.voxels.ndim else None
            if header:
                voxels, channels = np.atleast_3d(voxels), channels.each(np.atleast_3d)
                header = header_with_shape(header, voxels.shape)
            return volume._replace(header=header, voxels=voxels, channels=channels, is_picture=False)
    return volume


def arrays_beside(entry: Entry) -> list[Entry]:
    """The files that may hold the probabilities of a label map."""
    stem = basename(entry.path)[: -len(volume_extension(entry.path))]
    return [other for ending in _ENDINGS_BESIDE if (other := entry.beside(stem + ending))]


def with_probabilities_beside(volume: Volume, entry: Entry, labels: Labels) -> Volume:
    """Adds the probabilities that nnU-Net saves under the label map's name, indexed z, y, x.

    If their argmax is far from the label map, they belong to another prediction and are left out.
    """
    for other in arrays_beside(entry):
        with suppress(Refusal):
            saved = with_argmax(read_volume(other, choose_array([other], _ARRAYS)), labels)
            turns = [turn for turn in _TURNS if turn(saved.voxels).shape == volume.voxels.shape]
            if saved.channels and saved.channels.kind == PROBABILITIES and turns:
                errors = [np.count_nonzero(turn(saved.voxels) != volume.voxels) for turn in turns]
                n_labelled = np.count_nonzero(saved.voxels) + np.count_nonzero(volume.voxels)
                if min(errors) <= _MOST_DISAGREEMENT * n_labelled:
                    channels = saved.channels.each(turns[errors.index(min(errors))])
                    return volume._replace(channels=channels._replace(kind=BESIDE))
    return volume


def as_channels(values: NDArray[Any], labels: Labels) -> Channels | None:
    """Recognises [channel, ...] as probabilities, one-hot maps or logits of these labels, or gives None."""
    classes = sorted({0, *labels.scored_values, *labels.background})
    has_region_channels = len(values) == len(labels.regions)
    if not has_region_channels and len(values) not in (len(classes), classes[-1] + 1):
        return None
    thinned = (slice(None, None, 1 + size // _SAMPLE_SIDE) for size in values.shape[1:])
    sample, is_stack = values[(slice(None), *thinned)].astype(np.float64), values.ndim == 4
    are_integers = bool((np.abs(sample - np.rint(sample)) < 1e-6).all())
    if are_integers and not (sample.min() >= 0 and sample.max() <= 1):
        return None
    low, high = float(values.min()), float(values.max())
    if is_stack and not np.isfinite([low, high]).all():
        seen = "Its channels hold NaN or infinite values"
        raise Refusal("non-integer-labels", seen, "Has the training diverged?")
    are_shares = low >= 0 and high <= 1 + _SUM_NOISE
    if has_region_channels:
        regions = tuple(members for members, _ in labels.regions)
        return Channels(PROBABILITIES, list(values), regions) if is_stack and are_shares else None
    meanings = tuple((value,) for value in (classes if len(values) == len(classes) else range(len(values))))
    if are_shares and (np.abs(sample.sum(axis=0) - 1) <= _SUM_NOISE).all():
        kind = ONE_HOT if are_integers and _is_binary(values) else PROBABILITIES
        return Channels(kind, list(values), meanings)
    if is_stack and not are_integers and not are_shares and _are_logits(sample):
        return Channels(LOGITS, list(values), meanings)
    return None


def _is_binary(values: NDArray[Any]) -> bool:
    return values.dtype.kind != "f" or bool(((values == 0) | (values == 1)).all())


def _are_logits(sample: NDArray[Any]) -> bool:
    """Whether the background wins most voxels. It does not among an image's frames, or blurred labels."""
    return bool((sample[0] > sample[1:].max(axis=0)).mean() > 0.5)


def painted(channels: Channels, labels: Labels) -> NDArray[Any]:
    """The label map that the channels stand for: their argmax, or each region where it is above 0.5."""
    values = channels.values
    label_map = np.zeros_like(values[0], np.min_scalar_type(max(map(max, channels.labels))))
    if len(values) == len(labels.regions):  # as nnU-Net does: a later region is painted over an earlier one
        for channel, (_, value) in zip(values, labels.regions, strict=True):
            label_map[channel > 0.5] = value
        return label_map
    # Channel by channel, which is many times faster than `argmax` along a slow axis.
    kind = np.promote_types(values[0].dtype, np.float32) if values[0].dtype.kind == "f" else values[0].dtype
    best = values[0].astype(kind)
    for channel, (value,) in zip(values[1:], channels.labels[1:], strict=True):
        channel = channel.astype(kind, copy=False)
        np.maximum(label_map, (channel > best) * label_map.dtype.type(value), out=label_map)
        np.maximum(best, channel, out=best)
    return label_map
