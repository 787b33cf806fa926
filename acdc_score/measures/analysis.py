"""What --analyze finds in one case."""

from typing import NamedTuple

from acdc_score.core.comparison import Comparison
from acdc_score.core.segmentation import Segmentation
from acdc_score.loading.studies import LoadedCase
from acdc_score.measures.anatomy import faults_of
from acdc_score.measures.scoring import score_case
from acdc_score.measures.signs import CaseSigns, signs_of
from acdc_score.measures.slices import interior_of, slice_rows
from acdc_score.options.steps import MetricOptions, Piece
from acdc_score.results.rows import CauseRow, FaultRow, SliceRow
from acdc_score.results.scores import CaseScores


class CaseAnalysis(NamedTuple):
    slices: list[SliceRow]
    causes: list[CauseRow]
    faults: list[FaultRow]
    interior: CaseScores | None
    signs: CaseSigns | None


class Analyst:
    """Holds what the analyses of all runs share of one reference case."""

    def __init__(self, reference: Segmentation) -> None:
        self._examined: set[int] = set()  # the slices in which a run had a fault
        self._faults: set[tuple[int, str]] = set()  # the reference's, in those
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
        signs = None if unread else signs_of(drawn, kept, found, loaded.truth.view, loaded.probabilities)
        return CaseAnalysis(slices, causes, faults, interior, signs)
