"""Which of a submission's files answers which case of the reference."""

import fnmatch
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from posixpath import dirname

from acdc_score.core.findings import Finding, Problem, Refusal
from acdc_score.core.keys import ED, ES, PHASES, SINGLE, Case, Patient, case_order, patient_key, split_view
from acdc_score.core.measures import Values
from acdc_score.core.text import count_of, first_few
from acdc_score.formats.assembly import Stored, is_series
from acdc_score.formats.readers import choose_array, is_first_choice, volume_extension
from acdc_score.formats.sources import Source
from acdc_score.options.parsing import Options
from acdc_score.options.steps import CaseOptions
from acdc_score.pairing.affixes import likely_patterns, on_affixes, renamed
from acdc_score.pairing.listing import list_cases, with_entries
from acdc_score.pairing.names import (
    Kind,
    Name,
    Naming,
    Rivals,
    first_kind_present,
    frames_of,
    guess_phases,
    names_by_patient,
    numbered_patient,
    parse_name,
    parse_names,
    stem_of,
    stored_as,
)
from acdc_score.pairing.reference import Reference, read_infos
from acdc_score.pairing.reference_layout import infos_by_patient
from acdc_score.pairing.unread import why_none_is_read

# A submission is read at the first of these that it has at all, so a lost `_pred` never falls back on `_gt`.
_STANDINGS = ((Kind.PREDICTION, Kind.SEGMENTATION), (Kind.BARE,), (Kind.TRUTH,))
_ARRAYS = ("pred", "prediction", "seg", "mask")
_NNUNET_FOLD = re.compile(r"(?:^|/)fold_([0-9]+)/validation/")
_ANY_FOLD = re.compile(r"(?:^|/)fold[_\- ]?([0-9]+)/", re.IGNORECASE)
_CINE = re.compile(r"[_\- ](4d|cine)\Z", re.IGNORECASE)
_RENUMBERED = {1: ED, 2: ES}
_SEVERAL_RUNS = (
    "If each folder is a run, pass them all, as in runs/*. If not, skip the others with --exclude."
)


class Submission:
    """The label maps that make up one run."""

    def __init__(self, source: Source, options: Options, reference: Reference) -> None:
        kept = [entry for entry in source.entries if not _is_excluded(entry.path, options.cases.exclude)]
        kept = [entry for entry in kept if _NNUNET_FOLD.search(entry.path)] or kept
        self._listing = list_cases(
            with_entries(source, kept), options, reference.listing, reference.has_labels
        )
        self._options, self.source, self.notes = options, self._listing.source, list(self._listing.notes)
        self.entries, self.paths = self.source.by_path(), self.source.paths
        self.named(options.cases.name_pattern, self._listing.names)

    def named(self, pattern: str | None, given: Mapping[str, Name]) -> "Submission":
        """Reads its names in this way from now on."""
        self.naming = Naming(pattern, self._options.reading.dataset.names, self.source.folder_name, given)
        names, self.unmatched = parse_names(self.paths, self.naming)
        self.phased = first_kind_present([name for name in names if name.phase is not None], _STANDINGS)
        self.without_phase = [name for name in names if name.phase is None]
        self.volumes = [name.path for name in names if name.kind != Kind.IMAGE] or [
            name.path for name in names
        ]
        volumes = (self.entries[name.path] for name in names if not self.entries[name.path].format)
        self.array = (self._options.cases.array or "").lower() or choose_array(volumes, _ARRAYS, "label")
        self._is_series: dict[str, bool | None] = {}
        return self

    @property
    def why_none_is_read(self) -> Problem | None:
        return None if self.naming.given else why_none_is_read(self.paths, self._listing.n_images)

    def is_series(self, name: Name) -> bool | None:
        """None for a file that cannot be read."""
        if name.path not in self._is_series:
            try:
                self._is_series[name.path] = name.is_whole and is_series(
                    self.entries[name.path], self.array, self._options.reading.run_labels
                )
            except Refusal:
                self._is_series[name.path] = None
        return self._is_series[name.path]

    def as_own_reference(self) -> Reference:
        """What to expect when there is no reference: every phase of every patient present.

        An Info.cfg and images that lie in the run count as they would in a reference.
        """
        names = self.phased or first_kind_present(self.without_phase, _STANDINGS)
        described = infos_by_patient(read_infos(self.source), names)
        patients = {
            key: replace(described.get(key, Patient("")), name=files[0].spelling, person=files[0].person)
            for key, files in names_by_patient(names).items()
        }
        phases = PHASES if self.phased or not names or self.is_series(names[0]) else (SINGLE,)
        cases = sorted((Case(key, phase) for key in patients for phase in phases), key=case_order)
        views = (*(name.view for name in names if name.view), *self.naming.preset.views)
        return Reference(patients, dict.fromkeys(cases), views=tuple(dict.fromkeys(views)))

    def image_of(self, name: Name) -> Stored | None:
        """The image that lies with one of its label maps."""
        image = self._images.get((name.patient, name.phase))
        return self._listing.images.get(name.path) or (
            stored_as([image], self.entries, None) if image else None
        )

    @cached_property
    def _images(self) -> dict[tuple[str, str | int | None], Name]:
        names, _ = parse_names(self.paths, self.naming)
        has_suffixes = any(name.kind not in (Kind.BARE, Kind.IMAGE) for name in names)
        kinds = (Kind.IMAGE, Kind.BARE) if has_suffixes else (Kind.IMAGE,)
        return {(name.patient, name.phase): name for name in names if name.kind in kinds and name.is_whole}


def _is_excluded(path: str, globs: Sequence[str]) -> bool:
    """A glob may match a file or a folder, at any depth."""
    patterns = (glob.replace("\\", "/").removeprefix("./").strip("/") for glob in globs)
    return any(fnmatch.fnmatchcase(f"/{path}/", f"*/{pattern}/*") for pattern in patterns)


@dataclass
class Pairing:
    run: str
    files: dict[Case, list[Name]] = field(default_factory=dict)
    in_series: set[Case] = field(default_factory=set)  # those whose file holds every frame
    series: dict[str, Name] = field(default_factory=dict)  # by patient, also beside files of ED and ES
    duplicated: set[Case] = field(default_factory=set)
    patients: set[str] = field(default_factory=set)  # those of the reference that the run has a file for
    values: Values | None = None  # of a table of volumes, which has no files
    guessed: set[str] = field(default_factory=set)  # patients whose frames' phases nothing names
    folds: dict[str, str] = field(default_factory=dict)  # by patient, in a cross-validation
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not (self.files or self.duplicated)


class Pairer:
    def __init__(self, reference: Reference, options: CaseOptions) -> None:
        self._reference, self._options = reference, options

    def pair(self, run: str, submission: Submission) -> Pairing:
        """Names that match none of the reference's are tried without what they all add or lack."""
        pairing, reference = self._pair(run, submission), self._reference
        may_rename = pairing.is_empty and not (submission.naming.pattern or submission.naming.given)
        if may_rename and (
            names := renamed(submission.volumes, reference.patients, reference.phases == PHASES)
        ):
            pairing = self._pair(run, submission.named(None, {name.path: name for name in names}))
            submission.notes.append(on_affixes(run, names[0].path, names[0].spelling))
        if pairing.is_empty:
            # A source that cannot be read has its own finding, which is the true cause.
            is_told = submission.source.problems and not submission.paths
            return Pairing(run, findings=[] if is_told else [self._no_cases(submission).at(run)])
        return pairing

    def _no_cases(self, submission: Submission) -> Problem:
        if problem := submission.why_none_is_read:
            return problem
        volumes, advice = submission.volumes or submission.unmatched or submission.paths, ""
        if submission.naming.given:
            advice = (
                "Name the files or their folders after the reference's patients, or list them in --pairs."
            )
        for pattern in () if advice else likely_patterns(volumes[0], self._reference.patients):
            options = replace(self._options, name_pattern=pattern)
            if not Pairer(self._reference, options)._pair("", copy(submission).named(pattern, {})).is_empty:
                advice = f"If that is how they are named, pass --name-pattern '{pattern}'"
                break
        seen = f"None of its {count_of(len(volumes), 'volume')} matches a case: saw {first_few(volumes[:1])}"
        return Problem("no-cases", f"{seen}, expected a name like {_example(self._reference)}", advice)

    def _pair(self, run: str, submission: Submission) -> Pairing:
        pairing = Pairing(run)
        phased, others = self._names_of(submission, pairing)
        pairing.findings += [self._unrecognised().at(run, file=path) for path in submission.unmatched]
        pairing.findings += _folders_passed_over(run, submission)
        if (
            submission.array
            and not self._options.array
            and submission.array.removesuffix("s") not in (*_ARRAYS, "label")
        ):
            pairing.notes.append(
                f"{run}: its array {submission.array} is scored, as no other can be the prediction."
            )
        self._pair_phased(phased, pairing)
        self._pair_without_phase(others, submission, pairing)
        return pairing

    def _names_of(self, submission: Submission, pairing: Pairing) -> tuple[list[Name], list[Name]]:
        """Those with a phase and those without, each spelt as the reference spells its patient."""
        paths, patients = submission.source.paths, self._reference.patients
        if (
            submission.source.is_one_file
            and self._reference.source.is_one_file
            and paths
            and (volume_extension(paths[0]) or paths[0] in submission.naming.given)
        ):
            name = self._as_the_one_case(
                submission.naming.given.get(paths[0]) or parse_name(paths[0]), submission, pairing
            )
            return ([], [name]) if name.phase is None else ([name], [])
        phased, others = submission.phased, [self._uncovered(name) for name in submission.without_phase]
        if self._reference.phases != PHASES:  # a header may name a phase that the reference has no use for
            others += [name._replace(phase=None) for name in phased if name.aliases]
            phased = [name for name in phased if not name.aliases]
        label_maps = first_kind_present(others, _STANDINGS)
        if label_maps and phased and _standing(label_maps[0]) > _standing(phased[0]):
            label_maps = [name for name in label_maps if name.patient not in patients]
        elif label_maps and phased and phased[0].kind == Kind.TRUTH != label_maps[0].kind:
            phased = (
                []
                if all(name.patient in patients and submission.is_series(name) for name in label_maps)
                else phased
            )
        elif not label_maps and not phased:
            # A prediction is often saved under the name of its cine image.
            label_maps = [name for name in others if _CINE.search(stem_of(name.path))]
        present = {name.patient for name in (*phased, *label_maps)}
        return [self._respelt(name, present) for name in phased], [
            self._respelt(name, present) for name in label_maps
        ]

    def _as_the_one_case(self, name: Name, submission: Submission, pairing: Pairing) -> Name:
        """Two files are one case, whatever they are called."""
        (patient,), (case, *other_cases) = self._reference.patients.values(), self._reference.cases
        is_other = name.patient != case.patient or (name.phase in PHASES and name.phase != case.phase)
        if name.phase is not None and case.phase != SINGLE and not other_cases and is_other:
            pairing.notes.append(
                f"{name.path} is scored against {self._reference.source.paths[0]}, though their names differ."
            )
        name = Name(name.path, patient.name, name.phase, Kind.BARE)
        if other_cases or (name.phase is None and case.phase != SINGLE and submission.is_series(name)):
            return name
        return name._replace(phase=case.phase)

    def _uncovered(self, name: Name) -> Name:
        """A case that the reference calls `case_0000` is no image."""
        stem = stem_of(name.path)
        is_case = (
            name.kind == Kind.IMAGE
            and patient_key(stem) != name.patient
            and patient_key(stem) in self._reference.patients
        )
        return name._replace(spelling=stem, kind=Kind.BARE) if is_case else name

    @cached_property
    def _aliases(self) -> dict[tuple[str, str], list[str]]:
        """The patients under their subject and view, and under their subject alone."""
        aliases: dict[tuple[str, str], list[str]] = {}
        for key, patient in self._reference.patients.items():
            subject, view = self._subject_and_view(patient.name)
            aliases.setdefault((subject, view), []).append(key)
            if view and (self._options.view or view).upper() == view:
                aliases.setdefault((subject, ""), []).append(key)
        return {(alias, ""): keys for alias, keys in self._reference.keys_by_alias.items()} | aliases

    def _subject_and_view(self, spelling: str) -> tuple[str, str]:
        subject, view = split_view(spelling, self._reference.views)
        has_pattern = self._options.name_pattern or self._options.reference_pattern
        return patient_key(numbered_patient(subject) if has_pattern else subject), view

    def _respelt(self, name: Name, present: Collection[str]) -> Name:
        if name.patient in self._reference.patients:
            return name
        for spelling in (name.spelling, *name.aliases):
            keys = self._aliases.get(self._subject_and_view(spelling), [])
            if len(keys) == 1 and keys[0] not in present:
                return name._replace(spelling=self._reference.patients[keys[0]].name)
        return name

    def _unrecognised(self) -> Problem:
        expected = (
            "to match --name-pattern"
            if self._options.name_pattern
            else f"one like {_example(self._reference)}"
        )
        return Problem("unrecognised-file", f"The name gives no patient and phase; expected {expected}")

    def _pair_phased(self, names: Sequence[Name], pairing: Pairing) -> None:
        patients, submitted = self._reference.patients, names_by_patient(names)
        renumbers = any(
            _is_renumbered(frames_of(files), patients[key])
            for key, files in submitted.items()
            if key in patients
        )
        for key, files in submitted.items():
            patient = patients.get(key, Patient(files[0].spelling))
            phases = _phases_of_frames(files, patient, renumbers, pairing) if key in patients else {}
            rivals: dict[Case, list[Name]] = {}
            for name in files:
                case = Case(
                    key, phases.get(name.phase, "") if isinstance(name.phase, int) else str(name.phase)
                )
                if case in self._reference.cases:
                    rivals.setdefault(case, []).append(name)
                else:
                    problem = Problem("unexpected-case", _why_unexpected(name, patients.get(key)))
                    pairing.findings.append(problem.at(pairing.run, patient.name, case.phase, name.path))
            for case, of_case in rivals.items():
                _settle(case, of_case, patient, pairing)
            if key in patients:
                pairing.patients.add(key)

    def _pair_without_phase(self, names: Sequence[Name], submission: Submission, pairing: Pairing) -> None:
        reference, is_single = self._reference, self._reference.phases != PHASES
        for key, files in names_by_patient(names).items():
            cases = [Case(key, phase) for phase in reference.phases if Case(key, phase) in reference.cases]
            unanswered = [
                case for case in cases if case not in pairing.files and case not in pairing.duplicated
            ]
            has_frames = False if is_single else submission.is_series(files[0])
            if not cases and (is_single or has_frames):
                problem = Problem("unexpected-case", _why_unexpected(files[0], None))
                pairing.findings += [problem.at(pairing.run, name.spelling, file=name.path) for name in files]
                continue
            if has_frames and len(files) == 1:
                pairing.series[key] = files[0]
            # A file that cannot be read is taken for a series, so that its fault is told.
            if has_frames or (has_frames is None and cases and unanswered == cases):
                pairing.in_series.update(unanswered)
            elif not is_single:
                unanswered = [case for case in unanswered if case.phase == self._options.phase]
                if not unanswered:
                    pairing.findings += [
                        self._unrecognised().at(pairing.run, file=name.path) for name in files
                    ]
            for case in unanswered:
                _settle(case, files, reference.patients[key], pairing)
                pairing.patients.add(key)


def _standing(name: Name) -> int:
    return next(at for at, kinds in enumerate(_STANDINGS) if name.kind in kinds)


def _folders_passed_over(run: str, submission: Submission) -> list[Finding]:
    """Where suffixed names count, a folder of plain ones may be another run that was meant to be scored."""
    read = submission.phased
    if not read or read[0].kind not in _STANDINGS[0] or _NNUNET_FOLD.search(read[0].path):
        return []
    folders, ending = {name.folder for name in read}, is_first_choice(read[0].path)
    others, _ = parse_names(
        [path for path in submission.paths if dirname(path) not in folders], submission.naming
    )
    one_per_folder = {
        name.folder: name
        for name in reversed(others)
        if name.kind == Kind.BARE and name.phase is not None and is_first_choice(name.path) == ending
    }
    seen = f"Nothing in its folder is read, as names like {read[0].path} count instead"
    problem = Problem("subfolder-skipped", seen, _SEVERAL_RUNS)
    return [problem.at(run, file=name.path) for name in one_per_folder.values()]


def _is_renumbered(frames: list[int], patient: Patient) -> bool:
    return frames == [1, 2] and sorted(patient.frames.values()) != [1, 2]


def _phases_of_frames(
    files: list[Name], patient: Patient, renumbers: bool, pairing: Pairing
) -> dict[int, str]:
    frames = frames_of(files)
    # In a run that renumbers, a lone frame 1 or 2 is one of a pair whose other file was lost.
    if frames and renumbers and set(frames) <= {1, 2} and _is_renumbered([1, 2], patient):
        phases = _RENUMBERED
        problem = Problem(
            "frames-renumbered", "Frames 1 and 2 are not the reference's, so their volumes tell ED from ES"
        )
    elif patient.frames:
        return {frame: phase for phase, frame in patient.frames.items()}
    elif phases := guess_phases(frames):
        guess = (
            "their volumes tell ED from ES" if len(frames) > 1 else f"it was taken for {phases[frames[0]]}"
        )
        problem = Problem("phase-guessed", f"No reference numbers this patient's frames, so {guess}")
    else:
        return {}
    pairing.findings.append(problem.at(pairing.run, patient.name, file=files[0].path))
    pairing.guessed.add(files[0].patient)
    return phases


def _why_unexpected(name: Name, patient: Patient | None) -> str:
    if patient is None:
        return f"The reference has no {name.spelling}"
    if isinstance(name.phase, str):
        return f"The reference has no {name.phase} of {patient.name}"
    known = ", ".join(f"{phase} is frame {frame}" for phase, frame in patient.frames.items())
    return f"Frame {name.phase} is no case of the reference ({known or 'its phases are named ED and ES'})"


def _settle(case: Case, files: list[Name], patient: Patient, pairing: Pairing) -> None:
    counting, lower, repeated = Rivals.of(files)
    first = counting[0].path
    for name in lower:
        problem = Problem("subfolder-skipped", f"{first} lies above it and counts instead")
        pairing.findings.append(problem.at(pairing.run, patient.name, case.phase, name.path))
    if fold := _NNUNET_FOLD.search(first) or _ANY_FOLD.search(first):
        pairing.folds.setdefault(case.patient, fold[1])
    if not repeated:
        pairing.files[case] = counting
        return
    pairing.duplicated.add(case)
    problem = Problem(
        "duplicate-case", f"Several files give this case: {first_few(name.path for name in repeated)}"
    )
    if len({name.folder for name in repeated}) > 1:
        problem = problem.reworded(advice=_SEVERAL_RUNS)
    pairing.findings.append(problem.at(pairing.run, patient.name, case.phase, repeated[0].path))


def _file_name(patient: Patient, phase: str) -> str:
    return f"{Case(patient.name, phase)}.nii.gz"


def _example(reference: Reference) -> str:
    first = next(iter(reference.cases), None)
    return _file_name(reference.patients[first.patient], first.phase) if first else "patient101_ED.nii.gz"


def missing_cases(
    pairing: Pairing, expected: Sequence[Case], patients: Mapping[str, Patient]
) -> Iterator[Finding]:
    """Nothing for a run without any case: its one `no-cases` says it all."""
    answered = {*pairing.files, *pairing.duplicated}
    phases = {case.phase for case in answered}
    for case in expected if pairing.patients else ():
        if case not in answered:
            patient, advice = patients[case.patient], ""
            if case.phase not in phases and len(phases) == 1:
                advice = (
                    f"The run has only {min(phases)}: pass --phase {min(phases)} to score that phase alone."
                )
            elif case.patient not in pairing.patients:
                advice = "Add the missing patients, or pass --subset to take only those that the run has."
            seen = f"No file gives this case; expected {_file_name(patient, case.phase)}"
            yield Problem("missing-case", seen, advice).at(pairing.run, patient.name, case.phase)
