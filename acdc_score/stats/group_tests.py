"""Rank tests of whether several groups differ. Both take their p from the chi-squared curve."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from acdc_score.arrays import Floats
from acdc_score.stats.paired_tests import midranks


def kruskal_wallis_p(samples: Sequence[Floats]) -> float:
    """For groups of different people. Undefined unless there are two groups, and one of several people."""
    sizes = np.array([sample.size for sample in samples])
    if sizes.size < 2 or sizes.max() < 2 or np.isnan(values := np.concatenate(samples)).any():
        return math.nan
    ranks = midranks(values) - (values.size + 1) / 2
    between = (np.add.reduceat(ranks, sizes.cumsum() - sizes) ** 2 / sizes).sum()
    return _p(float(between), float((ranks**2).sum()) / (values.size - 1), sizes.size)


def friedman_p(values: Floats) -> float:
    """For [person, group], where each person is in every group. Undefined with under two of either."""
    if min(values.shape) < 2:
        return math.nan
    n_groups = values.shape[1]
    ranks = midranks(values) - (n_groups + 1) / 2
    return _p(float((ranks.sum(axis=0) ** 2).sum()), float((ranks**2).sum()) / (n_groups - 1), n_groups)


def _p(between: float, by_chance: float, n_groups: int) -> float:
    """From the spread of the groups' ranks. It is 1 where all values are equal."""
    return float(chdtrc(n_groups - 1, between / by_chance)) if by_chance else 1.0
