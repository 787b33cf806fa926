"""Nearest-neighbour resampling of a prediction onto the reference's grid."""

import numpy as np

from acdc_score.core.labels import cropped_map
from acdc_score.findings import Refusal
from acdc_score.model.options import Resampling
from acdc_score.model.volumes import Grid, LabelMap


def resample(prediction: LabelMap, target: Grid, mode: Resampling) -> LabelMap:
    import SimpleITK as sitk

    source = sitk.GetImageFromArray(prediction.whole().T)
    canvas = sitk.Image(target.shape, sitk.sitkUInt8)
    for image, grid in ((source, prediction.grid), (canvas, target)):
        if mode == Resampling.EXTENT:
            # Both arrays span the same box, edge to edge.
            spacing = np.divide(target.shape, grid.shape)
            image.SetSpacing(spacing.tolist())
            image.SetOrigin((spacing / 2).tolist())
        else:
            _require_position(grid)
            image.SetSpacing(grid.spacing_mm)
            image.SetOrigin(grid.origin_mm.tolist())
            image.SetDirection(grid.directions.ravel().tolist())
    resampled = sitk.Resample(source, canvas, sitk.Transform(), sitk.sitkNearestNeighbor, 0)
    return cropped_map(sitk.GetArrayFromImage(resampled).T, target)


def _require_position(grid: Grid) -> None:
    numbers = np.concatenate([grid.spacing_mm, grid.origin_mm, grid.directions.ravel()])
    if (
        not np.isfinite(numbers).all()
        or min(grid.spacing_mm) <= 0
        or abs(np.linalg.det(grid.directions)) < 1e-3
    ):
        raise Refusal(
            "shape-mismatch",
            "It has another shape than the reference, and the headers give no position to resample by",
            "Mend the header, or pass --resample extent.",
        )
