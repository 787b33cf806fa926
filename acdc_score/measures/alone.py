"""A prediction that has no label map to stand beside, and so is measured with its own voxel size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

from acdc_score.core.findings import Refusal
from acdc_score.core.measures import Measure
from acdc_score.loading.maps import Truth, measured_grid
from acdc_score.loading.studies import LoadedCase
from acdc_score.measures.anatomy import faults_of
from acdc_score.measures.features import Features, features_of
from acdc_score.options.steps import Piece, ReadingOptions
from acdc_score.results.outcome import ReferenceCase

if TYPE_CHECKING:
    from acdc_score.measures.signs import CaseSigns


def as_own_truth(loaded: LoadedCase, options: ReadingOptions) -> Truth | None:
    """None if it was not read. Raises `Refusal` for a damaged voxel size."""
    drawn, header = loaded.prediction, loaded.reading.header
    if not (drawn and header):
        return None
    grid = replace(measured_grid(header, options), shape=drawn.grid.shape)
    facts = ReferenceCase(
        "", grid.voxel_ml, grid.n_voxels, drawn.counts, grid.has_spacing, not grid.flat_axes
    )
    own = drawn.with_labels(replace(drawn.labels, grid=grid))
    labels, view = loaded.reading.labels, loaded.truth.view
    return Truth(header, own, facts, labels=labels, stated_spacing=bool(options.spacing), view=view)


class Sizes(NamedTuple):
    """All that the clinical measures need of one label map."""

    facts: ReferenceCase
    features: Features


def sizes_of(measures: Mapping[str, Measure], truth: Truth, phase: str | None = None) -> Sizes | None:
    drawn = truth.segmentation
    return (
        Sizes(truth.facts, features_of(drawn, measures, phase, truth.view)) if drawn and truth.facts else None
    )


@dataclass(frozen=True)
class SizeMeasurer:
    """It can be sent to another process."""

    reading: ReadingOptions
    measures: Mapping[str, Measure]

    def __call__(self, loaded: LoadedCase) -> Sizes | None:
        try:
            own = as_own_truth(loaded, self.reading)
        except Refusal:  # which its check reports
            return None
        return own and sizes_of(self.measures, own, loaded.case.phase)


class Inspected(NamedTuple):
    sizes: Sizes | None
    signs: "CaseSigns | None"


@dataclass(frozen=True)
class Inspector:
    """Measures a case, and looks for signs that it is wrong. It can be sent to another process."""

    measurer: SizeMeasurer

    def __call__(self, loaded: LoadedCase) -> Inspected:
        from acdc_score.measures.signs import signs_of  # which a plain run does without

        sizes = self.measurer(loaded)
        if not (
            sizes and (own := as_own_truth(loaded, self.measurer.reading)) and (drawn := own.segmentation)
        ):
            return Inspected(None, None)
        kept = drawn.largest_kept(Piece.HEART)
        return Inspected(sizes, signs_of(drawn, kept, faults_of(drawn), own.view, loaded.probabilities))
