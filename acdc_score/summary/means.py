"""cases.csv and geometric.csv: a run's rows, and their means per structure and phase."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from acdc_score.core.keys import ALL, Patient, Status
from acdc_score.core.table import Row
from acdc_score.results.outcome import ReferenceFacts, ScoredRun
from acdc_score.results.rows import DetectionRow, GeometricRow
from acdc_score.results.scores import Scores
from acdc_score.stats.bootstrap import Bootstrap, percentile_of_sorted
from acdc_score.summary.signature import voxel_counts


def case_rows(runs: Mapping[str, Scores], patients: Mapping[str, Patient]) -> Iterator[Row]:
    return (
        (run, patients[case.patient].name, case.phase, structure, status, *numbers)
        for run, scores in runs.items()
        for case, statuses, values in zip(
            scores.cases, scores.statuses.tolist(), scores.values.tolist(), strict=True
        )
        for structure, status, numbers in zip(scores.structures, statuses, values, strict=True)
    )


def geometric_rows(run: str, scores: Scores, bootstrap: Bootstrap) -> Iterator[GeometricRow]:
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
        for metric, (*numbers, perfect) in zip(
            scores.metrics, np.column_stack(statistics).tolist(), strict=True
        ):
            yield GeometricRow._make(
                (run, structure, phase, metric, n, rows.n_failed, *numbers, rows.n_absent, perfect)
            )


def detection_rows(run: ScoredRun, reference: ReferenceFacts) -> Iterator[DetectionRow]:
    """For the structures that the reference lacks in some cases. To find one is to draw any of it."""
    scores = run.scores
    if not scores.cases:
        return
    is_there = voxel_counts(scores, reference).reference > 0
    for at, structure in enumerate(scores.structures):
        if structure not in run.unlabelled and not is_there[:, at].all():
            n_found, n_invented, n_absent = (
                int((scores.statuses[:, at] == status.value).sum())
                for status in (Status.OK, Status.SPURIOUS, Status.ABSENT)
            )
            yield DetectionRow(
                run.name, structure, n_found, int(is_there[:, at].sum()) - n_found, n_invented, n_absent
            )
