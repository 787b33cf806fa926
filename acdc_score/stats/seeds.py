"""The test between two methods, which counts both the patients and the training seeds as chance."""

import math
from typing import NamedTuple

from scipy.special import stdtr, stdtrit

from acdc_score.arrays import Floats


class Difference(NamedTuple):
    """The first method minus the second, with its 95% interval and its two-sided p."""

    mean: float
    ci_low: float
    ci_high: float
    p: float


def between_methods(first: Floats, second: Floats) -> Difference:
    """Tests two methods' [run, patient] values by Student's t, with Satterthwaite's degrees of freedom."""
    per_patient = first.mean(axis=0) - second.mean(axis=0)
    mean = float(per_patient.mean()) if per_patient.size else math.nan
    if per_patient.size < 2 or math.isnan(mean):
        return Difference(mean, math.nan, math.nan, math.nan)
    # A method with one run has no spread over seeds to count.
    samples = [sample for sample in (per_patient, first.mean(axis=1), second.mean(axis=1)) if sample.size > 1]
    variances = [float(sample.var(ddof=1)) / sample.size for sample in samples]
    error = math.sqrt(sum(variances))
    if error <= 1e-12 * max(abs(first).max(), abs(second).max()):
        is_same = abs(mean) <= 1e-12 * abs(first).max()
        return Difference(mean, mean, mean, 1.0 if is_same else math.nan)
    freedom = error**4 / sum(
        variance**2 / (sample.size - 1) for variance, sample in zip(variances, samples, strict=True)
    )
    reach = float(stdtrit(freedom, 0.975)) * error
    return Difference(mean, mean - reach, mean + reach, 2 * float(stdtr(freedom, -abs(mean) / error)))
