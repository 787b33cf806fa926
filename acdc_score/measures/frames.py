"""A patient's frames beside the reference's, one at a time, so that memory does not grow with them."""

import itertools
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

from acdc_score.core.findings import Place, Problem, Refusal, unusable_if_refused
from acdc_score.core.keys import ED, PHASES, Status
from acdc_score.core.volumes import Volume
from acdc_score.formats.assembly import Stored, frames_of_series
from acdc_score.formats.readers import open_series
from acdc_score.loading.maps import Reading, Truth, truth_of
from acdc_score.loading.studies import (
    AS_IT_LIES,
    Handling,
    LoadedCase,
    RunCase,
    handled,
    load_run,
    load_truths,
    reading_of,
)
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.planning import REFERENCE, PatientTask


class Film:
    """One run's frames of one patient: each that the reference labels, or with no reference all of them.

    Either side may be a series, or a file per phase. Once it has been iterated, `n_frames` is the length
    of the cycle, if a series tells, and `problems` says why frames were not read.
    """

    def __init__(
        self, run: str, task: PatientTask, options: ReadingOptions, handlings: Mapping[RunCase, Handling]
    ) -> None:
        self._run, self._task, self._options, self._handlings = run, task, options, handlings
        self._case, self._file = next(iter(task.predictions[run].items()))
        own = {
            case.phase: file.frame
            for case, file in task.predictions[run].items()
            if isinstance(file, Stored) and file.frame is not None
        }
        self.phases: Mapping[str, int] = task.frames or own  # the frames of ED and ES, if they are known
        self.ed_frame = self.phases.get(ED, options.dataset.names.ed_frame)
        self.n_frames: int | None = None
        self.problems: list[Problem] = []
        series = task.series.get(run)
        self.place = Place(run, task.patient.name, "", series.path if series else "")

    def __iter__(self) -> Iterator[tuple[int, LoadedCase]]:
        with ExitStack() as open_files:
            truths = self._truths(open_files)
            series = self._task.series.get(self._run)
            yield from self._of_series(series, truths, open_files) if series else self._of_files(truths)

    def _number_of(self, phase: str) -> int:
        return self.phases.get(phase, PHASES.index(phase))

    def _truths(self, open_files: ExitStack) -> Iterator[tuple[int, Truth]] | None:
        task, options = self._task, self._options
        if not task.has_labels:
            return None
        if (stored := task.series.get(REFERENCE)) is None:
            numbered = {
                self._number_of(case.phase): truth for case, truth in load_truths(task, options).items()
            }
            return ((number, numbered[number]) for number in sorted(numbered))
        with unusable_if_refused(stored.path):
            series = open_files.enter_context(open_series(stored.entry, stored.array))
            self.n_frames = series.shape[-1]

        def labelled() -> Iterator[tuple[int, Truth]]:
            with unusable_if_refused(stored.path):
                for number, frame in enumerate(frames_of_series(series, options.reference_labels)):
                    if frame.voxels.any():
                        yield number, truth_of(frame, options)._replace(view=task.patient.view)

        return labelled()

    def _unread(self, truth: Truth, status: Status) -> LoadedCase:
        return LoadedCase(self._case, self.place, truth, Reading(None, []), None, status)

    def _of_files(self, truths: Iterator[tuple[int, Truth]] | None) -> Iterator[tuple[int, LoadedCase]]:
        task, options, n_lacking = self._task, self._options, 0
        stills = load_truths(task, options)
        files = load_run(self._run, task, stills, options, self._handlings) if stills else {}
        loaded = {self._number_of(case.phase): own for case, own in files.items()}
        for number, truth in truths or ((number, loaded[number].truth) for number in sorted(loaded)):
            n_lacking += number not in loaded
            yield number, loaded.get(number) or self._unread(truth, Status.MISSING)
        if n_lacking and isinstance(self._file, Stored):
            seen = f"It has no series, and the reference labels {n_lacking} further frames"
            self.problems.append(Problem("missing-case", seen, "Save every frame in one 4D file."))

    def _of_series(
        self, stored: Stored, truths: Iterator[tuple[int, Truth]] | None, open_files: ExitStack
    ) -> Iterator[tuple[int, LoadedCase]]:
        handling, frames = (
            self._handlings.get((self._run, self._case), AS_IT_LIES),
            self._frames(stored, open_files),
        )
        unlabelled = Truth(view=self._task.patient.view)
        for number, truth in truths or zip(itertools.count(), itertools.repeat(unlabelled)):
            if truths is None and (number == self.n_frames or self.problems):
                return
            try:
                volume = next((volume for at, volume in frames if at == number), None)
                reading = reading_of(volume, truth, handling, self._options) if volume else Reading(None, [])
            except Refusal as refusal:
                reading = Reading(
                    None, [refusal.problem.reworded("Frame {frame}: " + refusal.problem.seen, frame=number)]
                )
            if reading.segmentation is None and not self.problems:
                self.problems += reading.problems
            yield number, handled(self._case, self.place, truth, reading, handling, self._options)

    def _frames(self, stored: Stored, open_files: ExitStack) -> Iterator[tuple[int, Volume]]:
        """They end where the file has a fault."""
        try:
            series = open_files.enter_context(open_series(stored.entry, stored.array))
            if self.n_frames not in (None, series.shape[-1]):
                seen = f"It is a series of {series.shape[-1]} frames, but the reference's has {self.n_frames}"
                raise Refusal("shape-mismatch", seen, "Save every frame.")
            self.n_frames = series.shape[-1]
            yield from enumerate(frames_of_series(series, self._options.run_labels))
        except Refusal as refusal:
            self.problems.append(refusal.problem)
