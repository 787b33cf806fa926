"""Every metric of every run and level, with its values over the bootstrap of patients and in each fold."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.bootstrap import Bootstrap, interval_of
from acdc_score.core.diagnosis.metrics import Scorer
from acdc_score.model.diagnoses import Contest
from acdc_score.model.text import natural_order
from acdc_score.model.volumes import Floats


class Estimates(NamedTuple):
    """Indexed as `metric_keys` lists them."""

    values: Floats
    resampled: Floats  # [metric, resample]
    by_fold: dict[str, Floats]


def estimate(contest: Contest, bootstrap: Bootstrap) -> dict[tuple[str, str], Estimates]:
    """By run and level."""
    levels = {level.name: level for level in contest.levels}
    scorers = {
        key: Scorer(levels[key[1]], answers, len(contest.classes)) for key, answers in contest.answers.items()
    }
    n_patients = len(contest.levels[0].starts)
    folds, fold_of = sorted(set(contest.folds), key=natural_order), np.array(contest.folds)
    values = _under([np.ones((1, n_patients))], scorers)
    resampled = _under(bootstrap.weights(n_patients), scorers)
    by_fold = {fold: _under([(fold_of == fold)[None]], scorers) for fold in folds}
    return {
        key: Estimates(
            values[key][:, 0], resampled[key], {fold: own[key][:, 0] for fold, own in by_fold.items()}
        )
        for key in scorers
    }


def _under(
    blocks: Iterable[NDArray[Any]], scorers: Mapping[tuple[str, str], Scorer]
) -> dict[tuple[str, str], Floats]:
    """Each block is [weighting, patient]."""
    parts: dict[tuple[str, str], list[Floats]] = {key: [] for key in scorers}
    for block in blocks:
        counts = np.ascontiguousarray(block.T, np.int32)
        weights = counts.astype(np.float64)
        for key, scorer in scorers.items():
            parts[key].append(scorer.under(weights, counts))
    return {key: np.hstack(own) for key, own in parts.items()}


def interval_where_defined(resampled: Floats, n_patients: int) -> tuple[float, float]:
    """A resample that lacks a class says nothing about it. One patient gives no interval."""
    defined = resampled[np.isfinite(resampled)]
    if n_patients < 2 or defined.size == 0:
        return math.nan, math.nan
    low, high = interval_of(defined)
    return float(low), float(high)
