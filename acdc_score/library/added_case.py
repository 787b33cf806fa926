"""What a `Scorer` keeps of a case. It cannot read the case again, so it keeps what a later doubt may need."""

import pickle
import zlib
from dataclasses import dataclass, replace

from acdc_score.checks.evidence import ExaminedCase, ExaminedTruth, Examiner
from acdc_score.core.findings import Place
from acdc_score.core.keys import Case, Status
from acdc_score.core.segmentation import Segmentation
from acdc_score.loading.maps import Reading, Truth
from acdc_score.loading.studies import Handling, LoadedCase, handled
from acdc_score.measures.rows import CaseRows


@dataclass(frozen=True)
class AddedCase:
    truth: ExaminedTruth
    examined: ExaminedCase[CaseRows]
    if_rejected: CaseRows
    voxels: bytes | None = None  # deflated, where another reading would score better

    @classmethod
    def of(
        cls, case: Case, place: Place, truth: Truth, reading: Reading, examiner: Examiner[CaseRows]
    ) -> "AddedCase":
        handling = Handling(is_suspect=examiner.reading.repair)
        examined = examiner.examine(handled(case, place, truth, reading, handling, examiner.reading))
        if_rejected = examiner.measure(LoadedCase(case, place, truth, reading, None, Status.INVALID))
        orders, fit = examined.evidence.get("axis order"), examined.evidence.get("fit")
        voxels = None
        if (orders and max(orders.gains.values()) > 0) or (examiner.reading.repair and fit and fit.gains):
            bare = reading._replace(
                segmentation=_bare(reading.segmentation), as_saved=_bare(reading.as_saved)
            )
            voxels = zlib.compress(
                pickle.dumps((case, truth._replace(segmentation=_bare(truth.segmentation)), bare)), 1
            )
        return cls(examiner.examine_truth(truth, place._replace(run="")), examined, if_rejected, voxels)

    @classmethod
    def missing(cls, case: Case, place: Place, truth: Truth, examiner: Examiner[CaseRows]) -> "AddedCase":
        examined = examiner.examine(LoadedCase(case, place, truth, Reading(None, []), None, Status.MISSING))
        return cls(examiner.examine_truth(truth, place._replace(run="")), examined, examined.product)

    @property
    def digest(self) -> str:
        assert self.truth.facts
        return self.truth.facts.digest

    def under(self, handling: Handling, examiner: Examiner[CaseRows]) -> ExaminedCase[CaseRows] | None:
        """None if that needs voxels that were not kept."""
        if handling.is_rejected:
            return replace(self.examined, evidence={}, product=self.if_rejected)
        if self.voxels is None or handling.takes_other_phase:
            return None
        case, truth, reading = pickle.loads(zlib.decompress(self.voxels))
        handling = handling._replace(is_suspect=handling.is_suspect or examiner.reading.repair)
        return examiner.examine(
            handled(case, self.examined.place, truth, reading, handling, examiner.reading)
        )


def _bare(segmentation: Segmentation | None) -> Segmentation | None:
    """Without what has been derived from it."""
    return segmentation and replace(segmentation)
