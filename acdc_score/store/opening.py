"""From a results folder back to scored runs."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from acdc_score.core.codes import code_of
from acdc_score.core.findings import Finding, FindingRow, Problem
from acdc_score.core.keys import UNREAD, Key, RunKey, Scan, Status, in_natural_order
from acdc_score.core.labels import Labels
from acdc_score.core.measures import MeasureTable, MeasureValue, joined_tables
from acdc_score.core.metrics import METRICS
from acdc_score.core.patients import Patient, Patients, subject_key, with_views
from acdc_score.core.table import Row, Table
from acdc_score.datasets.acdc import dataset_with
from acdc_score.errors import ResultsError
from acdc_score.measures.clinical import Features, measures_of_cases
from acdc_score.results.files import VIEW
from acdc_score.results.review import Review, Sign
from acdc_score.results.rows import DETAILS
from acdc_score.results.runs import Origin, Reference, ReferenceCase, ScoredRun
from acdc_score.results.scores import CaseScores, Scores
from acdc_score.results.sides import side_by_side
from acdc_score.store.results import open_results
from acdc_score.store.saved import Saved, StoredResults, StoredRun
from acdc_score.store.upgrade import upgraded, was_scored_in_doubt
from acdc_score.structs import replace
from acdc_score.version import DEFINITIONS, SCORE

_ALWAYS_SAVED = ("dice", "sensitivity", "specificity", "hd_mm", "hd95_mm", "volume_ml", "reference_volume_ml")


def open_saved(folder: Path, kind: str = SCORE, view: str | None = None, with_details: bool = True) -> Saved:
    """Opens a folder's runs, or raises `ResultsError`. `view` is a --view to read the names by."""
    wanted = "cases", "patients", "findings", "voxels", "review", "signs"
    results = open_results(folder, (*wanted, *DETAILS, "interior") if with_details else wanted)
    if (held := results.manifest.get("kind")) != kind:
        if kind == SCORE:
            raise ResultsError(f"{folder} holds {held} results, not scores of segmentations.")
        needed = "A baseline of measure, or a step of a trend, is an earlier result of measure."
        raise ResultsError(f"{folder} holds {held} results. {needed}")
    if (definitions := results.manifest.get("definitions")) != DEFINITIONS:
        raise ResultsError(
            f"{folder} was scored with version {definitions} of the metrics' definitions, and this release "
            f"has version {DEFINITIONS}. Score its runs again."
        )
    try:
        has_old_measures, results = results.manifest["format"] < 3, upgraded(results)
        stored = msgspec.convert(results.manifest, StoredResults)
        tables = _SavedTables(results.tables, _reference_of(stored, view))
        if unlisted := tables.runs_with_cases - stored.runs.keys():
            raise KeyError(min(unlisted))
        runs = [tables.run(name, run, has_reference=kind == SCORE) for name, run in stored.runs.items()]
        findings = tables.findings()
        if has_old_measures or any(map(was_scored_in_doubt, findings)):
            runs = [
                run
                if run.measures or not run.scores.cases
                else _with_measures_of_voxels(run, tables.reference)
                for run in runs
            ]
        return Saved(folder, stored.settings.nsd_tolerance_mm, tables.reference, runs, findings)
    except (msgspec.ValidationError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise ResultsError(
            f"The manifest.json of {folder} is damaged: it does not fit the tables "
            f"({type(error).__name__}: {error}). Restore it, or score the run again."
        ) from None


def _reference_of(stored: StoredResults, view: str | None) -> Reference:
    patients = []
    for name, saved in stored.reference.items():
        facts = {field: getattr(saved, field) for field in ("group", "height_cm", "weight_kg", "person")}
        patient = Patient(name, **facts).with_view(filter(None, [saved.view]))
        patients.append(replace(patient, view=saved.view) if view is None else patient)
    patients, cases = with_views(patients, (), view), {}
    for patient, saved in zip(patients, stored.reference.values(), strict=True):
        for phase in (phase for phase in stored.phases if phase in saved.cases):
            case = ReferenceCase(*msgspec.structs.astuple(saved.cases[phase]))
            if len(case.structure_voxels) != len(stored.structures):
                raise ValueError(f"{patient} lacks its voxel counts")
            cases[patient.scan.at(phase)] = replace(case, voxel_ml=case.voxel_ml or math.nan)
    labels = Labels(stored.structures, ((),) * len(stored.structures))
    return Reference(dataset_with(labels, stored.phases), Patients.of(patients), cases)


class _SavedTables:
    """Turns the text of saved rows back into keys and values."""

    def __init__(self, tables: Mapping[str, Table[Any]], reference: Reference) -> None:
        self.reference, self._tables = reference, tables
        self._by_run = {name: table.grouped("run") for name, table in tables.items()}
        self.runs_with_cases = {run for (run,) in self._by_run.get("cases", ())}
        # Results may lack the metrics that were added after they were saved.
        columns = tables["cases"].columns if "cases" in tables else ()
        self._metrics = tuple(name for name in METRICS if name in _ALWAYS_SAVED or name in columns)

    def _rows(self, table: str, run: str, *columns: str) -> Iterator[tuple[Scan, Row]]:
        """These columns of one run's rows, each with its scan."""
        rows = self._by_run.get(table, {}).get((run,), Table({}, []))
        places = (name for name in ("patient", VIEW) if name in rows.types)
        for (name, *views), of_scan in rows.grouped(*places).items():
            subject, by_spelling = subject_key(name), self.reference.patients.by_spelling
            scan = Scan(subject, views[0].rpartition("+")[2]) if views else by_spelling[subject]
            yield from ((scan, row) for row in of_scan.select(*columns).rows)

    def _by_key(self, table: str, run: str, frame_column: str, *columns: str) -> dict[Key, list[Row]]:
        by_key: dict[Key, list[Row]] = {}
        for scan, row in self._rows(table, run, frame_column, *columns):
            by_key.setdefault(scan.at(row[0]), []).append(row[1:])
        return {key: by_key[key] for key in sorted(by_key, key=in_natural_order)}

    def _scores(self, table: str, run: str) -> Scores:
        by_case, structures = {}, self.reference.dataset.structures
        for key, rows in self._by_key(table, run, "phase", "structure", "status", *self._metrics).items():
            if key not in self.reference.cases:
                raise KeyError(key)
            by_structure = {structure: (Status(status), values) for structure, status, *values in rows}
            by_case[key] = CaseScores(*zip(*map(by_structure.__getitem__, structures), strict=True))
        return Scores.of(by_case, structures, self._metrics)

    def run(self, name: str, stored: StoredRun, has_reference: bool) -> ScoredRun:
        scores, by_spelling = self._scores("cases", name), self.reference.patients.by_spelling
        measures, true_measures = MeasureTable(), MeasureTable()
        columns = "measure", "status", "value", "reference"
        for scan, (measure, verdict, number, true) in self._rows("patients", name, *columns):
            failure = Status.MISSING if math.isnan(number) else Status.EMPTY
            status = Status.OK if verdict == "ok" else failure
            measures.setdefault(measure, {})[scan] = MeasureValue(number, status)
            true_measures.setdefault(measure, {})[scan] = MeasureValue.of(true)
        signs: dict[Scan, list[Sign]] = {}
        for scan, row in self._rows("signs", name, "sign", "risk"):
            signs.setdefault(scan, []).append(Sign(*row))
        review = {
            scan: Review(risk, reasons, signs.get(scan, ()))
            for scan, (risk, reasons) in self._rows("review", name, "risk", "reasons")
        }
        scans = {key.scan for key in scores.cases} or set(review).union(*measures.values())
        details = {table: DETAILS[table]._fields[2:] for table in DETAILS if table in self._tables}
        groupings, patients = {}, self.reference.patients
        if stored.shard and (unknown := set(map(subject_key, stored.shard.named)) - by_spelling.keys()):
            raise KeyError(min(unknown))
        places = {
            subject_key(patients[key.scan].case_name(key.phase)): key for key in scores.cases
        } | by_spelling
        for by, saved in stored.groupings.items():
            levels = {subject_key(text): level for text, level in saved.items()}
            groupings[by] = {places[key]: level for key, level in levels.items() if key in places}
        overlap = {by_spelling[subject_key(text)] for text in stored.overlap or ()}
        return ScoredRun(
            RunKey(name),
            sorted(scans, key=in_natural_order),
            scores,
            measures,
            true_measures if has_reference else None,
            {table: self._by_key(table, name, *fields) for table, fields in details.items()},
            self._scores("interior", name) if "interior" in self._tables else None,
            review,
            stored.reading,
            groupings,
            stored.method,
            stored.ignored,
            stored.repaired,
            {by_spelling[subject_key(text)] for text in stored.biplane},
            stored.has_maps,
            origin=Origin(models=stored.models, digest=stored.digest),
            shard=stored.shard,
            overlap=None if stored.overlap is None else overlap,
        )

    def findings(self) -> list[Finding]:
        """The saved findings. Only their words were saved, so those are their facts."""
        findings, patients = [], self.reference.patients
        rows = self._tables["findings"].select(*FindingRow._fields).rows
        for run, _, code, name, phase, file, message in rows:
            usual = code_of(code).advice
            has_usual_advice = usual and message.endswith(usual)
            seen = message.removesuffix(f". {usual}") if has_usual_advice else message.partition(". ")[0]
            problem = Problem(code, "{seen}", "{advice}", seen=seen, advice=message[len(seen) + 2 :])
            scan = patients.by_spelling.get(subject_key(name))
            patient = patients[scan] if scan else Patient(name) if name else None
            findings.append(problem.at(run, patient, phase, file))
        return findings


def _with_measures_of_voxels(run: ScoredRun, reference: Reference) -> ScoredRun:
    """Takes the volumes from the voxel counts, for a run saved without figures or by older rules."""
    sides: dict[str, list[dict[Key, Features | Status]]] = {}
    for key, status in zip(run.scores.cases, map(Status, run.scores.statuses[:, 0]), strict=True):
        case, rows = reference.cases[key], run.details["voxels"][key]
        predicted, true = (
            Features({row[0]: row[at] for row in rows}, case.voxel_ml, case.is_stack, {}) for at in (1, 2)
        )
        of_run, of_reference = sides.setdefault(key.subject, [{}, {}])
        of_run[key], of_reference[key] = status if status in UNREAD else predicted, true
    taken = reference.dataset.measures_taken(())
    measures = joined_tables(measures_of_cases(of_run, taken) for of_run, _ in sides.values())
    true_measures = joined_tables(measures_of_cases(true, taken) for _, true in sides.values())
    run = replace(run, measures=measures, true_measures=true_measures)
    return side_by_side(run, reference, reference.dataset.phases)
