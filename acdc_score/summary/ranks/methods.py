"""methods.csv and method_pairs.csv: runs taken together as the training seeds of one method."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import ERROR, GeometricMean
from acdc_score.errors import UsageError
from acdc_score.options.steps import Ranking
from acdc_score.results.outcome import Cohort, Method
from acdc_score.results.rows import MethodPairRow, MethodRankingRow, MethodRow
from acdc_score.results.runs import ScoredRun
from acdc_score.results.scores import Scores, on_equal_terms
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.paired_tests import holm
from acdc_score.structs import replace
from acdc_score.summary.ranks.leaderboard import Figures, Rules
from acdc_score.summary.ranks.pairs import pairs_to_test
from acdc_score.summary.ranks.ranking import rank_runs, ranks_of

if TYPE_CHECKING:
    from acdc_score.stats.seeds import Difference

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


def averaged(methods: _Methods, measure: str = "") -> list[Scores]:
    """Each case's mean over a method's runs, or each patient's mean error in a ranked `measure`.

    A method loses what its worst run lost.
    """
    means = []
    for runs in _on_equal_terms(methods, measure).values():
        worst = max(runs, key=lambda run: run.n_lost_cases)
        means.append(replace(worst, values=np.mean([run.values for run in runs], axis=0)))
    return means


def _averaged_errors(methods: _Methods) -> list[list[Scores]]:
    return [averaged(methods, measure) for measure in next(iter(methods.values()))[0].errors]


def ranked_methods(
    methods: _Methods, metrics: Sequence[str], ranking: Ranking, bootstrap: Bootstrap
) -> dict[RunKey, Method]:
    """The methods in order of rank. Their averaged scores are ranked as those of runs are."""
    places = rank_runs(averaged(methods), metrics, ranking, bootstrap, _averaged_errors(methods))
    standings = dict(zip(methods, places, strict=True))
    return {
        name: Method([run.key for run in methods[name]], standings[name].rank, standings[name].rank_shares)
        for name in sorted(methods, key=lambda name: standings[name].rank)
    }


def method_ranking_rows(cohort: Cohort, methods: _Methods, rules: Rules) -> Iterator[MethodRankingRow]:
    methods = {name: methods[name] for name in cohort.methods}
    scores, errors = averaged(methods), _averaged_errors(methods)
    for rule in Ranking:
        ranks = ranks_of(scores, rules.ranked_by, rule, errors)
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
    against = RunKey(rules.statistics.against or "", cohort.view)
    rival = next((name for name, method in cohort.methods.items() if against in (name, *method.runs)), None)
    pairs = pairs_to_test(list(cohort.methods), rival)
    structures = (*cohort.structures, ALL) if cohort.structures else ()
    tested = list(itertools.product(rules.tested_metrics, structures))
    for errors in methods[pairs[0][0]][0].errors.values() if pairs else ():
        tested.append((errors.metrics[0], errors.structures[0]))
    for metric, structure in tested:
        tests = [between({name: methods[name] for name in pair}, metric, structure) for pair in pairs]
        for pair, test, p_holm in zip(pairs, tests, holm([test.p for test in tests]), strict=True):
            yield MethodPairRow(metric, structure, *pair, *test, p_holm)


def between(pair: _Methods, metric: str, structure: str = ALL) -> "Difference":
    """The test of the first method minus the second, in a metric or in a ranked measure's error."""
    from acdc_score.stats.seeds import between_methods  # it imports SciPy, which a plain run does without

    both = _on_equal_terms(pair, metric.removesuffix(ERROR) if metric.endswith(ERROR) else "")
    return between_methods(*(_person_means(runs, metric, structure) for runs in both.values()))


def _on_equal_terms(methods: _Methods, measure: str) -> dict[RunKey, list[Scores]]:
    scores = [run.errors[measure] if measure else run.counted for runs in methods.values() for run in runs]
    every = iter(on_equal_terms(scores))
    return {name: [next(every) for _ in runs] for name, runs in methods.items()}


def _person_means(runs: Sequence[Scores], metric: str, structure: str) -> Floats:
    """Each person's mean in each run, as [run, person]."""
    selections = (run.only(metrics=[metric]).select(structure) for run in runs)
    return np.array([rows.person_means[:, 0] for rows in selections if rows])
