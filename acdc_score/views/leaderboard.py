"""The leaderboard of each cohort, and its paired tests."""

from collections.abc import Iterator, Mapping
from typing import Any

from acdc_score.core.marks import CLOSE_ENOUGH
from acdc_score.model.cases import ALL, STRUCTURES
from acdc_score.model.measures import FURTHER_METRICS, METRICS, RANKED_METRICS
from acdc_score.model.outcome import Cohort, Outcome
from acdc_score.model.table import Row
from acdc_score.model.text import count_of
from acdc_score.views.exhibits import Cell, Column, Exhibit, Section, interval, number, p_value, texts

CLOSE_RULE = f"within {CLOSE_ENOUGH['dice']} Dice or {CLOSE_ENOUGH['hd_mm']} mm"
MOST_BRIEF_ROWS = 20


def decimals_of(metric: str) -> int:
    return 1 if METRICS[metric].unit else 3


def title_of(metric: str) -> str:
    title, unit, _ = METRICS[metric]
    return f"{title} ({unit})" if unit else title


def means_of(outcome: Outcome) -> dict[Row, dict[str, Any]]:
    return outcome.results.tables["geometric"].keyed("run", "metric", "structure", "phase")


def in_cohort(outcome: Outcome, cohort: Cohort) -> str:
    return f", cohort {cohort.number}" if len(outcome.cohorts) > 1 else ""


def leaderboard(
    outcome: Outcome, cohort: Cohort, means: Mapping[Row, Mapping[str, Any]], brief: bool
) -> Exhibit:
    """A brief one leaves the intervals of several runs out, to make room for their names."""
    board = outcome.results.tables["leaderboard"].keyed("run")
    is_contest = len(cohort.runs) > 1
    has_intervals = not (brief and is_contest)
    columns = [Column("Rank"), Column("Run", is_name=True), Column("Failed")]
    for metric in RANKED_METRICS:
        columns += (
            [Column("mean", title_of(metric)), Column("95% CI", title_of(metric))]
            if has_intervals
            else [Column(title_of(metric))]
        )
    columns += [Column("Mean rank"), Column("Rank 95%")] * is_contest
    rows = []
    for run in cohort.runs:
        own = board[run,]
        row = texts(own["rank"], run, own["n_failed"])
        for metric in RANKED_METRICS:
            mean, decimals = means[run, metric, ALL, ALL], decimals_of(metric)
            row.append(
                Cell(
                    number(mean["mean"], decimals), cohort.marks.get(metric, {}).get(run), own["n_failed"] > 0
                )
            )
            row += texts(interval(mean["ci_low"], mean["ci_high"], decimals)) * has_intervals
        rows.append(
            row
            + texts(number(own["mean_rank"], 3), interval(own["rank_low"], own["rank_high"], 0)) * is_contest
        )
    notes = ["Cohorts have different patients, so their numbers are not comparable."] * (cohort.number > 1)
    size = f"{count_of(cohort.n_patients, 'patient')}, {count_of(cohort.n_cases, 'case')}"
    return Exhibit(
        f"Leaderboard{in_cohort(outcome, cohort)}: {size}",
        columns,
        [Section(rows)],
        notes,
        cohort.signature,
        CLOSE_RULE,
    )


def further_metrics(
    outcome: Outcome, cohort: Cohort, means: Mapping[Row, Mapping[str, Any]]
) -> Iterator[Exhibit]:
    metrics = [name for name in FURTHER_METRICS if name in outcome.results.tables["cases"].columns]
    columns = [
        Column("Run", is_name=True),
        *(Column(structure, metric) for metric in metrics for structure in STRUCTURES),
    ]
    rows = []
    for run in cohort.runs:
        own = [means[run, metric, structure, ALL] for metric in metrics for structure in STRUCTURES]
        rows.append(
            [Cell(run), *(Cell(number(mean["mean"], 2), failed=mean["n_failed"] > 0) for mean in own)]
        )
    if metrics:
        yield Exhibit(
            f"Further metrics{in_cohort(outcome, cohort)}: means over both phases", columns, [Section(rows)]
        )


def paired_tests(outcome: Outcome, cohort: Cohort, brief: bool) -> Iterator[Exhibit]:
    if len(cohort.runs) < 2:
        return
    tests = outcome.results.tables["pairs"].keyed("metric", "structure", "run_a", "run_b")
    members = set(cohort.runs)
    pairs = [
        (a, b) for metric, structure, a, b in tests if (metric, structure) == ("dice", ALL) and a in members
    ]
    titles = ("a - b", "p") if brief else ("a - b", "95% CI", "p")
    columns = [
        Column("Runs a vs b", is_name=True),
        *(Column(title, title_of(metric)) for metric in RANKED_METRICS for title in titles),
    ]
    rows = []
    for a, b in pairs[: MOST_BRIEF_ROWS if brief else None]:
        row = [Cell(f"{a} vs {b}")]
        for metric in RANKED_METRICS:
            test, decimals = tests[metric, ALL, a, b], decimals_of(metric)
            row += texts(number(test["difference"], decimals, "+"))
            row += texts(interval(test["ci_low"], test["ci_high"], decimals)) * (not brief)
            row += texts(p_value(test["p_holm"]))
        rows.append(row)
    notes = [
        "Wilcoxon on each patient's mean, Holm-adjusted. It compares these predictions, not training seeds."
    ]
    if len(rows) < len(pairs):
        notes.append(f"The first {len(rows)} of {len(pairs)} pairs; pairs.csv has all.")
    if cohort.least_adjusted_p:
        notes.append(
            "Too few patients to show a difference: "
            f"with {cohort.n_patients} and {count_of(len(pairs), 'pair')}, "
            f"no adjusted p can reach 0.05 (the least is {cohort.least_adjusted_p:.3g})."
        )
    yield Exhibit(f"Paired tests{in_cohort(outcome, cohort)}", columns, [Section(rows)], notes)
