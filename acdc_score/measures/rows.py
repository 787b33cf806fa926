"""The rows of one case, and its analysis if that is asked for."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from acdc_score.core.measures import Measure
from acdc_score.loading.studies import LoadedCase
from acdc_score.measures.features import Features, features_of
from acdc_score.measures.scoring import score_case
from acdc_score.options.steps import MetricOptions
from acdc_score.results.rows import ReliabilityRow
from acdc_score.results.scores import CaseScores

if TYPE_CHECKING:
    from acdc_score.measures.analysis import CaseAnalysis


class CaseRows(NamedTuple):
    scores: CaseScores
    analysis: "CaseAnalysis | None"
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
        analysis = None
        if self.analyses:
            from acdc_score.measures.analysis import Analyst  # which a plain run does without

            analysis = pair.reference.derived(Analyst).analyse(loaded, metrics)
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
