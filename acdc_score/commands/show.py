"""`show`: every slice of some cases, with the reference and each run side by side."""

import math
import os
import re
import sys
from collections.abc import Mapping, Sequence
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from acdc_score import pipeline
from acdc_score.core.findings import Finding, Note, in_order, passes
from acdc_score.core.keys import PHASES, REFERENCE, Key, Scan
from acdc_score.core.patients import Patients, subject_key
from acdc_score.core.text import first_few, ranges_text
from acdc_score.errors import UsageError, require_extra
from acdc_score.loading.studies import StudyLoader
from acdc_score.loading.study import AS_IT_LIES, Case
from acdc_score.measures.curves import time_step_s
from acdc_score.options.parsing import Options
from acdc_score.pairing import arguments
from acdc_score.pairing.arguments import PathLike, RunPaths
from acdc_score.pairing.planning import Plan
from acdc_score.pairing.reference import require_marked_as_reference
from acdc_score.parallel import Progress, process_count, run_tasks
from acdc_score.pipeline.accounting import notes_on_series
from acdc_score.pipeline.examining import Examiner
from acdc_score.pipeline.resolving import Resolution
from acdc_score.pipeline.workplace import Workplace
from acdc_score.report.page import FIGURE_FORMATS
from acdc_score.report.pictures import SliceRenderer, drawing_tasks, following
from acdc_score.report.slice_choice import SliceChoice
from acdc_score.results.pictures import CasePicture
from acdc_score.store.outputs import write_file
from acdc_score.structs import replace

_PLAIN_DICE = 0.9
_FILM = "gif"
_PLACES = ("best", "median", "worst")


class Shown(NamedTuple):
    ok: bool
    pictures: Sequence[CasePicture]
    findings: list[Finding]  # about the cases drawn, or about a run as a whole
    notes: Sequence[Note]


def show_cases(
    submissions: RunPaths,
    reference_path: PathLike | None,
    wanted: Sequence[str],
    out: Path,
    options: Options,
    choice: SliceChoice,
    progress: Progress | None = None,
    reference_is_stated: bool = True,
) -> Shown:
    """Each of `wanted` is a patient, a case or one of `_PLACES`. Without any, the first run's worst is drawn.

    A GIF plays every frame of one patient.
    """
    require_extra("show", "report", "matplotlib")
    from acdc_score.report.figures.files import film_file, plain_file, sheets_file

    file_format = _format_of(out)
    if choice.is_plain and file_format == _FILM:
        raise UsageError("--plain draws a still figure, and a .gif is a film. Write a .pdf, .svg or .png.")
    sources = arguments.open_submissions(submissions)
    arguments.require_label_maps(sources, "show")
    references = [] if reference_path is None else [arguments.existing(reference_path)]
    _require_no_input(out, [*(given.path for given in arguments.given_paths(submissions)), *references])
    if not reference_is_stated and len(sources) > 1:
        require_marked_as_reference(references[0])
    if not references:
        options = replace(options, cases=replace(options.cases, subset=True))
    plan = pipeline.discover(sources, reference_path, options, needs_labels=True)
    reading, runs, jobs = plan.reading, _as_given(list(sources), submissions), options.work.jobs
    # A patient who is called best or worst keeps that name.
    ranked = [
        typed for typed in wanted if typed.casefold() in _PLACES and not plan.roster.patients.find(typed)
    ]
    if ranked and not references:
        raise UsageError(f"--case {ranked[0]} goes by Dice, and so needs the reference too.")
    named = {typed: _patient_named(typed, plan) for typed in wanted if typed not in ranked}
    # A good score leaves nothing to explain. For any other, the whole run has a say.
    examiner, subjects = Examiner(reading, _dice_if_read), {scan.subject for scan, _ in named.values()}
    resolution = pipeline.examine(
        replace(plan, tasks=[task for task in plan.tasks if task.subject in subjects]),
        examiner,
        Workplace(jobs),
    )
    examined = [case for run in runs for case in resolution.cases_of(run).values()]
    is_poor = bool(references) and any((case.product or 0) < _PLAIN_DICE for case in examined)
    if ranked or not named or is_poor or any(case.handling != AS_IT_LIES for case in examined):
        resolution = pipeline.examine(plan, examiner, Workplace(jobs, progress))
    notes = resolution.notes + resolution.on_ignored
    cases: list[Key] = []
    for typed in wanted or ["worst"]:
        if typed in named:
            cases += _cases_named(typed, *named[typed], plan, resolution)
            continue
        dice, case = _case_placed(typed.casefold(), runs[0], resolution.products_of(runs[0]))
        name = resolution.patients.case_names([case])[0] if wanted else "This"
        template = "{name} is the {place} case of {run}, with a mean Dice of {dice:.3f}."
        notes.append(Note(template, name=name, place=typed.casefold(), run=runs[0], dice=dice))
        cases.append(case)
    cases = list(dict.fromkeys(cases))
    cycle = _cycle_of(cases, plan) if file_format == _FILM else None
    drawings = drawing_tasks(
        [[key] for key in cases] if cycle is None else [cycle.frames], runs, plan, resolution
    )
    rendered = run_tasks(
        SliceRenderer(reading, False, choice), drawings, process_count(jobs, len(cases) * len(runs))
    )
    pictures = [picture for of_case in rendered for picture in of_case]
    if any(isinstance(picture.phase, int) for picture in pictures):  # so more than ED and ES was read
        notes = [note for note in notes if note not in notes_on_series(plan, resolution)]
    if not pictures:
        raise UsageError(f"No label map of {first_few(wanted)} can be read. `acdc-score check` says why.")
    places = {key.scan.at(frame) for key in cases for frame in ("", key.frame)}
    findings = [
        each for each in resolution.findings if not each.patient or each.patient.scan.at(each.phase) in places
    ]
    findings = in_order(findings, reading.ignore)
    kept = f"Runs are shown after --keep-largest {reading.keep_largest}." if reading.keep_largest else ""
    if choice.is_plain:
        write_file(out, plain_file(pictures, runs, file_format))
        notes += _for_the_caption(pictures, kept)
    else:
        write_file(
            out,
            film_file(pictures, kept, cycle.step_s) if cycle else sheets_file(pictures, kept, file_format),
        )
    return Shown(passes(findings, options.gates.strict), pictures, findings, notes)


def _format_of(out: Path) -> str:
    file_format = out.suffix.lower().removeprefix(".")
    if file_format not in (*FIGURE_FORMATS, _FILM):
        raise UsageError(
            f"The ending of -o chooses the format, and is .png, .pdf, .svg or .gif: got {out.name!r}."
        )
    return file_format


def _require_no_input(out: Path, inputs: Sequence[Path]) -> None:
    for path in inputs:
        if out.exists() and Path(os.path.realpath(out)).is_relative_to(os.path.realpath(path)):
            raise UsageError(
                f"{out} is a file of {path}, and show never overwrites its input. Choose another -o."
            )


def _as_given(runs: Sequence[str], submissions: RunPaths) -> list[str]:
    """`runs` are sorted by name."""
    given, named = (
        arguments.given_paths(submissions),
        arguments.named_runs(submissions, arguments.run_name_of),
    )
    return sorted(runs, key=lambda run: given.index(named[run]))


def _cases_named(typed: str, scan: Scan, word: str, plan: Plan, resolution: Resolution) -> list[Key]:
    """A patient alone gives all its cases, and one with a phase or a frame gives that case.

    A frame that has a file of its own goes by that file's name. Any other is counted from 0.
    """
    patient, files = resolution.patients[scan], resolution.cases_of(REFERENCE)
    keys = [key for key in resolution.cases_of(REFERENCE) if key.scan == scan]
    frame = re.fullmatch("frame([0-9]{1,9})", word)
    numbers = {
        key: (patient.frames if files[key].frame is None else patient.frame_indices).get(key.phase)
        for key in keys
    }
    if cases := [
        key for key in keys if word in ("", key.phase.lower()) or (frame and numbers[key] == int(frame[1]))
    ]:
        return cases
    cine = _cine_of(scan, plan).frames
    if frame and scan.at(int(frame[1])) in cine:
        return [scan.at(int(frame[1]))]
    further = f", and the frames {ranges_text(int(key.frame) for key in cine)}" if cine else ""
    names = first_few(resolution.patients.case_names(keys))
    raise UsageError(f"--case {typed!r} names no case. The patient has {names}{further}.")


class _Cine(NamedTuple):
    frames: list[Key]  # none if no side has a series
    step_s: float  # NaN if no header tells


def _cine_of(scan: Scan, plan: Plan) -> _Cine:
    task = following(next(task for task in plan.tasks if task.subject == scan.subject), range(sys.maxsize))
    loader = StudyLoader(task, plan.reading)
    for study in (loader.load_run(run, {}) for run in task.runs if scan in task.runs[run]):
        if len(frames := study.frames_of(scan)) > len(PHASES):
            header = study.cycles[scan].header or frames[min(frames)].header
            return _Cine(list(map(scan.at, frames)), time_step_s(header, len(frames)))
    return _Cine([], math.nan)


def _cycle_of(cases: Sequence[Key], plan: Plan) -> _Cine:
    """What a GIF of these cases plays."""
    names = plan.roster.patients.names_of(cases)
    if names[1:]:
        raise UsageError(f"A .gif plays one patient's cycle, and --case names {first_few(names)}.")
    if not (cine := _cine_of(cases[0].scan, plan)).frames:
        raise UsageError(f"A .gif plays a cine, and {names[0]} has no 4D series of labels. Write a .png.")
    return cine


def _dice_if_read(case: Case) -> float | None:
    return case.dice if case.prediction and case.reference else None


def _case_placed(place: str, run: str, dice: Mapping[Key, float | None]) -> tuple[float, Key]:
    """The readable case at one of `_PLACES`, with its Dice. Of two in the middle, the worse is the median."""
    scored = sorted(((value, case) for case, value in dice.items() if value is not None), key=itemgetter(0))
    if not scored:
        raise UsageError(
            f"No case of {run} can be read, so none is its {place}. `acdc-score check` says why; "
            "--case names one to draw."
        )
    return scored[{"worst": 0, "median": (len(scored) - 1) // 2, "best": -1}[place]]


def _for_the_caption(pictures: Sequence[CasePicture], kept: str) -> list[Note]:
    """What a plain figure does not say itself."""
    notes = [Note("{kept} Say so in the caption.", kept=kept)] if kept else []
    if lacking := [picture.title for picture in pictures if not picture.slices[0].image]:
        notes.append(
            Note("The reference has no image for {cases:few}, so only the labels are drawn.", cases=lacking)
        )
    return notes


def _patient_named(typed: str, plan: Plan) -> tuple[Scan, str]:
    """The patient that a name or a path starts with, and the word that follows, which may be a phase."""
    patients = Patients.of(each.patient for task in plan.tasks for each in task.expected.values())
    if not patients:
        raise UsageError("There is no case to draw: no run has a patient of the reference. Check the paths.")
    name = re.split(r"[/\\]", typed.strip().rstrip("/\\"))[-1]
    cuts = ((name[: cut.start()], name[cut.end() :]) for cut in reversed(list(re.finditer(r"[_\- .]", name))))
    for start, rest in [(typed, ""), (name, ""), *cuts]:
        if scan := patients.by_spelling.get(subject_key(start)) or patients.by_spelling.get(
            subject_key(f"patient{start}")
        ):
            return scan, re.split(r"[_\- .]", rest)[0].lower()
    raise UsageError(
        f"--case {typed!r} names no patient and no case. The patients are {first_few(patients.values())}."
    )
