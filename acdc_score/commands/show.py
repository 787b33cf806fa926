"""`show`: every slice of some cases, with the reference and each run side by side."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from acdc_score import pipeline
from acdc_score.checks.evidence import Examiner
from acdc_score.core.findings import Finding, in_order, passes
from acdc_score.core.keys import Case, patient_key
from acdc_score.core.text import first_few
from acdc_score.errors import UsageError, require_extra
from acdc_score.loading.studies import LoadedCase
from acdc_score.options.parsing import Options
from acdc_score.pairing.arguments import PathLike, RunPaths, existing, given_paths, named_runs
from acdc_score.pairing.planning import PatientTask, open_submissions, require_label_maps, run_name_of
from acdc_score.pairing.reference import require_marked_as_truth
from acdc_score.parallel import Progress, process_count, run_tasks
from acdc_score.report.page import FIGURE_FORMATS
from acdc_score.report.pictures import DrawingTask, SliceRenderer
from acdc_score.results.pictures import CasePicture
from acdc_score.store.outputs import write_file

_PLAIN_DICE = 0.9


class Shown(NamedTuple):
    ok: bool
    pictures: Sequence[CasePicture]
    findings: list[Finding]  # about the cases drawn, or about a run as a whole
    notes: Sequence[str]


def show_cases(
    submissions: RunPaths,
    reference_path: PathLike,
    wanted: Sequence[str],
    out: Path,
    options: Options,
    progress: Progress | None = None,
    reference_is_stated: bool = True,
) -> Shown:
    """Each of `wanted` is a patient or a case. Without any, the first run's worst case is drawn."""
    require_extra("show", "report", "matplotlib")
    from acdc_score.report.figures.files import sheets_file

    file_format = _format_of(out)
    sources = open_submissions(submissions)
    require_label_maps(sources, "show")
    _require_no_input(out, [*(given.path for given in given_paths(submissions)), existing(reference_path)])
    if not reference_is_stated and len(sources) > 1:
        require_marked_as_truth(existing(reference_path))
    plan = pipeline.discover(sources, reference_path, options)
    reading, runs = plan.reading, _as_given(list(sources), submissions)
    tasks = {case.patient: task for task in plan.tasks for case in task.references}
    cases = list(dict.fromkeys(case for typed in wanted for case in _cases_named(typed, tasks)))

    # A good score leaves nothing to explain. For any other, the whole run has a say.
    examiner = Examiner(reading, _dice_if_read)
    named = [tasks[patient] for patient in dict.fromkeys(case.patient for case in cases)]
    resolution = pipeline.examine(replace(plan, tasks=named), examiner, options.work.jobs)
    is_plain = all((found.product or 0) >= _PLAIN_DICE for found in resolution.cases.values())
    if not named or not is_plain or resolution.handlings:
        resolution = pipeline.examine(plan, examiner, options.work.jobs, progress)
    notes = [*resolution.notes, *resolution.on_ignored]
    if not cases:
        dice, worst = _worst_case(runs[0], resolution.products_of(runs[0]))
        cases = [worst]
        notes.append(f"This is the worst case of {runs[0]}, with a mean Dice of {dice:.3f}.")
    drawings = [
        DrawingTask.of(plan, tasks[case.patient], runs, [case], resolution.handlings) for case in cases
    ]
    processes = process_count(options.work.jobs, len(cases) * len(runs))
    rendered = run_tasks(SliceRenderer(reading, is_compact=False), drawings, processes)
    pictures = [picture for of_case in rendered for picture in of_case]

    findings = in_order((found for found in resolution.findings if _concerns(found, cases)), reading.ignore)
    kept = f"Runs are shown after --keep-largest {reading.keep_largest}." if reading.keep_largest else ""
    write_file(out, sheets_file(pictures, kept, file_format))
    return Shown(passes(findings, options.gates.strict), pictures, findings, notes)


def _format_of(out: Path) -> str:
    file_format = out.suffix.lower().removeprefix(".")
    if file_format not in FIGURE_FORMATS:
        raise UsageError(f"The ending of -o chooses the format, and is .png, .pdf or .svg: got {out.name!r}.")
    return file_format


def _require_no_input(out: Path, inputs: Sequence[Path]) -> None:
    for path in inputs:
        if out.exists() and Path(os.path.realpath(out)).is_relative_to(os.path.realpath(path)):
            raise UsageError(
                f"{out} is a file of {path}, and show never overwrites its input. Choose another -o."
            )


def _as_given(runs: Sequence[str], submissions: RunPaths) -> list[str]:
    """`runs` are sorted by name."""
    given, named = given_paths(submissions), named_runs(submissions, run_name_of)
    return sorted(runs, key=lambda run: given.index(named[run]))


def _cases_named(typed: str, tasks: Mapping[str, PatientTask]) -> list[Case]:
    """A patient gives all its cases, and a name that goes on with a phase or a frame gives that one."""
    if not tasks:
        raise UsageError("There is no case to draw: no run has a patient of the reference. Check the paths.")
    name = re.split(r"[/\\]", typed.strip().rstrip("/\\"))[-1]
    for patient, rest in [(typed, ""), *_splits(name)]:
        if task := tasks.get(patient_key(patient)) or tasks.get(patient_key(f"patient{patient}")):
            word = re.split(r"[_\- .]", rest)[0]
            if cases := [case for case in task.references if not rest or _is_phase(word, case, task)]:
                return cases
            raise UsageError(f"--case {typed!r} names no case. The patient has {first_few(task.references)}.")
    names = first_few(task.patient.name for task in tasks.values())
    raise UsageError(f"--case {typed!r} names no patient and no case. The patients are {names}.")


def _splits(name: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a patient and what follows it, the longest patient first."""
    yield name, ""
    for separator in reversed(list(re.finditer(r"[_\- .]", name))):
        yield name[: separator.start()], name[separator.end() :]


def _is_phase(word: str, case: Case, task: PatientTask) -> bool:
    if frame := re.fullmatch("frame([0-9]{1,9})", word.lower()):
        return task.patient.frames.get(case.phase) == int(frame[1])
    return word.lower() == case.phase.lower()


def _dice_if_read(loaded: LoadedCase) -> float | None:
    return None if loaded.unread else loaded.dice


def _worst_case(run: str, dice: Mapping[Case, float | None]) -> tuple[float, Case]:
    if not (scored := [(value, case) for case, value in dice.items() if value is not None]):
        raise UsageError(
            f"No case of {run} can be read, so none is its worst. `acdc-score check` says why; "
            "--case names one to draw."
        )
    return min(scored, key=lambda case: case[0])


def _concerns(finding: Finding, cases: Sequence[Case]) -> bool:
    patient = patient_key(finding.patient)
    return not patient or any(patient == case.patient and finding.phase in ("", case.phase) for case in cases)
