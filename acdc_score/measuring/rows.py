"""The rows of one case, and its analysis if that is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from acdc_score.measuring.anatomy import faults_of
from acdc_score.measuring.comparison import Comparison, score_case
from acdc_score.measuring.features import Features, features_of
from acdc_score.measuring.loading import LoadedCase
from acdc_score.measuring.segmentation import Segmentation
from acdc_score.measuring.slices import interior_of, slice_rows
from acdc_score.model.measures import Measure
from acdc_score.model.rows import CauseRow, FaultRow, ReliabilityRow, SliceRow
from acdc_score.model.scores import CaseScores
from acdc_score.options.steps import MetricOptions, Piece

if TYPE_CHECKING:
    from acdc_score.measuring.signs import CaseSigns


class CaseAnalysis(NamedTuple):
    slices: list[SliceRow]
    causes: list[CauseRow]
    faults: list[FaultRow]
    interior: CaseScores | None
    signs: "CaseSigns | None"


class CaseRows(NamedTuple):
    scores: CaseScores
    analysis: CaseAnalysis | None
    features: Features
    true_features: Features
    reliability: list[ReliabilityRow]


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
        analysis = pair.reference.derived(_Analyst).analyse(loaded, metrics) if self.analyses else None
        reliability = [
            ReliabilityRow(*loaded.place[:3], name, at, int(n), expected / n, n_true / n)
            for name, bins in zip(pair.reference.structures, pair.calibrations, strict=False)
            for at, (n, expected, n_true) in enumerate(
                zip(*(each.tolist() for each in bins[:3]), strict=True)
            )
            if n
        ]
        return CaseRows(scores, analysis, features[0], features[1], reliability)

    @property
    def cost(self) -> int:
        """Of a case, in plain cases."""
        has_walls = any(measure.group for measure in self.measures.values())
        has_meshes, has_probabilities = (
            "hd_mesh_mm" in self.metrics.computed,
            bool(self.metrics.of_probabilities),
        )
        return 1 + has_walls + 5 * self.analyses + 20 * has_meshes + 8 * has_probabilities


class _Analyst:
    """Holds what the analyses of all runs share of one reference case."""

    def __init__(self, reference: Segmentation) -> None:
        self._faults, self._examined = (
            set[tuple[int, str]](),
            set[int](),
        )  # of the slices that were asked about
        self._interior = interior_of(reference, reference.labels)

    def analyse(self, loaded: LoadedCase, metrics: MetricOptions) -> CaseAnalysis:
        pair, unread, place = loaded.pair, loaded.unread, loaded.place[:3]
        # Before ignored voxels were blanked, which could cut it into pieces.
        drawn = loaded.prediction or pair.prediction
        reference, interior = pair.reference, None
        if self._interior and (inner := interior_of(pair.prediction, reference.labels)):
            interior = score_case(Comparison(inner, self._interior), metrics, unread)
        kept = drawn.largest_kept(Piece.HEART)
        cleaned = pair if kept is drawn else Comparison(kept.as_judged_by(reference), reference)
        slices, causes = slice_rows(pair, cleaned, *place)
        if unread:
            worst_mm = reference.grid.measured.diagonal_mm
            causes = [row._replace(hd_without_strays_mm=worst_mm) for row in causes]
        found = faults_of(pair.prediction)
        unexamined = {number for number, _ in found} - self._examined
        self._faults.update(faults_of(reference, unexamined))
        self._examined |= unexamined
        faults = [FaultRow(*place, *fault, fault in self._faults) for fault in found]
        from acdc_score.measuring.signs import signs_of  # which a plain run does without

        signs = None if unread else signs_of(drawn, kept, found, loaded.truth.view, loaded.probabilities)
        return CaseAnalysis(slices, causes, faults, interior, signs)
