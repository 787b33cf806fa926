"""What is measured of each case of a run, and between the runs."""

import itertools
from collections.abc import Iterator, Mapping

from acdc_score.core.comparison import Comparison
from acdc_score.core.keys import REFERENCE
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.table import Row
from acdc_score.loading.study import Case
from acdc_score.measures.scoring import ScoredCase, score_case
from acdc_score.options.steps import MetricOptions
from acdc_score.structs import Struct


class CaseScorer(Struct, frozen=True):
    """Computes the metrics of one case, and its analysis if that is asked for."""

    metrics: MetricOptions
    analyses: bool = False

    def __call__(self, case: Case) -> ScoredCase:
        scored = ScoredCase(None, {})
        if case.reference:
            pair, metrics = case.pair, self.metrics.for_reference(case.reference.grid.has_spacing)
            voxels = [
                (name, *overlap)
                for name, overlap in zip(pair.reference.structures, pair.overlaps, strict=True)
            ]
            details = {"voxels": voxels, "reliability": list(_reliability_rows(pair))}
            scored = ScoredCase(score_case(pair, metrics, case.run_map.unread), details)
        if not self.analyses:
            return scored
        from acdc_score.measures.analysis import analysed  # which a plain run does without

        return analysed(case, scored, self.metrics)

    @property
    def cost(self) -> int:
        """Of one case, in plain cases."""
        has_mesh = "hd_mesh_mm" in self.metrics.computed
        return 1 + 5 * self.analyses + 20 * has_mesh + 8 * bool(self.metrics.of_probabilities)


def _reliability_rows(pair: Comparison) -> Iterator[Row]:
    for name, bins in zip(pair.reference.structures, pair.calibrations, strict=False):
        for at, (n, expected, n_true) in enumerate(zip(*(each.tolist() for each in bins[:3]), strict=True)):
            if n:
                yield name, at, int(n), expected / n, n_true / n


_MOST_STEPS = 2  # each run meets so many before and after it, or the cost would grow with the square


def dice_between_runs(maps: Mapping[str, Segmentation | None]) -> dict[str, dict[str, float]]:
    """By run: its mean Dice with some others on one case. Where runs disagree, one of them is wrong."""
    runs = [run for run in maps if run != REFERENCE]
    steps = itertools.product(range(len(runs)), range(1, _MOST_STEPS + 1))
    dice: dict[str, dict[str, float]] = {}
    for one, other in sorted(
        {tuple(sorted((runs[at], runs[(at + step) % len(runs)]))) for at, step in steps}
    ):
        first, second = maps[one], maps[other]
        if one != other and first and second and first.grid.shape == second.grid.shape:
            overlaps = [
                each.dice for each in Comparison(first, second).overlaps if each.predicted or each.reference
            ]
            mean = sum(overlaps) / len(overlaps) if overlaps else 1.0
            dice.setdefault(one, {})[other] = dice.setdefault(other, {})[one] = mean
    return dice
