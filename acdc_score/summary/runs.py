"""A run's cases, put together for the summaries."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from acdc_score.checks.reference import SIZES
from acdc_score.checks.resolving import Resolution
from acdc_score.core.codes import ERROR
from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import Patient
from acdc_score.core.measures import Pairs, Values
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import UsageError
from acdc_score.measures.rows import CaseRows
from acdc_score.options.parsing import Options
from acdc_score.options.steps import CaseOptions, ReadingOptions
from acdc_score.pairing.planning import Plan
from acdc_score.results.outcome import ReferenceFacts, RunAnalysis, ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.summary.further import segment_rows, values_of_cycles
from acdc_score.summary.groupings import Groupings
from acdc_score.summary.values import (
    cases_of_table,
    merged,
    missing_values,
    planes_of,
    side_by_side,
    values_from_features,
    values_from_sizes,
    with_indexed,
    without_blank_measures,
)

if TYPE_CHECKING:
    from acdc_score.measures.cycles import Cycle
    from acdc_score.measures.rivals import Agreement


def reference_facts(
    plan: Plan, resolution: Resolution[Any], patients: Mapping[str, Patient]
) -> ReferenceFacts:
    for case, facts in resolution.reference_cases.items():
        patient = patients[case.patient]
        if facts.is_stack and patient.view and patient.subject == patient.name:
            raise UsageError(
                f"No name has a view, and {patient.name} is a stack of slices, so it is not the view "
                f"{patient.view}."
            )
    if plan.reference.values is None:
        return ReferenceFacts(plan.dataset, patients, resolution.reference_cases)
    cases = cases_of_table(plan.reference.values, resolution.truths, len(plan.dataset.structures))
    return ReferenceFacts(plan.dataset, patients, cases)


def scored_runs(
    plan: Plan,
    resolution: Resolution[Any],
    cycles: Mapping[str, Mapping[str, "Cycle"]],
    agreement: "Agreement",
    reference: ReferenceFacts,
    groupings: Mapping[str, Groupings],
    options: Options,
) -> tuple[list[ScoredRun], list[Finding]]:
    """Where either side is a table of volumes, a run has clinical measures and no cases.

    `cycles` holds those of each run's patients.
    """
    runs, findings, dataset, patients = [], list[Finding](), reference.dataset, plan.reference.patients
    true: Values | None = None
    for run, pairing in plan.pairings.items():
        own_cycles = cycles.get(run, {})
        findings += [finding for cycle in own_cycles.values() for finding in cycle.findings]
        told = {
            found.patient
            for found in (*resolution.findings, *findings)
            if found.run == run
            and (found.severity == ERROR or found.code in ("empty-structure", "blank-frame"))
        }
        if pairing.values is None and plan.reference.values is None:
            method = plan.sources[run].method
            runs.append(
                scored_run(run, resolution, reference, groupings[run], options, method, own_cycles, agreement)
            )
            findings += missing_values(run, runs[-1].scores.given, reference.patients, told)
            continue
        of_truths = {case: truth.evidence.get(SIZES) for case, truth in resolution.truths.items()}
        true = true or plan.reference.values or values_from_sizes(of_truths, dataset, patients)
        own = pairing.values
        own = values_from_sizes(resolution.products_of(run), dataset, patients) if own is None else own
        pairs = without_blank_measures(_paired(own, true, plan.phases, dataset, patients))
        findings += missing_values(run, pairs, reference.patients, told)
        if pairing.patients and not pairs and not told:
            seen = "It has no measure that the reference has too"
            findings.append(Problem("no-cases", seen, "See the notes on how each was read.").at(run))
        bare = scored_run(run, replace(resolution, cases={}), reference, groupings[run], options)
        runs.append(replace(bare, scores=replace(bare.scores, given=pairs), analysis=None))
    return runs, findings


def _paired(
    own: Values, true: Values, phases: Collection[str], dataset: Dataset, patients: Mapping[str, Patient]
) -> Pairs:
    own, true = (with_indexed(values, dataset, patients) for values in (own, true))
    return side_by_side(own, true, phases, dataset)


def scored_run(
    run: str,
    resolution: Resolution[CaseRows],
    reference: ReferenceFacts,
    groupings: Mapping[str, Mapping[str, str]],
    options: Options,
    method: str | None = None,
    cycles: Mapping[str, "Cycle"] = MappingProxyType({}),
    agreement: "Agreement | None" = None,
) -> ScoredRun:
    dataset, patients, metrics = reference.dataset, reference.patients, options.metrics.computed
    rows = resolution.products_of(run)
    analysed = {case: found.analysis for case, found in rows.items() if found.analysis}
    interior = {case: found.interior for case, found in analysed.items() if found.interior}
    analysis = RunAnalysis(
        slices={case: found.slices for case, found in analysed.items()},
        faults={case: found.faults for case, found in analysed.items()},
        interior=Scores.of(interior, dataset.structures, metrics),
        causes={case: found.causes for case, found in analysed.items()},
    )
    features = {case: found.features for case, found in rows.items()}
    true_features = {case: found.true_features for case, found in rows.items()}
    own, true = (values_from_features(side, dataset, patients) for side in (features, true_features))
    if cycles:
        true = merged(true, values_of_cycles({key: cycle.true for key, cycle in cycles.items()}, patients))
        unmeasured = {name: dict.fromkeys(by_patient, math.nan) for name, by_patient in true.items()}
        own = merged(
            unmeasured, own, values_of_cycles({key: cycle.own for key, cycle in cycles.items()}, patients)
        )
    scores = Scores.of({case: found.scores for case, found in rows.items()}, dataset.structures, metrics)
    given = _paired(own, true, scores.phases, dataset, patients) if true else {}
    review = []
    if analysed:
        from acdc_score.summary.review import reasons_of_maps, review_rows  # which a plain run does without

        signs = {case: found.signs for case, found in analysed.items()}
        review = review_rows(
            run, reasons_of_maps(run, signs, dataset.structures, patients, agreement or {}), patients
        )
    planes = planes_of(scores.patients, patients)
    return ScoredRun(
        run,
        replace(scores, given=given),
        how_it_was_read(options.reading, options.cases),
        groupings,
        analysis if options.analysis.is_asked else None,
        method=method,
        ignored=resolution.ignored_in(run),
        repaired=sorted(resolution.repaired.get(run, ())),
        details={
            "segments": list(segment_rows(run, features, true_features, dataset, patients)),
            "review": review,
            "reliability": [row for found in rows.values() for row in found.reliability],
            "frames": [row for cycle in cycles.values() for row in cycle.rows],
        },
        biplane={key for own in given.values() for key in own if len(planes.get(key, ())) > 1},
    )


def how_it_was_read(reading: ReadingOptions, cases: CaseOptions) -> dict[str, Any]:
    return {
        "dataset": reading.dataset.name,
        "labels": str(reading.reference_labels),
        "submission_labels": str(reading.run_labels),
        "spacing": reading.spacing,
        "resample": reading.resample,
        "keep_largest": reading.keep_largest,
        "name_pattern": cases.name_pattern,
        "reference_pattern": cases.reference_pattern,
        "exclude": list(cases.exclude),
        "phase": cases.phase,
        "view": cases.view,
    }
