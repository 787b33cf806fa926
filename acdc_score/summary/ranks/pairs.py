"""pairs.csv: paired differences between runs, on each person's mean."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from acdc_score.arrays import Floats
from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import ERROR, LOWER, direction_of
from acdc_score.results.rows import PairRow
from acdc_score.results.scores import Scores, on_equal_terms
from acdc_score.stats.bootstrap import Bootstrap, percentile_of_sorted
from acdc_score.stats.paired_tests import holm, wilcoxon_p_of_each
from acdc_score.summary.clinical import Measured

Entrant = TypeVar("Entrant")  # whatever names a run or a method
MOST_RUNS_FOR_ALL_PAIRS = 10

_Names = tuple[str, str, RunKey, RunKey]  # of a test: its metric, its structure and its two runs


def pairs_to_test(ranked: Sequence[Entrant], against: Entrant | None) -> list[tuple[Entrant, Entrant]]:
    """All pairs of a few runs, and otherwise each run beside one: `against`, or else the best."""
    if against is None or against not in ranked:
        if len(ranked) <= MOST_RUNS_FOR_ALL_PAIRS:
            return list(itertools.combinations(ranked, 2))
        against = ranked[0]
    return [(against, run) for run in ranked if run != against]


def pair_rows(
    runs: Mapping[RunKey, Scores],
    pairs: Sequence[tuple[RunKey, RunKey]],
    metrics: Sequence[str],
    bootstrap: Bootstrap,
) -> Iterator[PairRow]:
    counted = next(iter(runs.values())).structures
    if not pairs or not counted:
        return
    tested = {run: scores.only(metrics=metrics) for run, scores in runs.items()}
    for structure in (*counted, ALL):
        differences = _differences(tested, pairs, structure)
        intervals = _intervals(differences, bootstrap)
        for column, metric in enumerate(metrics):
            of_pairs = [of_pair[:, column] for of_pair in differences]
            p_values = wilcoxon_p_of_each(of_pairs)
            tests = zip(of_pairs, intervals[..., column], p_values, holm(p_values), strict=True)
            for pair, test in zip(pairs, tests, strict=True):
                yield _row((metric, structure, *pair), *test, direction_of(metric))


def error_rows(
    rival: RunKey, runs: Mapping[RunKey, Mapping[str, Measured]], bootstrap: Bootstrap
) -> Iterator[PairRow]:
    """Each clinical measure's absolute error: the rival's against each other run's, on shared patients."""
    for name, theirs in runs[rival].items():
        others = {run: runs[run][name] for run in runs if run != rival and name in runs[run]}
        differences = {run: gaps for run in others if (gaps := _error_differences(theirs, others[run])).size}
        p_values = wilcoxon_p_of_each(list(differences.values()))
        for (run, gaps), p, p_holm in zip(differences.items(), p_values, holm(p_values), strict=True):
            ends = np.array(bootstrap.mean_interval(gaps[:, None]))[:, 0]
            yield _row((f"{name}{ERROR}", theirs.measure.structure, rival, run), gaps, ends, p, p_holm, LOWER)


def _error_differences(first: Measured, second: Measured) -> Floats:
    """For each person that both have, the first's absolute error minus the second's."""
    others = dict(zip(second.scans, second.errors, strict=True))
    shared = [at for at, key in enumerate(first.scans) if key in others]
    differences = first.errors[shared] - [others[first.scans[at]] for at in shared]
    people = np.unique(first.person[shared], return_inverse=True)[1]
    return np.asarray(np.bincount(people, differences) / np.bincount(people))


def _row(names: _Names, differences: Floats, ends: Floats, p: float, p_holm: float, better: int) -> PairRow:
    gains, n = better * differences, differences.size
    return PairRow(
        *names,
        n=n,
        difference=float(differences.mean()) if n else math.nan,
        ci_low=float(ends[0]),
        ci_high=float(ends[1]),
        p=p,
        p_holm=p_holm,
        median_difference=float(percentile_of_sorted(np.sort(differences), 50)) if n else math.nan,
        n_a_better=int((gains > 0).sum()),
        n_b_better=int((gains < 0).sum()),
    )


def _differences(
    runs: Mapping[RunKey, Scores], pairs: Sequence[tuple[RunKey, RunKey]], structure: str
) -> list[Floats]:
    """For each pair, the differences of the people's means, as [person, metric]."""

    def means(scores: Scores) -> Floats:
        rows = scores.select(structure)
        assert rows
        return rows.person_means

    if any(scores.absent.any() for scores in runs.values()):
        return [np.subtract(*map(means, on_equal_terms([runs[a], runs[b]]))) for a, b in pairs]
    of_run = {run: means(scores) for run, scores in runs.items()}
    return [of_run[a] - of_run[b] for a, b in pairs]


def _intervals(differences: Sequence[Floats], bootstrap: Bootstrap) -> Floats:
    """[pair, end, metric]. Pairs with as many people are resampled at once."""
    ends = np.full((len(differences), 2, differences[0].shape[1]), np.nan)
    for n_people in {len(of_pair) for of_pair in differences} - {0}:
        alike = [at for at, of_pair in enumerate(differences) if len(of_pair) == n_people]
        interval = bootstrap.mean_interval(np.hstack([differences[at] for at in alike]))
        ends[alike] = np.array(interval).reshape(2, len(alike), -1).transpose(1, 0, 2)
    return ends
