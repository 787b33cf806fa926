"""95% intervals of Bland and Altman's limits of agreement, mean ± 1.96 std.

Normal theory alone is far too narrow where a few patients have large errors, and the bootstrap alone is too
narrow for few patients. So each end is the outer one of the two. A resample that loses the largest errors
can send the bootstrap's end far beyond any error seen. That adds no coverage, so it is cut back.
"""

import math

import numpy as np

from acdc_score.arrays import Floats, Indices
from acdc_score.stats.bootstrap import Bootstrap, totals_by

Z = 1.96
LEAST_PEOPLE = 6  # the range of fewer misses even their median more than one time in twenty
_LEAST_VARIANCE = 0.01  # of the sample's own
# The bootstrap's ends may reach so many times as far as the furthest error, or as normal theory's margin.
_MOST_OF_FURTHEST, _MOST_OF_THEORY = 1.25, 3
_SIGNS = np.array([[-1.0], [1.0]])


def limit_intervals(differences: Floats, person: Indices, bootstrap: Bootstrap) -> list[list[float]]:
    """The interval of the lower limit of agreement, and that of the upper. NaN for too few people.

    `person` gives the number of the person that each difference belongs to.
    """
    n_people = int(person.max()) + 1
    if n_people < LEAST_PEOPLE or not bootstrap.resamples:
        return [[math.nan] * 2] * 2
    mean, std = float(differences.mean()), float(differences.std(ddof=1))
    if std <= 1e-12 * abs(mean):
        return [[mean] * 2] * 2
    # From here on, all is in standard deviations from the mean.
    values, by_theory = (differences - mean) / std, _by_normal_theory(n_people)
    reach = max(_MOST_OF_FURTHEST * np.abs(values).max(), Z + _MOST_OF_THEORY * (by_theory[1, 1] - Z))
    by_bootstrap = _by_bootstrap(values, person, n_people, bootstrap).clip(-reach, reach)
    ends = np.c_[np.fmin(by_theory[:, 0], by_bootstrap[:, 0]), np.fmax(by_theory[:, 1], by_bootstrap[:, 1])]
    return list((mean + std * ends).tolist())


def limit_margins(n_people: int, differences: Floats, person: Indices) -> Floats:
    """[limit, end]: how far the intervals would reach from the limits, with so many people like these.

    Today's interval cannot just be scaled: with more people, the bootstrap's excess goes too.
    """
    std = differences.std(ddof=1)
    values = (differences - differences.mean()) / (std or 1)
    by_bootstrap = _studentised_margins(n_people, (values + _SIGNS * Z / 2 * (values**2 - 1)).T, person)
    return np.asarray(std * np.maximum(np.abs(_by_normal_theory(n_people) - Z * _SIGNS), by_bootstrap))


def mean_margins(n_people: int, values: Floats, person: Indices) -> Floats:
    """The same for the interval of the values' mean, as [1, end]."""
    students_excess = 1 + (Z * Z + 1) / (4 * (n_people - 1))
    return students_excess * _studentised_margins(n_people, (values - values.mean())[:, None], person)


def _studentised_margins(n_people: int, influences: Floats, person: Indices) -> Floats:
    """[statistic, end], from how much each value moves each statistic."""
    by_person = totals_by(person, int(person.max()) + 1, influences)
    variances = np.maximum(np.square(by_person).mean(axis=0), 1e-12)
    errors = np.sqrt(variances / n_people) * len(by_person) / len(influences)
    # Cornish and Fisher's first term: by so much a studentised interval leans towards the long tail.
    lean = (by_person**3).mean(axis=0) / variances**1.5 * (2 * Z * Z + 1) / (6 * math.sqrt(n_people))
    return np.asarray(errors[:, None] * (Z + lean[:, None] * _SIGNS.T))


def _by_normal_theory(n: int) -> Floats:
    """[limit, end], by Zou's method (doi:10.1177/0962280211402548) with Wilson and Hilferty's chi-square."""
    spread = 2 / (9 * (n - 1))
    outward, inward = (
        math.hypot(Z / math.sqrt(n), Z * ((1 - spread + z * math.sqrt(spread)) ** -1.5 - 1)) for z in (-Z, Z)
    )
    return np.array([[-Z - outward, -Z + inward], [Z - inward, Z + outward]])


def _by_bootstrap(values: Floats, person: Indices, n_people: int, bootstrap: Bootstrap) -> Floats:
    """The [limit, end] intervals by a studentised bootstrap of the people."""
    sums = totals_by(person, n_people, values[:, None] ** np.arange(5))
    limits, errors = _limits(sums.sum(axis=0)[:, None])
    resampled, resampled_errors = _limits(bootstrap.totals(sums).T)
    t_values = np.sort((resampled - limits) / resampled_errors, axis=1)
    outermost = math.floor(0.025 * (bootstrap.resamples - 1))
    return np.asarray(limits - t_values[:, [-1 - outermost, outermost]] * errors)


def _limits(power_sums: Floats) -> tuple[Floats, Floats]:
    """[limit, sample], and their standard errors for any distribution, from the sums of the powers 0 to 4."""
    n = power_sums[0]
    mean, second, third, fourth = power_sums[1:] / n
    square = mean * mean
    variance = np.maximum(second - square, 1e-12)
    third_moment = third - mean * (3 * second - 2 * square)
    fourth_moment = fourth - 4 * mean * third + square * (6 * second - 3 * square)
    std = np.sqrt(variance)
    spread = variance + _SIGNS * (Z * third_moment / std) + Z * Z / 4 * (fourth_moment / variance - variance)
    # A resample that lost its outliers would otherwise give a t without bound.
    errors = np.sqrt(np.maximum(spread, variance + _LEAST_VARIANCE) / n)
    return mean + _SIGNS * (Z * std * np.sqrt(n / (n - 1))), errors
