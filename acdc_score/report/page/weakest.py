"""A run's weakest group of patients and weakest part of the heart, and whether the data can tell.

Of many levels one is always the lowest. So it is called the weakest only if a two-sided test sets it below
every other, which needs no correction for having picked it.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from statistics import fmean
from typing import TypeAlias

import numpy as np

from acdc_score.core.keys import RunKey, Scan
from acdc_score.core.text import count_of
from acdc_score.measures.slices import part_of_heart
from acdc_score.report.exhibits import interval, number
from acdc_score.results.outcome import Outcome
from acdc_score.results.scores import Selection
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.paired_tests import ALPHA, midranks, normal_p, wilcoxon_p

_MOST_RIVALS = 4
_LEAST_PATIENTS = 4  # with fewer in each group, no exact rank-sum test reaches 0.05

_Dice: TypeAlias = Mapping[Scan, float]  # by person


def weakest_groups(outcome: Outcome, run: RunKey) -> Iterator[str]:
    scores = outcome.runs[run].counted
    for name, levels in outcome.levels_of(run).items():
        members = {
            level: {key for key in scores.cases if levels.get(key.scan) == level}
            for level in dict.fromkeys(levels.values())
        }
        selections = {level: scores.only(keys, metrics=["dice"]).select() for level, keys in members.items()}
        yield from _lowest_of(outcome, f"By {name}, ", "Dice", _samples(selections), _is_below_other_patients)


def weakest_part(outcome: Outcome, run: RunKey) -> Iterator[str]:
    """Of each structure's base, middle and apex; where there are no slices, of the structures."""
    scores = outcome.runs[run].counted
    if not outcome.runs[run].interior or outcome.cohort_of(run).n_flat_cases:
        selections = {f"the {name}": scores.only(metrics=["dice"]).select(name) for name in scores.structures}
        return _lowest_of(
            outcome, "Of the heart's parts, ", "Dice", _samples(selections), _is_below_in_same_patients
        )
    values: dict[str, dict[Scan, list[float]]] = {}
    for row in outcome.rows("slices", [run]):
        if row.structure in scores.structures and not math.isnan(row.position):
            part = values.setdefault(f"the {row.structure}'s {part_of_heart(row.position)}", {})
            part.setdefault(scores.people.get(row.patient.scan, row.patient.scan), []).append(row.dice)
    samples = {part: {person: fmean(dice) for person, dice in values[part].items()} for part in values}
    return _lowest_of(
        outcome, "Of the heart's parts, ", "Dice per slice", samples, _is_below_in_same_patients
    )


def _samples(selections: Mapping[str, Selection | None]) -> dict[str, _Dice]:
    return {
        name: dict(zip(rows.people, rows.person_means[:, 0].tolist(), strict=True))
        for name, rows in selections.items()
        if rows and rows.people
    }


def _lowest_of(
    outcome: Outcome,
    opening: str,
    metric: str,
    samples: Mapping[str, _Dice],
    is_below: Callable[[_Dice, _Dice], bool],
) -> Iterator[str]:
    if len(samples) > 1:
        lowest = min(samples, key=lambda name: fmean(samples[name].values()))
        settings, sample = outcome.settings, np.array(list(samples[lowest].values()))
        low, high = Bootstrap(settings["resamples"], settings["seed"]).mean_interval(sample[:, None])
        yield _sentence(
            opening, lowest, _figures(metric, fmean(sample), low[0], high[0], sample.size), samples, is_below
        )


def _figures(metric: str, mean: float, low: float, high: float, n_patients: int) -> str:
    ends = interval(low, high, 3)
    spread = "no interval" if ends == "-" else f"95% CI {ends}"
    return f"{metric} {number(mean, 3)} ({spread}, n = {count_of(n_patients, 'patient')})"


def _sentence(
    opening: str,
    lowest: str,
    figures: str,
    samples: Mapping[str, _Dice],
    is_below: Callable[[_Dice, _Dice], bool],
) -> str:
    rivals = [name for name in samples if name != lowest and not is_below(samples[lowest], samples[name])]
    if not rivals:
        return f"{opening}{lowest} is the weakest: {figures}, below every other at p < {ALPHA}."
    rivals.sort(key=lambda name: fmean(samples[name].values()))
    named = (
        rivals
        if len(rivals) <= _MOST_RIVALS
        else [*rivals[: _MOST_RIVALS - 1], f"{len(rivals) - _MOST_RIVALS + 1} more"]
    )
    others = " or ".join(filter(None, (", ".join(named[:-1]), named[-1])))
    return f"{opening}{lowest} has the lowest mean: {figures}. The data cannot tell it from {others}."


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
