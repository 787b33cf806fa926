"""What a `Scorer` keeps of a case. It cannot read the case again, so it keeps what a later doubt may need."""

import pickle
import zlib
from dataclasses import dataclass, replace

from acdc_score.checks.fit import FIT
from acdc_score.checks.layout import AXIS_ORDER
from acdc_score.core.keys import Key
from acdc_score.core.patients import Patient
from acdc_score.core.segmentation import Segmentation
from acdc_score.loading.maps import handled
from acdc_score.loading.study import Case, Handling, LoadedMap, Study
from acdc_score.pipeline.examining import CaseResult, Examiner


@dataclass(frozen=True)
class AddedCase:
    """One case as it was examined, and as it would be if a doubt rejected it."""

    reference: CaseResult
    examined: CaseResult
    if_rejected: CaseResult
    maps: bytes | None = None  # deflated, where another reading would score better

    @classmethod
    def of(
        cls, key: Key, patient: Patient, prediction: LoadedMap, reference: LoadedMap, examiner: Examiner
    ) -> "AddedCase":
        """`prediction` has had no handling yet, and may be missing."""
        of_reference = examiner.examine_reference(Study({key.scan: patient}, {key: reference})).cases[key]
        if prediction.unread:
            examined = _examined(key, patient, prediction, reference, examiner)
            return cls(of_reference, examined, examined)
        examined, if_rejected = (
            _examined(
                key, patient, handled(prediction, reference, handling, examiner.reading), reference, examiner
            )
            for handling in (Handling(is_suspect=examiner.reading.repair), Handling(is_rejected=True))
        )
        orders, fit = examined.evidence.get(AXIS_ORDER.name), examined.evidence.get(FIT.name)
        maps = None
        if (orders and max(orders.gains.values()) > 0) or (examiner.reading.repair and fit and fit.gains):
            maps = zlib.compress(pickle.dumps((key, patient, _bare(prediction), _bare(reference))), 1)
        return cls(of_reference, examined, if_rejected, maps)

    def under(self, handling: Handling, examiner: Examiner) -> CaseResult | None:
        """None if that needs voxels that were not kept."""
        if handling.is_rejected:
            return self.if_rejected
        if self.maps is None or handling.takes_other_phase:
            return None
        key, patient, prediction, reference = pickle.loads(zlib.decompress(self.maps))
        return _examined(
            key, patient, handled(prediction, reference, handling, examiner.reading), reference, examiner
        )


def _examined(
    key: Key, patient: Patient, prediction: LoadedMap, reference: LoadedMap, examiner: Examiner
) -> CaseResult:
    return examiner.examine_case(
        Case(key, Study(maps={key: prediction}), Study({key.scan: patient}, {key: reference}))
    )


def _bare(loaded: LoadedMap) -> LoadedMap:
    """Without what has been derived from its segmentations, which is several times as large."""
    copies = {id(each): replace(each) for each in loaded if isinstance(each, Segmentation)}
    return LoadedMap._make(copies.get(id(each), each) for each in loaded)
