"""What challengeR's two maps show of a cohort: who beats whom, and how often each entrant takes each rank."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acdc_score.arrays import Floats, Indices, Mask
from acdc_score.core.keys import RunKey
from acdc_score.core.metrics import METRICS, direction_of
from acdc_score.results.runs import ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.stats.paired_tests import rank_bounds
from acdc_score.stats.wins import p_of_winning, wins_among
from acdc_score.summary.ranks.methods import averaged, between


class RankMaps(NamedTuple):
    """Both maps for one metric or clinical measure."""

    name: str
    beats: Mask  # [entrant, rival]
    n_cases: Indices  # [entrant, rank]; of a clinical measure, they are patients


def rank_maps(
    entrants: Mapping[RunKey, Sequence[ScoredRun]], ranked_by: Sequence[str], are_methods: bool
) -> Iterator[RankMaps]:
    """The maps of all that the entrants are ranked by, over all structures. Ties share the best rank."""
    first = next(iter(entrants.values()))[0]
    for name in (name for name in ranked_by if name in METRICS or name in first.errors):
        scores = averaged(entrants, "" if name in METRICS else name)
        metric = name if name in METRICS else scores[0].metrics[0]
        scores = [each.only(metrics=[metric]) for each in scores]
        if scores[0].absent.all():
            continue
        sign, selections = -direction_of(metric), filter(None, (each.select() for each in scores))
        if are_methods:
            p_values = _p_between_methods(entrants, metric)
        else:
            p_values = p_of_winning(sign * np.array([rows.person_means[:, 0] for rows in selections]))
        ranks = rank_bounds(sign * np.column_stack(list(map(_case_means, scores))))[0].astype(np.intp)
        n_cases = np.array([np.bincount(of_one - 1, minlength=len(scores)) for of_one in ranks.T])
        yield RankMaps(name, wins_among(p_values), n_cases)


def _case_means(scores: Scores) -> Floats:
    """Over the structures, for the cases that have any."""
    n_rows = (~scores.absent).sum(axis=1)
    sums = np.where(scores.absent, 0, scores.values[..., 0]).sum(axis=1)
    return np.asarray(sums[n_rows > 0] / n_rows[n_rows > 0])


def _p_between_methods(methods: Mapping[RunKey, Sequence[ScoredRun]], metric: str) -> Floats:
    """One-sided, by the tables' own test: Wilcoxon's would take the luck of a seed for a lead."""
    names, p_values = list(methods), np.ones((len(methods), len(methods)))
    for one, other in itertools.combinations(range(len(names)), 2):
        test = between({names[at]: methods[names[at]] for at in (one, other)}, metric)
        if not math.isnan(test.p):
            p_values[(one, other) if direction_of(metric) * test.mean > 0 else (other, one)] = test.p / 2
    return p_values
