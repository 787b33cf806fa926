"""A case slice by slice: 2D Dice from base to apex, where its error lies, and its interior."""

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.comparison import Comparison
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.table import Row
from acdc_score.geometry.grids import LabelMap, box_round, cropped_map
from acdc_score.geometry.overlap import areas_of, overlaps_by_slice
from acdc_score.measures.scoring import metric_of
from acdc_score.structs import replace

PARTS = ("base", "middle", "apex")


def positions(reference: LabelMap) -> Floats:
    """Per slice of the grid: 0 at the base and 1 at the apex. Undefined for a reference without labels."""
    n_slices = reference.grid.shape[2]
    if reference.codes.size == 0:
        return np.full(n_slices, np.nan)
    sizes = areas_of(reference.codes.T)
    labelled = sizes[sizes > 0]
    half = len(labelled) // 2
    is_apex_first = labelled[len(labelled) - half :].sum() > labelled[:half].sum()
    steps = np.arange(n_slices) - reference.corner[2]
    span = len(sizes) - 1
    return np.asarray(np.clip((span - steps if is_apex_first else steps) / max(span, 1), 0, 1))


def part_of_heart(position: float) -> str:
    """Base, middle or apex, by thirds. An undefined position counts as the middle."""
    return "base" if position < 1 / 3 else "apex" if position > 2 / 3 else "middle"


def slice_rows(pair: Comparison, cleaned: Comparison, is_read: bool) -> tuple[list[Row], list[Row]]:
    """The rows of slices.csv and causes.csv, from the structure on. `cleaned` is without the strays."""
    box, grid = box_round(pair.prediction.labels, pair.reference.labels), pair.reference.grid
    position = positions(pair.reference.labels).tolist()
    slices, causes = list[Row](), list[Row]()
    all_masks = zip(pair.prediction.masks(box), pair.reference.masks(box), strict=True)
    for at, (structure, masks) in enumerate(zip(pair.reference.structures, all_masks, strict=True)):
        errors, n_missed, n_added = dict.fromkeys(PARTS, 0.0), 0, 0
        for index, overlap in overlaps_by_slice(*masks, box[2].start).items():
            volumes_ml = overlap.predicted * grid.voxel_ml, overlap.reference * grid.voxel_ml
            slices.append((structure, index, position[index], overlap.dice, *volumes_ml))
            errors[part_of_heart(position[index])] += overlap.reference - overlap.predicted
            n_missed += not overlap.predicted
            n_added += not overlap.reference
        stray_ml = (pair.prediction.counts[at] - cleaned.prediction.counts[at]) * grid.voxel_ml
        cleaned_hd_mm = metric_of(cleaned, at, "hd_mm") if is_read else grid.measured.diagonal_mm
        errors_ml = (error * grid.voxel_ml for error in errors.values())
        causes.append((structure, stray_ml, cleaned_hd_mm, *errors_ml, n_missed, n_added))
    return slices, causes


def interior_of(segmentation: Segmentation, reference: LabelMap) -> Segmentation | None:
    """The slices between the reference's first and last labelled one, as an image of their own."""
    outer = reference.box[2]
    inner = slice(outer.start + 1, outer.stop - 1)
    if inner.stop <= inner.start:
        return None
    x, y, _ = segmentation.labels.box
    shape = (*reference.grid.shape[:2], inner.stop - inner.start)
    grid = replace(reference.grid, shape=shape, is_part=not reference.grid.flat_axes)
    codes = segmentation.labels.within((x, y, inner))
    return segmentation.with_labels(cropped_map(codes, grid, (x.start, y.start, 0)))
