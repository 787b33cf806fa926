"""The tables of `diagnosis`."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from acdc_score.core.keys import ALL
from acdc_score.core.patients import Patient
from acdc_score.core.text import natural_order
from acdc_score.diagnosis.estimates import estimate
from acdc_score.diagnosis.metrics import OVERALL_METRICS
from acdc_score.diagnosis.model import NO_ANSWER, Contest
from acdc_score.diagnosis.pairs import DiagnosisPairRow, pair_rows
from acdc_score.options.steps import StatisticOptions
from acdc_score.results.runs import Groupings
from acdc_score.results.table_list import TableList
from acdc_score.stats.bootstrap import Bootstrap


class DiagnosisRow(NamedTuple):
    run: str
    level: str
    metric: str
    class_: str
    value: float
    ci_low: float
    ci_high: float


class ConfusionRow(NamedTuple):
    run: str
    level: str
    reference: str
    prediction: str  # blank where there was no answer
    count_: int


class ErrorRow(NamedTuple):
    level: str
    patient: str
    unit: str
    reference: str
    n_wrong: int
    n_runs: int


class GapRow(NamedTuple):
    run: str
    metric: str
    gap: float  # unit level minus patient level
    ci_low: float
    ci_high: float


class FoldRow(NamedTuple):
    run: str
    level: str
    fold: str
    metric: str
    value: float


class GroupRow(NamedTuple):
    run: str
    by: str
    group: str
    level: str
    metric: str
    n: int
    value: float
    ci_low: float
    ci_high: float


class EstimatedContest:
    """A contest with its estimates: all that the tables follow from."""

    def __init__(self, contest: Contest, groupings: Groupings, options: StatisticOptions) -> None:
        self.contest, self.groupings, self.against = contest, groupings, options.against
        self.bootstrap = Bootstrap(options.resamples, options.seed)
        self.by_run = estimate(contest, self.bootstrap)


TABLES = TableList[EstimatedContest]()


@TABLES.table("diagnosis", DiagnosisRow)
def _value_rows(estimated: EstimatedContest) -> Iterator[DiagnosisRow]:
    """A row per metric of a run, at one level and for one class or `all`."""
    for run, estimates in estimated.by_run.items():
        for level, by_metric in estimates.by_level.items():
            yield from (DiagnosisRow(run, level, *key, *numbers) for key, numbers in by_metric.items())


@TABLES.table("confusion", ConfusionRow)
def _confusion_rows(estimated: EstimatedContest) -> Iterator[ConfusionRow]:
    """A row per cell of a confusion matrix."""
    contest = estimated.contest
    names = dict(enumerate(contest.classes))
    for run, level in itertools.product(contest.runs, contest.levels):
        predicted = contest.answers[run, level.name].predicted.tolist()
        counts = Counter(zip(level.labels.tolist(), predicted, strict=True))
        answers = [*names, NO_ANSWER] if NO_ANSWER in predicted else list(names)
        for true, called in itertools.product(names, answers):
            yield ConfusionRow(run, level.name, names[true], names.get(called, ""), counts[true, called])


@TABLES.table("errors", ErrorRow)
def _error_rows(estimated: EstimatedContest) -> Iterator[ErrorRow]:
    """A row per patient or unit that any run gets wrong."""
    contest, runs = estimated.contest, estimated.contest.runs
    for level in contest.levels:
        n_wrong = np.sum([~contest.answers[run, level.name].right(level) for run in runs], axis=0)
        for row in np.argsort(-n_wrong, kind="stable")[: np.count_nonzero(n_wrong)]:
            patient, unit, label = level.patients[row], level.units[row], contest.classes[level.labels[row]]
            yield ErrorRow(level.name, patient, unit, label, int(n_wrong[row]), len(runs))


@TABLES.table("gaps", GapRow, is_wanted=None)
def _gap_rows(estimated: EstimatedContest) -> Iterator[GapRow]:
    """A row per difference of unit level minus patient level, with units."""
    for run, estimates in estimated.by_run.items():
        yield from (GapRow(run, metric, *gap) for metric, gap in estimates.gaps.items())


@TABLES.table("pairs", DiagnosisPairRow, is_wanted=lambda estimated: len(estimated.contest.runs) > 1)
def _pair_rows(estimated: EstimatedContest) -> Iterator[DiagnosisPairRow]:
    """A row per paired test, with two runs or more."""
    return pair_rows(estimated.contest, estimated.by_run, estimated.against)


@TABLES.table("folds", FoldRow, is_wanted=None)
def _fold_rows(estimated: EstimatedContest) -> Iterator[FoldRow]:
    """A row per metric in a fold, if there are folds."""
    for run, estimates in estimated.by_run.items():
        for (level, fold), in_fold in estimates.by_fold.items():
            for metric, value in zip(OVERALL_METRICS, in_fold.tolist(), strict=True):
                yield FoldRow(run, level, fold, metric, value)


@TABLES.table("breakdown", GroupRow, is_wanted=None)
def _group_rows(estimated: EstimatedContest) -> list[GroupRow]:
    """A row per metric in a group of patients, with `--by`."""
    contest, bootstrap = estimated.contest, estimated.bootstrap
    rows = []
    for by, levels in estimated.groupings.items():
        groups = np.array([levels[Patient(name).scan] for name in contest.levels[-1].patients])
        for group in sorted(set(groups.tolist()), key=natural_order):
            part = contest.of_patients(groups == group)
            for (run, estimates), level in itertools.product(estimate(part, bootstrap).items(), part.levels):
                for metric in OVERALL_METRICS:
                    numbers = estimates.by_level[level.name][metric, ALL]
                    rows.append(GroupRow(run, by, group, level.name, metric, len(level.labels), *numbers))
    return sorted(rows, key=lambda row: natural_order(row.run))
