"""cases.csv and geometric.csv: a run's rows, and their means per structure and phase."""

import itertools
from collections import Counter
from collections.abc import Iterator

import numpy as np

from acdc_score.core.keys import ALL, RunKey, Status
from acdc_score.core.patients import Patients
from acdc_score.core.table import Row
from acdc_score.results.rows import DetectionRow, GeometricRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.stats.bootstrap import Bootstrap, percentile_of_sorted
from acdc_score.summary.signature import true_voxels


def case_rows(run: RunKey, scores: Scores, patients: Patients) -> Iterator[Row]:
    """The rows of cases.csv or interior.csv."""
    by_case = zip(scores.cases, scores.statuses.tolist(), scores.values.tolist(), strict=True)
    for key, statuses, values in by_case:
        place = run, patients[key.scan], key.frame
        for structure, status, numbers in zip(scores.structures, statuses, values, strict=True):
            yield (*place, structure, status, *numbers)


def geometric_rows(run: RunKey, scores: Scores, bootstrap: Bootstrap) -> Iterator[GeometricRow]:
    """The mean of each metric for each structure and phase, and over all of them."""
    lenient, undefined = scores.with_perfect(scores.absent), np.full(len(scores.metrics), np.nan)
    for structure, phase in itertools.product((*scores.structures, ALL), (*scores.phases, ALL)):
        rows = scores.select(structure, phase)
        if rows is None:
            continue
        n, statistics = len(rows.values), [undefined] * 7
        if n:
            mean = rows.values.mean(axis=0)
            statistics = [
                mean,
                rows.values.std(axis=0, ddof=1) if n > 1 else undefined,
                np.where(np.isnan(mean), np.nan, percentile_of_sorted(np.sort(rows.values, axis=0), 50)),
                *bootstrap.mean_interval(rows.sums, rows.counts),
                rows.person_means.std(axis=0, ddof=1) if len(rows.people) > 1 else undefined,
                rows.values[rows.is_measured].mean(axis=0) if rows.is_measured.any() else undefined,
            ]
        every = lenient.select(structure, phase) if rows.n_absent else None
        statistics.append(every.values.mean(axis=0) if every else statistics[0])
        by_metric = zip(scores.metrics, np.column_stack(statistics).tolist(), strict=True)
        for metric, (*numbers, perfect) in by_metric:
            mean_of = run, structure, phase, metric
            yield GeometricRow._make((*mean_of, n, rows.n_failed, *numbers, rows.n_absent, perfect))


def detection_rows(run: ScoredRun, reference: Reference) -> Iterator[DetectionRow]:
    """How often a run draws any of a structure that the reference lacks in some cases."""
    is_there = true_voxels(run.counted, reference) > 0
    for at, structure in enumerate(run.counted.structures):
        if not is_there[:, at].all():
            counts = Counter(run.counted.statuses[:, at].tolist())
            n_found, n_missed = counts[Status.OK], int(is_there[:, at].sum()) - counts[Status.OK]
            n_invented, n_absent = counts[Status.SPURIOUS], counts[Status.ABSENT]
            yield DetectionRow(run.key, structure, n_found, n_missed, n_invented, n_absent)
