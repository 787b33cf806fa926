"""From scored runs to all tables. `score` and `compare` both end here, so they give the same."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from acdc_score.model.findings import Finding, in_order, passes
from acdc_score.model.measures import TableKind
from acdc_score.model.outcome import Cohort, Display, Outcome, ReferenceFacts, Results, RunAnalysis, ScoredRun
from acdc_score.model.rows import (
    ClinicalRow,
    DetectionRow,
    GeometricRow,
    MethodPairRow,
    MethodRow,
    PairRow,
    PatientRow,
    RankingRow,
    ReclassifiedRow,
)
from acdc_score.model.table import Table
from acdc_score.model.text import first_few, folded
from acdc_score.options.parsing import Options
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.store.saved import Saved, describe_scores
from acdc_score.summary.analysis import analysis_tables
from acdc_score.summary.baseline import regressions_from
from acdc_score.summary.clinical import agreement_rows, clinical_measures, patient_rows, reclassified_rows
from acdc_score.summary.gates import failed_requirements, idle_gates
from acdc_score.summary.hints import hints_of
from acdc_score.summary.leaderboard import Rules, Summaries, cohorts_of, leaderboard_table, rank_cohort
from acdc_score.summary.means import cases_table, detection_rows, geometric_rows
from acdc_score.summary.methods import method_pair_rows, method_rows, methods_of, ranked_methods
from acdc_score.summary.people import notes_on_people, people_of
from acdc_score.summary.ranking import likely_copies, ranking_rows
from acdc_score.summary.signature import unlabelled_structures


def summarise(
    runs: Sequence[ScoredRun],
    reference: ReferenceFacts,
    findings: Iterable[Finding],
    notes: Iterable[str],
    options: Options,
    baseline: Saved | None,
    compares_rules: bool = False,
) -> Outcome:
    bootstrap = Bootstrap(options.statistics.resamples, options.statistics.seed)
    rules, gates = Rules.of(reference, options), options.gates
    patients = reference.patients
    every_row, runs = {run.name: run.scores for run in runs}, [as_counted(run, reference) for run in runs]
    means, summaries = means_tables(runs, reference, bootstrap)
    measures = summaries.measures
    tables: dict[str, Table[Any]] = {
        "cases": cases_table(every_row, runs[0].scores.metrics, patients),
        "patients": Table.of(
            PatientRow, (row for run in measures for row in patient_rows(run, measures[run], patients))
        ),
        **means,
    }
    if any(measure.thresholds for measure in reference.dataset.possible_measures.values()):
        rows = (row for run in measures for row in reclassified_rows(run, measures[run], patients))
        tables["reclassified"] = Table.of(ReclassifiedRow, rows)
    if detections := [row for run in runs for row in detection_rows(run, reference)]:
        tables["detection"] = Table.of(DetectionRow, detections)
    members, methods = cohorts_of(runs), methods_of(runs)
    ranked = [
        rank_cohort(number, group, reference, summaries, rules, bootstrap)
        for number, group in enumerate(members, 1)
    ]
    cohorts = [_with_methods(cohort, methods, rules) for cohort, _ in ranked]
    tables["leaderboard"] = leaderboard_table(cohorts, reference.dataset, rules.ranked_metrics, summaries)
    if pairs := [row for _, rows in ranked for row in rows]:
        tables["pairs"] = Table.of(PairRow, pairs)
    if methods:
        tables |= _method_tables(cohorts, methods, runs[0].scores.metrics, summaries, rules)
    if options.analysis.is_asked or compares_rules:
        by_rule = (row for group in members for row in ranking_rows(group, rules.ranked_metrics))
        tables["rankings"] = Table.of(RankingRow, by_rule)
    if options.analysis.is_asked:
        tables |= analysis_tables(runs, reference, bootstrap)

    failed = [finding for run in runs for finding in failed_requirements(run.name, summaries, gates)]
    if baseline:
        failed += regressions_from(baseline, runs, reference, rules.nsd_tolerance_mm, gates.margin, bootstrap)
    found = in_order([*findings, *failed], options.reading.ignore)
    tables["findings"] = Table.of(Finding, found)
    ok = passes(found, gates.strict)
    kept = baseline.folder.absolute() if baseline and not ok else None
    results = Results(describe_scores(runs, reference, options), tables, failed_baseline=kept)
    return Outcome(
        results,
        ok,
        cohorts,
        reference.dataset,
        rules.ranked_metrics,
        {run.name: hints_of(run, reference) for run in runs},
        _display(runs, options),
        notes=[
            *notes,
            *notes_on_people(patients),
            *idle_gates(gates),
            *map(_on_copies, likely_copies(runs) if len(runs) > 1 else ()),
        ],
        people=people_of(patients),
    )


def as_counted(run: ScoredRun, reference: ReferenceFacts) -> ScoredRun:
    """With its people and its unlabelled structures. A run in which no case could be read has no figure."""
    scores, analysis, people = run.scores, run.analysis, people_of(reference.patients)
    if run.is_withheld or not scores.is_read.any():
        scores = scores.only(patients=())
        analysis = analysis and RunAnalysis({}, {}, scores, None if analysis.causes is None else {})
    return replace(
        run,
        scores=replace(scores, people=people),
        analysis=analysis and replace(analysis, interior=replace(analysis.interior, people=people)),
        unlabelled=unlabelled_structures(scores, reference),
    )


def _on_copies(runs: Sequence[str]) -> str:
    return f"These runs are likely copies, as their rows are identical on most cases: {first_few(runs, 10)}."


def _display(runs: Sequence[ScoredRun], options: Options) -> Display:
    tables, analysis = options.tables, options.analysis
    of_metadata = (name for run in runs for name in run.groupings if analysis.metadata)
    groupings = list(dict.fromkeys(map(folded, analysis.by) if analysis.by else of_metadata))
    shows_analysis = analysis.analyze or tables.table == TableKind.CHALLENGE
    return Display(
        tables.table, tables.percent, bool(tables.published), options.metrics.also, groupings, shows_analysis
    )


def _with_methods(cohort: Cohort, methods: Mapping[str, Sequence[ScoredRun]], rules: Rules) -> Cohort:
    present = {name: runs for name, runs in methods.items() if runs[0].name in cohort.standings}
    return (
        replace(cohort, methods=ranked_methods(present, rules.ranked_metrics, rules.statistics.ranking))
        if present
        else cohort
    )


def _method_tables(
    cohorts: Sequence[Cohort],
    methods: Mapping[str, Sequence[ScoredRun]],
    metrics: Sequence[str],
    summaries: Summaries,
    rules: Rules,
) -> dict[str, Table[Any]]:
    against = rules.statistics.against
    pairs = (
        row for cohort in cohorts for row in method_pair_rows(cohort, methods, rules.tested_metrics, against)
    )
    return {
        "methods": Table.of(
            MethodRow, (row for cohort in cohorts for row in method_rows(cohort, metrics, summaries))
        ),
        "method_pairs": Table.of(MethodPairRow, pairs),
    }


def means_tables(
    runs: Sequence[ScoredRun], reference: ReferenceFacts, bootstrap: Bootstrap
) -> tuple[dict[str, Table[Any]], Summaries]:
    measures = {run.name: clinical_measures(run.counted, reference) for run in runs}
    geometric = Table.of(
        GeometricRow, (row for run in runs for row in geometric_rows(run.name, run.counted, bootstrap))
    )
    clinical = Table.of(
        ClinicalRow, (row for run in measures for row in agreement_rows(run, measures[run], bootstrap))
    )
    summaries = Summaries(
        geometric.keyed("run", "metric", "structure", "phase"), clinical.keyed("run", "measure"), measures
    )
    return {"geometric": geometric, "clinical": clinical}, summaries
