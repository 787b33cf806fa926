"""The measures that need a patient's whole cycle or several views: the groups `cine` and `atria`."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from posixpath import basename
from typing import TypeAlias

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.findings import Finding, Problem, Refusal
from acdc_score.core.keys import ES, LONG_AXIS, LV, PHASES
from acdc_score.core.labels import squeezed
from acdc_score.core.measures import ATRIA, CINE
from acdc_score.core.segmentation import Segmentation
from acdc_score.core.text import ranges_text
from acdc_score.core.volumes import Header
from acdc_score.datasets.dataset import Companion
from acdc_score.formats.assembly import Part, Stored
from acdc_score.formats.readers import open_series
from acdc_score.geometry.grids import structure_of
from acdc_score.loading.maps import Truth
from acdc_score.loading.studies import Handling, LoadedCase, RunCase
from acdc_score.measures import curves
from acdc_score.measures.alone import as_own_truth
from acdc_score.measures.frames import Film
from acdc_score.measures.long_axis import Atrium, atrium_of, direction_of_heart
from acdc_score.measures.scoring import metric_of
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.planning import REFERENCE, PatientTask
from acdc_score.results.rows import FrameRow

_ATRIA = {
    "la": "la|leftatri(um|al)(cavity)?|(heart)?atriumleft",
    "ra": "ra|rightatri(um|al)(cavity)?|(heart)?atriumright",
}
_LEAST_IN_PLANE = 0.5  # of the heart's axis, in a view that runs along it

AtriumFrames: TypeAlias = dict[int, Atrium | None]


@dataclass
class Side:
    """What the run or the reference gives."""

    values: dict[str, float] = field(default_factory=dict)  # by measure
    atria: dict[tuple[str, str], AtriumFrames] = field(default_factory=dict)  # by `la` or `ra`, and view


@dataclass
class Cycle:
    """Of one run and one patient."""

    own: Side = field(default_factory=Side)
    true: Side = field(default_factory=Side)
    rows: list[FrameRow] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


@dataclass
class _Track:
    """One side's frames in one view, as they come."""

    sizes: dict[int, int] = field(default_factory=dict)  # of the LV, or of all labels if none is scored
    atria: dict[str, AtriumFrames] = field(default_factory=dict)
    header: Header | None = None
    voxel_ml: float = math.nan

    def add(self, number: int, truth: Truth | None, drawn: Segmentation | None) -> None:
        if truth and drawn:
            self.header, self.voxel_ml = truth.header, drawn.grid.voxel_ml
            self.sizes[number] = drawn.count_of(LV) if LV in drawn.structures else sum(drawn.counts)

    def add_atria(self, number: int, drawn: Segmentation, heart_axis: Floats | None) -> None:
        direction = direction_of_heart(structure_of(drawn.labels, *drawn.codes_of(LV)))
        if direction is None and heart_axis is not None:
            in_plane = np.array(drawn.grid.without_flat_axes((heart_axis @ drawn.grid.directions).tolist()))
            direction = in_plane if np.linalg.norm(in_plane) >= _LEAST_IN_PLANE else None
        for structure, part in zip(drawn.structures, drawn.parts, strict=True):
            for name in (
                name for name, pattern in _ATRIA.items() if re.fullmatch(pattern, squeezed(structure))
            ):
                self.atria.setdefault(name, {})[number] = atrium_of(part, direction)


@dataclass(frozen=True)
class CycleMeasurer:
    """It can be sent to another process."""

    reading: ReadingOptions
    groups: Sequence[str]

    def __call__(self, work: tuple[PatientTask, Mapping[RunCase, Handling]]) -> dict[str, Cycle]:
        task, handlings = work
        cycles = {run: Cycle() for run in task.predictions}
        for run, cycle in cycles.items():
            has_atria = ATRIA in self.groups and task.patient.view in LONG_AXIS
            if CINE in self.groups or has_atria:
                film = Film(run, task, self.reading, handlings)
                _follow(
                    film, self.reading, cycle, CINE in self.groups, task.patient.view if has_atria else ""
                )
            for companion in self.reading.dataset.names.companions if ATRIA in self.groups else ():
                self._add_companion(companion, run, task, cycle)
        return cycles

    def _add_companion(self, companion: Companion, run: str, task: PatientTask, cycle: Cycle) -> None:
        sides = {REFERENCE: task.references} if task.has_labels else {}
        files = {
            name: file
            for name, by_case in (sides | {run: task.predictions[run]}).items()
            if isinstance(file := next(iter(by_case.values())), Stored)
        }
        beside = {name: found for name, file in files.items() if (found := _beside(file, companion))}
        if (leading := REFERENCE if task.has_labels else run) not in beside:
            return
        reading = replace(self.reading, labels=companion.labels, submission_labels=None, spacing=None)
        if run not in beside and run in files:
            seen = (
                f"No file gives its {companion.view} view; expected one like {basename(beside[leading].path)}"
            )
            cycle.findings.append(Problem("missing-case", seen, "Add it.").at(run, task.patient.name))
        # Without its file the run is read from none, so that the reference's values are still taken.
        film = Film(run, task.with_series(run, beside), reading, {})
        _follow(film, reading, cycle, False, companion.view, _normal_of(files[leading]))


def _beside(file: Stored, companion: Companion) -> Stored | None:
    name, n_changes = re.subn(
        companion.pattern, companion.replacement, basename(file.path), flags=re.IGNORECASE
    )
    entry = file.entry.beside(name) if n_changes else None
    return Stored((Part(entry),)) if entry else None


def _normal_of(stack: Stored) -> Floats | None:
    with suppress(Refusal), open_series(stack.entry, stack.array) as series:
        if header := next(series.frames).header:
            return header.grid.directions[:, 2]
    return None


def _follow(
    film: Film,
    reading: ReadingOptions,
    cycle: Cycle,
    has_curves: bool,
    view_of_atria: str,
    heart_axis: Floats | None = None,
) -> None:
    """Goes through the frames of one view, and adds what they give to the cycle."""
    own, true, rows = _Track(), _Track(), list[FrameRow]()
    for number, loaded in film:
        truth, drawn = _measurable(loaded, reading)
        own.add(number, truth, drawn if loaded.prediction else None)
        true.add(number, loaded.truth, loaded.truth.segmentation)
        for track, seen in ((own, drawn), (true, loaded.truth.segmentation)):
            if view_of_atria and seen:
                track.add_atria(number, seen, heart_axis)
        if has_curves and drawn:
            rows += _rows_of(number, loaded, drawn)
    if not true.sizes and sum(map(bool, own.sizes.values())) <= len(PHASES):  # as in a reference of M&Ms
        own.sizes = {number: size for number, size in own.sizes.items() if size}
        rows = [row for row in rows if row.frame in own.sizes]
    cycle.findings += [problem.at(*film.place) for problem in (*film.problems, *_odd_frames(own, true, film))]
    for side, track in ((cycle.own, own), (cycle.true, true)):
        side.values |= _from_curve(track, film) if has_curves else {}
        if len(counted := true.sizes or own.sizes) in (film.n_frames, len(PHASES)):
            for name, frames in track.atria.items():
                side.atria[name, view_of_atria] = {number: frames.get(number) for number in counted}
    cycle.rows += rows if film.phases or film.n_frames else []


def _measurable(loaded: LoadedCase, reading: ReadingOptions) -> tuple[Truth | None, Segmentation | None]:
    """The prediction on the grid whose voxel size counts, and the truth that gives that grid."""
    if loaded.truth.segmentation:
        return loaded.truth, loaded.pair.prediction
    with suppress(Refusal):  # which ED and ES have reported
        own = as_own_truth(loaded, reading)
        return own, own.segmentation if own else None
    return None, None


def _rows_of(number: int, loaded: LoadedCase, drawn: Segmentation) -> Iterator[FrameRow]:
    metrics = "dice", "hd_mm", "volume_ml", "reference_volume_ml"
    for at, structure in enumerate(drawn.structures):
        if loaded.truth.segmentation:
            values = [metric_of(loaded.pair, at, metric) for metric in metrics]
        else:
            values = [math.nan, math.nan, drawn.counts[at] * drawn.grid.voxel_ml, math.nan]
        yield FrameRow(*loaded.place[:2], number, structure, *values)


def _odd_frames(own: _Track, true: _Track, film: Film) -> Iterator[Problem]:
    if film.n_frames is None:
        return
    if blank := [number for number, size in own.sizes.items() if not size and true.sizes.get(number, True)]:
        yield Problem("blank-frame", f"These frames, counted from 0, are blank: {ranges_text(blank)}")
    drawn = [number for number, size in own.sizes.items() if size]
    if drawn and len(own.sizes) == film.n_frames:
        sizes, true_sizes = (
            np.array([track.sizes.get(at, 0) for at in drawn], float) for track in (own, true)
        )
        if jumps := [drawn[at] for at in curves.jumps(sizes, true_sizes if true.sizes else None)]:
            yield Problem(
                "jumping-frame", f"The size jumps in these frames, counted from 0: {ranges_text(jumps)}"
            )


def _from_curve(track: _Track, film: Film) -> dict[str, float]:
    if film.n_frames is None:
        return {}
    volumes_ml = np.array([track.sizes.get(number, 0) for number in range(film.n_frames)]) * track.voxel_ml
    step_s = curves.time_step_s(track.header, film.n_frames)
    ed = int(volumes_ml.argmax()) if film.ed_frame is None else film.ed_frame
    es = film.phases.get(ES, int(volumes_ml.argmin()))
    if max(ed, es) >= film.n_frames:
        return {}
    output = curves.cardiac_output_l_per_min(volumes_ml[ed], volumes_ml[es], step_s * film.n_frames)
    return {**curves.peak_rates(volumes_ml, step_s), "lv_co": float(output)}
