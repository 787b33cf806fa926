"""From scored runs to all tables. `score` and `compare` both end here, so they give the same."""

from collections.abc import Iterable, Sequence

from acdc_score.core.analysis import analysis_tables
from acdc_score.core.bootstrap import Bootstrap
from acdc_score.core.clinical import (
    CLINICAL_COLUMNS,
    PATIENT_COLUMNS,
    agreement_rows,
    clinical_measures,
    patient_rows,
)
from acdc_score.core.gates import failed_requirements
from acdc_score.core.leaderboard import LEADERBOARD_COLUMNS, Summaries, cohorts_of, rank_cohort
from acdc_score.core.pairs import PAIR_COLUMNS
from acdc_score.core.summaries import CASE_KEY_COLUMNS, GEOMETRIC_COLUMNS, case_rows, geometric_rows
from acdc_score.findings import Finding, findings_table, in_order, passes
from acdc_score.model.options import Options
from acdc_score.model.outcome import Outcome, ReferenceFacts, Results, ScoredRun
from acdc_score.model.table import joined
from acdc_score.workflows.baseline import Baseline
from acdc_score.workflows.saved import describe_scores


def summarise(
    runs: Sequence[ScoredRun],
    reference: ReferenceFacts,
    findings: Iterable[Finding],
    options: Options,
    baseline: Baseline | None,
) -> Outcome:
    bootstrap = Bootstrap(options.resamples, options.seed)
    patients = reference.patients
    measures = {run.name: clinical_measures(run.scores, patients) for run in runs}
    tables = {
        "cases": joined(
            (*CASE_KEY_COLUMNS, *options.metrics), (case_rows(run.name, run.scores, patients) for run in runs)
        ),
        "patients": joined(
            PATIENT_COLUMNS, (patient_rows(run, own, patients) for run, own in measures.items())
        ),
        "geometric": joined(
            GEOMETRIC_COLUMNS, (geometric_rows(run.name, run.scores, bootstrap) for run in runs)
        ),
        "clinical": joined(
            CLINICAL_COLUMNS, (agreement_rows(run, own, bootstrap) for run, own in measures.items())
        ),
    }
    summaries = Summaries(
        tables["geometric"].keyed("run", "metric", "structure", "phase"),
        tables["clinical"].keyed("run", "measure"),
        measures,
    )
    ranked = [
        rank_cohort(number, members, reference, summaries, options, bootstrap)
        for number, members in enumerate(cohorts_of(runs), 1)
    ]
    tables["leaderboard"] = joined(LEADERBOARD_COLUMNS, (board for _, board, _ in ranked))
    if any(pairs for _, _, pairs in ranked):
        tables["pairs"] = joined(PAIR_COLUMNS, (pairs for _, _, pairs in ranked))
    if options.analyze:
        tables |= analysis_tables(runs, reference, bootstrap)

    gates = [finding for run in runs for finding in failed_requirements(run.name, summaries, options)]
    if baseline:
        gates += baseline.regressions(runs, reference, options, bootstrap)
    found = in_order([*findings, *gates], options.ignore)
    tables["findings"] = findings_table(found)
    results = Results(describe_scores(runs, reference, options), tables)
    return Outcome(results, passes(found, options.strict), [cohort for cohort, _, _ in ranked])
