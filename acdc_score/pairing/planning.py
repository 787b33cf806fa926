"""From the sources of runs and a roster to one task per subject."""

import itertools
import posixpath
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.keys import PHASES, Scan, by_subject
from acdc_score.core.labels import Labels
from acdc_score.core.measures import ATRIA, CINE
from acdc_score.core.patients import Patient
from acdc_score.core.views import LONG_AXIS
from acdc_score.datasets.acdc import dataset_with
from acdc_score.datasets.dataset import Companion, Dataset
from acdc_score.formats.assembly import Stored
from acdc_score.formats.named import is_scored
from acdc_score.formats.sources import Entry, FilePart, Source
from acdc_score.options.parsing import Options
from acdc_score.options.steps import ReadingOptions
from acdc_score.pairing.arguments import holds_a_table
from acdc_score.pairing.choosing import about_chosen, choose_patients, chosen_phases, wanted_patients
from acdc_score.pairing.frames import Pairing, SubmittedScan
from acdc_score.pairing.label_settings import with_labels_settled
from acdc_score.pairing.matching import Pairer
from acdc_score.pairing.names import Kind, Name
from acdc_score.pairing.roster import ExpectedScan, Roster
from acdc_score.pairing.submission import Submission
from acdc_score.structs import Struct, replace


class StudyTask(Struct, frozen=True):
    """The files of one subject, for all runs, so that its reference is read only once."""

    expected: Mapping[Scan, ExpectedScan]
    has_labels: bool
    phases: tuple[str, ...]  # that count. The other is examined too, as it may show a fault of the study
    runs: Mapping[str, Mapping[Scan, SubmittedScan]] = {}
    groups: tuple[str, ...] = ()  # those of --measures that need every frame
    needs_frames: bool = False  # the numbers of ED and ES, even where those have files of their own
    drawn_frames: Container[int] | None = None  # if set, just these of a cine are read, labelled or not

    @property
    def subject(self) -> str:
        return next(iter(self.expected)).subject

    @property
    def has_series(self) -> bool:
        submitted = (each for scans in self.runs.values() for each in scans.values())
        return any(each.series for each in self.expected.values()) or any(
            each.series_names for each in submitted
        )

    @property
    def without_images(self) -> "StudyTask":
        """Without the images that the labels were drawn on, which only pictures need."""
        expected = {scan: replace(each, images={}, image_series=None) for scan, each in self.expected.items()}
        runs = {
            run: {scan: replace(each, images={}) if each.images else each for scan, each in scans.items()}
            for run, scans in self.runs.items()
        }
        return replace(self, expected=expected, runs=runs)

    def follows_cycle(self, scan: Scan) -> bool:
        """Whether every frame of the scan is read."""
        return CINE in self.groups or (ATRIA in self.groups and scan.view in LONG_AXIS)


class Plan(Struct, frozen=True, dict=True):
    """All that the names of files decide."""

    tasks: Sequence[StudyTask]
    roster: Roster
    reading: ReadingOptions  # with its labels settled
    phases: tuple[str, ...]  # that count
    sources: Mapping[str, Source] = {}  # by run
    pairings: Mapping[str, Pairing] = {}  # by run
    findings: Sequence[Finding] = ()
    notes: Sequence[Note] = ()

    @property
    def n_predictions(self) -> int:
        """The cases that count, over all runs. A row of a table is one."""
        return sum(
            sum(phase in self.phases for phase in task.expected[scan].cases)
            if submitted.table_row is None
            else bool(submitted.table_row)
            for task in self.tasks
            for scans in task.runs.values()
            for scan, submitted in scans.items()
        )

    @cached_property
    def dataset(self) -> Dataset:
        preset = self.reading.dataset
        phases = preset.phases if self.roster.phases == PHASES else self.roster.phases
        return dataset_with(self.reading.reference_labels, phases, preset)


def roster_of_runs(sources: Iterable[Source], options: Options) -> Roster:
    """What to expect when there is no reference: every phase of every patient that any run has."""
    expected: dict[Scan, ExpectedScan] = {}
    for source in sources:
        if holds_a_table(source):
            from acdc_score.pairing.tables import expected_by_table  # a plain run does without

            scans = expected_by_table(Path(source.entries[0].on_disk), options)
        else:
            scans = Submission(source, options, Roster([])).expected_without_reference()
        for each in scans:
            if each.patient.frames or each.patient.scan not in expected:
                expected[each.patient.scan] = each
    return Roster(list(expected.values()))


def plan_tasks(sources: Mapping[str, Source], roster: Roster, options: Options) -> Plan:
    """Pairs each run with the roster, and gives each subject that counts a task."""
    reading, notes = with_labels_settled(roster, options.reading)
    phases = chosen_phases(roster.phases, options.cases)
    roster, pairings = _paired(sources, roster, options)
    wanted = wanted_patients(roster.patients, options.cases)
    chosen = choose_patients({run: set(each.scans) for run, each in pairings.items()}, wanted, options.cases)
    counted = set().union(*chosen.values()) if chosen else wanted
    groups = tuple(group for group in options.metrics.measures if group in (CINE, ATRIA) and phases == PHASES)
    tasks = []
    for scans in by_subject(scan for scan in roster.scans if scan in counted).values():
        runs = {
            run: {scan: pairing.scans.get(scan, pairing.lacking) for scan in scans if scan in chosen[run]}
            for run, pairing in pairings.items()
            if not chosen[run].isdisjoint(scans)
        }
        tasks.append(_task([roster.scans[scan] for scan in scans], runs, roster, phases, groups))
    if ATRIA in groups:
        tasks = [_with_companions(task, reading.dataset.names.companions) for task in tasks]
    findings = about_chosen(roster.findings, counted, roster.patients, options.cases.phase)
    for run, pairing in pairings.items():
        findings += about_chosen(pairing.findings, chosen[run], roster.patients, options.cases.phase)
        if pairing.scans and not any(
            phase in roster.scans[scan].cases for scan in chosen[run] for phase in phases
        ):
            seen = "It has none of the cases that --patients, --view or --phase choose"
            findings.append(Problem("no-cases", seen, "Check those, or leave the run out.").at(run))
        notes += [*pairing.notes, *_on_unscored_files(run, pairing, reading.reference_labels)]
    return Plan(
        tasks, roster, reading, phases, sources, pairings, findings, [*roster.notes, *dict.fromkeys(notes)]
    )


def _paired(
    sources: Mapping[str, Source], roster: Roster, options: Options
) -> tuple[Roster, dict[str, Pairing]]:
    with_maps = [run for run, source in sources.items() if not holds_a_table(source)]
    submissions = {run: Submission(sources[run], options, roster) for run in with_maps}
    if roster.is_table or len(submissions) < len(sources):
        from acdc_score.pairing.tables import pair_table, with_views_of_runs  # a plain run does without
    if roster.is_table:
        submitted = (name.patient for submission in submissions.values() for name in submission.label_maps)
        roster = with_views_of_runs(roster, submitted, options.cases.view)
    pairer, pairings = Pairer(roster, options), {}
    for run, source in sources.items():
        if run in submissions:
            pairings[run] = pairer.pair(run, submissions[run])
        else:
            pairings[run] = pair_table(run, source, roster, options.cases)
    return roster, pairings


def _task(
    scans: Sequence[ExpectedScan],
    runs: Mapping[str, Mapping[Scan, SubmittedScan]],
    roster: Roster,
    phases: tuple[str, ...],
    groups: tuple[str, ...],
) -> StudyTask:
    expected, needs_frames = {each.patient.scan: each for each in scans}, False
    for scan, submitted in (item for of_run in runs.values() for item in of_run.items()):
        patient = expected[scan].patient
        needs_frames |= bool(submitted.series_names) and len(submitted.names) < len(PHASES)
        if submitted.names and (person := submitted.names[0].patient.person) and not patient.person:
            expected[scan] = replace(expected[scan], patient=replace(patient, person=person))
    return StudyTask(expected, roster.has_labels, phases, runs, groups, needs_frames)


def _with_companions(task: StudyTask, companions: Sequence[Companion]) -> StudyTask:
    """Adds the long-axis cines that a data set keeps beside each stack. They are views without a case."""
    expected, runs = dict(task.expected), {run: dict(scans) for run, scans in task.runs.items()}
    for (scan, stack), companion in itertools.product(task.expected.items(), companions):
        patient = Patient(stack.patient.subject, companion.view)
        labels = next(iter(stack.cases.values()))
        series = _beside(labels.entry, companion) if task.has_labels and isinstance(labels, Stored) else None
        if task.has_labels and not series:
            continue
        expected[patient.scan] = ExpectedScan(
            patient, {}, Stored((FilePart(series),)) if series else None, labels=companion.labels
        )
        for scans in (scans for scans in runs.values() if scan in scans and scans[scan].entries):
            if entry := _beside(next(iter(scans[scan].entries.values())), companion):
                name = Name(entry.path, patient, None, Kind.BARE)
                scans[patient.scan] = SubmittedScan(series_names=[name], entries={entry.path: entry})
            elif series:
                scans[patient.scan] = SubmittedScan()
    return replace(task, expected=expected, runs=runs)


def _beside(stack: Entry, companion: Companion) -> Entry | None:
    file = posixpath.basename(stack.path)
    name, n_changes = re.subn(companion.pattern, companion.replacement, file, flags=re.IGNORECASE)
    return stack.beside(name) if n_changes else None


def _on_unscored_files(run: str, pairing: Pairing, labels: Labels) -> Iterator[Note]:
    named = {
        name.structure for submitted in pairing.scans.values() for name in submitted.names if name.structure
    }
    if others := sorted(name for name in named if not is_scored(name, labels)):
        template = "These files of {run} match no structure, and are not scored: {names:few 10}."
        yield Note(template, run=run, names=others)
