"""A prediction beside its reference, and the metrics of that case."""

import math
from collections.abc import Sequence
from functools import cached_property

from acdc_score.core.keys import Status
from acdc_score.core.probabilities import LEAST_PROBABILITY, Calibration, Probabilities
from acdc_score.core.segmentation import Segmentation
from acdc_score.geometry.distances import Distances
from acdc_score.geometry.grids import Grid
from acdc_score.geometry.overlap import Overlap, shared_counts
from acdc_score.structs import Struct


class Comparison(Struct, frozen=True, dict=True):
    """Each costly step runs at most once, and only if asked for."""

    prediction: Segmentation
    reference: Segmentation
    probabilities: Probabilities | None = None

    @cached_property
    def calibrations(self) -> list[Calibration]:
        """Per structure, over the voxels that the reference knows. None without probabilities."""
        if self.probabilities is None:
            return []

        reference = self.reference
        whole = tuple(slice(0, size) for size in reference.grid.shape)
        counts = reference.ignored.whole().ravel("F") == 0 if reference.ignored else slice(None)
        return [
            Calibration.of(self.probabilities.at(at).ravel("F")[counts], mask.ravel("F")[counts])
            for at, mask in enumerate(reference.masks(whole))
        ]

    @property
    def is_plain(self) -> bool:
        return self.prediction.is_plain and self.reference.is_plain

    def shared_voxels(self) -> list[int]:
        prediction, reference = self.prediction, self.reference
        if self.is_plain:
            return shared_counts(prediction.labels, reference.labels, len(reference.structures))
        return [shared_counts(*parts, 1)[0] for parts in zip(prediction.parts, reference.parts, strict=True)]

    @cached_property
    def overlaps(self) -> list[Overlap]:
        return list(map(Overlap, self.prediction.counts, self.reference.counts, self.shared_voxels()))

    @cached_property
    def in_mm(self) -> dict[int, Distances]:
        return self._distances(self.reference.grid.measured.spacing_mm)

    @cached_property
    def in_voxels(self) -> dict[int, Distances]:
        return self._distances((1.0,) * len(self.reference.grid.measured.shape))

    def _distances(self, spacing: tuple[float, ...]) -> dict[int, Distances]:
        """By the place of each structure that both have."""
        return {
            at: Distances(self.prediction.surfaces[at], self.reference.surfaces[at], spacing)
            for at, overlap in enumerate(self.overlaps)
            if status_of(overlap) == Status.OK
        }


class StructurePair:
    """One structure of a comparison: all that a metric may ask for."""

    worst_nll: float = -math.log(LEAST_PROBABILITY)

    def __init__(self, comparison: Comparison, at: int, nsd_tolerance_mm: float) -> None:
        self._comparison, self._at = comparison, at
        self.nsd_tolerance_mm: float = nsd_tolerance_mm
        self.overlap: Overlap = comparison.overlaps[at]
        self.grid: Grid = comparison.reference.grid

    @property
    def in_mm(self) -> Distances:
        return self._comparison.in_mm[self._at]

    @property
    def in_voxels(self) -> Distances:
        return self._comparison.in_voxels[self._at]

    @property
    def calibration(self) -> Calibration | None:
        return self._comparison.calibrations[self._at] if self._comparison.probabilities else None

    def mesh_hausdorff_mm(self) -> float:
        if self.grid.flat_axes:
            return math.nan
        from acdc_score.geometry.mesh import mesh_hausdorff_mm

        pair = self._comparison
        return mesh_hausdorff_mm(pair.prediction.parts[self._at], pair.reference.parts[self._at])


def status_of(overlap: Overlap) -> Status:
    """How a structure has turned out, by which of the two maps have it."""
    if overlap.predicted:
        return Status.OK if overlap.reference else Status.SPURIOUS
    return Status.EMPTY if overlap.reference else Status.ABSENT


def mean_dice(overlaps: Sequence[Overlap]) -> float:
    """Over the structures that the reference has."""
    present = [overlap.dice for overlap in overlaps if overlap.reference]
    return sum(present) / len(present) if present else 1.0
