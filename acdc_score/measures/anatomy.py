"""Anatomical faults per slice, after Painchaud et al. 2020 (doi:10.1109/TMI.2020.3003240).

Touching includes diagonals; pieces are 8-connected and holes 4-connected. All slices are worked on at once,
as one tall image in which a blank margin keeps them apart.
"""

import math
from collections.abc import Collection
from functools import cache

import numpy as np

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.compiled import constant, loops, room_for
from acdc_score.core.keys import HEART, LV, MYO
from acdc_score.core.segmentation import Segmentation
from acdc_score.geometry.contours import filled
from acdc_score.geometry.grids import box_round, holding, shared_box, shifted
from acdc_score.geometry.overlap import areas_of
from acdc_score.geometry.pieces import runs_of
from acdc_score.structs import Struct

MOST_TOUCHING_PIXELS = 1
MOST_GAP_PIXELS = 4
# The authors' limits for the ventricles. Their 0 mm for the myocardium would flag experts' outlines.
MOST_CONCAVITY_MM = {"lv": 4.0, "rv": 30.0, "myo": 4.0}
LEAST_CIRCULARITY = 0.2

# Without these structures a sound heart would have the fault.
_ALSO_NEEDS = {"myo-hole": {LV}, "lv-touches-background": {MYO}, "myo-concave": {LV}, "myo-not-round": {LV}}
_MARGIN = 2


@cache
def _facings() -> Floats:
    """The ways that the hull's sides face. Every eighth comes first, as concavity.c needs them."""
    angles = np.linspace(0, 2 * np.pi, constant("n_hull_sides"), endpoint=False).reshape(-1, 8).T.ravel()
    return np.array([np.cos(angles), np.sin(angles)])


class _Stack(Struct, frozen=True):
    """How the tall image divides into slices. Each method gives one value per slice."""

    n_slices: int
    height: int
    pixel_mm: tuple[float, ...]  # x, y

    def count(self, mask: Mask) -> Indices:
        return areas_of(mask.reshape(self.n_slices, -1))

    def pieces(self, mask: Mask) -> Indices:
        runs, width = runs_of(mask.ravel(), [mask.shape[1]], touch_diagonally=True), mask.shape[1]
        return np.bincount(runs.starts[runs.is_first] // (width * self.height), minlength=self.n_slices)

    def is_concave(self, shape: Mask, most_depth_mm: float) -> Mask:
        """Whether the outline lies deeper inside the convex hull, taken as a polygon of 128 sides."""
        outlines, verdicts = shape & _grown(~shape), np.empty(self.n_slices, np.bool_)
        sizes = self.n_slices, self.height, shape.shape[1]
        points = room_for(int(np.count_nonzero(outlines)), "point")
        loops().find_concave(outlines, *sizes, *self.pixel_mm, _facings(), most_depth_mm, points, verdicts)
        return verdicts

    def circularity(self, shape: Mask) -> Floats:
        """4 pi area / perimeter^2, which is 1 for a disc. A blank slice gives 1."""
        width_mm, height_mm = self.pixel_mm
        flat = shape.reshape(self.n_slices, -1)
        edges_mm = sum(
            areas_of(flat[:, step:] != flat[:, :-step]) * side_mm
            for step, side_mm in ((shape.shape[1], width_mm), (1, height_mm))
        )
        # A staircase of pixel edges is 4/pi times as long as the smooth curve that it follows.
        perimeter_mm = np.asarray(edges_mm) * math.pi / 4
        area_mm2 = self.count(shape) * width_mm * height_mm
        return np.asarray(
            np.divide(4 * math.pi * area_mm2, perimeter_mm**2, np.ones(self.n_slices), where=area_mm2 > 0)
        )


def _grown(mask: Mask) -> Mask:
    """By one pixel, diagonals included. Rows run on into the next, which the margin makes harmless."""
    flat = mask.ravel()
    for step in (1, mask.shape[1]):
        before, flat = flat, flat.copy()
        flat[step:] |= before[:-step]
        flat[:-step] |= before[step:]
    return flat.reshape(mask.shape)


def faults_of(segmentation: Segmentation, slices: Collection[int] | None = None) -> list[tuple[int, str]]:
    """Each fault with its slice, in order of slice. A rule applies only if its structures are scored.

    It looks at `slices` alone, if they are given.
    """
    label_map = segmentation.labels
    codes_of = dict(zip(segmentation.structures, segmentation.codes, strict=True))
    box = box_round(label_map, label_map, (_MARGIN, _MARGIN, 0))
    numbers = [number for number in range(box[2].start, box[2].stop) if slices is None or number in slices]
    if not (numbers and codes_of.keys() & HEART):
        return []
    codes = label_map.within(box).T[np.subtract(numbers, box[2].start)]
    in_image = np.zeros(codes.shape[1:], np.bool_)
    image = tuple(slice(0, size) for size in label_map.grid.shape[:2])
    in_image[shifted(shared_box(box[:2], image), [side.start for side in box[:2]])[::-1]] = True
    stack = _Stack(len(codes), codes.shape[1], label_map.grid.spacing_mm[:2])
    masks = [(codes == 0) & in_image, *(holding(codes, codes_of.get(name, ())) for name in HEART)]
    by_fault = _faults(stack, *(mask.reshape(-1, codes.shape[2]) for mask in masks))
    faults = [fault for fault in by_fault if _ALSO_NEEDS.get(fault, set()) <= codes_of.keys()]
    has_fault = np.array([by_fault[fault] for fault in faults]).T
    return [(numbers[index], faults[kind]) for index, kind in np.argwhere(has_fault).tolist()]


def _faults(stack: _Stack, background: Mask, lv: Mask, rv: Mask, myo: Mask) -> dict[str, Mask]:
    count = stack.count
    in_lv, in_rv, in_myo = filled(lv), filled(rv), filled(myo)
    has_myo, by_rv = count(myo) > 0, _grown(rv)
    by_fault = {
        "lv-split": stack.pieces(lv) > 1,
        "rv-split": stack.pieces(rv) > 1,
        "myo-split": stack.pieces(myo) > 1,
        "lv-hole": count(in_lv & ~lv) > 0,
        "rv-hole": count(in_rv & ~rv) > 0,
        "myo-hole": count(in_myo & ~myo & ~lv) > 0,
        "lv-touches-background": count(lv & _grown(background)) > MOST_TOUCHING_PIXELS,
        "lv-touches-rv": count(lv & by_rv) > MOST_TOUCHING_PIXELS,
        "rv-detached": (count(rv) > 0) & has_myo & (count(myo & by_rv) == 0),
        "rv-myo-gap": count(filled(rv | myo) & background & ~in_rv & ~in_myo) > MOST_GAP_PIXELS,
    }
    # The myocardium is judged by its outer outline, which at the base closes round the LV.
    shapes = {"lv": in_lv, "rv": in_rv, "myo": in_myo | (lv & np.repeat(has_myo, stack.height)[:, None])}
    # Closing ignores a notch that a 3 x 3 square does not fit into.
    outlined = {name: filled(~_grown(~_grown(shape))) for name, shape in shapes.items()}
    for name, shape in outlined.items():
        by_fault[f"{name}-concave"] = stack.is_concave(shape, MOST_CONCAVITY_MM[name])
    for name in ("lv", "myo"):
        by_fault[f"{name}-not-round"] = stack.circularity(outlined[name]) < LEAST_CIRCULARITY
    return by_fault
