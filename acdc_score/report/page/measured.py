"""The report of `measure`: whom to review, with each reason leading to its slice."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from acdc_score.core.grouping import group_by
from acdc_score.core.measures import MeasureValue
from acdc_score.core.patients import Patient
from acdc_score.core.text import count_of, ranges_text
from acdc_score.report.exhibits import Column, Exhibit, Section, headed, texts
from acdc_score.report.figures.further import further_galleries
from acdc_score.report.figures.slices import GROUND
from acdc_score.report.figures.styles import Link
from acdc_score.report.frames import FAILING_FRAMES, failing_frames
from acdc_score.report.page.parts import Chapters, Part, Reason, Register, ReviewEntry, ReviewList, Sentence
from acdc_score.report.page.verdict import on_failing_frames
from acdc_score.report.page.viewer import patient_data
from acdc_score.report.tables.measured import NO_GUARANTEE, cohort_tables, drift_tables
from acdc_score.report.titles import measure_column
from acdc_score.report.wording import hint, number, printable
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_LISTED, MOST_PICTURED_RUNS, MOST_VIEWER_MB
from acdc_score.results.rows import MeasuresStart, ReviewRow
from acdc_score.results.runs import ScoredRun
from acdc_score.summary.review import told


def _value(run: ScoredRun, measure: str, patient: Patient) -> str:
    return number(run.measures.get(measure, {}).get(patient.scan, MeasureValue()).number, 1)


def _register(outcome: Outcome, runs: Sequence[ScoredRun], listed: Sequence[ReviewRow]) -> Register:
    """The table of the listed patients, and what the viewer shows of each."""
    names = outcome.tables["measures"].columns[len(MeasuresStart._fields) :]
    measures = outcome.dataset.measures
    main = [name for name in names if name in outcome.dataset.main_measures()]
    columns = headed("Patient") + (headed("Run") if runs[1:] else [])
    rows, failing = [], {run.key: failing_frames(outcome, run.key) for run in runs}
    has_failing = any(failing.values())
    for row in listed:
        values = (_value(outcome.runs[row.run], name, row.patient) for name in main)
        frames = [ranges_text(sorted(failing[row.run].get(row.patient, ())))] * has_failing
        rows.append(texts(*(row.patient, row.run)[: len(columns)], number(row.risk, 2), *frames, *values))
    columns += [Column("Risk"), *[Column(FAILING_FRAMES)] * has_failing]
    columns += [measure_column(measures[name]) for name in main]
    note = hint(f"At most {MOST_LISTED} of each run; measures.csv has all.")

    by_patient, patients = group_by(listed, attrgetter("patient")), []
    for patient, reviews in by_patient.items():
        clinical = [["Measure", "Unit", *(printable(run.name) for run in runs)]]
        for name in names:
            if set(by_run := [_value(run, name, patient) for run in runs]) != {"-"}:
                clinical.append([measures[name].title, measures[name].unit, *by_run])
        reasons = [[printable(row.run.name), printable(row.reasons)] for row in reviews]
        shown: list[str | int] = [*outcome.dataset.phases, *outcome.pictures.frames.get(patient.scan, ())]
        scores = {phase: [["Run", "Reasons"], *reasons] for phase in shown}
        patients.append(patient_data(outcome, patient, scores, clinical))
    viewer_data = {
        "patients": patients,
        "scoresTitle": "Why review it",
        "note": "A slice is cropped wider where a run draws far from the heart.",
        "noSlices": f"There is no map to draw, or no room: the page holds {MOST_VIEWER_MB} MB of slices.",
        "ground": GROUND,
    }
    table = Exhibit("The patients", columns, [Section(rows)], [note])
    return Register(table.title, table, list(by_patient), viewer_data)


def _review_list(run: ScoredRun, listed: Sequence[ReviewRow]) -> ReviewList:
    entries = []
    for row in (row for row in listed if row.run == run.key):
        signs = told(run.review[row.patient.scan].signs)
        reasons = [Reason(str(sign), Link.to(row.patient, sign.phase, sign.slice)) for sign in signs]
        entries.append(ReviewEntry(str(row.patient), row.risk, reasons))
    return ReviewList(f"Review these first in {run.name}", entries, NO_GUARANTEE)


def measured_chapters(outcome: Outcome) -> Chapters:
    """The chapters on the first runs, and on their most doubtful patients."""
    runs = list(outcome.runs.values())[:MOST_PICTURED_RUNS]
    reviews = sorted(outcome.rows("review", [run.key for run in runs]), key=attrgetter("rank"))
    listed = [row for row in reviews if row.rank <= MOST_LISTED]
    viewed = [
        row for row in reviews if row.rank <= MOST_LISTED or row.patient.scan in outcome.pictures.frames
    ]
    measures: list[Part] = []
    for run in runs:
        segments, frames = (outcome.rows(table, [run.key]) for table in ("segments", "frames"))
        measures += [
            *(table._replace(is_open=True) for table in cohort_tables(outcome, run)),
            *further_galleries(run.name, segments, frames),
        ]
    chapters: dict[str, list[Part]] = {
        "Drift": list(drift_tables(outcome)),
        "Review": [_review_list(run, listed) for run in runs if run.review],
        "Measures": measures,
        "Patients": [_register(outcome, runs, viewed)] if listed else [],
    }
    return chapters


def measured_headlines(outcome: Outcome) -> Iterator[Sentence]:
    """What the page says first."""
    for run in list(outcome.runs.values())[:MOST_PICTURED_RUNS]:
        size = count_of(len(run.scans), "patient")
        yield [f"{run.name} has {size}. There is no reference, so nothing here is a score."]
        yield from on_failing_frames(outcome, run.key)
    yield from ([f"{exhibit.title}."] for exhibit in drift_tables(outcome))
