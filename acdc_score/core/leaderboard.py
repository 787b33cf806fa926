"""leaderboard.csv: runs in cohorts, ranked, marked and tested within each."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from acdc_score.core.bootstrap import Bootstrap
from acdc_score.core.clinical import Measured
from acdc_score.core.marks import clinical_marks, geometric_marks
from acdc_score.core.paired_tests import ALPHA, least_wilcoxon_p
from acdc_score.core.pairs import pair_rows, pairs_to_test
from acdc_score.core.ranking import rank_runs
from acdc_score.core.signature import signature_of
from acdc_score.model.cases import ALL, PHASES, STRUCTURES, TEST_SET, Case, case_order
from acdc_score.model.measures import CHALLENGE_MEASURES, CHALLENGE_STATISTICS, RANKED_METRICS, mean_column
from acdc_score.model.options import GeometricMean, Options
from acdc_score.model.outcome import Cohort, Mark, ReferenceFacts, ScoredRun
from acdc_score.model.table import Row

_MEANS = {name: GeometricMean(name) for name in RANKED_METRICS} | {
    mean_column(metric, structure, phase): GeometricMean(metric, structure, phase)
    for structure in STRUCTURES
    for metric in RANKED_METRICS
    for phase in PHASES
}
_MEASURES = [measure for measures in CHALLENGE_MEASURES.values() for measure in measures]

LEADERBOARD_COLUMNS = (
    *("rank", "run", "cohort", "signature", "n_cases", "n_failed", *RANKED_METRICS),
    *("mean_rank", "rank_low", "rank_high"),
    *(column for column, mean in _MEANS.items() if mean.structure != ALL),
    *(f"{measure}_{statistic}" for measure in _MEASURES for statistic in CHALLENGE_STATISTICS),
)


class Summaries(NamedTuple):
    """What has been worked out per run."""

    geometric: Mapping[Row, Mapping[str, Any]]  # by run, metric, structure, phase
    clinical: Mapping[Row, Mapping[str, Any]]  # by run, measure
    measures: Mapping[str, Mapping[str, Measured]]  # by run, then measure


def cohorts_of(runs: Sequence[ScoredRun]) -> list[list[ScoredRun]]:
    """Largest first. A run without any case is in none."""
    by_cases: dict[tuple[Case, ...], list[ScoredRun]] = {}
    for run in runs:
        if run.scores.cases:
            by_cases.setdefault(run.scores.cases, []).append(run)

    def size_order(cases: tuple[Case, ...]) -> tuple[Any, ...]:
        patients = {case.patient for case in cases}
        return -len(patients), -len(cases), -len(by_cases[cases]), list(map(case_order, cases))

    return [by_cases[cases] for cases in sorted(by_cases, key=size_order)]


def signature_of_run(run: ScoredRun, reference: ReferenceFacts, nsd_tolerance_mm: float) -> str:
    return signature_of({case: reference.cases[case].digest for case in run.scores.cases}, nsd_tolerance_mm)


def rank_cohort(
    number: int,
    runs: Sequence[ScoredRun],
    reference: ReferenceFacts,
    summaries: Summaries,
    options: Options,
    bootstrap: Bootstrap,
) -> tuple[Cohort, list[Row], list[Row]]:
    """The cohort, its rows of the leaderboard, and its rows of pairs.csv."""
    scores = {run.name: run.scores for run in runs}
    standings = dict(zip(scores, rank_runs(list(scores.values()), options.ranking, bootstrap), strict=True))
    ranked = sorted(scores, key=lambda run: standings[run].rank)
    cases = runs[0].scores.cases
    signature = signature_of_run(runs[0], reference, options.nsd_tolerance)
    records = {
        run: {"run": run, "cohort": number, "signature": signature, "n_cases": len(cases)}
        | {"n_failed": int(scores[run].failed.sum())}
        | standings[run]._asdict()
        | _challenge_columns(run, summaries)
        for run in ranked
    }
    pairs = pairs_to_test(ranked, options.against)
    n_patients = len({case.patient for case in cases})
    least_adjusted_p = min(1.0, least_wilcoxon_p(n_patients) * len(pairs))
    cohort = Cohort(
        number=number,
        signature=signature,
        runs=ranked,
        n_patients=n_patients,
        n_cases=len(cases),
        shows_published=set(cases) == TEST_SET if options.published is None else options.published,
        marks=_marks(records, summaries) if len(runs) > 1 else {},
        rank_shares=[standings[run].rank_shares for run in ranked],
        least_adjusted_p=least_adjusted_p if least_adjusted_p > ALPHA else None,
    )
    board = [tuple(record[column] for column in LEADERBOARD_COLUMNS) for record in records.values()]
    return cohort, board, list(pair_rows(scores, pairs, bootstrap))


def _challenge_columns(run: str, summaries: Summaries) -> dict[str, float]:
    columns = {
        column: summaries.geometric.get((run, *mean), {}).get("mean", math.nan)
        for column, mean in _MEANS.items()
    }
    for measure in _MEASURES:
        agreement = summaries.clinical.get((run, measure), {})
        columns |= {f"{measure}_{name}": agreement.get(name, math.nan) for name in CHALLENGE_STATISTICS}
    return columns


def _marks(records: Mapping[str, Mapping[str, Any]], summaries: Summaries) -> dict[str, dict[str, Mark]]:
    marks = {
        column: geometric_marks(mean.metric, {run: record[column] for run, record in records.items()})
        for column, mean in _MEANS.items()
    }
    for measure in _MEASURES:
        covered = [run for run in records if measure in summaries.measures[run]]
        marks[measure] = clinical_marks({run: summaries.measures[run][measure] for run in covered})
    return marks
