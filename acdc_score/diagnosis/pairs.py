"""pairs.csv of a diagnosis. Exact McNemar and DeLong for patients; for units, the bootstrap of patients."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from acdc_score.arrays import Floats, Mask
from acdc_score.core.keys import ALL
from acdc_score.diagnosis.estimates import RunEstimates
from acdc_score.diagnosis.model import PATIENT, UNIT, Contest, Level
from acdc_score.stats.paired_tests import holm, least_wilcoxon_p, midranks, normal_p
from acdc_score.summary.ranks.pairs import MOST_RUNS_FOR_ALL_PAIRS, pairs_to_test


class DiagnosisPairRow(NamedTuple):
    level: str
    metric: str
    class_: str
    run_a: str
    run_b: str
    difference: float
    p: float
    p_holm: float
    error_jaccard: float


def pair_rows(
    contest: Contest, estimates: Mapping[str, RunEstimates], against: str | None
) -> Iterator[DiagnosisPairRow]:
    """The tests between runs. If all pairs would be too many, each run is tested against the best."""
    runs = contest.runs
    if against is None and len(runs) > MOST_RUNS_FOR_ALL_PAIRS:
        against = max(runs, key=lambda run: estimates[run].by_level[PATIENT]["accuracy", ALL].value)
    for level in contest.levels:
        yield from _level_rows(contest, level, estimates, pairs_to_test(runs, against))


def _level_rows(
    contest: Contest, level: Level, estimates: Mapping[str, RunEstimates], pairs: Sequence[tuple[str, str]]
) -> Iterator[DiagnosisPairRow]:
    right = {run: contest.answers[run, level.name].right(level) for run in contest.runs}
    overlaps = [_jaccard(~right[a], ~right[b]) for a, b in pairs]
    n_patients = len(level.starts)

    def unit_p(key: tuple[str, str], a: str, b: str, difference: float) -> float:
        wins = np.add.reduceat(right[a].astype(np.intp) - right[b], level.starts)
        n_differing = int(np.count_nonzero(wins)) if key[0] == "accuracy" else n_patients
        resampled = estimates[a].resampled_units[key] - estimates[b].resampled_units[key]
        return resampled_p(difference, resampled, n_patients, n_differing)

    for key in contest.tested:
        values = {run: estimates[run].by_level[level.name][key].value for run in estimates}
        differences = [values[a] - values[b] for a, b in pairs]
        if level.name == UNIT:
            p_values = [unit_p(key, a, b, values[a] - values[b]) for a, b in pairs]
        elif key[0] == "accuracy":
            p_values = [mcnemar_p(right[a], right[b]) for a, b in pairs]
        else:
            delong = _delong_test(contest, level, key[1])
            p_values = [delong(a, b) for a, b in pairs]
        for pair, *numbers in zip(pairs, differences, p_values, holm(p_values), overlaps, strict=True):
            yield DiagnosisPairRow(level.name, *key, *pair, *numbers)


def _delong_test(contest: Contest, level: Level, class_name: str) -> Callable[[str, str], float]:
    """A function that gives DeLong's p between two runs for one class. It is NaN without probabilities."""
    positive = 1 if len(contest.classes) == 2 else contest.classes.index(class_name)
    components = {
        run: placements(probabilities[:, positive], level.labels == positive)
        for run in contest.runs
        if (probabilities := contest.answers[run, level.name].probabilities) is not None
    }
    return lambda a, b: delong_p(components[a], components[b]) if {a, b} <= components.keys() else math.nan


def _jaccard(first: Mask, second: Mask) -> float:
    either = np.count_nonzero(first | second)
    return int(np.count_nonzero(first & second)) / int(either) if either else math.nan


def mcnemar_p(first_right: Mask, second_right: Mask) -> float:
    """McNemar's exact p: the binomial test on the rows that just one of the two runs gets right."""
    wins = int((first_right & ~second_right).sum()), int((second_right & ~first_right).sum())
    n, fewer = sum(wins), min(wins)
    steps = np.arange(1, fewer + 1)
    log_ways = np.cumsum(np.log(np.append(1, (n + 1 - steps) / steps)))
    return 1.0 if n - 2 * fewer <= 1 else min(1.0, 2 * float(np.exp(log_ways - n * math.log(2)).sum()))


def placements(scores: Floats, is_positive: Mask) -> list[Floats]:
    """DeLong's components: for each positive the share of negatives below it, and the reverse."""
    ranks = midranks(scores)
    sides = [side for side in (is_positive, ~is_positive) if 1 < side.sum() < side.size - 1]
    return [(ranks[side] - midranks(scores[side])) / (~side).sum() for side in sides]


def delong_p(first: list[Floats], second: list[Floats]) -> float:
    """DeLong's p from two runs' `placements`.

    It is undefined without two positives and two negatives, or for a difference that has no variance.
    """
    if not first:
        return math.nan
    differences = [one - other for one, other in zip(first, second, strict=True)]
    difference = float(differences[0].mean())
    error = math.sqrt(sum(float(side.var(ddof=1)) / side.size for side in differences))
    if error < 1e-12:
        return 1.0 if abs(difference) < 1e-12 else math.nan
    return normal_p(difference / error)


def resampled_p(difference: float, resampled: Floats, n_patients: int, n_patients_differing: int) -> float:
    """Student's t of the difference over its standard error in the bootstrap of patients.

    The bootstrap understates a variance by (n - 1) / n, which is made up for. Few patients that differ can
    give no spread at all, so p is never below that of a sign test on which they all agree.
    """
    defined = resampled[np.isfinite(resampled)]
    if math.isnan(difference) or defined.size < 2:
        return math.nan
    if difference == 0 or n_patients < 2:
        return 1.0
    error = float(defined.std(ddof=1)) * math.sqrt(n_patients / (n_patients - 1))
    p = 2 * float(stdtr(n_patients - 1, -abs(difference) / error)) if error else 0.0
    return min(1.0, max(p, least_wilcoxon_p(n_patients_differing)))
