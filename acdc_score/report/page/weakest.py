"""A run's weakest group of patients and weakest part of the heart, and whether the data can tell.

Of many levels one is always the lowest. So it is called the weakest only if a two-sided test sets it below
every other, which needs no correction for having picked it.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from statistics import fmean
from typing import TypeAlias

import numpy as np

from acdc_score.core.grouping import unique
from acdc_score.core.keys import ALL, RunKey, Scan
from acdc_score.core.text import count_of
from acdc_score.report.wording import interval, number
from acdc_score.results.outcome import Outcome
from acdc_score.results.scores import Selection
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.paired_tests import ALPHA, midranks, normal_p, wilcoxon_p
from acdc_score.summary.regions import dice_by_region

_MOST_RIVALS = 4
_LEAST_PATIENTS = 4  # with fewer in each group, no exact rank-sum test reaches 0.05

_Dice: TypeAlias = Mapping[Scan, float]  # by person


def weakest_groups(outcome: Outcome, run: RunKey) -> Iterator[str]:
    """For each grouping, a sentence on the group of patients with the lowest Dice."""
    scores = outcome.runs[run].counted
    for name, levels in outcome.levels_of(run).items():
        selections = {}
        for level in unique(levels.values()):
            cases = {key for key in scores.cases if levels.get(key.scan) == level}
            selections[level] = scores.only(cases, metrics=["dice"]).select()
        for sentence in _lowest_of(outcome, "Dice", _samples(selections), _is_below_other_patients):
            yield f"By {name}, {sentence}"


def weakest_part(outcome: Outcome, run: RunKey) -> Iterator[str]:
    """A sentence on the base, middle or apex with the lowest Dice. Without slices, on the structure."""
    scores, metric = outcome.runs[run].counted, "Dice"
    if not outcome.runs[run].interior or outcome.cohort_of(run).n_flat_cases:
        dice = scores.only(metrics=["dice"])
        samples = _samples({f"the {name}": dice.select(name) for name in scores.structures})
    else:
        regions = dice_by_region(outcome.runs[run], outcome.reference).items()
        samples = {f"the {name}'s {part}": dice.by_person for (part, name), dice in regions if name != ALL}
        metric = "Dice per slice"
    for sentence in _lowest_of(outcome, metric, samples, _is_below_in_same_patients):
        yield f"Of the heart's parts, {sentence}"


def _samples(selections: Mapping[str, Selection | None]) -> dict[str, _Dice]:
    return {
        name: dict(zip(rows.people, rows.person_means[:, 0].tolist(), strict=True))
        for name, rows in selections.items()
        if rows and rows.people
    }


def _lowest_of(
    outcome: Outcome, metric: str, samples: Mapping[str, _Dice], is_below: Callable[[_Dice, _Dice], bool]
) -> Iterator[str]:
    """Words on the sample with the lowest mean, and on those that the test `is_below` cannot tell it from."""
    if len(samples) < 2:
        return
    lowest, *others = sorted(samples, key=lambda name: fmean(samples[name].values()))
    settings, sample = outcome.settings, np.array(list(samples[lowest].values()))
    low, high = Bootstrap(settings["resamples"], settings["seed"]).mean_interval(sample[:, None])
    ends = interval(low[0], high[0], 3)
    spread = "no interval" if ends == "-" else f"95% CI {ends}"
    figures = f"{metric} {number(fmean(sample), 3)} ({spread}, n = {count_of(sample.size, 'patient')})"
    rivals = [name for name in others if not is_below(samples[lowest], samples[name])]
    if len(rivals) > _MOST_RIVALS:
        rivals[_MOST_RIVALS - 1 :] = [f"{len(rivals) - _MOST_RIVALS + 1} more"]
    if rivals:
        listed = " or ".join(filter(None, (", ".join(rivals[:-1]), rivals[-1])))
        yield f"{lowest} has the lowest mean: {figures}. The data cannot tell it from {listed}."
    else:
        yield f"{lowest} is the weakest: {figures}, below every other at p < {ALPHA}."


def _is_below_in_same_patients(lowest: _Dice, other: _Dice) -> bool:
    differences = np.array([dice - other[patient] for patient, dice in lowest.items() if patient in other])
    differing = differences[differences != 0]
    if not differing.size:
        return False
    return bool(np.sign(differing) @ midranks(np.abs(differing)) < 0 and wilcoxon_p(differences) < ALPHA)


def _is_below_other_patients(lowest: _Dice, other: _Dice) -> bool:
    """Mann and Whitney's test, by the normal approximation with ties and continuity allowed for."""
    if min(len(lowest), len(other)) < _LEAST_PATIENTS:
        return False
    ranks = midranks(np.array([*lowest.values(), *other.values()]))
    shortfall = float((ranks.mean() - ranks[: len(lowest)]).sum()) - 0.5
    variance = len(lowest) * len(other) / ranks.size * float(ranks.var(ddof=1))
    return shortfall > 0 and normal_p(shortfall / math.sqrt(variance)) < ALPHA
