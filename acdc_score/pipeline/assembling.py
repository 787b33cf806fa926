"""From the results of studies to scored runs. Every command and the `Scorer` share it."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from acdc_score.core.codes import ERROR
from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.keys import ALL, MYO, REFERENCE, UNREAD, Key, RunKey, Status
from acdc_score.core.measures import ATRIA, CINE, WALL, MeasureTable, joined_tables
from acdc_score.core.patients import Patient, Patients
from acdc_score.core.table import Row
from acdc_score.datasets.acdc import ACDC
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import UsageError
from acdc_score.measures.clinical import Features
from acdc_score.measures.scoring import ScoredCase
from acdc_score.options.parsing import Options
from acdc_score.pairing.names import is_acdc_patient
from acdc_score.pipeline.resolving import Resolution
from acdc_score.results.rows import ANALYSIS_TABLES
from acdc_score.results.runs import Details, Reference, ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.results.sides import side_by_side, with_biplane
from acdc_score.store.saved import Saved
from acdc_score.summary.gates.baseline import require_gated_metrics
from acdc_score.summary.groupings import ChosenGroupings
from acdc_score.summary.summary import Summary

_GROUPS_NEED = {
    WALL: "short-axis slices at ED with an LV, a myocardium and a voxel size",
    CINE: "a 4D series of stacks whose header gives the voxel size and the time step",
    ATRIA: "a 2CH or 4CH view with a pixel size and the structure LA or RA, in every frame or at ED and ES. "
    "Its axis comes from an LV, from a stack beside it or from a straight base",
}
_WITHOUT_SEGMENTS = (
    "There are no AHA segments. They need three slices, an RV, "
    "and a header that tells the anterior wall from the inferior."
)


def assemble(
    resolution: Resolution,
    dataset: Dataset,
    options: Options,
    groupings: ChosenGroupings | None = None,
    baseline: Saved | None = None,
    methods: Mapping[str, str | None] = MappingProxyType({}),
) -> Summary:
    """All runs of a resolution, ready to be summed up."""
    groupings = groupings or ChosenGroupings({}, [], [])
    reference = _reference_of(resolution, dataset)
    options = replace(options, metrics=options.metrics.for_reference(reference.has_spacing))
    require_gated_metrics(options.metrics.computed, options.gates)
    true_measures = _measures_of(REFERENCE, resolution, dataset) if reference.cases else None
    runs = []
    for name in (name for name in resolution.studies if name != REFERENCE):
        run = _scored_run(name, resolution, reference, true_measures, options)
        runs.append(replace(run, groupings=groupings.by_run.get(name, {}), method=methods.get(name)))
    findings = [*resolution.findings, *groupings.findings, *_missing_values(runs, resolution)]
    notes = [*resolution.notes, *groupings.notes, *_on_groups(options.metrics.measures, runs, dataset)]
    return Summary(runs, reference, options, findings, notes, baseline)


def _reference_of(resolution: Resolution, dataset: Dataset) -> Reference:
    products = resolution.products_of(REFERENCE)
    cases = {key: case for key, case in products.items() if case}
    for key, case in cases.items():
        if case.is_stack and key.view and not (patient := resolution.patients[key.scan]).view_spelling:
            raise UsageError(
                f"No name has a view, and {patient} is a stack of slices, so it is not the view {key.view}."
            )
    return Reference(dataset, Patients.of(resolution.patients[key.scan] for key in products), cases)


def _measures_of(run: str, resolution: Resolution, dataset: Dataset) -> MeasureTable:
    table = joined_tables(study.measures for study in resolution.studies[run].values())
    return resolution.without_withheld(run, table, dataset.measures)


def _scored_run(
    run: str,
    resolution: Resolution,
    reference: Reference,
    true_measures: MeasureTable | None,
    options: Options,
) -> ScoredRun:
    dataset, studies = reference.dataset, resolution.studies[run].values()
    products: dict[Key, ScoredCase] = resolution.products_of(run)
    scans = [scan for study in studies for scan in study.patients if scan in reference.patients]
    scores = {key: case.scores for key, case in products.items() if case.scores}
    is_table = any(study.is_table for study in studies)
    is_beside_table = is_table or any(study.is_table for study in resolution.studies[REFERENCE].values())
    is_analysed = options.analysis.is_asked and true_measures is not None and not is_beside_table
    interior = {key: case.interior for key, case in products.items() if case.interior}
    scored = ScoredRun(
        RunKey(run),
        scans,
        Scores.of(scores, dataset.structures, options.metrics.computed),
        _measures_of(run, resolution, dataset),
        true_measures,
        {} if is_beside_table else _details_of(run, resolution, dataset, is_analysed),
        Scores.of(interior, dataset.structures, options.metrics.computed) if is_analysed else None,
        reading=_how_it_was_read(options),
        ignored=resolution.ignored_in(run),
        repaired=sorted(resolution.repaired.get(run, ())),
        has_maps=not is_table,
    )
    if is_analysed or true_measures is None:
        from acdc_score.summary.review import review_of_maps, review_of_table  # a plain run does without

        between = {key: by_run.get(run, {}) for key, by_run in resolution.between_runs.items()}
        signs = {key: case.signs for key, case in products.items()}
        if is_table:
            review = review_of_table(scored.measures, scans)
        else:
            review = review_of_maps(signs, dataset.structures, between)
        scored = replace(scored, review=review)
    return with_biplane(side_by_side(scored, reference, resolution.phases))


def _details_of(run: str, resolution: Resolution, dataset: Dataset, is_analysed: bool) -> Details:
    details: dict[str, dict[Key, Sequence[Row]]] = {table: {} for table in ANALYSIS_TABLES if is_analysed}
    true_cases = resolution.cases_of(REFERENCE)
    is_acdc = (dataset.name, dataset.labels) == (ACDC.name, ACDC.labels)
    withheld = (resolution.withheld(side).items() for side in (run, REFERENCE))
    in_doubt = {scan for of_side in withheld for scan, names in of_side if names & {ALL, MYO}}
    for key, case in resolution.cases_of(run).items():
        for table, rows in case.product.details.items():
            details.setdefault(table, {})[key] = rows
        # ACDC's headers say nothing true, but its arrays all lie alike.
        rows = _segment_rows(case.features, true_cases[key].features, is_acdc and is_acdc_patient(key.scan))
        if rows and key.scan not in in_doubt:
            details.setdefault("segments", {})[key] = rows
    details["frames"] = {
        key: rows for study in resolution.studies[run].values() for key, rows in study.frames.items()
    }
    return details


def _segment_rows(features: Features | Status, true: Features | Status, lies_as_acdc: bool) -> list[Row]:
    """One for each segment that the reference has, or without its labels that the run has."""
    values_mm, true_mm = (
        side.thickness.segments_mm(lies_as_acdc) if isinstance(side, Features) and side.thickness else ()
        for side in (features, true)
    )
    pairs = enumerate(itertools.zip_longest(values_mm, true_mm, fillvalue=math.nan), 1)
    return [(number, *pair) for number, pair in pairs] if true_mm or isinstance(true, Status) else []


def _how_it_was_read(options: Options) -> dict[str, Any]:
    reading, cases = options.reading, options.cases
    of_cases = "name_pattern", "reference_pattern", "exclude", "phase", "view"
    return {
        "dataset": reading.dataset.name,
        "labels": str(reading.reference_labels),
        "submission_labels": str(reading.run_labels),
        **{name: getattr(reading, name) for name in ("spacing", "resample", "keep_largest")},
        **{name: getattr(cases, name) for name in of_cases},
    }


def _missing_values(runs: Iterable[ScoredRun], resolution: Resolution) -> Iterator[Finding]:
    """On the values that a run lacks beside the reference, where no other finding tells why."""
    told: dict[str, set[Patient | None]] = {}
    for finding in resolution.findings:
        explains = finding.code in ("empty-structure", "blank-frame") or "withheld" in finding.problem.facts
        if explains or finding.severity == ERROR:
            told.setdefault(finding.run, set()).add(finding.patient)
    for run in (run for run in runs if run.true_measures is not None):
        lacking: dict[Patient, list[str]] = {}
        for name, values in run.measures.items():
            for scan, (number, status) in values.items():
                if math.isnan(number) and status not in UNREAD:
                    lacking.setdefault(resolution.patients[scan], []).append(name)
        for patient in lacking.keys() - told.get(run.name, ()):
            yield Problem("missing-value", "It has no {measures:few 12}", measures=lacking[patient]).at(
                run.name, patient
            )
        if not (run.scans or run.name in told):
            seen = "It has no measure that the reference has too"
            yield Problem("no-cases", seen, "See the notes on how each was read.").at(run.name)


def _on_groups(groups: Sequence[str], runs: Sequence[ScoredRun], dataset: Dataset) -> Iterator[Note]:
    """Why something that --measures asks for is not there."""
    measured = {dataset.measures[name].group for run in runs for name in run.measures}
    for group in (group for group in groups if group not in measured):
        template = "--measures {group} gives no measure here. It needs {needs}."
        yield Note(template, group=group, needs=_GROUPS_NEED[group])
    if WALL in measured and not any(run.details.get("segments") for run in runs):
        yield Note(_WITHOUT_SEGMENTS)
