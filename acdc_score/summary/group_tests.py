"""group_tests.csv: whether a run's or a method's scores differ between groups, on each person's mean."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from acdc_score.core.keys import ALL, NO_LEVEL, RunKey, Scan
from acdc_score.results.rows import GroupTestRow
from acdc_score.stats.group_tests import friedman_p, kruskal_wallis_p
from acdc_score.summary.groupings import REGION
from acdc_score.summary.regions import dice_by_region
from acdc_score.summary.summary import Summary

_Samples = Mapping[str, Mapping[Scan, float]]  # by level, then by person


def group_test_rows(summary: Summary) -> Iterator[GroupTestRow]:
    """The tests of each method, or else of each run."""
    for cohort, grouping in itertools.product(summary.cohorts, summary.asked_groupings):
        structures = (*cohort.structures, ALL)
        for name, runs in cohort.entrants.items():
            if grouping == REGION and summary.has_regions:
                yield from _between_regions(summary, name, runs, structures)
                continue
            for structure, metric in itertools.product(structures, summary.rules.ranked_metrics):
                samples = _over_runs([_by_level(summary, run, grouping, structure, metric) for run in runs])
                # The test is for groups of different people, so it leaves out those who are in several.
                n_groups = Counter(person for sample in samples.values() for person in sample)
                groups = [[of[person] for person in of if n_groups[person] == 1] for of in samples.values()]
                p, n = kruskal_wallis_p([np.array(group) for group in groups if group]), sum(map(len, groups))
                if samples:
                    yield GroupTestRow(name, grouping, structure, metric, "kruskal-wallis", n, p)


def _by_level(summary: Summary, run: RunKey, grouping: str, structure: str, metric: str) -> _Samples:
    samples = {}
    for (by, level), part in summary.groups[run].items():
        is_tested = by == grouping and level != NO_LEVEL
        if rows := is_tested and part.counted.only(metrics=[metric]).select(structure):
            samples[level] = dict(zip(rows.people, rows.person_means[:, 0].tolist(), strict=True))
    return samples


def _between_regions(
    summary: Summary, name: RunKey, runs: Sequence[RunKey], structures: Sequence[str]
) -> Iterator[GroupTestRow]:
    by_run = [dice_by_region(run, summary.reference) for run in summary.runs if run.key in runs]
    for structure in structures:
        of_runs = [
            {part: dice[part, of].by_person for part, of in dice if of == structure} for dice in by_run
        ]
        if samples := list(_over_runs(of_runs).values()):
            people = [person for person in samples[0] if all(person in sample for sample in samples)]
            p = friedman_p(np.array([[sample[person] for person in people] for sample in samples]).T)
            yield GroupTestRow(name, REGION, structure, "dice", "friedman", len(people), p)


def _over_runs(runs: Sequence[_Samples]) -> _Samples:
    """Each person's mean over a method's runs."""
    values: dict[str, dict[Scan, list[float]]] = {}
    for samples in runs:
        for level, sample in samples.items():
            for person, value in sample.items():
                values.setdefault(level, {}).setdefault(person, []).append(value)
    return {level: {person: fmean(of[person]) for person in of} for level, of in values.items()}
