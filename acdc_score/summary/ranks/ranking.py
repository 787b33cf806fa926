"""The rankings of runs scored on the same cases, and how far a rank moves over the bootstrap."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.core.keys import Key, RunKey
from acdc_score.core.metrics import METRICS, direction_of
from acdc_score.options.steps import Ranking
from acdc_score.results.rows import RankingRow
from acdc_score.results.runs import ScoredRun
from acdc_score.results.scores import Scores, on_equal_terms
from acdc_score.stats.bootstrap import Bootstrap, percentile_interval, totals_by
from acdc_score.stats.paired_tests import midranks, rank_bounds
from acdc_score.stats.wins import resampled_runs_beaten, runs_beaten

_Errors = Sequence[Sequence[Scores]]  # by clinical measure, then by run


class Standing(NamedTuple):
    rank: int
    mean_rank: float
    rank_low: int | None
    rank_high: int | None
    rank_shares: list[float]  # the share of resamples that give rank 1, 2, ...


class _Costs(NamedTuple):
    """The values that runs are ranked on, turned so that lower is better."""

    values: Floats  # [case, structure, metric, run]; 0 where the row does not count
    counts: Mask  # [case, structure]: false where the structure is absent in every run
    scores: Scores  # of any one run


def _costs(runs: Sequence[Scores], metrics: Sequence[str]) -> _Costs:
    runs = on_equal_terms(runs)
    counts = ~runs[0].absent
    if not (metrics and counts.any()):
        n_cases = len(counts)
        return _Costs(np.zeros((n_cases, 1, 1, len(runs))), np.ones((n_cases, 1), np.bool_), runs[0])
    by_run = [np.stack([-direction_of(name) * run.column(name) for name in metrics], -1) for run in runs]
    return _Costs(np.where(counts[..., None, None], np.stack(by_run, -1), 0), counts, runs[0])


def errors_of(runs: Sequence[ScoredRun]) -> list[list[Scores]]:
    """For each clinical measure that a cohort is ranked by, the errors of each run."""
    return [[run.errors[name] for run in runs] for name in runs[0].errors]


def ranks_of(
    runs: Sequence[Scores], metrics: Sequence[str], ranking: Ranking, errors: _Errors = ()
) -> list[int]:
    """The ranks alone."""
    return [standing.rank for standing in rank_runs(runs, metrics, ranking, Bootstrap(1, 0), errors)]


def rank_runs(
    runs: Sequence[Scores],
    metrics: Sequence[str],
    ranking: Ranking,
    bootstrap: Bootstrap,
    errors: _Errors = (),
) -> list[Standing]:
    """Each run's standing. Runs with lost cases rank last: winning the other cases must not pay for them.

    The clinical measures among `metrics` are ranked by their `errors`, and each weighs as much as a metric.
    """
    geometric = [name for name in metrics if name in METRICS]
    mean_ranks, resampled_mean_ranks = _RULES[ranking](_costs(runs, geometric), bootstrap)
    if errors:
        parts = [(len(geometric) * mean_ranks, len(geometric) * resampled_mean_ranks)]
        parts += [_RULES[ranking](_costs(each, each[0].metrics), bootstrap) for each in errors]
        # Rounding keeps equal mean ranks equal, in whatever order their parts were added.
        mean_ranks, resampled_mean_ranks = (
            np.round(np.sum(ranks, axis=0) / (len(geometric) + len(errors)), 12)
            for ranks in zip(*parts, strict=True)
        )
    n_lost_cases = np.array([run.n_lost_cases for run in runs])
    resampled_ranks = _places(resampled_mean_ranks, n_lost_cases)
    lows, highs = percentile_interval(resampled_ranks)
    if ranking == Ranking.TEST:  # its resamples use an approximate test, which may miss the rank itself
        places = _places(mean_ranks, n_lost_cases)
        lows, highs = np.minimum(lows, places), np.maximum(highs, places)
    has_interval = len(runs) == 1 or len(runs[0].person_of[0]) > 1
    return [
        Standing(
            rank=int(best_rank),
            mean_rank=float(mean_ranks[at]),
            rank_low=int(np.floor(lows[at])) if has_interval else None,
            rank_high=int(np.ceil(highs[at])) if has_interval else None,
            rank_shares=_shares(resampled_ranks[:, at], len(runs)),
        )
        for at, best_rank in enumerate(_places(mean_ranks, n_lost_cases))
    ]


def _places(mean_ranks: Floats, n_lost_cases: Indices) -> Floats:
    """Ranks along the last axis. Equal runs share the best place."""
    places = rank_bounds(mean_ranks)[0]
    return rank_bounds(places + n_lost_cases * len(n_lost_cases))[0] if n_lost_cases.any() else places


def _shares(ranks: Floats, n_runs: int) -> list[float]:
    return list(np.bincount(ranks.astype(np.intp) - 1, minlength=n_runs) / ranks.size)


def _rank_then_average(costs: _Costs, bootstrap: Bootstrap) -> tuple[Floats, Floats]:
    ranks = midranks(costs.values) * costs.counts[..., None, None]
    per_person = costs.scores.totals_by_person(ranks.sum(axis=(1, 2)))
    n_ranks = costs.scores.totals_by_person(costs.counts.sum(axis=1, keepdims=True) * float(ranks.shape[2]))
    resampled = bootstrap.totals(np.hstack([per_person, n_ranks]))
    return per_person.sum(axis=0) / n_ranks.sum(), resampled[:, :-1] / np.maximum(resampled[:, -1:], 1)


def _columns(costs: _Costs) -> Iterator[tuple[Indices, Floats]]:
    """For each phase, structure and metric: the person of each row, and the rows' costs as [row, run]."""
    values, counts, scores = costs
    phases = np.array([case.phase for case in scores.cases])
    _, n_structures, n_metrics, _ = values.shape
    for phase, structure, metric in itertools.product(scores.phases, range(n_structures), range(n_metrics)):
        if (rows := (phases == phase) & counts[:, structure]).any():
            yield scores.person_of[1][rows], values[rows, structure, metric]


def _average_then_rank(costs: _Costs, bootstrap: Bootstrap) -> tuple[Floats, Floats]:
    n_people = len(costs.scores.person_of[0])
    observed, resampled = [], np.zeros((bootstrap.resamples, costs.values.shape[-1]))
    for people, values in _columns(costs):
        # All runs have the same rows, so sums rank as means do. Sorting first keeps equal sums equal.
        column = totals_by(people, n_people, values)
        observed.append(midranks(np.sort(column, axis=0).sum(axis=0)))
        resampled += midranks(bootstrap.totals(column))
    return np.mean(observed, axis=0), resampled / len(observed)


def _median_then_rank(costs: _Costs, bootstrap: Bootstrap) -> tuple[Floats, Floats]:
    n_people = len(costs.scores.person_of[0])
    observed, resampled = [], np.zeros((bootstrap.resamples, costs.values.shape[-1]))
    for people, values in _columns(costs):
        observed.append(midranks(np.median(values, axis=0)))
        blocks = (
            np.stack([_weighted_medians(of_run, weights[:, people]) for of_run in values.T], -1)
            for weights in bootstrap.weights(n_people)
        )
        resampled += midranks(np.concatenate(list(blocks)))
    return np.mean(observed, axis=0), resampled / len(observed)


def _weighted_medians(values: Floats, weights: NDArray[np.uint8]) -> Floats:
    """One per row of `weights`, which says how often each value was drawn."""
    order = np.argsort(values)
    doubled = 2 * weights[:, order].cumsum(axis=1, dtype=np.int32)
    total = doubled[:, -1:] // 2
    lower, upper = (doubled >= total).argmax(axis=1), (doubled > total).argmax(axis=1)
    return np.where(total[:, 0] > 0, (values[order][lower] + values[order][upper]) / 2, 0)


def _test_then_rank(costs: _Costs, bootstrap: Bootstrap) -> tuple[Floats, Floats]:
    """By the number of runs beaten, per metric and structure."""
    sums = costs.scores.totals_by_person(costs.values)
    n_rows = costs.scores.totals_by_person(costs.counts.astype(np.float64))
    means = sums / np.maximum(n_rows, 1)[..., None, None]
    observed, resampled = [], np.zeros((bootstrap.resamples, sums.shape[-1]))
    for structure, metric in itertools.product(np.flatnonzero(n_rows.any(axis=0)), range(sums.shape[2])):
        column = means[:, structure, metric].T
        observed.append(midranks(-runs_beaten(column[:, n_rows[:, structure] > 0])))
        resampled += midranks(-resampled_runs_beaten(column, bootstrap))
    return np.mean(observed, axis=0), resampled / len(observed)


_RULES = {
    Ranking.MEAN_RANK: _rank_then_average,
    Ranking.MEAN: _average_then_rank,
    Ranking.MEDIAN: _median_then_rank,
    Ranking.TEST: _test_then_rank,
}


def ranking_rows(runs: Sequence[ScoredRun], metrics: Sequence[str]) -> Iterator[RankingRow]:
    """The runs of one cohort under every rule."""
    ranks = {
        rule: ranks_of([run.counted for run in runs], metrics, rule, errors_of(runs)) for rule in Ranking
    }
    for at, run in enumerate(runs):
        yield from (RankingRow(run.key, rule.value, ranks[rule][at]) for rule in Ranking)


def likely_copies(runs: Sequence[ScoredRun]) -> list[list[RunKey]]:
    """Groups of runs whose rows are identical on most cases. Failing or being exact alike is no sign."""
    first_with: dict[tuple[Key, bytes], RunKey] = {}
    group_of: dict[RunKey, list[RunKey]] = {}
    for run in runs:
        dice = run.scores.column("dice")
        telling = np.flatnonzero(((dice > 0) & (dice < 1)).any(axis=1))
        rows = ((run.scores.cases[at], run.scores.values[at].tobytes()) for at in telling)
        earlier = Counter(first_with.setdefault(row, run.key) for row in rows)
        original = next((key for key, n in earlier.items() if key != run.key and 2 * n > len(dice)), None)
        group_of[run.key] = group_of[original] if original else []
        group_of[run.key].append(run.key)
    return [group for name, group in group_of.items() if len(group) > 1 and group[0] == name]
