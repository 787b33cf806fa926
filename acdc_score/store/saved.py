"""Scored runs as a results folder holds them: what the manifest says of them, and the way back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from acdc_score.core.findings import Finding, findings_in
from acdc_score.core.keys import Case, Patient, Status, case_order, patient_key
from acdc_score.core.labels import Labels
from acdc_score.core.metrics import METRICS
from acdc_score.core.table import RowType, Table
from acdc_score.datasets.acdc import dataset_with
from acdc_score.errors import ResultsError
from acdc_score.options.parsing import Options
from acdc_score.results.outcome import ReferenceCase, ReferenceFacts, RunAnalysis, ScoredRun, describe
from acdc_score.results.rows import DETAILS, CauseRow, FaultRow, PatientRow, SliceRow
from acdc_score.results.scores import CaseScores, Scores
from acdc_score.results.views import without_view_column
from acdc_score.store.results import open_results
from acdc_score.store.upgrade import upgraded
from acdc_score.version import DEFINITIONS

KIND = "score"
_ALWAYS_SAVED = ("dice", "sensitivity", "specificity", "hd_mm", "hd95_mm", "volume_ml", "reference_volume_ml")
_Size = Annotated[float, msgspec.Meta(gt=1e-30, lt=1e30)]


class _StoredCase(msgspec.Struct):
    digest: str
    voxel_ml: _Size | None
    grid_voxels: int
    structure_voxels: list[int]
    has_spacing: bool
    is_stack: bool


class _StoredPatient(msgspec.Struct):
    group: str
    height_cm: _Size | None
    weight_kg: _Size | None
    person: str
    view: str
    cases: dict[str, _StoredCase]


class _StoredRun(msgspec.Struct):
    reading: dict[str, Any]
    groupings: dict[str, dict[str, str]]
    method: str | None
    ignored: list[str]
    repaired: list[str]
    biplane: list[str]


class _StoredSettings(msgspec.Struct):
    nsd_tolerance_mm: float


class _StoredScores(msgspec.Struct):
    settings: _StoredSettings
    runs: Annotated[dict[str, _StoredRun], msgspec.Meta(min_length=1)]
    reference: dict[str, _StoredPatient]
    structures: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    phases: tuple[str, ...]


@dataclass(frozen=True)
class Saved:
    folder: Path
    nsd_tolerance_mm: float
    reference: ReferenceFacts
    runs: list[ScoredRun]
    findings: list[Finding]
    is_whole: bool = True  # false if it is one run, picked out of several


def describe_scores(runs: Sequence[ScoredRun], reference: ReferenceFacts, options: Options) -> dict[str, Any]:
    dataset, cases = reference.dataset, {key: dict[str, Any]() for key in reference.patients}
    for case, facts in reference.cases.items():
        cases[case.patient][case.phase] = facts._asdict() | {
            "voxel_ml": facts.voxel_ml if facts.has_volumes else None
        }
    return describe(KIND, _settings(options)) | {
        "structures": dataset.structures,
        "phases": dataset.phases,
        "runs": {
            run.name: {
                "reading": run.reading,
                "groupings": run.groupings,
                "method": run.method,
                "ignored": run.ignored,
                "repaired": run.repaired,
                "biplane": sorted(run.biplane),
            }
            for run in runs
        },
        "reference": {
            patient.name: {
                "group": patient.group,
                "height_cm": patient.height_cm,
                "weight_kg": patient.weight_kg,
                "person": patient.person,
                "view": patient.view,
                "cases": cases[key],
            }
            for key, patient in reference.patients.items()
        },
    }


def _settings(options: Options) -> dict[str, Any]:
    statistics, gates = options.statistics, options.gates
    return {
        "nsd_tolerance_mm": options.metrics.nsd_tolerance,
        "also": options.metrics.further,
        "subset": options.cases.subset,
        "common": options.cases.common,
        "ranking": statistics.ranking,
        "against": statistics.against,
        "seed": statistics.seed,
        "resamples": statistics.resamples,
        "analyze": options.analysis.is_asked,
        "strict": gates.strict,
        "ignore": options.reading.ignore,
        "intervals": "bootstrap-t",
        "metrics": options.metrics.metrics,
        "threshold": [f"{name}={number!r}" for name, number in options.metrics.threshold],
        **{
            flag.removeprefix("--"): [f"{quantity}={number!r}" for quantity, number in limits]
            for flag, limits in gates.limits_by_flag.items()
        },
    }


def open_saved(folder: Path, with_analysis: bool = True) -> Saved:
    results = open_results(
        folder,
        (
            "cases",
            "patients",
            "findings",
            *DETAILS,
            *(("slices", "anatomy", "interior", "causes") if with_analysis else ()),
        ),
    )
    if results.manifest.get("kind") != KIND:
        raise ResultsError(
            f"{folder} holds {results.manifest.get('kind')} results, not scores of segmentations."
        )
    if (definitions := results.manifest.get("definitions")) != DEFINITIONS:
        raise ResultsError(
            f"{folder} was scored with version {definitions} of the metrics' definitions, "
            "and this release has "
            f"version {DEFINITIONS}. Score its runs again."
        )
    try:
        results = upgraded(results)
        return _saved(folder, msgspec.convert(results.manifest, _StoredScores), results.tables)
    except (msgspec.ValidationError, LookupError, TypeError, ValueError, AttributeError) as error:
        raise ResultsError(
            f"The manifest.json of {folder} is damaged: "
            f"it does not fit the tables ({type(error).__name__}: {error}). "
            "Restore it, or score the run again."
        ) from None


def _saved(folder: Path, stored: _StoredScores, tables: Mapping[str, Table[Any]]) -> Saved:
    reference = _reference_facts(stored)
    # Results may lack the metrics that were added after they were saved.
    metrics = tuple(name for name in METRICS if name in _ALWAYS_SAVED or name in tables["cases"].columns)
    tables = {name: without_view_column(table, reference.patients.values()) for name, table in tables.items()}
    by_run = {name: table.grouped("run") for name, table in tables.items()}
    if unlisted := {run for (run,) in by_run["cases"]} - stored.runs.keys():
        raise KeyError(min(unlisted))

    def rows_of(table: str, run: str) -> Table[Any]:
        return by_run[table].get((run,), Table(tables[table].types, []))

    runs = []
    for name, run in stored.runs.items():
        analysis = None
        if "slices" in tables:
            analysis = RunAnalysis(
                _by_case(rows_of("slices", name).typed(SliceRow)),
                _by_case(rows_of("anatomy", name).typed(FaultRow)),
                _scores(rows_of("interior", name), metrics, reference),
                _by_case(rows_of("causes", name).typed(CauseRow)) if "causes" in tables else None,
            )
        groupings = {
            by: {patient_key(key): level for key, level in levels.items()}
            for by, levels in run.groupings.items()
        }
        given: dict[str, dict[str, tuple[float, float]]] = {}
        for row in rows_of("patients", name).typed(PatientRow).rows:
            given.setdefault(row.measure, {})[patient_key(row.patient)] = row.value, row.reference
        scores = replace(_scores(rows_of("cases", name), metrics, reference), given=given)
        runs.append(
            ScoredRun(
                name,
                scores,
                run.reading,
                groupings,
                analysis,
                method=run.method,
                ignored=run.ignored,
                repaired=run.repaired,
                details={
                    table: rows_of(table, name).typed(kind).rows
                    for table, kind in DETAILS.items()
                    if table in tables
                },
                biplane=run.biplane,
            )
        )
    return Saved(folder, stored.settings.nsd_tolerance_mm, reference, runs, findings_in(tables["findings"]))


def _reference_facts(stored: _StoredScores) -> ReferenceFacts:
    patients, cases = {}, {}
    for name, patient in stored.reference.items():
        key = patient_key(name)
        patients[key] = Patient(
            name,
            {},
            patient.group,
            patient.height_cm,
            patient.weight_kg,
            person=patient.person,
            view=patient.view,
        )
        for phase in (phase for phase in stored.phases if phase in patient.cases):
            case = patient.cases[phase]
            if case.voxel_ml is None and len(case.structure_voxels) != len(stored.structures):
                raise ValueError(f"{name} lacks its voxel counts")
            cases[Case(key, phase)] = ReferenceCase(
                case.digest,
                case.voxel_ml or math.nan,
                case.grid_voxels,
                case.structure_voxels,
                case.has_spacing,
                case.is_stack,
            )
    labels = Labels(stored.structures, ((),) * len(stored.structures))
    return ReferenceFacts(dataset_with(labels, stored.phases), patients, cases)


def _by_case(table: Table[RowType]) -> dict[Case, Sequence[RowType]]:
    groups = table.grouped("patient", "phase")
    rows = {Case(patient_key(name), phase): group.rows for (name, phase), group in groups.items()}
    return {case: rows[case] for case in sorted(rows, key=case_order)}


def _scores(table: Table[Any], metrics: tuple[str, ...], reference: ReferenceFacts) -> Scores:
    by_case, structures = {}, reference.dataset.structures
    for case, rows in _by_case(table.select("patient", "phase", "structure", "status", *metrics)).items():
        if case not in reference.cases:
            raise KeyError(str(case))
        found = {structure: (Status(status), values) for _, _, structure, status, *values in rows}
        by_case[case] = CaseScores(*zip(*(found[structure] for structure in structures), strict=True))
    return Scores.of(by_case, structures, metrics)
