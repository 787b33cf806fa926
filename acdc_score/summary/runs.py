"""A run's cases, put together for the summaries."""

from collections.abc import Mapping
from typing import Any

from acdc_score.checks.resolving import Resolution
from acdc_score.measuring.rows import CaseRows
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
    return ScoredRun(
        run,
        Scores.of({case: found.scores for case, found in rows.items()}, structures, metrics),
        _how_it_was_read(options.reading, options.cases),
        groupings,
        analysis if options.analysis.is_asked else None,
        method=method,
        ignored=resolution.ignored_in(run),
        repaired=sorted(resolution.repaired.get(run, ())),
    )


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
