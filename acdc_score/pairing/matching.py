"""Which of a run's files belong to which scan of the roster."""

import itertools
import posixpath
import re
from collections.abc import Collection, Iterable
from copy import copy
from functools import cached_property

from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import PHASES, SINGLE, Scan, Status
from acdc_score.core.measures import CINE
from acdc_score.core.patients import subject_key, without_zeros
from acdc_score.core.views import is_view
from acdc_score.formats.assembly import Stored
from acdc_score.formats.readers import is_first_choice, volume_extension
from acdc_score.formats.sources import Entry
from acdc_score.options.parsing import Options
from acdc_score.pairing import frames
from acdc_score.pairing.affixes import likely_patterns, on_affixes, renamed
from acdc_score.pairing.frames import Pairing, SubmittedScan
from acdc_score.pairing.names import (
    NNUNET_FOLD,
    Kind,
    Name,
    first_kind_present,
    numbered_patient,
    parse_name,
    parse_names,
    stem_of,
)
from acdc_score.pairing.roster import Roster
from acdc_score.pairing.submission import RUN_ARRAYS, RUN_STANDINGS, Submission, standing
from acdc_score.pairing.unread import subjects_passed_over, subjects_without_labels
from acdc_score.structs import replace

_CINE = re.compile(r"[_\- ](4d|cine)\Z", re.IGNORECASE)


class Pairer:
    """Pairs runs of label maps with one roster."""

    def __init__(self, roster: Roster, options: Options) -> None:
        self._roster, self._patients, self._options = roster, roster.patients, options

    def pair(self, run: str, submission: Submission) -> Pairing:
        """Names that match none of the reference's are tried without what they all add or lack."""
        pairing = self._pair(run, submission)
        may_rename = not (pairing or submission.naming.pattern or submission.naming.known)
        if may_rename and (
            names := renamed(submission.volumes, self._patients, self._roster.phases == PHASES)
        ):
            pairing = self._pair(run, submission.named(None, {name.path: name for name in names}))
            submission.notes.append(on_affixes(run, names[0].path, names[0].patient))
        if pairing is None:
            # A source that cannot be read has its own finding, which is the true cause.
            is_told = submission.source.problems and not submission.paths
            pairing = Pairing(findings=[] if is_told else [self._no_cases(submission).at(run)])
        pairing.findings += [problem.at(run, file=path) for path, problem in submission.source.problems]
        if not (self._roster.has_reference or submission.naming.pattern):
            unlabelled = subjects_without_labels(submission.paths, submission.names, submission.naming.preset)
            told = {finding.file for finding in pairing.findings}
            untold = [name for name in submission.names if name.path not in told and pairing.scans]
            read = [name for each in pairing.scans.values() for name in (*each.names, *each.series_names)]
            pairing.findings += [
                problem.at(run) for problem in (*unlabelled, *subjects_passed_over(untold, read))
            ]
        pairing.notes[:0] = submission.notes
        return pairing

    def _no_cases(self, submission: Submission) -> Problem:
        if problem := submission.why_none_is_read:
            return problem
        volumes = submission.volumes or submission.unmatched or submission.paths
        seen = "None of its {n:count volume} matches a case: saw {first}, expected a name like {example}"
        problem = Problem("no-cases", seen, n=len(volumes), first=volumes[0], example=self._example)
        if submission.naming.known:
            advice = (
                "Name the files or their folders after the reference's patients, or list them in --pairs."
            )
            return problem.reworded(advice=advice)
        for pattern in likely_patterns(volumes[0], self._patients):
            options = replace(self._options, cases=replace(self._options.cases, name_pattern=pattern))
            if Pairer(self._roster, options)._pair("", copy(submission).named(pattern, {})):
                advice = "If that is how they are named, pass --name-pattern '{pattern}'"
                return problem.reworded(advice=advice, pattern=pattern)
        return problem

    @property
    def _example(self) -> str:
        names = (
            each.patient.case_name(phase) for each in self._roster.scans.values() for phase in each.cases
        )
        return next(names, "patient101_ED") + ".nii.gz"

    def _pair(self, run: str, submission: Submission) -> Pairing | None:
        """None if no file answers a case."""
        pairing = Pairing(findings=_folders_passed_over(run, submission))
        phased, without_phase = map(frames.names_by_scan, self._names_of(submission, pairing))
        unrecognised = list(submission.unmatched)
        known = (scan for scan in phased if scan in self._patients)
        renumbers = any(
            frames.is_renumbered(frames.frames_of(phased[scan]), self._patients[scan]) for scan in known
        )
        for scan in {**phased, **without_phase}:
            names, series, unclear = self._sorted_out(
                scan, phased.get(scan, []), without_phase.get(scan, []), submission
            )
            unrecognised += [name.path for name in unclear if not name.is_spare]
            if scan not in self._patients:
                pairing.findings += [_not_in_reference(run, name) for name in (*names, *series)]
            elif files := [*names, *series]:
                entries = {name.path: submission.entries[name.path] for name in files}
                is_drawn_alone = self._options.analysis.draws and not self._roster.has_labels
                images = {name.path: submission.image_of(name) for name in files if is_drawn_alone}
                submitted = SubmittedScan(names, series, entries, submission.array, renumbers, images)
                if series and not self._patients[scan].frames and series[0].path in submission.described:
                    submitted = replace(
                        submitted, frame_indices=submission.described[series[0].path].frame_indices
                    )
                pairing.scans[scan] = replace(submitted, doubts=self._of_others(scan, entries.values()))
        expected = "to match --name-pattern" if self._options.cases.name_pattern else "one like {example}"
        seen = "The name gives no patient and phase; expected " + expected
        problem = Problem("unrecognised-file", seen, example=self._example)
        pairing.findings += [problem.at(run, file=path) for path in unrecognised]
        array = submission.array
        if array and not self._options.cases.array and array.removesuffix("s") not in (*RUN_ARRAYS, "label"):
            template = "{run}: its array {array} is scored, as no other can be the prediction."
            pairing.notes.append(Note(template, run=run, array=array))
        return pairing if any(itertools.starmap(self._answers_a_case, pairing.scans.items())) else None

    def _answers_a_case(self, scan: Scan, submitted: SubmittedScan) -> bool:
        expected = self._roster.scans[scan]
        files, _ = submitted.match(expected.patient, expected.cases)
        frames_are_open = expected.series is not None and not expected.patient.frames
        return frames_are_open or any(file != Status.MISSING for file in files.values())

    def _sorted_out(
        self, scan: Scan, phased: list[Name], without_phase: list[Name], submission: Submission
    ) -> tuple[list[Name], list[Name], list[Name]]:
        """One scan's files: those of one frame, the series, and those whose part is unclear."""
        if not without_phase or self._roster.phases != PHASES:
            return phased + [replace(name, phase=SINGLE) for name in without_phase], [], []
        has_frames, patient = submission.is_series(without_phase[0]), self._patients.get(scan)
        # An unreadable file is taken for a series wherever one would be read, so that its fault is told.
        if has_frames or (
            has_frames is None and patient and (not phased or CINE in self._options.metrics.measures)
        ):
            return phased, without_phase, []
        phase = self._options.cases.phase
        if patient and phase and not any(name.phase in (phase, patient.frames.get(phase)) for name in phased):
            return phased + [replace(name, phase=phase) for name in without_phase], [], []
        return phased, [], without_phase

    def _names_of(self, submission: Submission, pairing: Pairing) -> tuple[list[Name], list[Name]]:
        """The label maps with a phase and those without, each under the reference's patient if it has one."""
        paths, known = submission.paths, submission.naming.known
        are_two_files = submission.source.is_one_file and self._roster.listing.source.is_one_file
        if are_two_files and paths and (volume_extension(paths[0]) or paths[0] in known):
            name = self._as_the_one_case(known.get(paths[0]) or parse_name(paths[0]), submission, pairing)
            return ([], [name]) if name.phase is None else ([name], [])
        phased, others = submission.phased, list(map(self._uncovered, submission.without_phase))
        if self._roster.phases != PHASES:  # a header may name a phase that the reference has no use for
            others += [replace(name, phase=None) for name in phased if name.patient.aliases]
            phased = [name for name in phased if not name.patient.aliases]
        label_maps = first_kind_present(others, RUN_STANDINGS)
        if label_maps and phased and standing(label_maps[0]) > standing(phased[0]):
            label_maps = [name for name in label_maps if name.scan not in self._patients]
        elif label_maps and phased and phased[0].kind == Kind.REFERENCE != label_maps[0].kind:
            if all(name.scan in self._patients and submission.is_series(name) for name in label_maps):
                phased = []
        elif not label_maps and not phased:
            # A prediction is often saved under the name of its cine image.
            label_maps = [name for name in others if _CINE.search(stem_of(name.path))]
        present = {name.scan for name in (*phased, *label_maps)}
        return [self._respelt(name, present) for name in phased], [
            self._respelt(name, present) for name in label_maps
        ]

    def _as_the_one_case(self, name: Name, submission: Submission, pairing: Pairing) -> Name:
        """Two files are one case, whatever they are called."""
        (expected,) = self._roster.expected
        phase, *other_phases = expected.cases
        is_other = subject_key(name.spelling) not in self._patients.by_spelling or name.phase in set(
            PHASES
        ) - {phase}
        if name.phase is not None and phase != SINGLE and not other_phases and is_other:
            template = "{file} is scored against {reference}, though their names differ."
            pairing.notes.append(
                Note(template, file=name.path, reference=self._roster.listing.source.paths[0])
            )
        name = Name(name.path, expected.patient, name.phase, Kind.BARE)
        if other_phases or (name.phase is None and phase != SINGLE and submission.is_series(name)):
            return name
        return replace(name, phase=phase)

    def _uncovered(self, name: Name) -> Name:
        """A case that the reference calls `case_0000` is no image."""
        scan = self._patients.by_spelling.get(subject_key(stem_of(name.path)))
        if name.kind == Kind.IMAGE and scan and scan != name.scan:
            return replace(name, patient=self._patients[scan], kind=Kind.BARE)
        return name

    @cached_property
    def _loose_matches(self) -> dict[Scan, list[Scan]]:
        """The scans under their aliases, their loose form, and their subject alone."""
        matches: dict[Scan, list[Scan]] = {}
        for scan in self._patients:
            matches.setdefault(self._loosely(scan), []).append(scan)
            if scan.view and is_view(scan.view, self._options.cases.view or scan.view):
                matches.setdefault(self._loosely(Scan(scan.subject)), []).append(scan)
        aliases = group_by(self._patients.by_alias, lambda alias: self._loosely(Scan(alias)))
        by_alias = {
            key: [*{scan: None for name in names for scan in self._patients.by_alias[name]}]
            for key, names in aliases.items()
        }
        return by_alias | matches

    def _loosely(self, scan: Scan) -> Scan:
        """A bare number may have lost its zeros. Where a pattern reads one side, it stands for patientNNN."""
        has_pattern = self._options.cases.name_pattern or self._options.cases.reference_pattern
        return scan._replace(
            subject=numbered_patient(scan.subject) if has_pattern else without_zeros(scan.subject)
        )

    def _respelt(self, name: Name, present: Collection[Scan]) -> Name:
        if name.scan in self._patients:
            return name
        bare = name.scan if name.patient.view_spelling else Scan(name.scan.subject)
        for reading in (bare, *(Scan(subject_key(alias)) for alias in name.patient.aliases)):
            scans = self._loose_matches.get(self._loosely(reading), [])
            if len(scans) == 1 and scans[0] not in present:
                return replace(name, patient=replace(self._patients[scans[0]], person=name.patient.person))
        return name

    def _of_others(self, scan: Scan, entries: Iterable[Entry]) -> list[Problem]:
        """The doubt about files whose PatientID the reference has for others alone. --pairs settles it."""
        ids = {entry.patient_id for entry in entries if entry.patient_id and not self._options.cases.pairs}
        foreign = sorted(
            name for name in ids if scan.subject not in self._subjects_by_id.get(name, [scan.subject])
        )
        seen = "Its PatientID is {patient_id}, which the reference has for another patient"
        return [Problem("other-patient", seen, patient_id=name) for name in foreign[:1]]

    @cached_property
    def _subjects_by_id(self) -> dict[str, set[str]]:
        subjects: dict[str, set[str]] = {}
        for scan, expected in self._roster.scans.items():
            for file in (file for file in expected.cases.values() if isinstance(file, Stored)):
                subjects.setdefault(file.entry.patient_id, set()).add(scan.subject)
        return subjects


def _not_in_reference(run: str, name: Name) -> Finding:
    problem = Problem("unexpected-case", "The reference has no {patient}", patient=name.patient)
    return problem.at(run, name.patient, str(name.phase) if name.phase in PHASES else "", name.path)


def _folders_passed_over(run: str, submission: Submission) -> list[Finding]:
    """Where suffixed names count, a folder of plain ones may be another run that was meant to be scored."""
    read = submission.phased
    if not read or read[0].kind not in RUN_STANDINGS[0] or NNUNET_FOLD.search(read[0].path):
        return []
    folders, ending = {name.folder for name in read}, is_first_choice(read[0].path)
    paths = [path for path in submission.paths if posixpath.dirname(path) not in folders]
    one_per_folder = {
        name.folder: name
        for name in reversed(parse_names(paths, submission.naming)[0])
        if name.kind == Kind.BARE and name.phase is not None and is_first_choice(name.path) == ending
    }
    seen = "Nothing in its folder is read, as names like {example} count instead"
    problem = Problem("subfolder-skipped", seen, frames.SEVERAL_RUNS, example=read[0].path)
    return [problem.at(run, file=name.path) for name in one_per_folder.values()]
