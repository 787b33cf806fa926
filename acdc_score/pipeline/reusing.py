"""Examines only the sides of a study whose result is not kept.

A result is kept under a key: the digest of the version, the settings, the files' names and content, and
how they are handled. A run's key takes in the reference's. Text that the input itself holds, such as a
file's name, is kept only as its place in that input, so a record gives no name away.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property

from acdc_score.core.findings import Refusal
from acdc_score.core.keys import REFERENCE
from acdc_score.loading.study import AS_IT_LIES
from acdc_score.pairing.planning import StudyTask
from acdc_score.pipeline.examining import Examiner, Handlings, StudyResult
from acdc_score.store.fingerprints import Fingerprinter, digest_of, this_build
from acdc_score.store.kept_work import SLOT_LETTERS
from acdc_score.store.plain_values import NO_PLAIN_FORM, packed, unpacked
from acdc_score.structs import Struct, replace

_NO_DIGEST = (Refusal, OSError, *NO_PLAIN_FORM)  # a bad file, or an odd value


class Reused(Struct, frozen=True):
    """What came of one task."""

    results: Mapping[str, StudyResult]  # by run
    new_records: Mapping[str, bytes]  # by key
    reused_keys: Mapping[str, str]  # by run


class _Side(Struct, frozen=True):
    """The input of one run's study, or of the reference's."""

    key: str
    files: Sequence[Fingerprinter]  # the reference's, and a run's own

    @property
    def texts(self) -> list[str]:
        return [text for files in self.files for text in files.texts]


def slot_of(task: StudyTask) -> str:
    """Under which a subject's records lie."""
    return digest_of(task.subject.encode(errors="surrogatepass"))[:SLOT_LETTERS]


class ReusingExaminer(Struct, frozen=True, dict=True):
    """An `Examiner` that is also given the subject's records. It can be sent to another process."""

    examiner: Examiner

    def __call__(self, work: tuple[StudyTask, Handlings, Mapping[str, bytes]]) -> Reused:
        task, handlings, records = work
        sides = self._sides_of(task, handlings)
        is_all_known = len(sides) == 1 + len(task.runs)
        of_all = digest_of([(run, side.key) for run, side in sides.items()])
        results, reused_keys, new_records = dict[str, StudyResult](), dict[str, str](), dict[str, bytes]()
        for run in (run for run in handlings if run in sides and records):
            for key in (sides[run].key, *[digest_of(sides[run].key, of_all)] * is_all_known):
                result = unpacked(records[key], sides[run].texts) if key in records else None
                if isinstance(result, StudyResult):
                    results[run], reused_keys[run] = result, key
        if len(results) < len(handlings):
            fresh = self.examiner((task, handlings), done=results)
            results |= fresh
            for run, result in ((run, result) for run, result in fresh.items() if run in sides):
                if not result.depends_on_all_runs:
                    new_records |= _record(sides[run].key, result, sides[run], [sides[run]])
                elif is_all_known:
                    key = digest_of(sides[run].key, of_all)
                    new_records |= _record(key, result, sides[run], list(sides.values()))
        return Reused(results, new_records, reused_keys)

    @cached_property
    def _settings(self) -> str:
        return Fingerprinter().digest(this_build(), self.examiner.settings)

    def _sides_of(self, task: StudyTask, handlings: Handlings) -> dict[str, _Side]:
        """By run. A side is left out if one of its files cannot be read."""
        task, of_reference = task.without_images, Fingerprinter()
        try:
            key = of_reference.digest(self._settings, replace(task, runs={}))
        except _NO_DIGEST:
            return {}
        compares = digest_of(key, self.examiner.compare is not None)
        sides = {REFERENCE: _Side(compares, [of_reference])}
        for run, scans in task.runs.items():
            files = Fingerprinter(self.examiner.reading.seeks_probabilities)
            changed = [item for item in handlings.get(run, {}).items() if item[1] != AS_IT_LIES]
            with suppress(*_NO_DIGEST):
                sides[run] = _Side(files.digest(key, scans, changed), [of_reference, files])
        return sides


def _record(key: str, result: StudyResult, side: _Side, inputs: Sequence[_Side]) -> dict[str, bytes]:
    """Empty for a result that may come out otherwise next time."""
    problems = [problem for case in result.cases.values() for problem in case.problems]
    codes = {problem.code for problem in (*problems, *(finding.problem for finding in result.findings))}
    with suppress(OSError, *NO_PLAIN_FORM):
        has_changed = any(files.has_seen_change for each in inputs for files in each.files)
        if not has_changed and "unreadable-file" not in codes:
            return {key: packed(result, side.texts)}
    return {}
