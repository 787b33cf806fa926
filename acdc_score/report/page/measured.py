"""The report of `measure`: whom to review, with each reason leading to its slice."""

import math
from collections.abc import Iterator
from typing import Any

from acdc_score.core.keys import SINGLE, patient_key
from acdc_score.core.text import count_of
from acdc_score.report.exhibits import Column, Exhibit, Section, number, printable, texts
from acdc_score.report.figures.charts import Link
from acdc_score.report.figures.further import further_galleries
from acdc_score.report.figures.slices import GROUND
from acdc_score.report.page.parts import Chapters, Part, Reason, Register, ReviewEntry, ReviewList
from acdc_score.report.page.viewer import picture_data
from acdc_score.report.tables.measured import (
    MOST_LISTED,
    NO_GUARANTEE,
    MeasuredOutcome,
    cohort_tables,
    drift_tables,
)
from acdc_score.results.pictures import MOST_PICTURED_RUNS, MOST_VIEWER_MB
from acdc_score.results.rows import ReviewRow
from acdc_score.summary.cohort import MeasuredRun
from acdc_score.summary.review import told


class ListedPatients:
    """The most doubtful patients of the first runs."""

    def __init__(self, outcome: MeasuredOutcome) -> None:
        self._outcome, self.runs = outcome, outcome.measured.runs[:MOST_PICTURED_RUNS]
        names = [run.name for run in self.runs]
        rows = (
            row
            for row in outcome.results.tables["review"].rows
            if row.run in names and row.rank <= MOST_LISTED
        )
        self.rows: list[ReviewRow] = sorted(rows, key=lambda row: row.rank)
        self.numbers = {name: at for at, name in enumerate(dict.fromkeys(row.patient for row in self.rows))}

    def table(self) -> Exhibit:
        dataset, values = self._outcome.dataset, {run.name: run.values for run in self.runs}
        shown = dataset.measures_shown_for(*dataset.structures)
        names = [
            name for name in self._outcome.measured.measures if name in shown or dataset.measures[name].group
        ]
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
                *(number(values[row.run].get(name, {}).get(patient_key(row.patient)), 1) for name in names),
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
        for name in self.numbers:
            key, table = patient_key(name), [["Measure", "Unit", *(printable(run.name) for run in self.runs)]]
            for measure in outcome.measured.measures:
                values = [run.values.get(measure, {}).get(key, math.nan) for run in self.runs]
                known = outcome.dataset.measures[measure]
                table += (
                    []
                    if all(map(math.isnan, values))
                    else [[known.title, known.unit, *(number(each, 1) for each in values)]]
                )
            reasons = [
                ["Run", "Reasons"],
                *([printable(row.run), printable(row.reasons)] for row in self.rows if row.patient == name),
            ]
            cases = [
                {
                    "phase": "" if phase == SINGLE else phase,
                    "scores": reasons,
                    "picture": picture_data(outcome.pictures.cases.get((name, phase))),
                }
                for phase in outcome.dataset.phases
            ]
            patients.append({"name": printable(name), "cases": cases, "clinical": table if table[1:] else []})
        return {
            "patients": patients,
            "scoresTitle": "Why review it",
            "note": "A slice is cropped wider where a run draws far from the heart.",
            "noSlices": f"There is no map to draw, or no room: the page holds {MOST_VIEWER_MB} MB of slices.",
            "ground": GROUND,
        }


def _review_list(run: MeasuredRun, listed: ListedPatients) -> ReviewList:
    entries = [
        ReviewEntry(
            row.patient,
            row.risk,
            [
                Reason(
                    str(reason),
                    Link(row.patient, "" if reason.phase == SINGLE else reason.phase, reason.slice),
                )
                for reason in told(run.reasons[patient_key(row.patient)])
            ],
        )
        for row in listed.rows
        if row.run == run.name
    ]
    return ReviewList(f"Review these first in {run.name}", entries, NO_GUARANTEE)


def measured_chapters(outcome: MeasuredOutcome) -> Chapters:
    listed = ListedPatients(outcome)
    measures: list[Part] = []
    for run in listed.runs:
        measures += [*cohort_tables(outcome, run), *further_galleries(run.name, run.details)]
    table = listed.table()
    chapters: dict[str, list[Part]] = {
        "Drift": list(drift_tables(outcome)),
        "Review": [_review_list(run, listed) for run in listed.runs if run.reasons],
        "Measures": measures,
        "Patients": [Register(table.title, table, listed)] if listed.rows else [],
    }
    return chapters


def measured_headlines(outcome: MeasuredOutcome) -> Iterator[str]:
    for run in outcome.measured.runs[:MOST_PICTURED_RUNS]:
        yield (
            f"{run.name} has {count_of(len(run.reasons), 'patient')}. There is no reference, so "
            "nothing here is a score."
        )
    yield from (f"{exhibit.title}." for exhibit in drift_tables(outcome))
