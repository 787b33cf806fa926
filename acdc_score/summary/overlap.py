"""--splits: which scored people were also among the training cases. They are told by their names alone."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import Key, Scan, by_subject
from acdc_score.core.patients import Patient, Patients, subject_key
from acdc_score.core.text import folded
from acdc_score.core.views import SEQUENCES, VIEWS
from acdc_score.formats.readers import volume_extension
from acdc_score.formats.tables.splits import Fold, read_splits
from acdc_score.options.steps import CaseOptions
from acdc_score.pairing.names import by_pattern, parse_name
from acdc_score.structs import replace
from acdc_score.summary.people import OVERLAP, PLACE, people_of
from acdc_score.summary.summary import Summary

_NUMBERED_PERSON = re.compile(r"(?:patient|subject|subj|sub|case)[_\- ]?[0-9]+")
_CODE = re.compile(r"(?<![a-z0-9])(?=[a-z0-9]*[a-z])(?:[a-z]*[0-9]){2,}[a-z0-9]*")  # such as p001 or a0s9v9


class _Listed(NamedTuple):
    """Whom a name in the file stands for."""

    patients: Sequence[Patient]  # the scored scans that it names, or else a patient who was not scored
    phase: str | int | None = None  # ED, ES or a frame's number


def with_overlap(summary: Summary) -> Summary:
    """The summary with each run's scans that its model saw, and a finding on each such person."""
    options, known = summary.options.cases, summary.reference.patients
    assert options.splits
    folds, unused_columns = read_splits(options.splits)
    search, runs, findings = _Search(folds, known, options), [], list(summary.findings)
    earlier = {
        (run.name, scan) for run in summary.whole_runs for scan in run.overlap or ()
    }  # by another file
    findings = [
        each
        for each in findings
        if each.code != OVERLAP or (each.run, each.patient and each.patient.scan) not in earlier
    ]
    # A run's own folds may have told of a person already.
    told = {(each.run, each.patient.scan) for each in findings if each.code == OVERLAP and each.patient}
    for run in summary.whole_runs:
        own = run.groupings.get("fold", {})
        own_folds = {key: own.get(key) or own.get(key.scan, "") for key in summary.reference.cases_of(run)}
        leaks = {key: seen for key, fold in own_folds.items() if (seen := search.seen_of(key, fold))}
        runs.append(replace(run, overlap={key.scan for key in leaks}))
        for keys in group_by(leaks, lambda key: search.person_of(key.scan)).values():
            if told.isdisjoint((run.name, key.scan) for key in keys):
                findings.append(_finding(run.name, known[keys[0].scan], [leaks[key] for key in keys]))
    notes = [*summary.notes, *search.notes(options.splits.name)]
    if unused_columns:
        template = "These columns of {file} are not used: {columns:few 10}."
        notes.append(Note(template, file=options.splits.name, columns=unused_columns))
    return replace(summary, whole_runs=runs, findings=findings, notes=notes)


def _finding(run: str, patient: Patient, by_case: Iterable[Sequence[tuple[str, str]]]) -> Finding:
    folds, names = map(unique, zip(*(pair for seen in by_case for pair in seen), strict=True))
    where = " of fold {folds:few}" if any(folds) else ""
    seen = "This person is among the training cases" + where + ", as {names:few 3}"
    return Problem(OVERLAP, seen, folds=folds, names=names).at(run, patient)


class _Search:
    """Finds a scored case's person among the training cases."""

    def __init__(self, folds: Sequence[Fold], known: Patients, options: CaseOptions) -> None:
        self._folds, self._known = folds, known
        patterns = list(filter(None, (options.reference_pattern, options.name_pattern)))
        names = unique(name for fold in folds for name in (*fold.training, *fold.held_out))
        self._listed = {name: _whom(name, known, patterns) for name in names}
        everyone = Patients.of(patient for each in self._listed.values() for patient in each.patients) | known
        # More names can change what counts as one person's scans, so a person by either reading counts.
        self._people = people_of(everyone), people_of(known)
        self._everyone = everyone
        self._training: dict[str, list[tuple[int, str]]] = {}  # by person: a fold's place, and a name
        self._coded: dict[str, list[tuple[str, tuple[int, str]]]] = {}  # by code: a prefix, and the same
        self._held_out: dict[Scan | Key, set[int]] = {}
        # A code that most of the scored patients share is no person's.
        n_scored = Counter(
            _code_in(each)[1] for each in (known.values() if len(by_subject(known)) > 2 else ())
        )
        for at, fold in enumerate(folds):
            for name in fold.training:
                prefix, code = _code_in(self._listed[name].patients[0])
                if code and 2 * n_scored[code] <= len(known):
                    self._coded.setdefault(code, []).append((prefix, (at, name)))
                for person in unique(
                    each for one in self._listed[name].patients for each in self._as(one.scan)
                ):
                    self._training.setdefault(person, []).append((at, name))
            for patients, phase in map(self._listed.__getitem__, fold.held_out):
                for patient in patients:
                    self._held_out.setdefault(_place_of(patient, phase), set()).add(at)

    def _as(self, scan: Scan) -> list[str]:
        """All names that the scan's person goes by."""
        stated = subject_key(self._everyone[scan].person)
        return unique(filter(None, (stated, *(people.get(scan, scan).subject for people in self._people))))

    def _by_code(self, scan: Scan) -> Iterator[tuple[int, str]]:
        """The training cases with the scan's code, whatever follows it. Two prefixes are two data sets."""
        prefix, code = _code_in(self._known[scan])
        return (
            place for other, place in self._coded.get(code, ()) if other == prefix or not (other and prefix)
        )

    def person_of(self, scan: Scan) -> str:
        return self._as(scan)[0]

    def seen_of(self, case: Key, own_fold: str) -> list[tuple[str, str]]:
        """Each training case of that person, as its fold and its name, in the folds that count.

        `own_fold` is that of the run's folders, which counts too.
        """
        counted = self._held_out.get(case) or self._held_out.get(case.scan) or range(len(self._folds))
        trained = [place for person in self._as(case.scan) for place in self._training.get(person, ())]
        seen = (
            (at, self._folds[at].name, name) for at, name in unique([*trained, *self._by_code(case.scan)])
        )
        return [(fold, name) for at, fold, name in seen if at in counted or (fold and fold == own_fold)]

    def notes(self, file: str) -> Iterator[Note]:
        """A note if the file names its patients in another way, as no overlap could then be seen."""
        scored, listed = (
            {re.sub("[0-9]+", "0", patient.scan.subject) for patient in patients}
            for patients in (self._known.values(), (each.patients[0] for each in self._listed.values()))
        )
        if scored and scored.isdisjoint(listed):
            template = (
                "The names in {file} are unlike the scored patients', as {listed} is unlike {scored}. "
                "People are matched by name, so one who was renamed for training is not found."
            )
            first = next(iter(self._known.values()))
            yield Note(template, file=file, listed=next(iter(self._listed)), scored=first)


def _code_in(patient: Patient) -> tuple[str, str]:
    """What stands before the code of a person in its name, and that code. A pattern's person has none."""
    name = "" if patient.person else folded(patient.subject)
    codes = (match for match in _CODE.finditer(name) if not PLACE.search(match[0]))
    match = _NUMBERED_PERSON.search(name) or next(codes, None)
    return (name[: match.start()], subject_key(match[0])) if match else ("", "")


def _place_of(patient: Patient, phase: str | int | None) -> Scan | Key:
    """The case that a phase or a frame names. A frame that is not known as ED or ES stands for the scan."""
    phase = next((name for name, frame in patient.frames.items() if frame == phase), phase)
    return patient.scan.at(phase) if isinstance(phase, str) else patient.scan


def _whom(typed: str, known: Patients, patterns: Sequence[str]) -> _Listed:
    """Reads a name as that of a file, by the user's patterns and then by the usual rules."""
    path = typed.replace("\\", "/").rstrip("/")
    path += "" if volume_extension(path) else ".nii.gz"
    by_patterns = (by_pattern(path, pattern, "") for pattern in patterns)
    names = [*filter(None, by_patterns), parse_name(path)]
    for name in names:
        spelling = name.spelling
        # nnU-Net's converters put the data set's name in front, as in ACDC_patient001.
        tails = (spelling[cut.end() :] for cut in re.finditer(r"[_\- ](?=[^\W\d_].*[0-9])", spelling))
        for text in (spelling, *tails):
            if scans := known.find(text) or known.by_alias.get(subject_key(text)):
                return _Listed([known[scan] for scan in scans], name.phase)
    if scans := known.find(typed):
        return _Listed([known[scan] for scan in scans])
    other = names[0].patient.with_view((*VIEWS, *SEQUENCES))
    twin = next((known[scan] for scan in known if scan.subject == other.scan.subject), other)
    return _Listed([replace(other, person=twin.person)])  # perhaps another view of a scored subject
