"""Which of a run's files of one scan is ED, and which is ES.

It is decided with the study, since only the reference's voxels may say which frames those are.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ED, ES, PHASES, SINGLE, Key, Scan, Status
from acdc_score.core.patients import Patient, Patients
from acdc_score.core.views import PLANES
from acdc_score.formats.assembly import Stored
from acdc_score.formats.sources import Entry, FilePart
from acdc_score.pairing.names import NNUNET_FOLD, Name
from acdc_score.structs import Struct, field

SEVERAL_RUNS = "If each folder is a run, pass them all, as in runs/*. If not, skip the others with --exclude."
_RENUMBERED = {1: ED, 2: ES}


class SubmittedScan(Struct, frozen=True):
    """What one run has of one scan, which may be nothing. It can be sent to another process."""

    names: Sequence[Name] = ()  # of the files that have a phase or a frame's number
    series_names: Sequence[Name] = ()  # of those that hold every frame
    entries: Mapping[str, Entry] = {}  # by path
    array: str | None = None
    renumbers: bool = False  # the run calls ED and ES frames 1 and 2, whatever the reference calls them
    images: Mapping[str, Stored | None] = {}  # by the path of their labels
    table_row: Mapping[str, float] | None = None  # by measure, if the run is a table of volumes
    frame_indices: Mapping[str, int] = {}  # of its series, by the run's own Info.cfg
    doubts: Sequence[Problem] = ()  # about whose files they are

    @property
    def series(self) -> Stored | None:
        """None if there is none, or if several compete."""
        counting, _, repeated = Rivals.of(self.series_names)
        return stored_as(counting, self.entries, self.array) if counting and not repeated else None

    def guesses_phases(self, patient: Patient) -> bool:
        """Whether its frames are numbered in a way that the reference does not explain."""
        frames = frames_of(self.names)
        return bool(frames) and (self._is_renumbered(patient) or not patient.frames)

    def _is_renumbered(self, patient: Patient) -> bool:
        # In a run that renumbers, a lone frame 1 or 2 is one of a pair whose other file was lost.
        return self.renumbers and set(frames_of(self.names)) <= {1, 2} and is_renumbered([1, 2], patient)

    def match(
        self, patient: Patient, phases: Collection[str]
    ) -> tuple[dict[str, Stored | Status], list[Finding]]:
        """The file of each of the reference's phases, or why there is none. The findings name no run."""
        phase_of, findings = self._phases_of_frames(patient)
        rivals: dict[str, list[Name]] = {phase: [] for phase in phases}
        for name in self.names:
            phase = phase_of.get(name.phase, "") if isinstance(name.phase, int) else str(name.phase)
            if SINGLE in patient.frames and {each.phase for each in self.names} in ({ED}, {ES}):
                phase = SINGLE  # the run's one phase answers the reference's one frame
            if phase in rivals:
                rivals[phase].append(name)
            else:
                findings.append(_unexpected(name, patient).at("", patient, phase, name.path))
        files: dict[str, Stored | Status] = {}
        for phase, names in rivals.items():
            counting, lower, repeated = Rivals.of(names or self.series_names)
            for name in lower:
                problem = Problem(
                    "subfolder-skipped", "{upper} lies above it and counts instead", upper=counting[0].path
                )
                findings.append(problem.at("", patient, phase, name.path))
            if repeated:
                files[phase] = Status.INVALID
                findings.append(_duplicated(repeated).at("", patient, phase, repeated[0].path))
            else:
                files[phase] = stored_as(counting, self.entries, self.array) if counting else Status.MISSING
        return files, findings

    def _phases_of_frames(self, patient: Patient) -> tuple[Mapping[int, str], list[Finding]]:
        """The phase of each frame's number, and a finding if that is a guess."""
        frames = frames_of(self.names)
        if not self.guesses_phases(patient):
            return {frame: phase for phase, frame in patient.frames.items()}, []
        if self._is_renumbered(patient):
            phases = _RENUMBERED
            problem = Problem(
                "frames-renumbered",
                "Frames 1 and 2 are not the reference's, so their volumes tell ED from ES",
            )
        elif phases := guess_phases(frames):
            guess = "their volumes tell ED from ES" if len(frames) > 1 else "it was taken for {phase}"
            seen = "No reference numbers this patient's frames, so " + guess
            problem = Problem("phase-guessed", seen, phase=phases[frames[0]])
        else:
            return {}, []
        return phases, [problem.at("", patient, file=self.names[0].path)]


def is_renumbered(frames: list[int], patient: Patient) -> bool:
    """Whether a run has the frames 1 and 2 of a patient whose reference has others."""
    return frames == [1, 2] and sorted(patient.frames.values()) != [1, 2]


def _unexpected(name: Name, patient: Patient) -> Problem:
    if isinstance(name.phase, str):
        return Problem(
            "unexpected-case", "The reference has no {phase} of {patient}", phase=name.phase, patient=patient
        )
    known = ", ".join(f"{phase} is frame {frame}" for phase, frame in patient.frames.items())
    seen = "Frame {frame} is no case of the reference ({known})"
    return Problem("unexpected-case", seen, frame=name.phase, known=known or "its phases are named ED and ES")


def _duplicated(names: Sequence[Name]) -> Problem:
    advice = SEVERAL_RUNS if len({name.folder for name in names}) > 1 else ""
    paths = [name.path for name in names]
    return Problem("duplicate-case", "Several files give this case: {paths:few}", advice, paths=paths)


class Pairing(Struct):
    """One run beside the roster."""

    scans: dict[Scan, SubmittedScan] = field(default_factory=dict)  # those that it has a file or a row for
    lacking: SubmittedScan = field(default_factory=SubmittedScan)  # what it has of any other
    findings: list[Finding] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    surfaces_m2: dict[str, float] = field(default_factory=dict)  # by subject. These two are a table's
    models: Sequence[str] = ()

    def folds_of_cases(self, patients: Patients) -> dict[Key, str]:
        """Of a cross-validation, by the folders that the files lie in."""
        folds = {}
        for scan, submitted in self.scans.items():
            if any(_ANY_FOLD.search(path) for path in submitted.entries):
                for phase, file in submitted.match(patients[scan], (*PHASES, SINGLE))[0].items():
                    if isinstance(file, Stored) and (
                        fold := NNUNET_FOLD.search(file.path) or _ANY_FOLD.search(file.path)
                    ):
                        folds[scan.at(phase)] = fold[1]
        return folds


_ANY_FOLD = re.compile(r"(?:^|/)fold[_\- ]?([0-9]+)/", re.IGNORECASE)


def names_by_scan(names: Iterable[Name]) -> dict[Scan, list[Name]]:
    return group_by(names, lambda name: name.scan)


def frames_of(names: Iterable[Name]) -> list[int]:
    return sorted({name.phase for name in names if isinstance(name.phase, int)})


def guess_phases(frames: list[int]) -> dict[int, str]:
    """For frames that no Info.cfg explains. Nothing can be said of more than two."""
    if len(frames) == 1:
        return {frames[0]: ED if frames[0] <= 1 else ES}
    return dict(zip(frames, PHASES, strict=True)) if len(frames) == 2 else {}


class Rivals(NamedTuple):
    """The files that give one case."""

    counting: list[Name]
    lower: list[Name]  # in a subfolder of another's folder
    repeated: list[Name]  # among those that count, the ones that give the same thing

    @classmethod
    def of(cls, names: Sequence[Name]) -> "Rivals":
        """A whole volume beats its slices, which frameworks keep beside it."""
        if len(names) < 2:
            return cls(list(names), [], [])
        volumes = [name for name in names if name.slice is None]
        names = [name for name in volumes if name.is_whole] or volumes or names
        folders: dict[tuple[int | None, str], set[str]] = {}
        for name in names:
            folders.setdefault(_part_of(name), set()).add(name.folder)

        def lies_lower(name: Name) -> bool:
            parts = name.folder.split("/") if name.folder else []
            return any("/".join(parts[:depth]) in folders[_part_of(name)] for depth in range(len(parts)))

        upper = [name for name in names if not lies_lower(name)]
        counts = Counter(map(_part_of, upper))
        return cls(
            upper, list(filter(lies_lower, names)), [name for name in upper if counts[_part_of(name)] > 1]
        )


def _part_of(name: Name) -> tuple[int | None, str]:
    return name.slice, name.structure.casefold()


def stored_as(names: Sequence[Name], entries: Mapping[str, Entry], array: str | None) -> Stored:
    """Where the label map lies that these files make up."""
    parts = tuple(FilePart(entries[name.path], name.slice, name.structure.casefold()) for name in names)
    # LA may as well name a left atrium.
    return Stored(parts, array, is_clip=names[0].phase is None and names[0].scan.view in set(PLANES) - {"LA"})


def lone_frames(names: Sequence[Name], described: Collection[Scan]) -> dict[Scan, int]:
    """The frame of each scan, if every scan has just one and nothing says which phase it is."""
    phases = {scan: {name.phase for name in files} for scan, files in names_by_scan(names).items()}
    frames = {scan: frame for scan, (frame, *rest) in phases.items() if isinstance(frame, int) and not rest}
    return frames if len(frames) == len(phases) and frames.keys().isdisjoint(described) else {}
