"""From the results of studies to scored runs. Every command and the `Scorer` share it."""

import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from acdc_score.core.codes import ERROR
from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.keys import REFERENCE, Key, RunKey, Status
from acdc_score.core.measures import ATRIA, CINE, MEASURES, WALL, MeasureTable, joined_tables
from acdc_score.core.patients import Patient, Patients
from acdc_score.core.table import Row
from acdc_score.datasets.acdc import ACDC
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import UsageError
from acdc_score.measures.clinical import Features
from acdc_score.measures.scoring import ScoredCase
from acdc_score.options.parsing import Options
from acdc_score.pairing.names import is_acdc_patient
from acdc_score.pipeline.compacting import BySubject
from acdc_score.pipeline.resolving import Resolution, scans_without
from acdc_score.pipeline.sharding import with_signs, with_what_is_left_out
from acdc_score.results.rows import ANALYSIS_TABLES
from acdc_score.results.runs import Details, Origin, Reference, ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.results.shards import Shard
from acdc_score.results.sides import missing_values, side_by_side, with_biplane
from acdc_score.store.saved import Saved
from acdc_score.structs import replace
from acdc_score.summary.gates.baseline import require_gated_metrics
from acdc_score.summary.groupings import ChosenGroupings
from acdc_score.summary.summary import Summary

_MOST_RATIO = 100  # between two sides, beyond which it is a matter of units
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
    origins: Mapping[str, Origin] = MappingProxyType({}),
    shards: Mapping[str, Shard] = MappingProxyType({}),
) -> Summary:
    """All runs of a resolution, ready to be summed up."""
    groupings = groupings or ChosenGroupings({}, [], [])
    reference = _reference_of(resolution, dataset)
    options = replace(options, metrics=options.metrics.for_reference(reference.has_spacing))
    require_gated_metrics(options.metrics.computed, options.gates)
    true_measures = _measures_of(REFERENCE, resolution, dataset) if reference.cases else None
    runs, notes = [], [*resolution.notes, *groupings.notes]
    for name in (name for name in resolution.studies if name != REFERENCE):
        _doubt_units(name, resolution, true_measures or {}, dataset, options.reading.ignore)
        origin = groupings.with_surfaces(origins.get(name, Origin()))
        run = _scored_run(name, resolution, reference, true_measures, origin, shards.get(name), options)
        notes += _on_idle_columns(run, resolution)
        runs.append(replace(run, groupings=groupings.by_run.get(name, {}), method=methods.get(name)))
    findings = [*resolution.findings, *groupings.findings, *_missing_values(runs, resolution)]
    notes += _on_groups(options.metrics.measures, runs, dataset)
    return Summary(runs, reference, options, findings, notes, baseline, normal=groupings.normal)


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


def _doubt_units(
    run: str, resolution: Resolution, true: MeasureTable, dataset: Dataset, ignore: Collection[str]
) -> None:
    """Adds a finding for each patient, if a table's unit seems to be a thousandfold off the other side's."""
    ratios = {}
    for name, values in (
        _measures_of(run, resolution, dataset).items() if resolution.tables_among(run) else ()
    ):
        pairs = (
            (values[scan].number, true[name][scan].number)
            for scan in values.keys() & true.get(name, {}).keys()
        )
        if logs := [math.log10(value / truth) for value, truth in pairs if value > 0 and truth > 0]:
            ratios[name] = 10 ** float(np.median(logs))
    if not (apart := [name for name, ratio in ratios.items() if not 1 / _MOST_RATIO < ratio < _MOST_RATIO]):
        return
    if "unit-mismatch" in ignore:
        resolution.ignored.setdefault(run, set()).add("unit-mismatch")
        return
    seen = "Over the run, its {withheld:few 12} are {ratio:.3g} times the reference's"
    problem = Problem("unit-mismatch", seen, withheld=apart, ratio=ratios[apart[0]])
    studies = resolution.studies[run].values()
    resolution.findings += [
        problem.at(run, patient) for study in studies for patient in study.patients.values()
    ]


def _on_idle_columns(run: ScoredRun, resolution: Resolution) -> Iterator[Note]:
    """The measures of a table that give no row, other than by --phase."""
    for side in resolution.tables_among(run.name) if run.measures and len(resolution.phases) > 1 else ():
        read = {name: None for study in resolution.studies[side].values() for name in study.measures}
        if idle := [name for name in read if name in MEASURES and name not in run.measures]:
            template = "For {run}, these measures of {whose} give no row, as {why}: {names:few 12}."
            why = "they are blank" if run.true_measures is None else "the two sides do not both have them"
            yield Note(
                template,
                run=run.name,
                whose="its table" if side else "the reference's table",
                why=why,
                names=idle,
            )


def _scored_run(
    run: str,
    resolution: Resolution,
    reference: Reference,
    true_measures: MeasureTable | None,
    origin: Origin,
    shard: Shard | None,
    options: Options,
) -> ScoredRun:
    dataset, studies = reference.dataset, resolution.studies[run].values()
    products: dict[Key, ScoredCase] = resolution.products_of(run)
    scans = [scan for study in studies for scan in study.patients if scan in reference.patients]
    scores = {key: case.scores for key, case in products.items() if case.scores}
    is_table, is_beside_table = run in resolution.tables_among(run), bool(resolution.tables_among(run))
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
        origin=origin,
    )
    if is_analysed or true_measures is None:
        from acdc_score.summary.review import review_of_maps, review_of_table  # a plain run does without

        between = {key: by_run.get(run, {}) for key, by_run in resolution.between_runs.items()}
        signs = {key: case.signs for key, case in products.items()}
        if is_table:
            review = review_of_table(scored.measures, scans)
        else:
            of_cines = {scan: each for study in studies for scan, each in study.cine_signs.items()}
            review = review_of_maps(signs, dataset.structures, between, of_cines)
            shard = shard and with_signs(shard, reference.patients, signs, between, of_cines)
        scored = replace(scored, review=review)
    kept = with_biplane(side_by_side(scored, reference, resolution.phases))
    return replace(kept, shard=with_what_is_left_out(shard, scored, kept, reference)) if shard else kept


def _details_of(run: str, resolution: Resolution, dataset: Dataset, is_analysed: bool) -> Details:
    details: dict[str, dict[Key, Sequence[Row]]] = {table: {} for table in ANALYSIS_TABLES if is_analysed}
    true_cases = resolution.cases_of(REFERENCE)
    is_acdc = (dataset.name, dataset.labels) == (ACDC.name, ACDC.labels)
    withholding = [*resolution.withholding(run), *resolution.withholding(REFERENCE)]
    in_doubt = scans_without("wall_mean", MEASURES["wall_mean"], withholding)
    for key, case in resolution.cases_of(run).items():
        for table, rows in case.product.details.items():
            details.setdefault(table, {})[key] = rows
        # ACDC's headers say nothing true, but its arrays all lie alike.
        rows = _segment_rows(case.features, true_cases[key].features, is_acdc and is_acdc_patient(key.scan))
        if rows and key.scan not in in_doubt:
            details.setdefault("segments", {})[key] = rows
    frames = BySubject({subject: study.frames for subject, study in resolution.studies[run].items()})
    return {**details, "frames": frames}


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
        yield from missing_values(run, resolution.patients, told.get(run.name, set()))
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
