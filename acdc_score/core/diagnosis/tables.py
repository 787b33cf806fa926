"""The tables of `diagnosis`."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from acdc_score.core.bootstrap import Bootstrap
from acdc_score.core.diagnosis.estimates import Estimates, estimate, interval_where_defined
from acdc_score.core.diagnosis.metrics import OVERALL_METRICS, metric_keys
from acdc_score.core.diagnosis.pairs import PAIR_COLUMNS, pair_rows
from acdc_score.model.diagnoses import NO_ANSWER, PATIENT, UNIT, Contest
from acdc_score.model.options import Options
from acdc_score.model.table import Row, Table


def diagnosis_tables(contest: Contest, options: Options) -> dict[str, Table]:
    estimates = estimate(contest, Bootstrap(options.resamples, options.seed))
    n_patients = len(contest.levels[0].starts)
    values = [
        (*key, *metric, float(value), *interval_where_defined(resampled, n_patients))
        for key, own in estimates.items()
        for metric, value, resampled in zip(
            metric_keys(contest.classes), own.values, own.resampled, strict=True
        )
    ]
    tables = {
        "diagnosis": Table(("run", "level", "metric", "class", "value", "ci_low", "ci_high"), values),
        "confusion": Table(
            ("run", "level", "reference", "prediction", "count"), list(_confusion_rows(contest))
        ),
        "errors": Table(
            ("level", "patient", "unit", "reference", "n_wrong", "n_runs"), list(_error_rows(contest))
        ),
    }
    if len(contest.levels) > 1:
        tables["gaps"] = Table(
            ("run", "metric", "gap", "ci_low", "ci_high"), list(_gap_rows(contest, estimates))
        )
    if len(contest.runs) > 1:
        tables["pairs"] = Table(PAIR_COLUMNS, list(pair_rows(contest, estimates, options.against)))
    if contest.folds:
        by_fold = [
            (*key, fold, metric, float(value))
            for key, own in estimates.items()
            for fold, in_fold in own.by_fold.items()
            for metric, value in zip(OVERALL_METRICS, in_fold, strict=False)
        ]
        tables["folds"] = Table(("run", "level", "fold", "metric", "value"), by_fold)
    return tables


def _gap_rows(contest: Contest, estimates: Mapping[tuple[str, str], Estimates]) -> Iterator[Row]:
    """Unit level minus patient level."""
    for run, (at, metric) in itertools.product(contest.runs, enumerate(OVERALL_METRICS)):
        units, patients = estimates[run, UNIT], estimates[run, PATIENT]
        interval = interval_where_defined(
            units.resampled[at] - patients.resampled[at], len(contest.levels[0].starts)
        )
        yield run, metric, float(units.values[at] - patients.values[at]), *interval


def _confusion_rows(contest: Contest) -> Iterator[Row]:
    """The prediction is blank where there was no answer."""
    names = dict(enumerate(contest.classes))
    for run, level in itertools.product(contest.runs, contest.levels):
        predicted = contest.answers[run, level.name].predicted.tolist()
        counts = Counter(zip(level.labels.tolist(), predicted, strict=True))
        for true, called in itertools.product(
            names, [*names, NO_ANSWER] if NO_ANSWER in predicted else names
        ):
            yield run, level.name, names[true], names.get(called, ""), counts[true, called]


def _error_rows(contest: Contest) -> Iterator[Row]:
    """The rows that any run gets wrong, those that most runs get wrong first."""
    runs = contest.runs
    for level in contest.levels:
        n_wrong = np.sum([~contest.answers[run, level.name].right(level) for run in runs], axis=0)
        for row in np.argsort(-n_wrong, kind="stable")[: np.count_nonzero(n_wrong)]:
            label = contest.classes[level.labels[row]]
            yield level.name, level.patients[row], level.units[row], label, int(n_wrong[row]), len(runs)
