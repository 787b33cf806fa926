"""The reference on disk, for a `Scorer` that is given only predictions."""

from pathlib import Path
from typing import Any

from acdc_score import pipeline
from acdc_score.core.keys import Key
from acdc_score.core.patients import Patient
from acdc_score.core.text import first_few
from acdc_score.core.views import is_view
from acdc_score.errors import UsageError
from acdc_score.loading.studies import StudyLoader
from acdc_score.loading.study import LoadedMap
from acdc_score.options.parsing import Options
from acdc_score.pairing.planning import StudyTask
from acdc_score.pairing.reference import suggesting_a_dataset
from acdc_score.structs import replace

_MOST_KEPT_BYTES = 1 << 28


class StoredReference:
    """Keeps the cases that it has decoded, until there is no more room.

    Every epoch asks for them in the same order, so making room for a later one would only drop the next.
    """

    def __init__(self, path: Path, options: Options) -> None:
        self._path, self._options = path, options
        self.plan = pipeline.discover({}, path, options, needs_labels=True)
        self._kept: dict[Key, LoadedMap] = {}
        self._kept_bytes = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredReference, (self._path, self._options)

    def patient_named(self, typed: str) -> Patient:
        """The reference's patient with this name. Raises `UsageError` unless that is one scan."""
        known = self.plan.roster.patients
        scans = known.find(typed)
        if self._options.cases.view and len(scans) > 1:
            scans = [scan for scan in scans if is_view(scan.view, self._options.cases.view)]
        if len(scans) != 1:
            cause = "has several views of" if scans else "has no"
            names = first_few(map(known.get, scans or known), 3)
            raise UsageError(f"The reference {cause} {typed}. Name one of its patients: {names}.")
        return known[scans[0]]

    def map_of(self, key: Key) -> LoadedMap:
        if key in self._kept:
            return self._kept[key]
        expected = self.plan.roster.scans[key.scan]
        if not expected.order_is_open:  # the other phase is read when it is added
            expected = replace(expected, cases={key.phase: expected.cases[key.phase]})
        task = StudyTask({key.scan: expected}, True, (key.phase,))
        with suggesting_a_dataset(self._path, self.plan.reading):
            loaded = StudyLoader(task, self.plan.reading).reference.maps[key]
        assert loaded.segmentation
        # An upper bound: the map, each structure on its own, and what is derived from them.
        size_bytes = 2 * loaded.segmentation.labels.codes.nbytes * (1 + len(loaded.segmentation.structures))
        if self._kept_bytes + size_bytes <= _MOST_KEPT_BYTES:
            self._kept[key] = loaded
            self._kept_bytes += size_bytes
        return loaded
