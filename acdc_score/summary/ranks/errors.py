"""The absolute errors of the clinical measures that --metrics names, as scores to rank and test."""

import math
from collections.abc import Sequence

import numpy as np

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import SINGLE, Status
from acdc_score.core.metrics import ERROR
from acdc_score.core.text import first_few
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import UsageError
from acdc_score.results.runs import ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.structs import replace


def with_errors(runs: Sequence[ScoredRun], measures: Sequence[str], dataset: Dataset) -> list[ScoredRun]:
    """The runs with their `errors`. A cohort that cannot give a measure, such as one view, goes without.

    Raises `UsageError` if no cohort gives a measure, or only some of a cohort's runs do.
    """
    cohorts = group_by((run for run in runs if run.scores.cases), lambda run: run.scores.cases).values()
    errors: dict[object, dict[str, Scores]] = {run.key: {} for run in runs}
    for name in measures:
        having = [cohort for cohort in cohorts if any(name in run.measures for run in cohort)]
        lacking = [run.name for cohort in having or cohorts for run in cohort if name not in run.measures]
        if lacking:
            given = unique(each for run in runs if run.name in lacking for each in run.measures)
            raise UsageError(
                f"--metrics cannot rank by {name}, as there is none for {first_few(unique(lacking))}. "
                f"Its measures are: {', '.join(given) or 'none'}."
            )
        for cohort in having:
            for run, scores in zip(cohort, _errors(cohort, name, dataset), strict=True):
                errors[run.key][name] = scores
    return [replace(run, errors=errors[run.key]) for run in runs]


def _errors(cohort: Sequence[ScoredRun], name: str, dataset: Dataset) -> list[Scores]:
    """For each run, a row per patient. A patient whose true value is not known is absent in all."""
    scans = unique(key.scan for key in cohort[0].scores.cases)
    errors, true = np.zeros((len(cohort), len(scans))), np.full(len(scans), math.nan)
    for at, scan in enumerate(scans):
        if all(scan in run.measures[name] for run in cohort):
            true[at] = (cohort[0].true_measures or {})[name][scan].number
            errors[:, at] = [abs(run.measures[name][scan].number - true[at]) for run in cohort]
    # No value must never beat a wrong one. So it errs by the whole true value, or by the worst run's error.
    errors = np.where(np.isnan(errors), np.fmax(np.abs(true), np.fmax.reduce(errors)), errors)
    statuses = np.where(np.isnan(true), Status.ABSENT.value, Status.OK.value)[:, None]
    layout = tuple(scan.at(SINGLE) for scan in scans), (dataset.measures[name].structure,), (name + ERROR,)
    return [Scores(*layout, statuses, of_run[:, None, None], cohort[0].scores.people) for of_run in errors]
