"""Reads one subject's files into a study of the reference, and one of each run. Each file is read once."""

import math
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import partial

from acdc_score.core.findings import Finding, Problem, Refusal, unusable_if_refused
from acdc_score.core.keys import ED, ES, LV, PHASES, Key, Scan, Status
from acdc_score.core.patients import Patient
from acdc_score.core.volumes import Volume
from acdc_score.errors import UnusableReferenceError
from acdc_score.formats.assembly import Stored, load_volume
from acdc_score.formats.series import SAVE_EVERY_FRAME, Cine, first_frame_of
from acdc_score.geometry.grids import Grid
from acdc_score.loading.maps import as_prediction, as_reference, handled, invalid, uncropped
from acdc_score.loading.phases import FoundPhases, phases_by_lv
from acdc_score.loading.study import AS_IT_LIES, Cycle, Handling, LoadedMap, Study
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.frames import SubmittedScan
from acdc_score.pairing.planning import StudyTask
from acdc_score.pairing.roster import ExpectedScan
from acdc_score.structs import replace

_MOST_KEPT_BYTES = 1 << 28


class StudyLoader:
    """Holds the reference of one task, onto whose grids the runs are read."""

    def __init__(self, task: StudyTask, options: ReadingOptions) -> None:
        """Reads the reference. Raises `UnusableReferenceError` for a file of it that cannot be read."""
        self._task, self._options, self.reference = task, options, Study()
        self._n_frames: dict[Scan, int] = {}  # that a run's series must have
        self._read_ahead: dict[Stored, Volume] = {}  # the runs' files, whose grids a cropped reference needs
        for scan, expected in task.expected.items():
            self._add_reference(scan, expected)

    def _options_for(self, scan: Scan) -> ReadingOptions:
        labels = self._task.expected[scan].labels
        if labels is None:
            return self._options
        return replace(self._options, labels=labels, submission_labels=None, spacing=None)

    def _add_reference(self, scan: Scan, expected: ExpectedScan) -> None:
        task, study, options = self._task, self.reference, self._options_for(scan)
        phases = list(expected.cases)
        patient, cine = self._reference_cine(expected, phases, options)
        maps = {}
        for phase in phases:
            is_needed = phase in task.phases or expected.order_is_open
            with nullcontext() if is_needed else suppress(UnusableReferenceError):
                maps[phase] = _reference_map(expected, phase, cine, patient, options, task.has_labels)
        if expected.order_is_open and len(maps) == len(PHASES) and _lv_size(maps[ED]) < _lv_size(maps[ES]):
            maps = {ED: maps[ES], ES: maps[ED]}
            patient = replace(patient, frames={ED: patient.frames[ES], ES: patient.frames[ED]})
        study.patients[scan] = patient
        for phase in maps:
            if maps[phase].may_be_cropped:
                maps[phase] = uncropped(maps[phase], self._grids_of_runs(scan, phase, maps[phase].grid))
            study.maps[scan.at(phase)] = maps[phase]
        if expected.table_row is not None:
            study.table_rows[scan] = expected.table_row
        if task.has_labels and task.follows_cycle(scan):
            frames = _numbered(maps, patient.frame_indices)
            if cine:
                with unusable_if_refused(cine.stored.path):
                    frames = {index: as_reference(cine.frame(index), options) for index in cine.labelled}
            study.maps |= {scan.at(index): frame for index, frame in frames.items()}
            study.cycles[scan] = _cycle_of(cine, patient.frame_indices)

    def _reference_cine(
        self, expected: ExpectedScan, phases: Sequence[str], options: ReadingOptions
    ) -> tuple[Patient, Cine | None]:
        """The reference's series if that is needed, and its patient with the frames of ED and ES."""
        patient, series = expected.patient, expected.series
        follows, seeks_frames = self._task.follows_cycle(patient.scan), bool(phases) and not patient.frames
        is_needed = (
            follows or (seeks_frames and self._task.needs_frames) or series in map(expected.cases.get, phases)
        )
        if not (series and is_needed):
            return patient, None
        with unusable_if_refused(series.path):
            wanted = None if follows or seeks_frames else patient.frame_indices.values()
            cine = Cine(series, options.reference_labels, wanted)
            if seeks_frames:
                frames, problems, _ = phases_by_lv(cine, options.dataset.names.ed_frame)
                patient = replace(patient, frames=frames, first_frame=0)
                self.reference.findings += [problem.at("", patient, file=series.path) for problem in problems]
        if wanted is None:
            self._n_frames[patient.scan] = cine.n_frames
        return patient, cine

    def _grids_of_runs(self, scan: Scan, phase: str, grid: Grid | None) -> Iterator[Grid]:
        for submitted in (scans[scan] for scans in self._task.runs.values() if scan in scans):
            file = submitted.match(self.reference.patients[scan], self._task.expected[scan].cases)[0][phase]
            if isinstance(file, Status):
                continue
            with suppress(Refusal):
                if file == submitted.series:
                    volume = first_frame_of(file)
                else:
                    volume = self._volume_of_run(file, grid)
                    if sum(kept.voxels.nbytes for kept in self._read_ahead.values()) < _MOST_KEPT_BYTES:
                        self._read_ahead[file] = volume
                yield from [volume.header.grid] if volume.header else []

    def _volume_of_run(self, file: Stored, grid: Grid | None) -> Volume:
        kept, options = self._read_ahead.pop(file, None), self._options
        return kept or load_volume(file, options.run_labels, grid, options.seeks_probabilities)

    def load_run(self, run: str, handlings: Mapping[Key, Handling]) -> Study:
        """A file that cannot be read raises nothing: its map is invalid, and has the problem."""
        study = Study(self.reference.patients)
        for scan, submitted in self._task.runs[run].items():
            if submitted.table_row is None:
                self._add_run(study, scan, submitted, handlings)
            else:
                study.table_rows[scan] = submitted.table_row
        return study

    def _add_run(
        self, study: Study, scan: Scan, submitted: SubmittedScan, handlings: Mapping[Key, Handling]
    ) -> None:
        patient, options = study.patients[scan], self._options_for(scan)
        files, findings = submitted.match(patient, self._task.expected[scan].cases)
        study.findings += findings
        phases = [phase for phase in files if scan.at(phase) in self.reference.maps]
        series, follows = submitted.series, self._task.follows_cycle(scan)
        gives_phases = series in map(files.get, phases)
        cine, indices, fault = None, patient.frame_indices, None
        if series and (gives_phases or follows):
            try:
                cine, (indices, problems, passed_over) = self._run_cine(
                    series, scan, indices or submitted.frame_indices, gives_phases
                )
                study.findings += [problem.at("", patient, file=series.path) for problem in problems]
                study.passed_over |= {scan: passed_over} if passed_over else {}
            except Refusal as refusal:
                fault = refusal.problem
                study.findings += [] if gives_phases else [fault.at("", patient, file=series.path)]
        maps: dict[str, LoadedMap] = {}
        for phase in phases:
            key = scan.at(phase)
            handling, reference = handlings.get(key, AS_IT_LIES), self.reference.maps[key]
            taken = key.other_phase.phase if handling.takes_other_phase else phase
            if isinstance(file := files[taken], Status):
                maps[phase] = LoadedMap(unread=file)
                continue
            if file != series:
                loaded = _prediction(
                    partial(self._volume_of_run, file, reference.grid), reference, handling, options
                )
            elif cine:
                loaded = _prediction(partial(cine.frame, indices[taken]), reference, handling, options)
                file = replace(file, frame=indices[taken])
            else:
                loaded = invalid(*filter(None, [fault]))
            is_guessed, image = submitted.guesses_phases(patient), submitted.images.get(file.path)
            image = image and replace(image, frame=file.frame)
            remarks = (*submitted.doubts, *loaded.remarks)
            maps[phase] = replace(
                loaded, file=file, image=image, is_phase_guessed=is_guessed, remarks=remarks
            )
        study.maps |= {scan.at(phase): loaded for phase, loaded in maps.items()}
        if follows:
            # Frame numbers mean nothing beside a reference that has only the files of ED and ES, unnumbered.
            is_comparable = patient.frames or not self._task.has_labels or scan in self._n_frames
            cine, indices = (cine, indices) if is_comparable else (None, {})
            cycle = _cycle_of(cine, indices)
            frames = self._frames_of_run(scan, cine, _numbered(maps, indices), handlings)
            study.findings += self._on_frames(scan, submitted, maps, frames)
            study.maps |= {scan.at(index): frame for index, frame in frames.items()}
            study.cycles[scan] = replace(self.reference.cycles.get(scan, cycle), path=cycle.path)

    def _run_cine(
        self, series: Stored, scan: Scan, indices: Mapping[str, int], gives_phases: bool
    ) -> tuple[Cine, FoundPhases]:
        """A run's series, and its frames of ED and ES. Raises `Refusal`."""
        options, n_frames = self._options_for(scan), self._n_frames.get(scan)
        if gives_phases and not indices and self._task.has_labels:
            seen = "It is a cine series, but nothing says which frames are ED and ES"
            advice = "Save the ED and the ES frame as a file each, or name them in an Info.cfg."
            raise Refusal("shape-mismatch", seen, advice)
        wants_all = self._task.follows_cycle(scan) or not indices
        cine = Cine(series, options.run_labels, None if wants_all else indices.values())
        if n_frames not in (None, cine.n_frames):
            seen = "It is a series of {n_frames} frames, but the reference's has {n_expected}"
            raise Refusal(
                "shape-mismatch", seen, SAVE_EVERY_FRAME, n_frames=cine.n_frames, n_expected=n_frames
            )
        if gives_phases and not indices:
            return cine, phases_by_lv(cine, options.dataset.names.ed_frame)
        if gives_phases:
            cine.frame(max(indices.values()))  # a series that ends too soon gives neither phase
        return cine, FoundPhases(dict(indices), [])

    def _frames_of_run(
        self,
        scan: Scan,
        cine: Cine | None,
        of_phases: Mapping[int, LoadedMap],
        handlings: Mapping[Key, Handling],
    ) -> dict[int, LoadedMap]:
        """Each frame that the reference labels, or without labels each that the run has."""
        references = self.reference.frames_of(scan)
        if cine is None:
            return {
                index: of_phases.get(index, LoadedMap(unread=Status.MISSING))
                for index in references or of_phases
            }
        handling, options = handlings.get(scan.at(ED), AS_IT_LIES), self._options_for(scan)
        if (drawn := self._task.drawn_frames) is not None:
            on_grid = next(iter(references.values()), LoadedMap())
            references = {at: references.get(at, on_grid) for at in range(cine.n_frames) if at in drawn}
        elif not references:
            references = dict.fromkeys(range(cine.n_frames), LoadedMap())
        return {
            index: _prediction(partial(cine.frame, index), each, handling, options)
            for index, each in references.items()
        }

    def _on_frames(
        self,
        scan: Scan,
        submitted: SubmittedScan,
        cases: Mapping[str, LoadedMap],
        frames: Mapping[int, LoadedMap],
    ) -> list[Finding]:
        """Why frames were not read, where the findings on ED and ES do not tell."""
        patient, expected = self.reference.patients[scan], self._task.expected[scan]
        if series := submitted.series:
            refused = (
                (index, each.problems[0])
                for index, each in frames.items()
                if each.problems and not (each.as_read or each.file)
            )
            problems = [
                problem.reworded("Frame {frame_index}: " + problem.seen, frame_index=index)
                for index, problem in refused
            ]
            return [problem.at("", patient, file=series.path) for problem in problems[:1]]
        if expected.series and not expected.cases:
            seen = "No file gives its {view} view; expected one like {example}"
            example = posixpath.basename(expected.series.path)
            return [Problem("missing-case", seen, "Add it.", view=scan.view, example=example).at("", patient)]
        if submitted.names and len(frames) > len(cases):
            seen = "It has no series, and the reference labels {n} further frames"
            problem = Problem(
                "missing-case", seen, "Save every frame in one 4D file.", n=len(frames) - len(cases)
            )
            return [problem.at("", patient)]
        return []


def _reference_map(
    expected: ExpectedScan,
    phase: str,
    cine: Cine | None,
    patient: Patient,
    options: ReadingOptions,
    has_labels: bool,
) -> LoadedMap:
    file, image = expected.cases[phase], expected.images.get(phase)
    if not isinstance(file, Stored):
        return LoadedMap(header=file)
    with unusable_if_refused(file.path):
        if cine and file == cine.stored:
            index = patient.frame_indices[phase]
            volume, file = cine.frame(index), replace(file, frame=index)
            image = expected.image_series and replace(expected.image_series, frame=index)
            if index not in cine.labelled:
                seen = "Frame {frame}, counted from 0, should be ED or ES but has no labels"
                advice = "Info.cfg counts frames from 1, unless one of them is 0."
                raise Refusal("shape-mismatch", seen, advice, frame=index)
        else:
            volume = load_volume(file, options.reference_labels)
        return replace(as_reference(volume, options, has_labels), file=file, image=image)


def _prediction(
    read: Callable[[], Volume], reference: LoadedMap, handling: Handling, options: ReadingOptions
) -> LoadedMap:
    try:
        volume = read()._replace(header=None, axes_are_known=False) if handling.drops_header else read()
        loaded = as_prediction(volume, reference, options)
    except Refusal as refusal:
        loaded = invalid(refusal.problem)
    return handled(loaded, reference, handling, options)


def _lv_size(loaded: LoadedMap) -> float:
    """In mm³ or mm², or in voxels without a voxel size."""
    if not (loaded.segmentation and loaded.header):
        return 0
    voxel_size = math.prod(loaded.header.grid.measured.spacing_mm)
    return loaded.segmentation.count_of(LV) * (1 if math.isnan(voxel_size) else voxel_size)


def _numbered(cases: Mapping[str, LoadedMap], indices: Mapping[str, int]) -> dict[int, LoadedMap]:
    """ED and ES as the frames of a cycle. Where their numbers are unknown, they are its first two."""
    frames = {indices.get(phase, PHASES.index(phase)): each for phase, each in cases.items()}
    return {index: frames[index] for index in sorted(frames)}


def _cycle_of(cine: Cine | None, indices: Mapping[str, int]) -> Cycle:
    return Cycle(indices, cine.n_frames, cine.frame(0).header, cine.stored.path) if cine else Cycle(indices)
