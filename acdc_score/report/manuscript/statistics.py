"""The paragraph's second half: what the ± is over, the tests and the ranking."""

import math
from collections.abc import Iterator

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import NO_LEVEL
from acdc_score.core.metrics import METRICS
from acdc_score.core.text import listed
from acdc_score.options.steps import Ranking, TableKind
from acdc_score.report.manuscript.sources import Statement
from acdc_score.report.tables.leaderboard import ranked_on
from acdc_score.report.tables.paper import FOLD, is_of_heart, rival_in_paper, spread_over
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.stats.paired_tests import ALPHA

_OF_METRICS = "cases and structures", "structure and phase", "structures"
_OF_MEASURES = "patients", "measure's errors", "measures"
_PLACED_BY = {
    Ranking.MEAN_RANK: "their mean rank over all {0}",
    Ranking.MEAN: "their mean rank over the means of each {1}",
    Ranking.MEDIAN: "their mean rank over the medians of each {1}",
    Ranking.TEST: "their mean rank over the {2}, by how many others each beat in one-sided Wilcoxon "
    "signed-rank tests with Holm's adjustment",
}


def on_statistics(outcome: Outcome, cohort: Cohort, has_report: bool) -> Iterator[Statement]:
    """What was done with a cohort's scores. The page shows intervals, which the paper's table does not."""
    yield from map(Statement, _on_spread(outcome, cohort, has_report))
    if len(cohort.entrants) > 1 and cohort.structures:
        yield from _on_tests(outcome, cohort)
        yield from _on_ranks(outcome, cohort)
    yield from _on_groups(outcome, cohort)


def _on_spread(outcome: Outcome, cohort: Cohort, has_report: bool) -> Iterator[str]:
    values = "Values are the mean ± standard deviation"
    if cohort.methods:
        sizes = group_by(cohort.entrants, lambda name: len(cohort.entrants[name]))
        counts = (f"{n} for {listed(name.name for name in names)}" for n, names in sizes.items())
        each = listed(counts) if len(sizes) > 1 else f"{next(iter(sizes))} per method"
        yield f"{values} over training runs with different seeds ({each})."
    elif outcome.display.layout == TableKind.PAPER and spread_over(outcome, cohort) == "folds":
        rows = (
            row for row in outcome.rows("breakdown", cohort.runs) if row.by == FOLD and row.level != NO_LEVEL
        )
        by_run = group_by(unique((row.run, row.level) for row in rows), lambda fold: fold[0])
        n_folds = " or ".join(map(str, sorted(set(map(len, by_run.values())))))
        yield f"{values} over the means of {n_folds} cross-validation folds."
    elif outcome.display.layout == TableKind.PAPER:
        yield f"{values}: the mean is over all cases, and the standard deviation over patients."
    if has_report:
        draws = (
            f"{outcome.settings['resamples']:,} resamples of the patients, random seed "
            f"{outcome.settings['seed']}"
        )
        yield f"The 95% confidence intervals of a run's means came from the studentised bootstrap ({draws})."
    if cohort.n_people < cohort.n_patients:
        yield "Scans of one person counted as one patient in standard deviations, intervals and tests."


def _on_tests(outcome: Outcome, cohort: Cohort) -> Iterator[Statement]:
    rows = outcome.rows("method_pairs" if cohort.methods else "pairs")
    n_pairs = len({row[2:4] for row in rows if row.metric in METRICS and row[2] in cohort.entrants})
    kind, rival = "Methods" if cohort.methods else "Runs", rival_in_paper(outcome, cohort)
    compared = f"{kind} were compared" + (f" with {rival.name}" if rival else "")
    if cohort.methods:
        test = "a two-sided t-test that counts both patients and seeds as random"
        yield Statement(
            f"{compared} by {test}, with Satterthwaite's degrees of freedom.", ("satterthwaite1946",)
        )
        if single := [name.name for name, runs in cohort.entrants.items() if not runs[1:]]:
            yield Statement(f"With one run only, {listed(single)} added no variance between seeds.")
    else:
        test = "the two-sided Wilcoxon signed-rank test on each patient's mean"
        yield Statement(f"{compared} by {test}.", ("wilcoxon1945",))
    adjusted = f"Holm's method over the {n_pairs} comparisons within each metric and structure"
    if n_pairs == 1:
        adjusted = (
            "Holm's method within each metric and structure, which leaves a single comparison unchanged"
        )
    yield Statement(
        f"Differences were significant at p < {ALPHA}, after adjustment by {adjusted}.", ("holm1979",)
    )


def _on_ranks(outcome: Outcome, cohort: Cohort) -> Iterator[Statement]:
    rule, kind = Ranking(outcome.settings["ranking"]), "Methods" if cohort.methods else "Runs"
    averaged = ", after averaging each case over a method's runs" if cohort.methods else ""
    cited = ("wiesenfarth2021",) if rule in (Ranking.MEDIAN, Ranking.TEST) else ()
    has_metrics = any(name in METRICS for name in outcome.ranked_by)
    placed_by = _PLACED_BY[rule].format(*(_OF_METRICS if has_metrics else _OF_MEASURES))
    yield Statement(f"{kind} were ranked on {ranked_on(outcome)} by {placed_by}{averaged}.", cited)
    if errors := outcome.runs[cohort.runs[0]].errors:
        if has_metrics:
            yield Statement(
                "A clinical measure was ranked over the patients, and weighed as much as a metric."
            )
        if any(outcome.agreement[run, name].n_failed for run in cohort.runs for name in errors):
            worst = "the reference's value or the largest error of any run, whichever was larger"
            yield Statement(f"In ranks and tests, the error of a value that a run lacked was {worst}.")
    if any(cohort.n_lost_cases.values()):
        yield Statement(f"{kind} with more missing, unusable or blank cases ranked after those with fewer.")


def _on_groups(outcome: Outcome, cohort: Cohort) -> Iterator[Statement]:
    tests = [row for row in outcome.rows("group_tests", cohort.entrants) if not math.isnan(row.p)]
    is_in_spread = spread_over(outcome, cohort) == "folds"  # so the folds get no table
    if names := unique(
        row.by for row in tests if row.test == "kruskal-wallis" and not (row.by == FOLD and is_in_spread)
    ):
        test = "the Kruskal-Wallis test on each patient's mean, without adjustment"
        yield Statement(f"Differences by {listed(names)} were tested by {test}.", ("kruskal1952",))
    if any(is_of_heart(outcome, row.by) for row in outcome.rows("breakdown", cohort.runs)):
        yield Statement(
            "The base, middle and apex were thirds of the reference's labelled slices, and a patient's Dice "
            "in a region was the mean 2D Dice of its slices there."
        )
    if any(row.test == "friedman" for row in tests):
        test = "Friedman's test in the patients who had them all, without adjustment"
        yield Statement(f"The regions were compared by {test}.", ("friedman1937",))
