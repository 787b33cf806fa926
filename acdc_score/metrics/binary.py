"""In place of `medpy.metric.binary`: the same names, arguments and values, in any number of dimensions.

A mask holds 0 and one other value. Where MedPy would give a wrong number, these differ from it.
Probabilities, NaN, several labels and unequal shapes raise `ValueError`. Axes of length 1 are dropped. Empty
masks are scored: two score 1 and distance 0, and one scores 0 and the grid's diagonal.
"""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike

from acdc_score.arrays import Indices, Mask
from acdc_score.geometry.distances import Distances, lengths_along
from acdc_score.geometry.grids import Grid, LabelMap, cropped_map
from acdc_score.geometry.overlap import Overlap
from acdc_score.geometry.surface import Surface, surfaces_of
from acdc_score.metrics.docstrings import DISTANCE, R_AND_P, SHARE, documented
from acdc_score.structs import replace

__all__ = [
    "asd", "assd", "dc", "hd", "hd95", "jc", "obj_asd", "obj_assd", "obj_fpr", "obj_tpr",
    "positive_predictive_value", "precision", "ravd", "recall", "sensitivity", "specificity",
    "true_negative_rate", "true_positive_rate", "volume_change_correlation", "volume_correlation",
]  # fmt: skip

_Spacing: TypeAlias = float | Sequence[float] | ArrayLike | None
_Masks: TypeAlias = tuple[Mask, Mask]
_Reduce: TypeAlias = Callable[[Distances], float]


@documented(SHARE)
def dc(result: ArrayLike, reference: ArrayLike) -> float:
    """The Dice coefficient."""
    return _overlap(result, reference).dice


@documented(SHARE)
def jc(result: ArrayLike, reference: ArrayLike) -> float:
    """The Jaccard coefficient."""
    return _overlap(result, reference).jaccard


@documented(SHARE)
def precision(result: ArrayLike, reference: ArrayLike) -> float:
    """The share of the result that lies in the reference."""
    return _overlap(result, reference).precision


@documented(SHARE)
def recall(result: ArrayLike, reference: ArrayLike) -> float:
    """The share of the reference that lies in the result."""
    return _overlap(result, reference).sensitivity


@documented(SHARE)
def specificity(result: ArrayLike, reference: ArrayLike) -> float:
    """The share of the reference's background that is the result's too."""
    return _overlap(result, reference).specificity(np.size(reference))


@documented("float\n    From -1 up. It is infinite if only the reference is empty.")
def ravd(result: ArrayLike, reference: ArrayLike) -> float:
    """The difference in volume, as a share of the reference's. It keeps its sign."""
    drawn, true, _ = _overlap(result, reference)
    return (drawn - true) / true if true else math.inf if drawn else 0.0


@documented(R_AND_P)
def volume_correlation(results: ArrayLike, references: ArrayLike) -> tuple[float, float]:
    """Pearson's r and its p, between the volumes of two sequences of masks."""
    return _correlation(*map(_volumes, _masks(results, references)))


@documented(R_AND_P)
def volume_change_correlation(results: ArrayLike, references: ArrayLike) -> tuple[float, float]:
    """Pearson's r and its p, between the changes in volume from each mask to the next."""
    return _correlation(*(np.diff(_volumes(mask)) for mask in _masks(results, references)))


def _volumes(masks: Mask) -> Indices:
    return np.array([np.count_nonzero(mask) for mask in np.atleast_2d(masks)])


def _correlation(first: Indices, second: Indices) -> tuple[float, float]:
    from scipy.stats import pearsonr

    return cast(tuple[float, float], pearsonr(first, second))


sensitivity = true_positive_rate = recall
true_negative_rate = specificity
positive_predictive_value = precision


@documented(DISTANCE)
def hd(
    result: ArrayLike, reference: ArrayLike, voxelspacing: _Spacing = None, connectivity: int = 1
) -> float:
    """The Hausdorff distance: the largest from either surface to the other."""
    return _measured(result, reference, voxelspacing, connectivity, lambda gaps: gaps.pooled.largest)


@documented(DISTANCE)
def hd95(
    result: ArrayLike, reference: ArrayLike, voxelspacing: _Spacing = None, connectivity: int = 1
) -> float:
    """The 95th percentile of both directions' distances, pooled."""
    return _measured(result, reference, voxelspacing, connectivity, lambda gaps: gaps.pooled.percentile(95))


@documented(DISTANCE)
def asd(
    result: ArrayLike, reference: ArrayLike, voxelspacing: _Spacing = None, connectivity: int = 1
) -> float:
    """The mean distance from the result's surface to the reference's."""
    return _measured(result, reference, voxelspacing, connectivity, lambda gaps: gaps.from_prediction.mean)


@documented(DISTANCE)
def assd(
    result: ArrayLike, reference: ArrayLike, voxelspacing: _Spacing = None, connectivity: int = 1
) -> float:
    """The mean of both directions' distances, pooled, as in MedPy 0.5.2."""
    return _measured(result, reference, voxelspacing, connectivity, lambda gaps: gaps.pooled.mean)


@documented(SHARE)
def obj_tpr(result: ArrayLike, reference: ArrayLike, connectivity: int = 1) -> float:
    """The matched objects, as a share of the result's. That is MedPy's value, whatever its name says."""
    n_matched, n_drawn, n_true = _object_counts(result, reference, connectivity)
    return n_matched / n_drawn if n_drawn else float(n_true == 0)


@documented(SHARE)
def obj_fpr(result: ArrayLike, reference: ArrayLike, connectivity: int = 1) -> float:
    """The share of the reference's objects without a match. That too is MedPy's value."""
    n_matched, n_drawn, n_true = _object_counts(result, reference, connectivity)
    return (n_true - n_matched) / n_true if n_true else float(n_drawn > 0)


@documented(DISTANCE)
def obj_asd(
    result: ArrayLike, reference: ArrayLike, voxelspacing: _Spacing = None, connectivity: int = 1
) -> float:
    """The mean distance from the surfaces of the reference's objects to those of their matches."""
    masks, grid = _on_grid(result, reference, voxelspacing)
    return _between_objects([masks], grid, connectivity)


@documented(DISTANCE)
def obj_assd(
    result: ArrayLike, reference: ArrayLike, voxelspacing: _Spacing = None, connectivity: int = 1
) -> float:
    """The mean distance between the surfaces of matched objects, with both directions pooled."""
    masks, grid = _on_grid(result, reference, voxelspacing)
    return _between_objects([masks, masks[::-1]], grid, connectivity)


def _object_counts(result: ArrayLike, reference: ArrayLike, connectivity: int) -> tuple[int, int, int]:
    from acdc_score.metrics.objects import Objects, matches

    drawn, true = (Objects.of(mask, connectivity) for mask in _masks(result, reference))
    return len(matches(true, drawn)), drawn.total, true.total


def _between_objects(directions: Sequence[_Masks], grid: Grid, connectivity: int) -> float:
    from acdc_score.metrics.objects import matched_masks

    ways = [
        _surfaces(pair[::-1], replace(grid, shape=pair[0].shape), connectivity)
        for masks in directions
        for pair in matched_masks(*masks, connectivity)
    ]
    return lengths_along(ways, grid.spacing_mm).mean if ways else _without_surfaces(directions[0], grid)


def _mask(values: ArrayLike, role: str) -> Mask:
    """The values as a boolean mask. Raises ValueError, which calls them `role`, if they are no mask."""
    array = np.asarray(values)
    mask = np.atleast_1d(array.astype(np.bool_, copy=False))
    if array.dtype.kind in "iuf" and (n_inside := np.count_nonzero(mask)):
        value = array.max() or array.min()
        if not np.isfinite(value):
            raise ValueError(f"The {role} holds NaN or infinity. Has the training diverged? Pass a mask.")
        if np.count_nonzero(array == value) != n_inside or (value % 1 and n_inside == mask.size):
            if array.dtype.kind != "f" or (np.rint(array) == array).all():
                held = "several labels"
                remedy = f"`{role} == LABEL` for one structure, or `{role} > 0` for all as one"
            else:
                held, remedy = "fractions, such as probabilities", f"`{role} > 0.5`"
            raise ValueError(
                f"The {role} holds {held}, where a mask has 0 and one other value. Pass {remedy}."
            )
    return mask


def _masks(result: ArrayLike, reference: ArrayLike) -> _Masks:
    first, second = _mask(result, "result"), _mask(reference, "reference")
    if first.shape != second.shape:
        raise ValueError(f"The result has the shape {first.shape}, but the reference {second.shape}.")
    return first, second


def _overlap(result: ArrayLike, reference: ArrayLike) -> Overlap:
    drawn, true = _masks(result, reference)
    return Overlap(*(int(np.count_nonzero(mask)) for mask in (drawn, true, drawn & true)))


def _measured(
    result: ArrayLike, reference: ArrayLike, spacing: _Spacing, connectivity: int, reduce: _Reduce
) -> float:
    masks, grid = _on_grid(result, reference, spacing)
    drawn, true = _surfaces(masks, grid, connectivity)
    if drawn.n_voxels and true.n_voxels:
        return reduce(Distances(drawn, true, grid.spacing_mm))
    return _without_surfaces(masks, grid)


def _on_grid(result: ArrayLike, reference: ArrayLike, voxelspacing: _Spacing) -> tuple[_Masks, Grid]:
    """Both masks and their grid, without axes of length 1, along which every voxel is on the surface."""
    masks = _masks(result, reference)
    full_grid = Grid(masks[0].shape, (), ())
    shape = full_grid.without_flat_axes(full_grid.shape)
    if np.ndim(cast(ArrayLike, voxelspacing)) and np.size(cast(ArrayLike, voxelspacing)) == len(shape):
        steps = _spacing(voxelspacing, len(shape))
    else:
        steps = full_grid.without_flat_axes(_spacing(voxelspacing, len(full_grid.shape)))
    return (masks[0].reshape(shape), masks[1].reshape(shape)), Grid(shape, steps, ())


def _without_surfaces(masks: _Masks, grid: Grid) -> float:
    """The distance if there is nothing to measure: 0 for two empty masks, and else the grid's diagonal."""
    return grid.diagonal_mm if masks[0].any() or masks[1].any() else 0.0


def _surfaces(masks: _Masks, grid: Grid, connectivity: int) -> tuple[Surface, Surface]:
    first, second = (surfaces_of(_mask_as_map(mask, grid), [(1,)], max(1, connectivity))[0] for mask in masks)
    return first, second


def _mask_as_map(mask: Mask, grid: Grid) -> LabelMap:
    """The mask with code 1. The bytes of a boolean array need not be 1: Pillow's are 255."""
    cropped = cropped_map(mask.view(np.uint8), grid)
    return replace(cropped, codes=np.minimum(cropped.codes, 1))


def _spacing(voxelspacing: _Spacing, n_axes: int) -> tuple[float, ...]:
    sizes = np.asarray(1.0 if voxelspacing is None else voxelspacing, np.float64)
    steps = (sizes.item(),) * n_axes if sizes.ndim == 0 else tuple(sizes.ravel().tolist())
    if len(steps) != n_axes or not all(0 < step < math.inf for step in steps):
        raise ValueError(
            f"voxelspacing needs one positive number, or one for each of the {n_axes} axes; "
            f"got {voxelspacing!r}."
        )
    return steps
