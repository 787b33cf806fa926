"""A run's weakest group of patients and weakest part of the heart, and whether the data can tell.

Of many levels one is always the lowest. So it is called the weakest only if a two-sided test sets it below
every other, which needs no correction for having picked it.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from statistics import fmean
from typing import TypeAlias

import numpy as np

from acdc_score.measuring.slices import part_of_heart
from acdc_score.model.cases import ALL, patient_key
from acdc_score.model.outcome import Outcome
from acdc_score.model.text import count_of
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.paired_tests import ALPHA, midranks, normal_p, wilcoxon_p
from acdc_score.views.exhibits import interval, number

_MOST_RIVALS = 4
_LEAST_PATIENTS = 4  # with fewer in each group, no exact rank-sum test reaches 0.05

_Dice: TypeAlias = Mapping[str, float]  # by patient


def levels_of_patients(outcome: Outcome, run: str) -> dict[str, dict[str, str]]:
    """By the name of each grouping: the level of each patient of the run that has one, by key."""
    manifest, cases = outcome.results.manifest, outcome.results.tables["cases"]
    scored = {patient_key(patient) for patient in {row[1] for row in cases.rows if row[0] == run}}
    groups = {patient_key(name): facts["group"] for name, facts in manifest["reference"].items()}
    return {
        name: {key: level for key, level in levels.items() if level and key in scored}
        for name, levels in {"group": groups, **manifest["runs"][run]["groupings"]}.items()
    }


def weakest_groups(outcome: Outcome, run: str) -> Iterator[str]:
    structures, tables = outcome.cohort_of(run).structures, outcome.results.tables
    dice: dict[str, list[float]] = {}
    for of_run, patient, structure, value in (
        tables["cases"].select("run", "patient", "structure", "dice").rows
    ):
        if of_run == run and structure in structures and not math.isnan(value):
            dice.setdefault(patient_key(patient), []).append(value)
    means = {
        (row.by, row.level): row
        for row in tables["breakdown"].rows
        if (row.run, row.structure, row.phase, row.metric) == (run, ALL, ALL, "dice")
    }
    for name, levels in levels_of_patients(outcome, run).items():
        of_level: dict[str, dict[str, list[float]]] = {}
        for key in filter(dice.__contains__, levels):
            of_level.setdefault(levels[key], {}).setdefault(outcome.person_of(key), []).extend(dice[key])
        samples = {
            level: {person: fmean(own) for person, own in people.items()}
            for level, people in of_level.items()
        }
        if len(samples) > 1:
            _, level = min((means[name, level].mean, level) for level in samples)
            row = means[name, level]
            figures = _figures("Dice", row.mean, row.ci_low, row.ci_high, len(samples[level]))
            yield _sentence(f"By {name}, ", level, figures, samples, _is_below_other_patients)


def weakest_part(outcome: Outcome, run: str) -> Iterator[str]:
    """Of each structure's base, middle and apex; where there are no slices, of the structures."""
    cohort, tables = outcome.cohort_of(run), outcome.results.tables
    if "slices" in tables and not cohort.n_flat_cases:
        metric = "Dice per slice"
        rows = [
            (f"the {row.structure}'s {part_of_heart(row.position)}", row.patient, row.dice)
            for row in tables["slices"].rows
            if row.run == run and row.structure in cohort.structures and not math.isnan(row.position)
        ]
    else:
        metric = "Dice"
        rows = [
            (f"the {structure}", patient, dice)
            for of_run, patient, structure, dice in tables["cases"]
            .select("run", "patient", "structure", "dice")
            .rows
            if of_run == run and structure in cohort.structures and not math.isnan(dice)
        ]
    values: dict[str, dict[str, list[float]]] = {}
    for part, patient, dice in rows:
        values.setdefault(part, {}).setdefault(outcome.person_of(patient), []).append(dice)
    samples = {part: {patient: fmean(dice) for patient, dice in values[part].items()} for part in values}
    if len(samples) > 1:
        part = min(samples, key=lambda part: fmean(samples[part].values()))
        settings, sample = outcome.results.manifest["settings"], np.array(list(samples[part].values()))
        low, high = Bootstrap(settings["resamples"], settings["seed"]).mean_interval(sample[:, None])
        figures = _figures(metric, fmean(sample), low[0], high[0], sample.size)
        yield _sentence("Of the heart's parts, ", part, figures, samples, _is_below_in_same_patients)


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
