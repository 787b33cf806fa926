"""Nearest-neighbour resampling of a prediction onto the reference's grid."""

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.findings import Refusal
from acdc_score.geometry.grids import Grid, LabelMap, cropped_map
from acdc_score.options.steps import Resampling

_SCALE_NOISE = 1e-3


def resample(prediction: LabelMap, target: Grid, mode: Resampling) -> LabelMap:
    if mode == Resampling.CENTER:
        return _centred(prediction, target)
    import SimpleITK as sitk

    source = sitk.GetImageFromArray(prediction.whole().T)
    canvas = sitk.Image(target.shape, sitk.sitkUInt8)
    if mode == Resampling.WORLD:
        _require_position(prediction.grid)
        _require_position(target)
    for image, grid in ((source, prediction.grid), (canvas, target)):
        if mode == Resampling.EXTENT:
            # Both arrays span the same box, edge to edge.
            spacing = np.divide(target.shape, grid.shape)
            image.SetSpacing(spacing.tolist())
            image.SetOrigin((spacing / 2).tolist())
        else:
            by_affine = _is_placed_by_affine(prediction.grid, target)
            image.SetSpacing((grid.affine_scale if by_affine else _voxel_size(grid)).tolist())
            image.SetOrigin(grid.origin_mm.tolist())
            image.SetDirection(grid.directions.ravel().tolist())
    resampled = sitk.Resample(source, canvas, sitk.Transform(), sitk.sitkNearestNeighbor, 0)
    return cropped_map(sitk.GetArrayFromImage(resampled).T, target)


def _centred(prediction: LabelMap, target: Grid) -> LabelMap:
    """Undoes a crop or a pad that left (large - small) // 2 voxels before the smaller array."""
    corner = tuple(
        low + (wanted - size) // 2 if wanted > size else low - (size - wanted) // 2
        for low, size, wanted in zip(prediction.corner, prediction.grid.shape, target.shape, strict=True)
    )
    return cropped_map(LabelMap(target, corner, prediction.codes).whole(), target)


def _voxel_size(grid: Grid) -> Floats:
    """An image need not give a thickness."""
    return np.array(
        [step or 1.0 if axis in grid.flat_axes else step for axis, step in enumerate(grid.spacing_mm)]
    )


def _is_placed_by_affine(prediction: Grid, target: Grid) -> bool:
    """ACDC's affine and voxel size disagree. nibabel places a crop by the first, and ITK by the second."""
    along = np.abs(prediction.directions.T @ target.directions).argmax(axis=0)
    scale, size = prediction.affine_scale[along], _voxel_size(prediction)[along]
    target_size = _voxel_size(target)
    if _same(target.affine_scale, target_size):
        return False
    if not _same(scale, size):
        return _same(scale, target.affine_scale) and _same(size, target_size)
    if _same(size, target_size):
        return False
    # Either nibabel has cut it and taken pixdim from the affine, or ITK has resampled it: see which fits.
    extent = np.array(prediction.shape)[along] * scale
    by_affine, by_size = extent / (target.shape * target.affine_scale), extent / (target.shape * target_size)
    fits_inside = (extent <= target.shape * target.affine_scale + scale).all()
    return bool(fits_inside or np.abs(np.log(by_affine)).sum() < np.abs(np.log(by_size)).sum())


def _same(first: Floats, second: Floats) -> bool:
    return bool(np.allclose(first, second, rtol=_SCALE_NOISE, atol=0))


def has_position(grid: Grid) -> bool:
    numbers = np.concatenate([_voxel_size(grid), grid.origin_mm, grid.directions.ravel()])
    has_size = np.isfinite(numbers).all() and _voxel_size(grid).min() > 0
    return bool(has_size and abs(np.linalg.det(grid.directions)) >= 1e-3)


def lands_on(prediction: LabelMap, target: Grid) -> bool:
    """Whether its header puts the middle of its labels inside the target. It loads no SimpleITK."""
    grid = prediction.grid
    if not (prediction.codes.size and has_position(grid) and has_position(target)):
        return False
    scale, target_scale = (
        each.affine_scale if _is_placed_by_affine(grid, target) else _voxel_size(each)
        for each in (grid, target)
    )
    middle = np.add(prediction.corner, (np.array(prediction.codes.shape) - 1) / 2)
    offset_mm = grid.origin_mm + grid.directions @ (middle * scale) - target.origin_mm
    place = np.linalg.solve(target.directions, offset_mm) / target_scale
    return bool(((place >= -0.5) & (place <= np.array(target.shape) - 0.5)).all())


def _require_position(grid: Grid) -> None:
    if not has_position(grid):
        seen = "It has another shape than the reference, and the headers give no position to resample by"
        raise Refusal("shape-mismatch", seen, "Mend the header, or pass --resample extent or center.")
