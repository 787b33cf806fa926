"""A run's cases, put together for the summaries."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acdc_score.checks.reference import SIZES
from acdc_score.checks.resolving import Resolution
from acdc_score.measuring.rows import CaseRows
from acdc_score.model.cases import Case, Patient
from acdc_score.model.codes import ERROR
from acdc_score.model.findings import Finding, Problem
from acdc_score.model.measures import Measure, Values
from acdc_score.model.outcome import ReferenceFacts, RunAnalysis, ScoredRun
from acdc_score.model.scores import Scores
from acdc_score.options.parsing import Options
from acdc_score.options.steps import CaseOptions, ReadingOptions
from acdc_score.pairing.planning import Plan
from acdc_score.summary.groupings import Groupings
from acdc_score.summary.values import (
    cases_of_table,
    missing_values,
    side_by_side,
    values_from_sizes,
    with_indexed,
)


def reference_facts(
    plan: Plan, resolution: Resolution[Any], patients: Mapping[str, Patient]
) -> ReferenceFacts:
    if plan.reference.values is None:
        return ReferenceFacts(plan.dataset, patients, resolution.reference_cases)
    cases = cases_of_table(plan.reference.values, resolution.truths, len(plan.dataset.structures))
    return ReferenceFacts(plan.dataset, patients, cases)


def scored_runs(
    plan: Plan,
    resolution: Resolution[Any],
    reference: ReferenceFacts,
    groupings: Mapping[str, Groupings],
    options: Options,
) -> tuple[list[ScoredRun], list[Finding]]:
    """Where either side is a table of volumes, a run has clinical measures and no cases."""
    runs, findings, dataset = [], list[Finding](), reference.dataset
    true: Values | None = None
    for run, pairing in plan.pairings.items():
        method = plan.sources[run].method
        if pairing.values is None and plan.reference.values is None:
            runs.append(scored_run(run, resolution, groupings[run], options, method))
            continue
        true = (
            true
            or plan.reference.values
            or values_from_sizes(
                {case: truth.evidence.get(SIZES) for case, truth in resolution.truths.items()}, dataset
            )
        )
        own = (
            values_from_sizes(resolution.products_of(run), dataset)
            if pairing.values is None
            else pairing.values
        )
        sides = (with_indexed(values, dataset, plan.reference.patients) for values in (own, true))
        pairs = side_by_side(next(sides), next(sides), plan.phases, dataset)
        told = {
            found.patient
            for found in resolution.findings
            if found.run == run and (found.severity == ERROR or found.code == "empty-structure")
        }
        findings += missing_values(run, pairs, reference.patients, told)
        if pairing.patients and not pairs and not told:
            seen = "It has no measure that the reference has too"
            findings.append(Problem("no-cases", seen, "See the notes on how each was read.").at(run))
        bare = scored_run(run, replace(resolution, cases={}), groupings[run], options)
        runs.append(replace(bare, scores=replace(bare.scores, given=pairs), analysis=None))
    return runs, findings


def scored_run(
    run: str,
    resolution: Resolution[CaseRows],
    groupings: Mapping[str, Mapping[str, str]],
    options: Options,
    method: str | None = None,
) -> ScoredRun:
    structures, metrics = options.reading.reference_labels.structures, options.metrics.computed
    rows = resolution.products_of(run)
    analysed = {case: found.analysis for case, found in rows.items() if found.analysis}
    analysis = RunAnalysis(
        slices={case: found.slices for case, found in analysed.items()},
        faults={case: found.faults for case, found in analysed.items()},
        interior=Scores.of(
            {case: found.interior for case, found in analysed.items() if found.interior}, structures, metrics
        ),
        causes={case: found.causes for case, found in analysed.items()},
    )
    scores = Scores.of({case: found.scores for case, found in rows.items()}, structures, metrics)
    return ScoredRun(
        run,
        replace(scores, given=_from_maps(rows, options.reading.dataset.measures)),
        _how_it_was_read(options.reading, options.cases),
        groupings,
        analysis if options.analysis.is_asked else None,
        method=method,
        ignored=resolution.ignored_in(run),
        repaired=sorted(resolution.repaired.get(run, ())),
    )


def _from_maps(
    rows: Mapping[Case, CaseRows], measures: Mapping[str, Measure]
) -> dict[str, dict[str, tuple[float, float]]]:
    """Each measure's formula over its phases' features, where it is defined for the reference."""
    values: dict[str, dict[str, tuple[float, float]]] = {}
    for name, patient in {
        (name, case.patient): None for case, found in rows.items() for name in found.features
    }:
        measure = measures[name]
        pairs = [
            rows[case].features[name] for phase in measure.phases if (case := Case(patient, phase)) in rows
        ]
        if len(pairs) == len(measure.phases):
            predicted, true = (float(measure.formula(*features)) for features in zip(*pairs, strict=True))
            if not math.isnan(true):
                values.setdefault(name, {})[patient] = predicted, true
    return values


def _how_it_was_read(reading: ReadingOptions, cases: CaseOptions) -> dict[str, Any]:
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
