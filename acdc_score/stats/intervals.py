"""95% intervals that need a distribution's quantiles. They load SciPy, so no plain run imports this."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, chdtri, stdtrit

from acdc_score.arrays import Floats, Indices

_RC_PER_SD = 2.77  # 1.96 times the root of 2


def exact_interval(n_hits: int, n_trials: int) -> tuple[float, float]:
    """The Clopper-Pearson 95% interval of a share."""
    if n_trials == 0:
        return math.nan, math.nan
    n_misses = n_trials - n_hits
    return (
        float(betaincinv(n_hits, n_misses + 1, 0.025)) if n_hits else 0.0,
        float(betaincinv(n_hits + 1, n_misses, 0.975)) if n_misses else 1.0,
    )


def student_interval(values: Floats, person: Indices) -> tuple[float, float]:
    """Student's 95% interval of a mean. One person's values count together; one person gives no interval."""
    mean = float(values.mean())
    residuals = np.bincount(person, values - mean)
    if (n_people := len(residuals)) < 2:
        return math.nan, math.nan
    error = math.sqrt(np.square(residuals).sum() * n_people / (n_people - 1)) / len(values)
    half = float(stdtrit(n_people - 1, 0.975)) * error
    return mean - half, mean + half


class Repeatability(NamedTuple):
    """How much one person's values differ from scan to scan, after Bland and Altman 1996."""

    within_sd: float
    cov_percent: float
    rc: float  # the repeatability coefficient: 95% of the differences between two scans are smaller
    rc_ci_low: float
    rc_ci_high: float


def repeatability(by_person: Sequence[Sequence[float]]) -> Repeatability:
    """Each person has two values or more. With two, the variance is half the mean squared difference."""
    freedom = sum(len(values) - 1 for values in by_person)
    within_sd = math.sqrt(math.fsum(len(values) * np.var(values) for values in by_person) / freedom)
    mean, rc = float(np.concatenate(by_person).mean()), _RC_PER_SD * within_sd
    low, high = (rc * math.sqrt(freedom / chdtri(freedom, tail)) for tail in (0.025, 0.975))
    return Repeatability(within_sd, 100 * within_sd / mean if mean > 0 else math.nan, rc, low, high)
