"""The rows of one case, and its analysis if that is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from acdc_score.measuring.anatomy import faults_of
from acdc_score.measuring.comparison import Comparison, score_case
from acdc_score.measuring.features import Features, features_of
from acdc_score.measuring.loading import LoadedCase
from acdc_score.measuring.segmentation import Segmentation
from acdc_score.measuring.slices import interior_of, slice_rows
from acdc_score.model.measures import Measure, Status
from acdc_score.model.rows import CauseRow, FaultRow, SliceRow
from acdc_score.model.scores import CaseScores
from acdc_score.options.steps import MetricOptions, Piece


class CaseAnalysis(NamedTuple):
    slices: list[SliceRow]
    causes: list[CauseRow]
    faults: list[FaultRow]
    interior: CaseScores | None


class CaseRows(NamedTuple):
    scores: CaseScores
    analysis: CaseAnalysis | None
    features: Features
    true_features: Features


@dataclass(frozen=True)
class Measurer:
    """It can be sent to another process."""

    metrics: MetricOptions
    analyses: bool = False
    measures: Mapping[str, Measure] = field(default_factory=dict)

    def __call__(self, loaded: LoadedCase) -> CaseRows:
        pair = loaded.pair
        metrics = self.metrics.for_reference(pair.reference.grid.has_spacing)
        scores = score_case(pair, metrics, loaded.unread)
        features = [
            features_of(drawn, self.measures, loaded.case.phase, loaded.truth.view)
            for drawn in (pair.prediction, pair.reference)
        ]
        if not self.analyses:
            return CaseRows(scores, None, *features)
        analyst = pair.reference.derived(_Analyst)
        drawn = loaded.prediction or pair.prediction
        return CaseRows(
            scores, analyst.analyse(pair, drawn, loaded.unread, loaded.place[:3], metrics), *features
        )

    @property
    def cost(self) -> int:
        """Of a case, in plain cases."""
        n_walls = any(measure.group for measure in self.measures.values())
        return (
            1 + n_walls + (5 if self.analyses else 0) + (20 if "hd_mesh_mm" in self.metrics.computed else 0)
        )


class _Analyst:
    """Holds what the analyses of all runs share of one reference case."""

    def __init__(self, reference: Segmentation) -> None:
        self._faults = set(faults_of(reference))
        self._interior = interior_of(reference, reference.labels)

    def analyse(
        self,
        pair: Comparison,
        drawn: Segmentation,
        unread: Status | None,
        place: tuple[str, str, str],
        metrics: MetricOptions,
    ) -> CaseAnalysis:
        """`drawn` is the prediction before ignored voxels were blanked, which could cut it into pieces."""
        reference, interior = pair.reference, None
        if self._interior and (inner := interior_of(pair.prediction, reference.labels)):
            interior = score_case(Comparison(inner, self._interior), metrics, unread)
        kept = drawn.largest_kept(Piece.HEART)
        cleaned = pair if kept is drawn else Comparison(kept.as_judged_by(reference), reference)
        slices, causes = slice_rows(pair, cleaned, *place)
        if unread:
            worst_mm = reference.grid.measured.diagonal_mm
            causes = [row._replace(hd_without_strays_mm=worst_mm) for row in causes]
        faults = [FaultRow(*place, *fault, fault in self._faults) for fault in faults_of(pair.prediction)]
        return CaseAnalysis(slices, causes, faults, interior)
