"""From what a training loop has to a label map. A mistake raises `UsageError`, which names the fix."""

import numbers
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.labels import Labels
from acdc_score.errors import UsageError
from acdc_score.formats.bounded import MOST_VOXELS
from acdc_score.geometry.grids import without_spare_axes
from acdc_score.loading.orientation import with_slices_last


def as_array(value: Any, role: str) -> NDArray[Any]:
    """An array or a tensor as a NumPy array. Tensors are known by their methods, so torch is not imported."""
    if hasattr(value, "detach") and hasattr(value, "cpu"):
        tensor = value.detach().cpu()
        try:
            value = tensor.numpy()
        except TypeError:  # NumPy has no bfloat16
            value = tensor.float().numpy()
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError):
        array = np.asarray(None)
    if array.dtype.kind not in "biuf" or array.ndim < 2 or array.size == 0:
        raise UsageError(
            f"The {role} must be one 2D or 3D array or tensor of labels, not this {type(value).__name__}."
        )
    return array.astype(np.float32) if array.dtype == np.float16 else array  # NumPy is slow in half precision


def argmax_over(array: NDArray[Any], axis: int, labels: Labels, role: str) -> NDArray[Any]:
    """The label map of logits, probabilities or one-hot maps, whose channels lie along `axis`."""
    if not isinstance(axis, numbers.Integral) or not -array.ndim <= axis < array.ndim:
        raise UsageError(f"channel_axis={axis!r} is no axis of the {role}, whose shape is {array.shape}.")
    channels = np.moveaxis(array, axis, 0)
    n_classes = 1 + max((*labels.scored_values, *labels.background, *labels.ignored))
    if len(channels) == 1:
        raise UsageError(
            f"The {role} has a single channel along axis {axis} of {array.shape}, so its argmax would be "
            "blank. If that is the batch axis, pass the next as channel_axis. For a sigmoid's output, pass "
            "`output > 0.5` without channel_axis."
        )
    if len(channels) > n_classes:
        raise UsageError(
            f"The {role} has {len(channels)} channels along axis {axis} of {array.shape}, but {labels} and "
            f"the background make {n_classes}. Check channel_axis and labels=; a map of labels needs no "
            "channel_axis."
        )
    _require_background(channels, labels, f"The {role}, of shape {array.shape},")
    # Channel by channel, which is many times faster than `argmax` along a slow axis.
    best, winner = channels[0].copy("K"), np.zeros_like(channels[0], np.min_scalar_type(len(channels)))
    for number, channel in enumerate(channels[1:], 1):
        np.maximum(winner, (channel > best) * winner.dtype.type(number), out=winner)
        np.maximum(best, channel, out=best)
    if np.isnan(best.max()):
        raise UsageError(f"The {role} holds NaN, so no channel is the largest. Has the training diverged?")
    return winner


def _require_background(channels: NDArray[Any], labels: Labels, subject: str) -> None:
    """Channel N must stand for the value N, or the argmax shifts every label."""
    n_needed = 1 + max(labels.scored_values)
    if len(channels) < n_needed:
        raise UsageError(
            f"{subject} has {len(channels)} channels, but {labels} and the background need {n_needed}. If it "
            "has no background channel, make a label map of it and pass that without channel_axis. If the "
            "model knows fewer structures, name them in labels=."
        )
    sample = channels[(slice(None), *(slice(None, None, 1 + size // 16) for size in channels.shape[1:]))]
    if sample.min() < 0 or not sample[0].any():  # logits, or one-hot with its background left blank
        return
    n_claims = np.count_nonzero(sample, axis=0)
    if np.isin(sample, (0, *labels.scored_values)).all() and (n_claims != 1).mean() > 0.5:
        raise UsageError(
            f"{subject} holds label maps or masks along channel_axis, not one channel per class. "
            "If that is a batch, add each case on its own, without channel_axis."
        )
    if sample.max() <= 1 and sample[0].max() > 0.5 and (sample.sum(axis=0) < 0.1).mean() > 0.5:
        raise UsageError(
            f"{subject} has no background channel: at most voxels all its channels are near 0. "
            "Threshold them into a label map, and pass that without channel_axis."
        )


def one_case(array: NDArray[Any], role: str) -> NDArray[Any]:
    """The array of a single case, without spare axes of length 1."""
    while array.ndim > 2 and array.shape[0] == 1:
        array = array[0]
    array = without_spare_axes(array)
    if array.ndim > 3:
        raise UsageError(
            f"The {role} has the shape {array.shape}. If it has a batch axis, add each case on its own. "
            "If it has a channel per class, pass channel_axis."
        )
    if array.size > MOST_VOXELS:
        raise UsageError(f"The {role} has {array.size:,} voxels; the limit is {MOST_VOXELS:,}.")
    return array


def in_file_order(
    shape: tuple[int, ...], spacing: tuple[float, ...] | None, has_slices_first: bool = False
) -> tuple[Callable[[NDArray[Any]], NDArray[Any]], tuple[float, ...] | None]:
    """What turns an array of this shape into x, y, z, and the spacing in that order.

    Unless it is known that the array `has_slices_first`, its shape and its spacing tell.
    """
    if has_slices_first and len(shape) == 3:
        return np.transpose, spacing and spacing[::-1]
    if spacing is None:
        return with_slices_last, None
    if len(spacing) != len(shape):
        raise UsageError(
            f"spacing has {len(spacing)} numbers, but the arrays have the shape {shape}. Give one for each "
            "axis. If the first is a batch axis, add each case on its own."
        )
    if len(shape) == 2:
        return np.atleast_3d, (*spacing, 1.0)
    has_slices_first = spacing[0] > max(spacing[1:]) and shape[0] < min(shape[1:])
    return (np.transpose, spacing[::-1]) if has_slices_first else (np.asarray, spacing)
