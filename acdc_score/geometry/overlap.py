"""Metrics that follow from voxel counts. Where a ratio is 0/0, two empty masks score 1 and one scores 0."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Codes, Indices, Mask
from acdc_score.compiled import loops
from acdc_score.geometry.grids import LabelMap


class Overlap(NamedTuple):
    """Voxel counts of one structure."""

    predicted: float
    reference: float
    shared: float

    def _share_of(self, voxels: float) -> float:
        if voxels:
            return self.shared / voxels
        return float(self.predicted == self.reference == 0)

    @property
    def dice(self) -> float:
        return self._share_of((self.predicted + self.reference) / 2)

    @property
    def jaccard(self) -> float:
        return self._share_of(self.predicted + self.reference - self.shared)

    @property
    def sensitivity(self) -> float:
        return self._share_of(self.reference)

    @property
    def precision(self) -> float:
        return self._share_of(self.predicted)

    def specificity(self, grid_voxels: int) -> float:
        negatives = grid_voxels - self.reference
        return (negatives - self.predicted + self.shared) / negatives if negatives else 0.0


def shared_counts(prediction: LabelMap, reference: LabelMap, n_codes: int) -> list[int]:
    """For each code from 1, the voxels that hold it in both maps."""
    if not prediction.codes.size:
        return [0] * n_codes
    agreed = prediction.within(reference.box)
    agreed *= (agreed == reference.codes).view(np.uint8)
    return code_counts(agreed, n_codes)


def code_counts(voxels: Codes, n_codes: int) -> list[int]:
    """For each code from 1, the voxels that hold it."""
    return list(areas_by_code(voxels.T[None], range(1, n_codes + 1)).ravel().tolist())


def pair_counts(first: LabelMap, second: LabelMap, n_codes: tuple[int, int]) -> Indices:
    """[first's code, second's code]: the voxels that hold both, of those that the first map labels."""
    rows, columns = np.asfortranarray(first.codes), second.within(first.box)
    # With room for any two bytes, so that no code can reach beyond the table.
    counts = np.zeros(256 * (n_codes[1] + 1), np.int64)
    loops().count_pairs(rows.T, columns.T, n_codes[1], counts)
    return counts[: n_codes[0] * n_codes[1]].reshape(n_codes)


def areas_by_code(slices: Codes, codes: Sequence[int]) -> Indices:
    """[code, slice]: how many voxels hold it. The first axis of `slices` counts them."""
    areas, size = np.empty((len(codes), len(slices)), np.int64), math.prod(slices.shape[1:])
    loops().count_in_rows(np.ascontiguousarray(slices), len(slices), size, np.array(codes, np.uint8), areas)
    return areas


def areas_of(slices: Mask | Codes) -> Indices:
    """How many voxels of each slice are labelled. The first axis counts the slices."""
    return np.asarray(math.prod(slices.shape[1:]) - areas_by_code(slices.view(np.uint8), [0])[0])


def contacts(codes: Codes, axis: int, one: int, other: int) -> int:
    """How many pairs of neighbours along an axis hold these two codes."""
    n_outer, step = math.prod(codes.shape[axis + 1 :]), math.prod(codes.shape[:axis])
    return int(
        loops().count_contacts(np.asfortranarray(codes).T, n_outer, codes.shape[axis], step, one, other)
    )


def overlaps_by_slice(predicted: Mask, true: Mask, first: int) -> dict[int, Overlap]:
    """The overlap in each slice that either mask labels, numbered from `first`. The masks are x, y, z."""
    counts = (areas_of(mask.T).tolist() for mask in (predicted, true, predicted & true))
    overlaps = enumerate(map(Overlap, *counts), first)
    return {number: overlap for number, overlap in overlaps if overlap.predicted or overlap.reference}
