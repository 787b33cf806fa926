"""Paired tests, and Holm's adjustment. They equal SciPy's, whose import alone outlasts a run."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from acdc_score.arrays import Floats

ALPHA = 0.05


def midranks(values: Floats) -> Floats:
    """Ranks from 1 along the last axis; ties share their average."""
    first, last = rank_bounds(values)
    return (first + last) / 2


def rank_bounds(values: Floats) -> tuple[Floats, Floats]:
    """The best and the worst rank that each value shares with its ties, along the last axis."""
    order = np.argsort(values, axis=-1)
    ordered = np.take_along_axis(values, order, axis=-1)
    size = values.shape[-1]
    places = np.arange(1.0, size + 1)
    opens = np.ones(values.shape, np.bool_)
    opens[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    closes = np.roll(opens, -1, axis=-1)
    first, last = np.empty(values.shape), np.empty(values.shape)
    np.put_along_axis(first, order, np.maximum.accumulate(np.where(opens, places, 0), axis=-1), axis=-1)
    from_the_end = np.minimum.accumulate(np.where(closes, places, size)[..., ::-1], axis=-1)
    np.put_along_axis(last, order, from_the_end[..., ::-1], axis=-1)
    return first, last


def wilcoxon_p(differences: Floats) -> float:
    """The two-sided p of `scipy.stats.wilcoxon` with its defaults, and 1 when nothing differs."""
    return min(1.0, 2 * float(np.min(one_sided_wilcoxon_p(differences[None]))))


def wilcoxon_p_of_each(samples: Sequence[Floats]) -> list[float]:
    """`wilcoxon_p` of many samples, those of one size at once. An empty or undefined sample gives NaN."""
    p_values = np.full(len(samples), np.nan)
    for size in {sample.size for sample in samples} - {0}:
        alike = [at for at, sample in enumerate(samples) if sample.size == size and np.isfinite(sample).all()]
        if alike:
            above, below = one_sided_wilcoxon_p(np.array([samples[at] for at in alike]))
            p_values[alike] = np.minimum(1, 2 * np.minimum(above, below))
    return list(p_values.tolist())


def one_sided_wilcoxon_p(differences: Floats) -> tuple[Floats, Floats]:
    """For each row of [test, patient]: the p that the differences lie above 0, and that they lie below."""
    size, differs = differences.shape[1], differences != 0
    n = differs.sum(axis=1)
    first, last = rank_bounds(np.abs(differences))
    doubled_ranks = ((first + last).astype(np.intp) - 2 * (size - n)[:, None]) * differs
    doubled_sums = (doubled_ranks * (differences > 0)).sum(axis=1)
    ties = (((last - first + 1) ** 2 - 1) * differs).sum(axis=1)
    z = signed_rank_z(doubled_sums / 2, n.astype(np.float64), ties)
    tails = [[math.erfc(value / math.sqrt(2)) / 2 for value in side.tolist()] for side in (z, -z)]
    above, below = np.array(tails)
    for at in np.flatnonzero((n == 0) | (size <= np.where((n == size) & (ties == 0), 50, 13))):
        at_most = _signed_rank_distribution(tuple(sorted(doubled_ranks[at, differs[at]].tolist())))
        above[at], below[at] = at_most[n[at] * (n[at] + 1) - doubled_sums[at]], at_most[doubled_sums[at]]
    return above, below


def signed_rank_z(positive_sum: Floats, n: Floats, ties: Floats) -> Floats:
    """The normal approximation. `ties` is the sum of t^3 - t over the groups of t equal sizes."""
    variance = (n * (n + 1) * (2 * n + 1) - ties / 2) / 24
    return np.asarray((positive_sum - n * (n + 1) / 4) / np.sqrt(np.where(variance > 0, variance, 1)))


def kendall_tau(first: Sequence[float], second: Sequence[float]) -> float:
    """Tau-b, which allows for ties. Undefined if either has only one value."""
    one, other = (np.sign(np.subtract.outer(values, values)) for values in (first, second))
    scale = math.sqrt(float(np.abs(one).sum()) * float(np.abs(other).sum()))
    return float((one * other).sum()) / scale if scale else math.nan


@lru_cache(maxsize=64)
def _signed_rank_distribution(ranks: tuple[int, ...]) -> Floats:
    """For each total, the chance that the ranks which get a plus sign add up to no more."""
    chances = np.zeros(sum(ranks) + 1)
    chances[0] = 1
    for rank in ranks:
        chances = (chances + np.roll(chances, rank)) / 2
    return np.cumsum(chances)


def normal_p(z: float) -> float:
    """The two-sided p of a standard normal statistic."""
    return math.erfc(abs(z) / math.sqrt(2))


def least_wilcoxon_p(n_patients: int) -> float:
    """The smallest two-sided p that this many patients can give, which is when all differ the same way."""
    return math.ldexp(1.0, 1 - n_patients)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusts p-values by Holm's method. An undefined p stays undefined, and is not counted."""
    tested = sorted((p, at) for at, p in enumerate(p_values) if not math.isnan(p))
    adjusted = [math.nan] * len(p_values)
    highest = 0.0
    for done, (p, at) in enumerate(tested):
        highest = max(highest, min(1.0, p * (len(tested) - done)))
        adjusted[at] = highest
    return adjusted
