"""Every metric of every run and level, with its interval and its value in each fold."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats
from acdc_score.core.text import natural_order
from acdc_score.diagnosis.metrics import OVERALL_METRICS, WeightedMetrics, metric_keys
from acdc_score.diagnosis.model import PATIENT, UNIT, Contest
from acdc_score.stats.bootstrap import Bootstrap, percentile_interval
from acdc_score.stats.intervals import exact_interval

_MOST_RESAMPLED_VALUES = 1 << 22  # held at a time


class Estimate(NamedTuple):
    value: float
    ci_low: float
    ci_high: float


class RunEstimates(NamedTuple):
    """All that is estimated for one run."""

    by_level: dict[str, dict[tuple[str, str], Estimate]]  # then by metric and class
    by_fold: dict[tuple[str, str], Floats]  # by level and fold: the values of OVERALL_METRICS
    gaps: dict[str, Estimate]  # by metric: unit level minus patient level
    resampled_units: dict[tuple[str, str], Floats]  # by metric and class, for those that are tested


def estimate(contest: Contest, bootstrap: Bootstrap) -> dict[str, RunEstimates]:
    """The estimates of each run. Runs are resampled a few at a time, which bounds the memory."""
    per_run = len(metric_keys(contest.classes)) * len(contest.levels) * bootstrap.resamples
    runs, size = contest.runs, max(1, _MOST_RESAMPLED_VALUES // per_run)
    batches = (runs[first : first + size] for first in range(0, len(runs), size))
    return dict(item for batch in batches for item in _estimate_batch(contest, batch, bootstrap))


def _estimate_batch(
    contest: Contest, runs: Sequence[str], bootstrap: Bootstrap
) -> Iterator[tuple[str, RunEstimates]]:
    metrics_of = {
        (run, level.name): WeightedMetrics(level, contest.answers[run, level.name], len(contest.classes))
        for run in runs
        for level in contest.levels
    }
    keys, n_patients = metric_keys(contest.classes), len(contest.levels[0].starts)

    def under(blocks: Iterable[NDArray[Any]], n_weightings: int = 1) -> dict[tuple[str, str], Floats]:
        """[metric, weighting] of each run and level, from blocks of [weighting, patient] weights."""
        values, done = {key: np.empty((len(keys), n_weightings)) for key in metrics_of}, 0
        for block in blocks:
            counts = np.ascontiguousarray(block.T, np.int32)
            weights = counts.astype(np.float64)
            for key, metrics in metrics_of.items():
                values[key][:, done : done + len(block)] = metrics.under(weights, counts)
            done += len(block)
        return values

    values = under([np.ones((1, n_patients))])
    resampled = under(bootstrap.weights(n_patients), bootstrap.resamples)
    folds = sorted(set(contest.folds), key=natural_order)
    by_fold = {fold: under([(np.array(contest.folds) == fold)[None]]) for fold in folds}
    for run in runs:
        estimates = RunEstimates({}, {}, {}, {})
        for level in (level.name for level in contest.levels):
            shares = metrics_of[run, level].shares(contest.classes) if level == PATIENT else {}
            estimates.by_level[level] = {}
            for key, (value,), draws in zip(keys, values[run, level], resampled[run, level], strict=True):
                ends = exact_interval(*shares[key]) if key in shares else _interval(draws, n_patients)
                estimates.by_level[level][key] = Estimate(float(value), *ends)
            for fold, in_fold in by_fold.items():
                estimates.by_fold[level, fold] = in_fold[run, level][: len(OVERALL_METRICS), 0]
        if UNIT in estimates.by_level:
            for at, metric in enumerate(OVERALL_METRICS):
                gap, draws = (table[run, UNIT][at] - table[run, PATIENT][at] for table in (values, resampled))
                estimates.gaps[metric] = Estimate(float(gap[0]), *_interval(draws, n_patients))
            for key in contest.tested if len(contest.runs) > 1 else ():
                estimates.resampled_units[key] = resampled[run, UNIT][keys.index(key)].copy()
        yield run, estimates


def _interval(resampled: Floats, n_patients: int) -> tuple[float, float]:
    """The percentile interval over the resamples in which the metric is defined. One patient has none."""
    defined = resampled[np.isfinite(resampled)]
    if n_patients < 2 or defined.size == 0:
        return math.nan, math.nan
    low, high = percentile_interval(defined)
    return float(low), float(high)
