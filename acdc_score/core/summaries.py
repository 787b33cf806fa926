"""cases.csv and geometric.csv: a run's rows, and their means per structure and phase."""

import itertools
from collections.abc import Iterator, Mapping

import numpy as np

from acdc_score.core.bootstrap import Bootstrap
from acdc_score.core.percentiles import percentile_of_sorted
from acdc_score.model.cases import ALL, PHASES, STRUCTURES, Patient
from acdc_score.model.scores import Scores
from acdc_score.model.table import Row

CASE_KEY_COLUMNS = ("run", "patient", "phase", "structure", "status")
GEOMETRIC_COLUMNS = (
    *("run", "structure", "phase", "metric", "n", "n_failed"),
    *("mean", "std", "median", "ci_low", "ci_high"),
)


def case_rows(run: str, scores: Scores, patients: Mapping[str, Patient]) -> Iterator[Row]:
    for case, statuses, values in zip(
        scores.cases, scores.statuses.tolist(), scores.values.tolist(), strict=True
    ):
        for structure, status, numbers in zip(STRUCTURES, statuses, values, strict=True):
            yield (run, patients[case.patient].name, case.phase, structure, status, *numbers)


def geometric_rows(run: str, scores: Scores, bootstrap: Bootstrap) -> Iterator[Row]:
    for structure, phase in itertools.product((*STRUCTURES, ALL), (*PHASES, ALL)):
        rows = scores.select(structure, phase)
        if rows is None:
            continue
        n = len(rows.values)
        statistics = (
            rows.values.mean(axis=0),
            rows.values.std(axis=0, ddof=1) if n > 1 else np.full(len(scores.metrics), np.nan),
            percentile_of_sorted(np.sort(rows.values, axis=0), 50),
            *bootstrap.mean_interval(rows.sums, rows.counts),
        )
        for metric, numbers in zip(scores.metrics, np.column_stack(statistics).tolist(), strict=True):
            yield (run, structure, phase, metric, n, rows.n_failed, *numbers)
