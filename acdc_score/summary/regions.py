"""--by region: Dice at the base, the middle and the apex, from the rows of slices.csv."""

import itertools
import math
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

import numpy as np

from acdc_score.core.keys import ALL, Scan
from acdc_score.measures.slices import PARTS, part_of_heart
from acdc_score.results.rows import BreakdownRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.summary.groupings import REGION
from acdc_score.summary.ranks.methods import mean_and_std


class RegionDice(NamedTuple):
    """One structure, or all, in one region."""

    by_person: dict[Scan, float]  # the mean 2D Dice of the person's slices there
    n_failed: int


def dice_by_region(
    run: ScoredRun, reference: Reference, phase: str = ALL
) -> dict[tuple[str, str], RegionDice]:
    """By region and structure. For `all`, a person's structures are averaged. One slice has no regions."""
    scores = run.counted
    failed = {(scores.cases[row], scores.structures[column]) for row, column in np.argwhere(scores.failed)}
    slices: dict[tuple[str, str], dict[Scan, dict[str, list[float]]]] = {}
    failures: dict[tuple[str, str], set[object]] = {}
    for row in run.rows("slices", reference.patients):
        case = row.patient.scan.at(row.phase)
        is_counted = phase in (ALL, row.phase) and row.structure in scores.structures
        if is_counted and reference.cases[case].is_stack and not math.isnan(row.position):
            for place in itertools.product([part_of_heart(row.position)], (row.structure, ALL)):
                of_person = slices.setdefault(place, {}).setdefault(
                    scores.people.get(case.scan, case.scan), {}
                )
                of_person.setdefault(row.structure, []).append(row.dice)
                failures.setdefault(place, set()).update(failed & {(case, row.structure)})
    return {
        place: RegionDice(
            {person: fmean(map(fmean, dice.values())) for person, dice in slices[place].items()},
            len(failures[place]),
        )
        for place in itertools.product(PARTS, (*scores.structures, ALL))
        if place in slices
    }


def region_rows(run: ScoredRun, reference: Reference, bootstrap: Bootstrap) -> Iterator[BreakdownRow]:
    """The run's rows of breakdown.csv. Each person counts once, so both deviations are over people."""
    for phase in (*run.scores.phases, ALL):
        for (region, structure), (by_person, n_failed) in dice_by_region(run, reference, phase).items():
            dice = list(by_person.values())
            (mean, std), (low, high) = mean_and_std(dice), bootstrap.mean_interval(np.array(dice)[:, None])
            numbers = len(dice), n_failed, mean, float(low[0]), float(high[0]), std, std
            yield BreakdownRow(run.key, REGION, region, structure, phase, "dice", *numbers)
