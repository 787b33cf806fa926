"""The report of `measure`: whom to review, with each reason leading to its slice."""

from collections.abc import Iterator
from typing import Any

from acdc_score.core.keys import SINGLE, RunKey
from acdc_score.core.measures import MeasureValue
from acdc_score.core.patients import Patient
from acdc_score.core.text import count_of
from acdc_score.report.exhibits import Column, Exhibit, Section, number, printable, texts
from acdc_score.report.figures.further import further_galleries
from acdc_score.report.figures.slices import GROUND
from acdc_score.report.figures.styles import Link
from acdc_score.report.page.parts import Chapters, Part, Reason, Register, ReviewEntry, ReviewList
from acdc_score.report.page.viewer import picture_data
from acdc_score.report.tables.measured import NO_GUARANTEE, cohort_tables, drift_tables
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_LISTED, MOST_PICTURED_RUNS, MOST_VIEWER_MB
from acdc_score.results.rows import MeasuresStart, ReviewRow
from acdc_score.results.runs import ScoredRun
from acdc_score.summary.review import told


class ListedPatients:
    """The most doubtful patients of the first runs."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome, self.runs = outcome, list(outcome.runs.values())[:MOST_PICTURED_RUNS]
        rows = (
            row for row in outcome.rows("review", [run.key for run in self.runs]) if row.rank <= MOST_LISTED
        )
        self.rows: list[ReviewRow] = sorted(rows, key=lambda row: row.rank)
        self._patients = list(dict.fromkeys(row.patient for row in self.rows))
        self.numbers = {str(patient): at for at, patient in enumerate(self._patients)}
        self._measures = outcome.tables["measures"].columns[len(MeasuresStart._fields) :]

    def _value(self, run: RunKey, measure: str, patient: Patient) -> str:
        return number(
            self._outcome.runs[run].measures.get(measure, {}).get(patient.scan, MeasureValue()).number, 1
        )

    def table(self) -> Exhibit:
        dataset = self._outcome.dataset
        names = [name for name in self._measures if name in dataset.main_measures()]
        texts_first = ("Patient", "Run")[: 1 + (len(self.runs) > 1)]
        columns = [*(Column(title, is_name=True) for title in texts_first), Column("Risk")]
        columns += [
            Column(f"{own.short_title} ({own.unit})", own.structure)
            for own in map(dataset.measures.__getitem__, names)
        ]
        rows = [
            texts(
                *(row.patient, row.run)[: len(texts_first)],
                number(row.risk, 2),
                *(self._value(row.run, name, row.patient) for name in names),
            )
            for row in self.rows
        ]
        return Exhibit(
            "The patients",
            columns,
            [Section(rows)],
            [f"At most {MOST_LISTED} of each run; measures.csv has all."],
        )

    def for_viewer(self) -> dict[str, Any]:
        outcome, patients = self._outcome, []
        for patient in self._patients:
            table = [["Measure", "Unit", *(printable(run.name) for run in self.runs)]]
            for name in self._measures:
                values, measure = (
                    [self._value(run.key, name, patient) for run in self.runs],
                    outcome.dataset.measures[name],
                )
                table += [[measure.title, measure.unit, *values]] if set(values) != {"-"} else []
            reasons = [
                ["Run", "Reasons"],
                *(
                    [printable(row.run.name), printable(row.reasons)]
                    for row in self.rows
                    if row.patient == patient
                ),
            ]
            cases = [
                {
                    "phase": "" if phase == SINGLE else phase,
                    "scores": reasons,
                    "picture": picture_data(outcome.pictures.cases.get(patient.scan.at(phase))),
                }
                for phase in outcome.dataset.phases
            ]
            patients.append(
                {"name": printable(str(patient)), "cases": cases, "clinical": table if table[1:] else []}
            )
        return {
            "patients": patients,
            "scoresTitle": "Why review it",
            "note": "A slice is cropped wider where a run draws far from the heart.",
            "noSlices": f"There is no map to draw, or no room: the page holds {MOST_VIEWER_MB} MB of slices.",
            "ground": GROUND,
        }


def _review_list(run: ScoredRun, listed: ListedPatients) -> ReviewList:
    entries = []
    for row in (row for row in listed.rows if row.run == run.key):
        signs = told(run.review[row.patient.scan].signs)
        reasons = [Reason(str(sign), Link.to(row.patient, sign.phase, sign.slice)) for sign in signs]
        entries.append(ReviewEntry(str(row.patient), row.risk, reasons))
    return ReviewList(f"Review these first in {run.name}", entries, NO_GUARANTEE)


def measured_chapters(outcome: Outcome) -> Chapters:
    listed = ListedPatients(outcome)
    measures: list[Part] = []
    for run in listed.runs:
        measures += [
            *cohort_tables(outcome, run),
            *further_galleries(
                run.name, outcome.rows("segments", [run.key]), outcome.rows("frames", [run.key])
            ),
        ]
    table = listed.table()
    chapters: dict[str, list[Part]] = {
        "Drift": list(drift_tables(outcome)),
        "Review": [_review_list(run, listed) for run in listed.runs if run.review],
        "Measures": measures,
        "Patients": [Register(table.title, table, listed)] if listed.rows else [],
    }
    return chapters


def measured_headlines(outcome: Outcome) -> Iterator[str]:
    for run in list(outcome.runs.values())[:MOST_PICTURED_RUNS]:
        yield (
            f"{run.name} has {count_of(len(run.scans), 'patient')}. There is no reference, so "
            "nothing here is a score."
        )
    yield from (f"{exhibit.title}." for exhibit in drift_tables(outcome))
