"""How a prediction's grid relates to the reference's: the same, turned, or another."""

import itertools
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Problem
from acdc_score.formats.bounded import MOST_VOXELS
from acdc_score.geometry.grids import Grid, LabelMap, spatial_shape, without_spare_axes
from acdc_score.geometry.lattice import indices_of, part_of, placement
from acdc_score.structs import replace

_MOST_CHANNELS = 12  # more are the frames of a cine
# Rounding noise: headers are stored in single precision, and ITK straightens skewed axes.
_SPACING_NOISE = 1e-4
_DIRECTION_NOISE = 1e-3
_ORIGIN_NOISE_MM = 1e-2
_NEAR_VOXELS = 16


class AxisTransform(NamedTuple):
    """Transpose by `axes`, then flip `flips`, to come back to the reference's order."""

    axes: tuple[int, ...]
    flips: tuple[int, ...]

    def apply(self, voxels: NDArray[Any]) -> NDArray[Any]:
        return np.flip(voxels.transpose(self.axes), self.flips)

    def moved(self, label_map: LabelMap) -> LabelMap:
        """The same for a whole map. Its grid changes only in shape."""
        shape = tuple(label_map.grid.shape[axis] for axis in self.axes)
        codes, corner = self.apply(label_map.codes), [label_map.corner[axis] for axis in self.axes]
        for axis in self.flips:
            corner[axis] = shape[axis] - corner[axis] - codes.shape[axis]
        grid = label_map.grid if shape == label_map.grid.shape else replace(label_map.grid, shape=shape)
        return LabelMap(grid, tuple(corner), codes)

    def __str__(self) -> str:
        steps = [f"axes in the order {', '.join('xyz'[self.axes.index(axis)] for axis in range(3))}"]
        steps = steps if self.axes != (0, 1, 2) else []
        if self.flips:
            steps.append(f"{' and '.join('xyz'[axis] for axis in self.flips)} flipped")
        return " and ".join(steps)


UNTURNED = AxisTransform((0, 1, 2), ())


def orders_keeping(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    """The orders of axes that give this shape again, its own first."""
    return [
        axes
        for axes in itertools.permutations(range(3))
        if all(
            shape[new] == size and (size > 1 or new == old)
            for (old, size), new in zip(enumerate(shape), axes, strict=True)
        )
    ]


@lru_cache(maxsize=32)
def transform_between(prediction: Grid, reference: Grid) -> AxisTransform | None:
    """The turn that the header proves: other directions, and the origin on the matching corner."""
    if prediction == reference or len(prediction.shape) != 3:
        return None
    cosines = np.nan_to_num(reference.directions.T @ prediction.directions)
    axes = np.abs(cosines).argmax(axis=1)
    signs = np.sign(cosines[range(3), axes])
    turn = AxisTransform(tuple(axes.tolist()), tuple(np.flatnonzero(signs < 0).tolist()))
    if (
        turn == UNTURNED
        or len(set(turn.axes)) < 3
        or tuple(prediction.shape[axis] for axis in turn.axes) != reference.shape
        or not _near(prediction.directions[:, axes] * signs, reference.directions, _DIRECTION_NOISE)
    ):
        return None
    last_voxel = (np.array(reference.shape) - 1) * (signs < 0)
    # ACDC's affine is not scaled by its voxel size, and tools differ on which of the two they go by.
    scales = [reference.affine_scale, np.array(reference.spacing_mm)]
    scales += [prediction.affine_scale[axes], np.array(prediction.spacing_mm)[axes]]
    for scale in scales:
        if np.isfinite(scale).all() and scale.min() > 0:
            corner = reference.origin_mm + reference.directions @ (last_voxel * scale)
            if _near(prediction.origin_mm, corner, scale.min() / 4):
                return turn
    return None


@lru_cache(maxsize=32)
def header_mismatch(prediction: Grid, reference: Grid) -> Problem | None:
    """The warning for two grids of one shape, if they differ by more than rounding."""
    if prediction == reference:
        return None
    differences = []
    if not _near(np.divide(prediction.measured.spacing_mm, reference.measured.spacing_mm), 1, _SPACING_NOISE):
        differences.append("its voxels are {spacing:size} mm, the reference's {expected_spacing:size}")
    if not _near(prediction.directions, reference.directions, _DIRECTION_NOISE):
        differences.append("its axes point in other directions")
    if not _near(prediction.origin_mm, reference.origin_mm, _ORIGIN_NOISE_MM):
        differences.append("its origin is ({origin}) mm, the reference's ({expected_origin})")
    origins = [", ".join(f"{mm:.6g}" for mm in grid.origin_mm + 0.0) for grid in (prediction, reference)]
    facts = {"spacing": prediction.spacing_mm, "expected_spacing": reference.spacing_mm}
    seen = "The header differs: " + "; ".join(differences)
    problem = Problem("header-mismatch", seen, origin=origins[0], expected_origin=origins[1], **facts)
    return problem if differences else None


def _near(first: Any, second: Any, tolerance: float) -> bool:
    with np.errstate(all="ignore"):
        return bool(((np.abs(first - second) <= tolerance) | (np.isnan(first) & np.isnan(second))).all())


def with_slices_last(array: NDArray[Any]) -> NDArray[Any]:
    """An array without a header, as x, y, z. Its shortest axis holds the slices."""
    array = without_spare_axes(array)
    if array.ndim != 3:
        return array.reshape(spatial_shape(array.shape))
    if array.shape[2] == min(array.shape):
        return array
    return array.T if array.shape[0] == min(array.shape) else array.transpose(0, 2, 1)


def fitted_to(array: NDArray[Any], shape: tuple[int, ...]) -> NDArray[Any] | None:
    """An array without a header is x, y, z, or z, y, x when that is what fits."""
    array = without_spare_axes(array)
    if array.ndim == 2 and 1 in shape:
        array = np.expand_dims(array, 2 - shape[::-1].index(1))
    if array.ndim != 3:
        return None
    # The last two are for slices that were stacked with y first, on either side.
    readings = array, array.T, with_slices_last(array), array.transpose(1, 0, 2), array.transpose(1, 2, 0)
    return next((reading for reading in readings if reading.shape == shape), None)


def has_same_voxels(first: Grid, second: Grid) -> bool:
    return _near(np.sort(first.spacing_mm) / np.sort(second.spacing_mm), 1, _SPACING_NOISE)


def enclosing_grid(grid: Grid, others: Iterable[Grid]) -> tuple[Grid, tuple[int, ...]]:
    """The grid, grown to hold those others that have its voxels, and where its first voxel then lies."""
    low, high = np.zeros(3), np.array(grid.shape) - 1.0
    for other in others:
        if len(other.shape) == 3 and (placement(other, grid) or has_same_voxels(other, grid)):
            far_mm = other.origin_mm + other.steps_mm @ (np.array(other.shape) - 1)
            places = np.rint(indices_of(np.array([other.origin_mm, far_mm]), grid))
            grown = np.minimum(low, places.min(axis=0)), np.maximum(high, places.max(axis=0))
            # A header that puts the prediction somewhere else altogether is no reason to grow.
            is_near = (places.min(axis=0) <= high + _NEAR_VOXELS).all() and (
                places.max(axis=0) >= low - _NEAR_VOXELS
            ).all()
            if is_near and np.prod(grown[1] - grown[0] + 1) <= MOST_VOXELS:
                low, high = grown
    return part_of(grid, low, high), tuple((-low).astype(int).tolist())


def shape_mismatch(
    shape: tuple[int, ...], expected: tuple[int, ...] | None, holds_shares: bool = False
) -> Problem:
    """The error for a shape that is not the expected one. `holds_shares` if no value is above 1."""
    seen = "Its shape is {shape:size}, " + ("the reference's {expected:size}: " if expected else "not 3D: ")
    facts: dict[str, Any] = {"shape": shape, "expected": expected}
    if len(shape) > 3 or expected is None:
        cause, advice = _cause_of_further_axes(shape, expected, holds_shares)
    elif sorted(shape) == sorted(expected):
        # Equal sizes leave the order open; a reversal is what mixing nibabel and SimpleITK gives.
        orders = (2, 1, 0), (1, 0, 2), (1, 2, 0), (2, 0, 1), (0, 2, 1)
        facts["axes"] = next(order for order in orders if tuple(shape[axis] for axis in order) == expected)
        is_in_plane = (shape[1], shape[0], shape[2]) == expected
        cause = "x and y look transposed" if is_in_plane else "its axes look transposed"
        advice = "Save labels.transpose{axes}, counting axes as nibabel does, or pass --repair."
    elif shape[:2] == expected[:2]:
        cause = "it has another number of slices"
        advice = "Save every slice of the frame in one file, or for a crop pass --resample world."
    else:
        cause = "it lies on another grid"
        advice = (
            "Save it on the reference's grid, or pass --resample extent (resized), world (cropped, with its "
            "position in the header) or center (cropped or padded round the centre)."
        )
    return Problem("shape-mismatch", seen + cause, advice, **facts)


def _cause_of_further_axes(
    shape: tuple[int, ...], expected: tuple[int, ...] | None, holds_shares: bool
) -> tuple[str, str]:
    """The likely cause, and the advice."""
    extras = list((Counter(shape) - Counter(expected or shape[:3])).elements())
    extra = max(extras) if len(extras) == len(shape) - 3 else shape[-1]
    if extra == 1:
        return "it has a spare axis of length 1", "Save np.squeeze(labels)."
    if extra <= 4 or shape[0] <= 4 or (holds_shares and extra <= _MOST_CHANNELS):
        cause = "it seems to have a channel per class, but not one for the background and each label"
        return cause, "Save the argmax over the class axis, or name the labels with --submission-labels."
    advice = "Save the ED and the ES frame as a file each, or leave the phase out of the series' name."
    return "it looks like a cine series", advice
