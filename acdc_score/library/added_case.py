"""What a `Scorer` keeps of a case. It cannot read the case again, so it keeps what a later doubt may need."""

import pickle
import zlib
from functools import partial
from typing import Any

from acdc_score.checks.fit import FIT
from acdc_score.checks.layout import AXIS_ORDER
from acdc_score.core.keys import Key
from acdc_score.core.patients import Patient
from acdc_score.core.segmentation import Segmentation
from acdc_score.loading.maps import handled
from acdc_score.loading.study import Case, Handling, LoadedMap, Study
from acdc_score.pipeline.examining import CaseResult, Examiner
from acdc_score.structs import Struct, astuple, replace


class AddedCase(Struct, frozen=True):
    """One case as it was examined, and as it would be if a doubt rejected it."""

    reference: CaseResult
    examined: CaseResult
    if_rejected: CaseResult
    maps: bytes | None = None  # deflated, where another reading would score better

    @classmethod
    def of(
        cls, key: Key, patient: Patient, prediction: LoadedMap, reference: LoadedMap, examiner: Examiner
    ) -> "AddedCase":
        """Examines a case. `prediction` has had no handling yet, and may be missing."""
        of_reference = examiner.examine_reference(Study({key.scan: patient}, {key: reference})).cases[key]
        under = partial(_examined, key, patient, prediction, reference, examiner)
        examined = under(Handling(is_suspect=examiner.reading.repair))
        if prediction.unread:
            return cls(of_reference, examined, examined)
        orders, fit = examined.evidence.get(AXIS_ORDER.name), examined.evidence.get(FIT.name)
        maps = None
        if (orders and max(orders.gains.values()) > 0) or (examiner.reading.repair and fit and fit.gains):
            maps = zlib.compress(pickle.dumps((key, patient, _bare(prediction), _bare(reference))), 1)
        return cls(of_reference, examined, under(Handling(is_rejected=True)), maps)

    def under(self, handling: Handling, examiner: Examiner) -> CaseResult | None:
        """The case's result under another handling. None if that needs voxels that were not kept."""
        if handling.is_rejected:
            return self.if_rejected
        if self.maps is None or handling.takes_other_phase:
            return None
        key, patient, prediction, reference = pickle.loads(zlib.decompress(self.maps))
        return _examined(key, patient, prediction, reference, examiner, handling)


def _examined(
    key: Key, patient: Patient, drawn: LoadedMap, true: LoadedMap, examiner: Examiner, handling: Handling
) -> CaseResult:
    drawn = drawn if drawn.unread else handled(drawn, true, handling, examiner.reading)
    return examiner.examine_case(Case(key, Study(maps={key: drawn}), Study({key.scan: patient}, {key: true})))


def _bare(loaded: LoadedMap) -> LoadedMap:
    """The map without what is cached on its segmentations, which is several times as large."""
    parts = astuple(loaded)
    copies: dict[int, Any] = {id(part): replace(part) for part in parts if isinstance(part, Segmentation)}
    return LoadedMap(*(copies.get(id(part), part) for part in parts))
