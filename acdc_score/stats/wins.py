"""How many runs each run beats, in one-sided Wilcoxon tests with Holm's adjustment over all ordered pairs."""

from functools import lru_cache

import numpy as np

from acdc_score.arrays import Floats, Mask
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.paired_tests import ALPHA, one_sided_wilcoxon_p, rank_bounds, signed_rank_z

_MOST_CELLS = 1 << 22


def runs_beaten(costs: Floats) -> Floats:
    """How many runs each run beats. `costs` is [run, patient], and lower is better."""
    return np.asarray(wins_among(p_of_winning(costs)).sum(axis=1), np.float64)


def wins_among(p_values: Floats) -> Mask:
    """[run, rival]: who beats whom after Holm's adjustment, from the one-sided p of each ordered pair."""
    return np.asarray(_rejections(p_values[None], _holm_levels(len(p_values)))[0])


def p_of_winning(costs: Floats) -> Floats:
    """[run, rival]: Wilcoxon's one-sided p that the run's costs are the lower."""
    n_runs = len(costs)
    p_values = np.ones((n_runs, n_runs))
    for one in range(n_runs - 1):
        gains = costs[one + 1 :] - costs[one]
        p_values[one, one + 1 :], p_values[one + 1 :, one] = one_sided_wilcoxon_p(gains)
    return p_values


def resampled_runs_beaten(costs: Floats, bootstrap: Bootstrap) -> Floats:
    """`runs_beaten` as [resample, run]. A resample is full of ties, so its tests are by the normal curve."""
    from statistics import NormalDist  # a plain run has no time to load it

    n_runs, n_patients = costs.shape
    levels = np.array([NormalDist().inv_cdf(level) for level in _holm_levels(n_runs)])
    n_beaten, step = [], max(1, _MOST_CELLS // max(n_runs**2, n_runs * n_patients))
    for block in bootstrap.weights(n_patients):
        for weights in np.split(block.astype(np.float64), range(step, len(block), step)):
            z = np.full((len(weights), n_runs, n_runs), np.inf)
            for one in range(n_runs - 1):
                gains = _weighted_z(costs[one + 1 :] - costs[one], weights)
                z[:, one, one + 1 :], z[:, one + 1 :, one] = -gains, gains
            n_beaten.append(_rejections(z, levels).sum(axis=2, dtype=np.float64))
    return np.concatenate(n_beaten)


def _weighted_z(differences: Floats, weights: Floats) -> Floats:
    """The signed-rank z as [resample, test], from [test, patient] and [resample, patient] weights."""
    sizes = np.abs(differences)
    order = np.argsort(sizes, axis=1)
    first, last = (np.take_along_axis(bound, order, 1).astype(np.intp) for bound in rank_bounds(sizes))
    signs, tests = np.sign(np.take_along_axis(differences, order, 1)), np.arange(len(differences))[:, None]
    drawn = weights[:, order] * (signs != 0)
    running = np.concatenate([np.zeros((*drawn.shape[:2], 1)), drawn.cumsum(axis=2)], axis=2)
    below, through = running[:, tests, first - 1], running[:, tests, last]
    positive_sum = (drawn * (signs > 0) * (below + 1 + through)).sum(axis=2) / 2
    return signed_rank_z(positive_sum, running[..., -1], (drawn * ((through - below) ** 2 - 1)).sum(axis=2))


@lru_cache(maxsize=4)
def _holm_levels(n_runs: int) -> Floats:
    return np.asarray(ALPHA / np.arange(n_runs * (n_runs - 1), 0, -1))


def _rejections(evidence: Floats, levels: Floats) -> Mask:
    """Where a run wins, from the p or z of [resample, run, rival].

    Holm's method rejects from the smallest value on, until one misses its level.
    """
    ordered = np.sort(evidence.reshape(len(evidence), -1))[:, : len(levels)]
    is_rejected = np.logical_and.accumulate(ordered < levels, axis=1)
    weakest = np.where(is_rejected, ordered, -np.inf).max(axis=1, initial=-np.inf)
    return np.asarray(evidence <= weakest[:, None, None])
