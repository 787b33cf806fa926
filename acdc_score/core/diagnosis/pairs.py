"""pairs.csv of a diagnosis. Exact McNemar and DeLong for patients; for units, the bootstrap of patients."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np

from acdc_score.core.diagnosis.comparisons import delong_p, mcnemar_p, placements, resampled_p
from acdc_score.core.diagnosis.estimates import Estimates
from acdc_score.core.diagnosis.metrics import auc_classes, metric_keys
from acdc_score.core.paired_tests import holm
from acdc_score.model.cases import ALL
from acdc_score.model.diagnoses import UNIT, Answers, Contest, Level
from acdc_score.model.table import Row
from acdc_score.model.volumes import Mask

PAIR_COLUMNS = ("level", "metric", "class", "run_a", "run_b", "difference", "p", "p_holm", "error_jaccard")


def pair_rows(
    contest: Contest, estimates: Mapping[tuple[str, str], Estimates], against: str | None
) -> Iterator[Row]:
    runs = contest.runs
    pairs = (
        [(against, run) for run in runs if run != against]
        if against
        else list(itertools.combinations(runs, 2))
    )
    for level in contest.levels:
        answers = {run: contest.answers[run, level.name] for run in runs}
        own = {run: estimates[run, level.name] for run in runs}
        yield from _level_rows(level, contest.classes, answers, own, pairs)


def _level_rows(
    level: Level,
    classes: Sequence[str],
    answers: Mapping[str, Answers],
    estimates: Mapping[str, Estimates],
    pairs: Sequence[tuple[str, str]],
) -> Iterator[Row]:
    right = {run: own.right(level) for run, own in answers.items()}
    overlaps = [_jaccard(~right[a], ~right[b]) for a, b in pairs]

    def rows(
        metric: str, name: str, exact_p: Callable[[str, str], float], n_differing: Callable[[str, str], int]
    ) -> Iterator[Row]:
        at = metric_keys(classes).index((metric, name))
        differences = [float(estimates[a].values[at] - estimates[b].values[at]) for a, b in pairs]
        p_values = [
            resampled_p(
                difference, estimates[a].resampled[at] - estimates[b].resampled[at], n_differing(a, b)
            )
            if level.name == UNIT
            else exact_p(a, b)
            for (a, b), difference in zip(pairs, differences, strict=True)
        ]
        for pair, *numbers in zip(pairs, differences, p_values, holm(p_values), overlaps, strict=True):
            yield (level.name, metric, name, *pair, *numbers)

    def n_patients_apart(a: str, b: str) -> int:
        return int(np.count_nonzero(np.add.reduceat(right[a].astype(np.intp) - right[b], level.starts)))

    yield from rows("accuracy", ALL, lambda a, b: mcnemar_p(right[a], right[b]), n_patients_apart)
    for at in auc_classes(len(classes)):
        name = ALL if len(classes) == 2 else classes[at]
        yield from rows("auc", name, _delong_test(level, answers, at), lambda *_: len(level.starts))


def _delong_test(
    level: Level, answers: Mapping[str, Answers], class_number: int
) -> Callable[[str, str], float]:
    components = {
        run: placements(own.probabilities[:, class_number], level.labels == class_number)
        for run, own in answers.items()
        if own.probabilities is not None
    }
    return lambda a, b: delong_p(components[a], components[b]) if {a, b} <= components.keys() else math.nan


def _jaccard(first: Mask, second: Mask) -> float:
    either = np.count_nonzero(first | second)
    return int(np.count_nonzero(first & second)) / int(either) if either else math.nan
