"""pairs.csv: paired differences between runs, on each patient's mean."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from acdc_score.core.bootstrap import Bootstrap
from acdc_score.core.paired_tests import holm, wilcoxon_p
from acdc_score.model.cases import ALL, STRUCTURES
from acdc_score.model.scores import Scores
from acdc_score.model.table import Row

TESTED_METRICS = ("dice", "hd_mm", "hd95_mm")
MOST_RUNS_FOR_ALL_PAIRS = 10
PAIR_COLUMNS = (
    "metric",
    "structure",
    "run_a",
    "run_b",
    "n",
    "difference",
    "ci_low",
    "ci_high",
    "p",
    "p_holm",
)


def pairs_to_test(ranked: Sequence[str], against: str | None) -> list[tuple[str, str]]:
    if against is None or against not in ranked:
        if len(ranked) <= MOST_RUNS_FOR_ALL_PAIRS:
            return list(itertools.combinations(ranked, 2))
        against = ranked[0]
    return [(against, run) for run in ranked if run != against]


def pair_rows(
    runs: Mapping[str, Scores], pairs: Sequence[tuple[str, str]], bootstrap: Bootstrap
) -> Iterator[Row]:
    if not pairs:
        return
    tested = {run: scores.only(metrics=TESTED_METRICS) for run, scores in runs.items()}
    means = {
        (run, structure): rows.patient_means
        for run, scores in tested.items()
        for structure in (*STRUCTURES, ALL)
        if (rows := scores.select(structure))
    }
    for (column, metric), structure in itertools.product(enumerate(TESTED_METRICS), (*STRUCTURES, ALL)):
        differences = np.array([(means[a, structure] - means[b, structure])[:, column] for a, b in pairs])
        p_values = [wilcoxon_p(each) for each in differences]
        numbers = np.column_stack(
            [differences.mean(axis=1), *bootstrap.mean_interval(differences.T), p_values, holm(p_values)]
        )
        for pair, own in zip(pairs, numbers.tolist(), strict=True):
            yield (metric, structure, *pair, differences.shape[1], *own)
