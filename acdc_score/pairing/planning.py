"""From paths to one task per patient."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import (
    LONG_AXIS,
    PHASES,
    Case,
    Patient,
    Status,
    case_order,
    patient_key,
    split_view,
    views_of,
)
from acdc_score.core.labels import Labels
from acdc_score.core.measures import CINE
from acdc_score.core.text import first_few
from acdc_score.core.volumes import Header
from acdc_score.datasets.acdc import dataset_with
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import UnusableReferenceError, UsageError
from acdc_score.formats.assembly import Stored
from acdc_score.formats.named import is_scored
from acdc_score.formats.readers import volume_extension
from acdc_score.formats.sources import TAR_ENDINGS, Source, list_source
from acdc_score.formats.tables.patient_list import read_patient_list
from acdc_score.formats.tables.sheets import is_table
from acdc_score.options.parsing import Options
from acdc_score.options.steps import CaseOptions, ReadingOptions
from acdc_score.pairing.arguments import PathLike, RunPaths, existing, named_runs
from acdc_score.pairing.names import stored_as
from acdc_score.pairing.reference import Reference, open_reference, require_labels
from acdc_score.pairing.settling import frames_of_runs, with_labels_settled, with_phases_settled
from acdc_score.pairing.submission import Pairer, Pairing, Submission, missing_cases

REFERENCE = ""  # in place of a run's name


@dataclass(frozen=True)
class PatientTask:
    """One patient for all runs, so that each reference is decoded and its surface found only once."""

    patient: Patient
    references: dict[Case, Stored | Header | None]
    has_labels: bool
    predictions: dict[str, dict[Case, Stored | Status]]  # by run; a status says why there is no file to read
    guessed_phases: set[str] = field(default_factory=set)  # the runs whose names do not say which is ED
    series: dict[str, Stored] = field(default_factory=dict)  # by run, or under REFERENCE
    frames: Mapping[str, int] = field(default_factory=dict)  # by phase and from 0, if the reference tells

    @property
    def keys(self) -> list[tuple[str, Case]]:
        return [(run, case) for run, files in self.predictions.items() for case in files]

    def with_series(self, run: str, series: dict[str, Stored]) -> "PatientTask":
        """These series of one run and of the reference, in place of the cases' own files."""
        cases: dict[Case, Stored | Status] = dict.fromkeys(self.references, Status.MISSING)
        return replace(self, references={}, predictions={run: cases}, series=series, frames={})

    def only(self, runs: Collection[str]) -> "PatientTask":
        return replace(
            self, predictions={run: files for run, files in self.predictions.items() if run in runs}
        )


@dataclass(frozen=True)
class Plan:
    tasks: list[PatientTask]
    pairings: dict[str, Pairing]
    findings: list[Finding]
    notes: list[str]
    reference: Reference  # with its phases settled
    reading: ReadingOptions  # with its labels settled
    sources: Mapping[str, Source]  # by run
    phases: tuple[str, ...]  # that count. The other is read too where a run's phases are guessed

    @property
    def n_predictions(self) -> int:
        n_rows = sum(len(pairing.patients) for pairing in self.pairings.values() if pairing.values)
        return n_rows + sum(case.phase in self.phases for task in self.tasks for _, case in task.keys)

    @property
    def dataset(self) -> Dataset:
        preset = self.reading.dataset
        phases = preset.phases if self.reference.phases == PHASES else self.reference.phases
        return dataset_with(self.reading.reference_labels, phases, preset)


def open_submissions(paths: RunPaths) -> dict[str, Source]:
    sources = {}
    for name, given in named_runs(paths, run_name_of).items():
        sources[name] = list_source(given.path)
        sources[name].method = given.method
    return sources


def run_name_of(file: str) -> str:
    ending = volume_extension(file) or next(
        (ending for ending in TAR_ENDINGS if file.lower().endswith(ending)), ""
    )
    return file[: -len(ending)] if ending else Path(file).stem


def reference_at(path: PathLike, options: Options, needs_labels: bool = False) -> Reference:
    if is_table(existing(path)):
        from acdc_score.pairing.tables import reference_from_table

        reference = reference_from_table(Path(path))
    else:
        reference = with_views(open_reference(Path(path), options), options.cases.view)
    if needs_labels:
        require_labels(reference, Path(path))
    return reference


def with_views(reference: Reference, stated: str | None) -> Reference:
    """Each patient with the view that its name ends with. If none has one, --view may state a long axis."""
    stated = (stated or "").upper()
    known = (*reference.views, *filter(None, [stated]))
    views = {key: split_view(patient.name, known)[1] for key, patient in reference.patients.items()}
    if not any(views.values()):
        if stated not in LONG_AXIS:
            return reference
        views = dict.fromkeys(views, stated)
    patients = {key: replace(patient, view=views[key]) for key, patient in reference.patients.items()}
    return replace(reference, patients=patients)


def plan_tasks(
    sources: Mapping[str, Source], reference: Reference, options: Options, needs_one_view: bool = False
) -> Plan:
    reading, notes = with_labels_settled(reference, options.reading)
    counted_phases = chosen_phases(reference.phases, options.cases)
    runs = {
        run: Submission(source, options, reference)
        for run, source in sources.items()
        if not holds_a_table(source)
    }
    pairings = _paired(sources, runs, reference, options.cases)
    wanted = wanted_patients(
        {case.patient: reference.patients[case.patient] for case in reference.cases}, options.cases
    )
    chosen = choose_patients(
        {run: pairing.patients for run, pairing in pairings.items()}, wanted, options.cases
    )
    for patients in chosen.values() if needs_one_view else ():
        if len(views := views_of(reference.patients[key] for key in patients)) > 1:
            raise UnusableReferenceError(
                f"The reference has the views {', '.join(views)}, and this command takes one at a time. "
                f"Choose it, as in --view {views[0]}."
            )
    counted = set().union(*chosen.values())
    phases = reference.phases if any(pairing.guessed for pairing in pairings.values()) else counted_phases
    in_series = {case.patient for pairing in pairings.values() for case in pairing.in_series}
    in_series |= counted if CINE in options.metrics.measures else set()
    settled = with_phases_settled(reference, counted, phases, reading, options.work.jobs, in_series)
    if settled is not reference:
        reference, pairings = settled, _paired(sources, runs, settled, options.cases)

    reference = _with_people(reference, pairings.values())
    cases = [case for case in reference.cases if case.patient in counted and case.phase in phases]
    tasks = tasks_for(reference, cases)

    images: dict[Case, Stored | None] = dict(reference.images)
    findings = about_chosen(reference.findings, counted, reference.patients, options.cases.phase)
    for run, pairing in pairings.items():
        if run not in runs:
            findings += about_chosen(pairing.findings, chosen[run], reference.patients, None)
            findings += _with_missing_rows(pairing, [key for key in tasks if key in chosen[run]], reference)
            notes += pairing.notes
            continue
        expected = [case for case in cases if case.patient in chosen[run]]
        own_frames = _frames_by_own_lv(runs[run], pairing, chosen[run], reference, reading, options.work.jobs)
        for case in expected:
            file = _file_of(case, runs[run], pairing, reference, phases, own_frames)
            tasks[case.patient].predictions.setdefault(run, {})[case] = file
            if options.analysis.draws and not reference.has_labels and case in pairing.files:
                images[case] = images.get(case) or runs[run].image_of(pairing.files[case][0])
            if name := pairing.series.get(case.patient):
                tasks[case.patient].series[run] = stored_as([name], runs[run].entries, runs[run].array)
            if case.patient in pairing.guessed:
                tasks[case.patient].guessed_phases.add(run)
        expected = [case for case in expected if case.phase in counted_phases]
        findings += [problem.at(run, file=path) for path, problem in runs[run].source.problems]
        findings += about_chosen(pairing.findings, chosen[run], reference.patients, options.cases.phase)
        findings += missing_cases(pairing, expected, reference.patients)
        if pairing.patients and not expected:
            problem = Problem(
                "no-cases",
                "It has none of the cases that --patients, --view or --phase choose",
                "Check those, or leave the run out.",
            )
            findings.append(problem.at(run))
        notes += [
            *runs[run].notes,
            *pairing.notes,
            *_on_files(run, pairing, reading.reference_labels),
        ]
    if CINE not in options.metrics.measures:
        notes += _on_frames(tasks.values())
    return Plan(
        list(tasks.values()),
        pairings,
        findings,
        [*reference.notes, *dict.fromkeys(notes)],
        replace(reference, images={case: image for case, image in images.items() if image}),
        reading,
        sources,
        counted_phases,
    )


def own_reference(sources: Iterable[Source], options: Options) -> Reference:
    """What to expect when there is no reference: every phase of every patient that any run has."""
    patients: dict[str, Patient] = {}
    cases: dict[Case, None] = {}
    views: dict[str, None] = {}
    for source in sources:
        if holds_a_table(source):
            own = reference_at(source.entries[0].on_disk, options)
        else:
            own = Submission(source, options, Reference({}, {})).as_own_reference()
        described = {key: patient for key, patient in own.patients.items() if patient.frames}
        patients, cases = own.patients | patients | described, cases | dict.fromkeys(own.cases)
        views |= dict.fromkeys(own.views)
    ordered = sorted(cases, key=case_order)
    reference = Reference(
        {case.patient: patients[case.patient] for case in ordered}, dict.fromkeys(ordered), views=tuple(views)
    )
    return with_views(reference, options.cases.view)


def holds_a_table(source: Source) -> bool:
    return source.is_one_file and is_table(Path(source.entries[0].on_disk))


def require_label_maps(sources: Mapping[str, Source], command: str) -> None:
    if tables := [run for run, source in sources.items() if holds_a_table(source)]:
        raise UsageError(f"{tables[0]} is a table of volumes, and {command} needs label maps.")


def _with_missing_rows(pairing: Pairing, expected: Sequence[str], reference: Reference) -> list[Finding]:
    """Leaves the table with a value, or with NaN, for just the expected patients."""
    pairing.values = {
        name: {key: own.get(key, math.nan) for key in expected}
        for name, own in (pairing.values or {}).items()
    }
    advice = "Add the missing patients, or pass --subset to take only those that the run has."
    missing = [key for key in expected if pairing.patients and key not in pairing.patients]
    return [
        Problem("missing-case", "No row gives this patient", advice).at(
            pairing.run, reference.patients[key].name
        )
        for key in missing
    ]


def tasks_for(reference: Reference, cases: Iterable[Case]) -> dict[str, PatientTask]:
    """By patient, and as yet without predictions."""
    tasks: dict[str, PatientTask] = {}
    for case in cases:
        if (key := case.patient) not in tasks:
            patient, first = reference.patients[key], reference.first_frame_of(key)
            series = {REFERENCE: reference.series[key]} if key in reference.series else {}
            frames = {phase: number - first for phase, number in patient.frames.items()}
            tasks[key] = PatientTask(patient, {}, reference.has_labels, {}, series=series, frames=frames)
        tasks[key].references[case] = reference.cases[case]
    return tasks


def _with_people(reference: Reference, pairings: Iterable[Pairing]) -> Reference:
    """--name-pattern may name the person too."""
    named = {
        case.patient: replace(reference.patients[case.patient], person=names[0].person)
        for pairing in pairings
        for case, names in pairing.files.items()
        if names[0].person and not reference.patients[case.patient].person
    }
    return replace(reference, patients=reference.patients | named) if named else reference


def _paired(
    sources: Mapping[str, Source], runs: Mapping[str, Submission], reference: Reference, options: CaseOptions
) -> dict[str, Pairing]:
    """A source that is none of `runs` is a table."""
    pairer, pairings = Pairer(reference, options), {}
    for run, source in sources.items():
        if run in runs:
            pairings[run] = pairer.pair(run, runs[run])
        else:
            from acdc_score.pairing.tables import pair_table

            pairings[run] = pair_table(run, source, reference)
    return pairings


def _frames_by_own_lv(
    submission: Submission,
    pairing: Pairing,
    chosen: Collection[str],
    reference: Reference,
    reading: ReadingOptions,
    jobs: int | None,
) -> dict[str, Mapping[str, int] | Problem]:
    """By patient: ED and ES of each series that has no label map to stand beside, or why it has none."""
    series = {
        case.patient: stored_as(pairing.files[case], submission.entries, submission.array)
        for case in sorted(pairing.in_series & pairing.files.keys())
        if case.patient in chosen and not (reference.has_labels or reference.patients[case.patient].frames)
    }
    return dict(zip(series, frames_of_runs(list(series.values()), reading, jobs), strict=True))


def _file_of(
    case: Case,
    submission: Submission,
    pairing: Pairing,
    reference: Reference,
    phases: Sequence[str],
    own_frames: Mapping[str, Mapping[str, int] | Problem],
) -> Stored | Status:
    if case not in pairing.files:
        return Status.INVALID if case in pairing.duplicated else Status.MISSING
    stored = stored_as(pairing.files[case], submission.entries, submission.array)
    if case not in pairing.in_series:
        return stored
    if frame := reference.in_series(stored, case, phases):
        series = reference.series.get(case.patient)
        return frame._replace(n_frames=series.n_frames if series else None)
    if isinstance(found := own_frames.get(case.patient), Mapping):
        return stored._replace(frame=found[case.phase], frames=tuple(found[phase] for phase in phases))
    problem = found or Problem(
        "shape-mismatch",
        f"It is a cine series, but no reference says which frame is {case.phase}",
        "Save the ED and the ES frame as a file each, or give the reference an Info.cfg.",
    )
    pairing.findings.append(
        problem.at(pairing.run, reference.patients[case.patient].name, case.phase, stored.path)
    )
    return Status.INVALID


def _on_files(run: str, pairing: Pairing, labels: Labels) -> Iterator[str]:
    named = {name.structure for names in pairing.files.values() for name in names if name.structure}
    if others := sorted(name for name in named if not is_scored(name, labels)):
        yield f"These files of {run} match no structure, and are not scored: {first_few(others, 10)}."


def _on_frames(tasks: Iterable[PatientTask]) -> list[str]:
    """Which frames of a series count, by the example of the first."""
    for task in (task for task in tasks if task.series):
        sides: list[Mapping[Case, object]] = [*task.predictions.values(), task.references]
        frames = {
            case.phase: f"{case.phase} is frame {file.frame}"
            for files in sides
            for case, file in files.items()
            if isinstance(file, Stored) and file.frame is not None
        }
        example = f"in {task.patient.name}, {' and '.join(frames.values())}, counted from 0"
        which = example if frames else "the files of those frames count"
        return [f"Of a series only ED and ES are read: {which}. With --measures cine, every frame is."]
    return []


def chosen_phases(phases: tuple[str, ...], options: CaseOptions) -> tuple[str, ...]:
    if options.phase and options.phase not in phases:
        raise UsageError(
            f"The reference's names give no phase, so --phase {options.phase} has nothing to choose."
        )
    return (options.phase,) if options.phase else phases


def wanted_patients(patients: Mapping[str, Patient], options: CaseOptions) -> set[str]:
    """Those that --patients and --view leave."""
    wanted = read_patient_list(options.patients, patients) if options.patients else set(patients)
    if options.view is None:
        return wanted
    view = options.view.upper()
    in_view = {
        key for key in wanted if view == patients[key].view or split_view(patients[key].name, [view])[1]
    }
    if not in_view:
        present = ", ".join(views_of(patients[key] for key in wanted)) or "none"
        raise UsageError(f"No chosen patient has the view {options.view}. Their views are: {present}.")
    return in_view


def choose_patients(
    present: Mapping[str, set[str]], wanted: set[str], options: CaseOptions
) -> dict[str, set[str]]:
    """`present` holds the patients that each run has; `wanted` those of the reference, or of --patients."""
    if options.subset:
        return {run: own & wanted for run, own in present.items()}
    # A run without any case has its finding, and must not empty the others' cohort.
    with_cases = {run: own for run, own in present.items() if own}
    if options.common and with_cases:
        wanted = wanted.intersection(*with_cases.values())
        if not wanted:
            raise UsageError(
                f"--common leaves no patient: {first_few(with_cases)} share none. Use --subset, "
                "or leave runs out."
            )
    return dict.fromkeys(present, wanted)


def about_chosen(
    findings: Iterable[Finding], chosen: Collection[str], known: Collection[str], phase: str | None
) -> list[Finding]:
    """Without the findings about patients of the reference, or about a phase, that do not count."""
    return [
        finding
        for finding in findings
        if ((key := patient_key(finding.patient)) in chosen or key not in known)
        and (phase is None or finding.phase in (phase, ""))
    ]
