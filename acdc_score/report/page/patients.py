"""The table of all patients, and what the page's viewer holds of each."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from acdc_score.core.keys import FAILURES, SINGLE, RunKey, Status
from acdc_score.core.patients import Patient
from acdc_score.core.text import count_of
from acdc_score.report.cells import NumberFormat, mean_of
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, number, printable, texts
from acdc_score.report.figures import slices
from acdc_score.report.page.viewer import picture_data
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS
from acdc_score.report.tables.scores import post_processing
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_PICTURED_RUNS, MOST_VIEWER_MB
from acdc_score.results.rows import PatientRow

_MOST_ROWS, _MOST_GROUPINGS = 2000, 4
_FURTHER_IN_VIEWER = ("hd_mm", "hd95_mm", "assd_mm", "volume_ml", "reference_volume_ml")

_Record = Mapping[str, Any]  # a row of cases.csv


class PatientRegister:
    """The rows of the leading runs, by patient and then by run."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        n_patients = max(len(outcome.manifest["reference"]), 1)
        self.runs = outcome.ranked_runs[
            : min(max(_MOST_ROWS // n_patients, MOST_PICTURED_RUNS), MOST_BRIEF_ROWS)
        ]
        counted = {run: outcome.cohort_of(run).structures for run in self.runs}
        self._structures = list(dict.fromkeys(name for names in counted.values() for name in names))
        self._records: dict[Patient, dict[RunKey, list[_Record]]] = {}
        for record in outcome.tables["cases"].records():
            if record["structure"] in counted.get(record["run"], ()):
                by_run = self._records.setdefault(record["patient"], {run: [] for run in self.runs})
                by_run[record["run"]].append(record)
        self.numbers = {str(patient): at for at, patient in enumerate(self._records)}

    def table(self) -> Exhibit:
        """The worst Dice first."""
        outcome, levels = self._outcome, {run: self._outcome.levels_of(run) for run in self.runs}
        groupings = list(
            dict.fromkeys(name for by_name in levels.values() for name in by_name if by_name[name])
        )
        groupings = groupings[:_MOST_GROUPINGS]
        styles = {metric: NumberFormat.of(metric, outcome.display) for metric in outcome.ranked_metrics}
        has_runs = len(outcome.ranked_runs) > 1
        means_of = {"mean": self._structures} if len(self._structures) > 1 else {}
        means_of |= {name: [name] for name in self._structures}
        columns = [
            *(
                Column(title, is_name=True)
                for title in ("Patient", *(["Run"] if has_runs else []), *groupings)
            ),
            Column("Failed"),
            *(
                Column(title, styles[metric].heading)
                for metric in outcome.ranked_metrics
                for title in means_of
            ),
        ]
        fractions = {
            (row.run, row.patient): row
            for row in outcome.rows("patients", self.runs)
            if row.measure == "lv_ef"
        }
        columns += [Column(title, "LV EF (%)") for title in ("read as", "error") if fractions]
        rows = []
        for patient, run, records in sorted(
            self._scored(), key=lambda row: np.nan_to_num(_mean(row[2], "dice"), nan=1)
        ):
            row = texts(
                patient,
                *([run] if has_runs else []),
                *(levels[run].get(name, {}).get(patient.scan, "") for name in groupings),
                sum(record["status"] in FAILURES for record in records),
            )
            for metric in outcome.ranked_metrics:
                for structures in means_of.values():
                    chosen = [record for record in records if record["structure"] in structures]
                    has_failed = any(record["status"] in FAILURES for record in chosen)
                    row.append(Cell(styles[metric].number(_mean(chosen, metric)), failed=has_failed))
            ef = fractions.get((run, patient))
            figures = (ef.value, abs(ef.value - ef.reference)) if ef else (None, None)
            row += [
                Cell(number(each, 1), failed=bool(ef and ef.status != Status.OK))
                for each in figures
                if fractions
            ]
            rows.append(row)
        return Exhibit("Every patient", columns, [Section(rows)], list(self._notes()))

    def _scored(self) -> Iterator[tuple[Patient, RunKey, list[_Record]]]:
        for patient, by_run in self._records.items():
            yield from ((patient, run, records) for run, records in by_run.items() if records)

    def _notes(self) -> Iterator[str]:
        yield "Each score is a mean over the patient's cases. The EF's error is its size, in points."
        if len(self.runs) < len(self._outcome.ranked_runs):
            yield f"The first {len(self.runs)} of {len(self._outcome.ranked_runs)} runs; cases.csv has all."
        if n_left_out := self._outcome.pictures.n_patients_left_out:
            yield (
                f"The page holds at most {MOST_VIEWER_MB} MB of slices, those of the worst patients. "
                f"acdc-score show draws the other {count_of(n_left_out, 'patient')}."
            )

    def for_viewer(self) -> dict[str, Any]:
        """As the page's script reads it. All words and numbers are made here."""
        outcome = self._outcome
        measures = outcome.tables["patients"].grouped("patient")
        notes = [slices.HOW_TO_READ]
        if len(outcome.ranked_runs) > MOST_PICTURED_RUNS:
            notes.append(f"Drawn are the first {MOST_PICTURED_RUNS} runs.")
        if words := post_processing(outcome):
            notes.append(f"Post-processing: {words}.")
        patients = []
        for patient, by_run in self._records.items():
            by_phase: dict[str, list[_Record]] = {}
            for record in (record for records in by_run.values() for record in records):
                by_phase.setdefault(record["phase"], []).append(record)
            cases = [
                {
                    "phase": "" if phase == SINGLE else phase,
                    "scores": self._scores(records),
                    "picture": picture_data(outcome.pictures.cases.get(patient.scan.at(phase))),
                }
                for phase, records in by_phase.items()
            ]
            clinical = self._clinical(measures[patient,].rows) if (patient,) in measures else []
            patients.append({"name": printable(str(patient)), "cases": cases, "clinical": clinical})
        has_read_images = outcome.pictures.cases or outcome.pictures.n_patients_left_out
        no_slices = (
            f"The page holds at most {MOST_VIEWER_MB} MB of slices, of the leading runs' worst patients."
            if has_read_images
            else "These results were made without reading the files again, so the page holds no slices."
        )
        return {
            "patients": patients,
            "note": printable(" ".join(notes)),
            "noSlices": no_slices,
            "ground": slices.GROUND,
            "hasShow": True,
        }

    def _scores(self, records: Sequence[_Record]) -> list[list[str]]:
        """A table, its headings first."""
        metrics = [
            metric
            for metric in dict.fromkeys(("dice", *self._outcome.ranked_metrics, *_FURTHER_IN_VIEWER))
            if not all(math.isnan(record.get(metric, math.nan)) for record in records)
        ]
        styles = {metric: NumberFormat.of(metric, self._outcome.display) for metric in metrics}
        rows = [["Run", "Structure", *(style.heading for style in styles.values())]]
        for record in records:
            status = "" if record["status"] == Status.OK else f" ({record['status']})"
            numbers = (style.number(record[metric]) for metric, style in styles.items())
            rows.append([printable(str(record["run"])), printable(record["structure"]) + status, *numbers])
        return rows

    def _clinical(self, rows: Iterable[PatientRow]) -> list[list[str]]:
        dataset = self._outcome.dataset
        by_key = {(row.measure, row.run): row for row in rows}
        table = []
        for measure in dataset.main_measures(self._structures):
            by_run = [by_key.get((measure, run)) for run in self.runs]
            if first := next(filter(None, by_run), None):
                values = [first.reference, *(row.value if row else None for row in by_run)]
                table.append(
                    [dataset.measures[measure].title, first.unit, *(number(value, 1) for value in values)]
                )
        return (
            [["Measure", "Unit", "Reference", *(printable(str(run)) for run in self.runs)], *table]
            if table
            else []
        )


def _mean(records: Sequence[_Record], metric: str) -> float:
    return mean_of(record[metric] for record in records)
