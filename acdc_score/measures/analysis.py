"""What --analyze finds in one case. Without the reference's labels, that is only its signs."""

from acdc_score.core.comparison import Comparison
from acdc_score.core.labels import Piece
from acdc_score.core.segmentation import Segmentation
from acdc_score.loading.study import Case
from acdc_score.measures.anatomy import faults_of
from acdc_score.measures.scoring import ScoredCase, score_case
from acdc_score.measures.signs import signs_of
from acdc_score.measures.slices import interior_of, slice_rows
from acdc_score.options.steps import MetricOptions
from acdc_score.structs import replace


class _AnalysedReference:
    """What the analyses of all runs share of one map of the reference."""

    def __init__(self, reference: Segmentation) -> None:
        self.interior = interior_of(reference, reference.labels)
        self.examined: set[int] = set()  # the slices in which a run had a fault
        self.faults: set[tuple[int, str]] = set()  # the reference's, in those


def analysed(case: Case, scored: ScoredCase, metrics: MetricOptions) -> ScoredCase:
    """Adds the signs, and beside labels the slices, causes, faults and interior."""
    # The pieces are found before ignored voxels are blanked, which could cut the heart apart.
    kept = case.prediction and case.prediction.largest_kept(Piece.HEART)
    faults = faults_of(case.judged) if case.judged else []
    if case.prediction and kept:
        scored = replace(
            scored, signs=signs_of(case.prediction, kept, faults, case.key.view, case.run_map.probabilities)
        )
    if not case.reference:
        return scored
    pair, shared, unread = case.pair, case.reference.derived(_AnalysedReference), case.run_map.unread
    cleaned = case.beside_reference(kept) if kept and kept is not case.prediction else pair
    slices, causes = slice_rows(pair, cleaned, is_read=not unread)
    unexamined = {number for number, _ in faults} - shared.examined
    shared.faults.update(faults_of(case.reference, unexamined))
    shared.examined |= unexamined
    anatomy = [(*fault, fault in shared.faults) for fault in faults]
    details = {"slices": slices, "causes": causes, "anatomy": anatomy}
    if shared.interior and (inner := interior_of(pair.prediction, case.reference.labels)):
        metrics = metrics.for_reference(case.reference.grid.has_spacing)
        scored = replace(scored, interior=score_case(Comparison(inner, shared.interior), metrics, unread))
    return replace(scored, details={**scored.details, **details})
