"""The metrics of one run at one level, under any weighting of the patients.

Weights of 1 give the value itself, a fold's members give that fold, and bootstrap counts give the intervals.
A row without an answer is a miss for its own class and a false alarm for every other. 0/0 is undefined.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.arrays import Floats, Mask
from acdc_score.core.keys import ALL
from acdc_score.diagnosis.model import NO_ANSWER, Answers, Level

OVERALL_METRICS = ("accuracy", "majority_accuracy", "balanced_accuracy", "f1", "auc")
CLASS_METRICS = ("sensitivity", "specificity", "precision", "f1", "auc")


def metric_keys(classes: Sequence[str]) -> list[tuple[str, str]]:
    """Metric and class, in the order in which `WeightedMetrics` gives them."""
    overall = [(metric, ALL) for metric in OVERALL_METRICS]
    return overall + [(metric, name) for metric in CLASS_METRICS for name in classes]


def auc_classes(n_classes: int) -> list[int]:
    """The classes that have a ROC curve. Of two classes, only the positive one has."""
    return [1] if n_classes == 2 else list(range(n_classes))


class WeightedMetrics:
    """A run's answers at one level, tallied per patient so that any weighting is quick to evaluate."""

    def __init__(self, level: Level, answers: Answers, n_classes: int) -> None:
        is_class = level.labels[:, None] == np.arange(n_classes)
        is_called = answers.predicted[:, None] == np.arange(n_classes)
        is_called |= (answers.predicted == NO_ANSWER)[:, None] & ~is_class
        tallies = np.hstack([is_class, is_called, is_class & is_called]).astype(np.float64)
        self._tallies = np.ascontiguousarray(np.add.reduceat(tallies, level.starts).T)
        self._curves = [
            _Curve(answers.probabilities[:, at], is_class[:, at], level)
            for at in auc_classes(n_classes)
            if answers.probabilities is not None
        ]

    def shares(self, classes: Sequence[str]) -> dict[tuple[str, str], tuple[int, int]]:
        """The hits and the trials behind each metric that is a plain share of the rows."""
        true, called, hits = (part.astype(int).tolist() for part in np.split(self._tallies.sum(axis=1), 3))
        shares = {("accuracy", ALL): (sum(hits), sum(true))}
        for name, n_true, n_called, n_hits in zip(classes, true, called, hits, strict=True):
            n_others = sum(true) - n_true
            shares["sensitivity", name] = n_hits, n_true
            shares["specificity", name] = n_others - (n_called - n_hits), n_others
        return shares

    def under(self, weights: Floats, counts: NDArray[np.int32]) -> Floats:
        """The metrics as [metric, weighting]. Both arguments hold the same [patient, weighting] weights."""
        true, called, hits = np.split(self._tallies @ weights, 3)
        total = true.sum(axis=0)
        sensitivity, f1 = _ratio(hits, true), _ratio(2 * hits, true + called)
        specificity = _ratio(total - true - called + hits, total - true)
        areas = np.array([curve.area(counts) for curve in self._curves] or [np.full(total.shape, np.nan)])
        accuracy, majority_accuracy = hits.sum(axis=0) / total, true.max(axis=0) / total
        overall = [accuracy, majority_accuracy, *map(_mean_of_defined, (sensitivity, f1, areas))]
        per_class = [sensitivity, specificity, _ratio(hits, called), f1, np.broadcast_to(areas, true.shape)]
        return np.vstack([overall, *per_class])


class _Curve:
    """The area under a ROC curve: the share of (positive, negative) pairs in order, ties as half."""

    def __init__(self, scores: Floats, is_positive: Mask, level: Level) -> None:
        order = np.argsort(scores[~is_positive])
        negative_scores = scores[~is_positive][order]
        self._negatives = level.patient_of[~is_positive][order]
        self._positives = level.patient_of[is_positive]
        self._n_below = np.searchsorted(negative_scores, scores[is_positive], "left")
        self._n_not_above = np.searchsorted(negative_scores, scores[is_positive], "right")

    def area(self, counts: NDArray[np.int32]) -> Floats:
        running = np.zeros((len(self._negatives) + 1, counts.shape[1]), np.int32)
        np.cumsum(counts[self._negatives], axis=0, out=running[1:])
        positives = counts[self._positives]
        doubled_below = running[self._n_below] + running[self._n_not_above]
        doubled_wins = np.einsum("pw,pw->w", doubled_below, positives, dtype=np.int64)
        return _ratio(doubled_wins, 2 * positives.sum(axis=0, dtype=np.int64) * running[-1])


def _ratio(part: NDArray[Any], total: NDArray[Any]) -> Floats:
    return np.asarray(np.divide(part, total, out=np.full(total.shape, np.nan), where=total > 0))


def _mean_of_defined(per_class: Floats) -> Floats:
    return _ratio(np.nansum(per_class, axis=0), np.isfinite(per_class).sum(axis=0))
