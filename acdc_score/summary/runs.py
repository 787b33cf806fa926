"""A run's cases, put together for the summaries."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from acdc_score.checks.resolving import Resolution
from acdc_score.measuring.rows import CaseRows
from acdc_score.model.cases import Case
from acdc_score.model.measures import Measure
from acdc_score.model.outcome import RunAnalysis, ScoredRun
from acdc_score.model.scores import Scores
from acdc_score.options.parsing import Options
from acdc_score.options.steps import CaseOptions, ReadingOptions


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
        replace(scores, from_maps=_from_maps(rows, options.reading.dataset.measures)),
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
