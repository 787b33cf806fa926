"""The reference on disk, for a `Scorer` that is given only predictions."""

from pathlib import Path
from typing import Any

from acdc_score.core.keys import Case, find_patients, split_view
from acdc_score.core.text import first_few
from acdc_score.errors import UsageError
from acdc_score.loading.maps import Truth
from acdc_score.loading.studies import load_truths
from acdc_score.options.parsing import Options
from acdc_score.pairing.planning import PatientTask, chosen_phases, reference_at
from acdc_score.pairing.reference import suggesting_a_dataset
from acdc_score.pairing.settling import with_labels_settled, with_phases_settled

_MOST_KEPT_BYTES = 1 << 28


class StoredTruth:
    """Decoded cases are kept until there is no more room. Every epoch asks for them in the same order, so
    making room for a later one would only drop the one that is needed next."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, self._options = path, options
        with suggesting_a_dataset(path, options.reading):
            self.reference = reference_at(path, options, needs_labels=True)
            self.reading, notes = with_labels_settled(self.reference, options.reading)
        self.notes = [*self.reference.notes, *notes]
        self.phases = chosen_phases(self.reference.phases, options.cases)
        self._settled: set[str] = set()
        self._kept: dict[Case, Truth] = {}
        self._kept_bytes = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredTruth, (self.path, self._options)

    def key_of(self, patient: str) -> str:
        known, view = self.reference.patients, self._options.cases.view
        keys = find_patients(patient, known)
        if view and len(keys) > 1:
            keys = [key for key in keys if split_view(known[key].name, [view.upper()])[1]]
        if len(keys) != 1:
            cause = "has several views of" if keys else "has no"
            names = first_few((known[key].name for key in keys or known), 3)
            raise UsageError(f"The reference {cause} {patient}. Name one of its patients: {names}.")
        return keys[0]

    def truth_of(self, case: Case) -> Truth:
        if case in self._kept:
            return self._kept[case]
        with suggesting_a_dataset(self.path, self.reading):
            if case.patient not in self._settled:
                self.reference = with_phases_settled(
                    self.reference, {case.patient}, self.phases, self.reading, 1
                )
                self._settled.add(case.patient)
            task = PatientTask(
                self.reference.patients[case.patient], {case: self.reference.cases[case]}, True, {}
            )
            truths = load_truths(task, self.reading)
        segmentation = truths[case].segmentation
        assert segmentation
        # An upper bound: the map, each structure on its own, and what is derived from them.
        size_bytes = 2 * segmentation.labels.codes.nbytes * (1 + len(segmentation.structures))
        if self._kept_bytes + size_bytes <= _MOST_KEPT_BYTES:
            self._kept[case] = truths[case]
            self._kept_bytes += size_bytes
        return truths[case]
