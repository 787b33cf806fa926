"""The table of all patients, and what the page's viewer holds of each."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import FAILURES, RunKey, Status
from acdc_score.core.patients import Patient
from acdc_score.core.text import count_of, ranges_text
from acdc_score.report.cells import NumberFormat, mean_of
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, texts, under
from acdc_score.report.figures import slices
from acdc_score.report.frames import FAILING_FRAMES, failing_frames
from acdc_score.report.page.viewer import TextTable, patient_data
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS
from acdc_score.report.tables.scores import post_processing_note
from acdc_score.report.wording import cut_note, number, printable, with_hint
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_PICTURED_RUNS, MOST_VIEWER_MB
from acdc_score.results.rows import PatientRow

_MOST_ROWS, _MOST_GROUPINGS = 2000, 4
_FURTHER_IN_VIEWER = ("hd_mm", "hd95_mm", "assd_mm", "volume_ml", "reference_volume_ml")

_NO_ROOM = f"The page holds at most {MOST_VIEWER_MB} MB of slices, of the leading runs' worst patients."
_NOT_READ = "These results were made without reading the files again, so the page holds no slices."

_Record = Mapping[str, Any]  # a row of cases.csv


class PatientRegister:
    """The table of every patient in the leading runs, and what the viewer shows of each."""

    def __init__(self, outcome: Outcome) -> None:
        self._outcome = outcome
        n_patients = max(len(outcome.manifest["reference"]), 1)
        n_runs = min(max(_MOST_ROWS // n_patients, MOST_PICTURED_RUNS), MOST_BRIEF_ROWS)
        self.runs = outcome.ranked_runs[:n_runs]
        counted = {run: outcome.cohort_of(run).structures for run in self.runs}
        self._structures = unique(name for names in counted.values() for name in names)
        self._records: dict[Patient, dict[RunKey, list[_Record]]] = {}
        for record in outcome.tables["cases"].records():
            if record["structure"] in counted.get(record["run"], ()):
                by_run = self._records.setdefault(record["patient"], {run: [] for run in self.runs})
                by_run[record["run"]].append(record)
        self.patients = list(self._records)

    def table(self) -> Exhibit:
        """A row for each patient and run, the worst Dice first."""
        outcome, levels = self._outcome, {run: self._outcome.levels_of(run) for run in self.runs}
        groupings = unique(name for by_name in levels.values() for name in by_name if by_name[name])
        groupings = groupings[:_MOST_GROUPINGS]
        styles = {metric: NumberFormat.of(metric, outcome.display) for metric in outcome.ranked_metrics}
        places = ["Patient", "Run"] if len(outcome.ranked_runs) > 1 else ["Patient"]
        means_of = {"mean": self._structures} if len(self._structures) > 1 else {}
        means_of |= {name: [name] for name in self._structures}
        measures = outcome.rows("patients", self.runs)
        fractions = {(row.run, row.patient): row for row in measures if row.measure == "lv_ef"}
        columns = [*(Column(title, is_name=True) for title in places + groupings), Column("Failed")]
        failing = {run: failing_frames(outcome, run) for run in self.runs}
        columns += [Column(FAILING_FRAMES)] if any(failing.values()) else []
        columns += [Column(title, style.heading) for style in styles.values() for title in means_of]
        columns += under("LV EF (%)", "read as", "error") if fractions else []
        rows, scored = [], sorted(self._scored(), key=lambda row: np.nan_to_num(_mean(row[2], "dice"), nan=1))
        for patient, run, records in scored:
            row = texts(patient, run)[: len(places)]
            row += texts(*(levels[run].get(name, {}).get(patient.scan, "") for name in groupings))
            row += texts(sum(record["status"] in FAILURES for record in records))
            row += texts(ranges_text(sorted(failing[run].get(patient, ())))) if any(failing.values()) else []
            for metric, structures in itertools.product(styles, means_of.values()):
                chosen = [record for record in records if record["structure"] in structures]
                has_failed = any(record["status"] in FAILURES for record in chosen)
                row.append(Cell(styles[metric].number(_mean(chosen, metric)), failed=has_failed))
            if ef := fractions.get((run, patient)):
                figures = ef.value, abs(ef.value - ef.reference)
                row += [Cell(number(figure, 1), failed=ef.status != Status.OK) for figure in figures]
            rows.append(row + texts("-") * (len(columns) - len(row)))
        return Exhibit("Every patient", columns, [Section(rows)], list(self._notes()))

    def _scored(self) -> Iterator[tuple[Patient, RunKey, list[_Record]]]:
        for patient, by_run in self._records.items():
            yield from ((patient, run, records) for run, records in by_run.items() if records)

    def _notes(self) -> Iterator[str]:
        yield "Each score is a mean over the patient's cases. The EF's error is its size, in points."
        yield from cut_note(len(self.runs), len(self._outcome.ranked_runs), "runs", "cases.csv")
        if n_left_out := self._outcome.pictures.n_patients_left_out:
            limit = f"The page holds at most {MOST_VIEWER_MB} MB of slices, those of the worst patients."
            yield with_hint(limit, f"acdc-score show draws the other {count_of(n_left_out, 'patient')}.")

    def for_viewer(self) -> dict[str, Any]:
        """The data of the page's script."""
        outcome = self._outcome
        measures = group_by(outcome.rows("patients"), attrgetter("patient"))
        notes = [slices.HOW_TO_READ]
        if len(outcome.ranked_runs) > MOST_PICTURED_RUNS:
            notes.append(f"Drawn are the first {MOST_PICTURED_RUNS} runs.")
        notes += post_processing_note(outcome)
        patients, by_frame = [], group_by(outcome.rows("frames", self.runs), attrgetter("patient", "frame"))
        for patient, by_run in self._records.items():
            by_phase = group_by(itertools.chain(*by_run.values()), lambda record: record["phase"])
            scores = {phase: self._scores(records) for phase, records in by_phase.items()}
            for frame in outcome.pictures.frames.get(patient.scan, ()):
                scores[frame] = self._scores([row._asdict() for row in by_frame.get((patient, frame), ())])
            patients.append(patient_data(outcome, patient, scores, self._clinical(measures.get(patient, ()))))
        no_slices = _NO_ROOM if outcome.pictures.cases or outcome.pictures.n_patients_left_out else _NOT_READ
        words = {"note": printable(" ".join(notes)), "noSlices": no_slices}
        return {"patients": patients, **words, "ground": slices.GROUND, "hasShow": True}

    def _scores(self, records: Sequence[_Record]) -> list[list[str]]:
        """The viewer's table of one case."""
        styles = {}
        for metric in ("dice", *self._outcome.ranked_metrics, *_FURTHER_IN_VIEWER):
            if not all(math.isnan(record.get(metric, math.nan)) for record in records):
                styles[metric] = NumberFormat.of(metric, self._outcome.display)
        rows = [["Run", "Structure", *(style.heading for style in styles.values())]]
        for record in records:
            status = "" if record.get("status", Status.OK) == Status.OK else f" ({record['status']})"
            numbers = (style.number(record[metric]) for metric, style in styles.items())
            rows.append([printable(str(record["run"])), printable(record["structure"]) + status, *numbers])
        return rows

    def _clinical(self, rows: Iterable[PatientRow]) -> TextTable:
        """The viewer's table of one patient's measures."""
        dataset = self._outcome.dataset
        by_key = {(row.measure, row.run): row for row in rows}
        table = [["Measure", "Unit", "Reference", *(printable(str(run)) for run in self.runs)]]
        for measure in dataset.main_measures(self._structures):
            by_run = [by_key.get((measure, run)) for run in self.runs]
            if first := next(filter(None, by_run), None):
                title, true = dataset.measures[measure].title, number(first.reference, 1)
                table.append([title, first.unit, true, *(number(row and row.value, 1) for row in by_run)])
        return table


def _mean(records: Sequence[_Record], metric: str) -> float:
    return mean_of(record[metric] for record in records)
