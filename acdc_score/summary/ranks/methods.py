"""methods.csv and method_pairs.csv: runs taken together as the training seeds of one method."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import GeometricMean
from acdc_score.errors import UsageError
from acdc_score.options.steps import Ranking
from acdc_score.results.outcome import Cohort, Method
from acdc_score.results.rows import MethodPairRow, MethodRankingRow, MethodRow
from acdc_score.results.runs import ScoredRun
from acdc_score.results.scores import Scores, on_equal_terms
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.paired_tests import holm
from acdc_score.summary.ranks.leaderboard import Figures, Rules
from acdc_score.summary.ranks.pairs import pairs_to_test
from acdc_score.summary.ranks.ranking import rank_runs, ranks_of

_Methods = Mapping[RunKey, Sequence[ScoredRun]]  # the runs of each


def methods_of(runs: Sequence[ScoredRun]) -> dict[RunKey, list[ScoredRun]]:
    """The runs of each method, if any run has one. A run without a method is then one of its own."""
    scored = [run for run in runs if run.scores.cases] if any(run.method for run in runs) else []
    methods = group_by(scored, lambda run: RunKey(run.method or run.name, run.key.view))
    for name, members in methods.items():
        if len(members) > 1 and not all(run.method for run in members):
            raise UsageError(
                f"{name} is the name of both a method and a run. Name the run otherwise, as NAME=PATH."
            )
        if len({run.scores.cases for run in members}) > 1:
            raise UsageError(
                f"The runs of {name} were scored on different cases, so they are not seeds of one method. "
                "Use --common. If they are folds, pass the folder that holds them, with --by fold."
            )
    return methods


def _averaged(methods: _Methods) -> list[Scores]:
    """Each case's mean over a method's runs. A method loses what its worst run lost."""
    averaged = []
    for runs in _on_equal_terms(methods).values():
        worst = max(runs, key=lambda run: run.n_lost_cases)
        averaged.append(replace(worst, values=np.mean([run.values for run in runs], axis=0)))
    return averaged


def ranked_methods(
    methods: _Methods, metrics: Sequence[str], ranking: Ranking, bootstrap: Bootstrap
) -> dict[RunKey, Method]:
    """The methods in order of rank. Their averaged scores are ranked as those of runs are."""
    standings = dict(zip(methods, rank_runs(_averaged(methods), metrics, ranking, bootstrap), strict=True))
    return {
        name: Method([run.key for run in methods[name]], standings[name].rank, standings[name].rank_shares)
        for name in sorted(methods, key=lambda name: standings[name].rank)
    }


def method_ranking_rows(cohort: Cohort, methods: _Methods, rules: Rules) -> Iterator[MethodRankingRow]:
    averaged = _averaged({name: methods[name] for name in cohort.methods})
    for rule in Ranking:
        ranks = ranks_of(averaged, rules.ranked_metrics, rule)
        yield from map(MethodRankingRow, cohort.methods, itertools.repeat(rule.value), ranks)


def mean_and_std(values: Sequence[float]) -> tuple[float, float]:
    """The mean and the standard deviation of the values that are defined."""
    if not (values := [value for value in values if not math.isnan(value)]):
        return math.nan, math.nan
    return float(np.mean(values)), float(np.std(values, ddof=1)) if len(values) > 1 else math.nan


def method_rows(cohort: Cohort, metrics: Sequence[str], figures: Figures) -> Iterator[MethodRow]:
    for name, structure, metric in itertools.product(cohort.methods, (*cohort.structures, ALL), metrics):
        runs = cohort.methods[name].runs
        means = [figures.mean(run, GeometricMean(metric, structure)) for run in runs]
        yield MethodRow(name, structure, metric, len(runs), *mean_and_std(means))


def method_pair_rows(cohort: Cohort, methods: _Methods, rules: Rules) -> Iterator[MethodPairRow]:
    from acdc_score.stats.seeds import between_methods  # it imports SciPy, which a plain run does without

    metrics, against = rules.tested_metrics, RunKey(rules.statistics.against or "", cohort.view)
    rival = next((name for name, method in cohort.methods.items() if against in (name, *method.runs)), None)
    pairs = pairs_to_test(list(cohort.methods), rival)
    scores = [list(_on_equal_terms({name: methods[name] for name in pair}).values()) for pair in pairs]
    structures = (*cohort.structures, ALL) if cohort.structures else ()
    for metric, structure in itertools.product(metrics, structures):
        means = ([_person_means(runs, metric, structure) for runs in both] for both in scores)
        tests = list(itertools.starmap(between_methods, means))
        for pair, test, p_holm in zip(pairs, tests, holm([test.p for test in tests]), strict=True):
            yield MethodPairRow(metric, structure, *pair, *test, p_holm)


def _on_equal_terms(methods: _Methods) -> dict[RunKey, list[Scores]]:
    every = iter(on_equal_terms([run.counted for runs in methods.values() for run in runs]))
    return {name: [next(every) for _ in runs] for name, runs in methods.items()}


def _person_means(runs: Sequence[Scores], metric: str, structure: str) -> Floats:
    """Each person's mean in each run, as [run, person]."""
    selections = (run.only(metrics=[metric]).select(structure) for run in runs)
    return np.array([rows.person_means[:, 0] for rows in selections if rows])
