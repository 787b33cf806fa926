"""leaderboard.csv: runs in cohorts, ranked, marked and tested within each."""

import itertools
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import ALL, Key, RunKey, in_natural_order
from acdc_score.core.measures import CHALLENGE_STATISTICS
from acdc_score.core.metrics import CHALLENGE_METRICS, METRICS, GeometricMean, Mark
from acdc_score.core.table import Row
from acdc_score.datasets.dataset import Dataset
from acdc_score.errors import UsageError
from acdc_score.options.parsing import Options
from acdc_score.options.steps import StatisticOptions, TableKind
from acdc_score.results.outcome import Cohort
from acdc_score.results.rows import ClinicalRow, GeometricRow, LeaderboardStart, PairRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.stats.paired_tests import ALPHA, least_wilcoxon_p, wilcoxon_p
from acdc_score.summary.clinical import Measured
from acdc_score.summary.ranks.pairs import pair_rows, pairs_to_test
from acdc_score.summary.ranks.ranking import errors_of, rank_runs
from acdc_score.summary.signature import signature_of


class Figures(NamedTuple):
    """What has been worked out per run."""

    geometric: Mapping[Row, GeometricRow]  # by run, metric, structure, phase
    clinical: Mapping[Row, ClinicalRow]  # by run, measure
    measures: Mapping[RunKey, Mapping[str, Measured]]  # by run, then measure

    def mean(self, run: RunKey, of: GeometricMean) -> float:
        row = self.geometric.get((run, *of))
        return row.mean if row else math.nan

    def statistic(self, run: RunKey, measure: str, name: str) -> float:
        return float(getattr(self.clinical.get((run, measure)), name, math.nan))


class Rules(NamedTuple):
    """How runs are ranked and tested."""

    ranked_metrics: tuple[str, ...]  # see `Outcome`, for this and the next
    ranked_by: tuple[str, ...]
    tested_metrics: tuple[str, ...]
    statistics: StatisticOptions
    nsd_tolerance_mm: float
    published: bool | None

    @classmethod
    def of(cls, reference: Reference, options: Options) -> "Rules":
        ranked: tuple[str, ...] = CHALLENGE_METRICS
        tested = (*ranked, "hd95_mm")
        if not reference.has_spacing:
            ranked = tested = ("dice", "hd95_voxels")
        chosen, tables = options.metrics.geometric, options.tables
        if not reference.has_spacing and (in_mm := [name for name in chosen if METRICS[name].needs_spacing]):
            raise UsageError(
                f"--metrics {in_mm[0]} needs a voxel size, which the reference lacks. Pass --spacing, "
                "or choose hd95_voxels."
            )
        if options.metrics.metrics:
            ranked = tested = chosen or ("dice",)
        if tables.table == TableKind.PAPER:  # which marks every column that it shows
            also = (name for name in options.metrics.also if METRICS[name].better)
            tested = tuple(unique((*tested, *also)))
        ranked_by = options.metrics.metrics or ranked
        return cls(
            ranked, ranked_by, tested, options.statistics, options.metrics.nsd_tolerance, tables.published
        )

    def shows_published(self, cases: Collection[Key], dataset: Dataset) -> bool:
        """Whether published figures stand beside a cohort: as asked, or else if they are for its cases."""
        is_published_set = dataset.published is not None and set(cases) == dataset.published.cases
        return is_published_set if self.published is None else self.published


def cohorts_of(runs: Sequence[ScoredRun]) -> list[list[ScoredRun]]:
    """The runs that share their cases, the largest cohort first. A run without any case is in none."""
    by_cases = group_by((run for run in runs if run.scores.cases), lambda run: run.scores.cases)

    def size_order(cases: tuple[Key, ...]) -> tuple[Any, ...]:
        patients = {case.scan for case in cases}
        return -len(patients), -len(cases), -len(by_cases[cases]), list(map(in_natural_order, cases))

    return [by_cases[cases] for cases in sorted(by_cases, key=size_order)]


def rank_cohort(
    number: int,
    runs: Sequence[ScoredRun],
    reference: Reference,
    figures: Figures,
    rules: Rules,
    bootstrap: Bootstrap,
) -> tuple[Cohort, list[PairRow]]:
    """The cohort, and its rows of pairs.csv."""
    scores = {run.key: run.counted for run in runs}
    places = rank_runs(
        list(scores.values()), rules.ranked_by, rules.statistics.ranking, bootstrap, errors_of(runs)
    )
    ranks = dict(zip(scores, places, strict=True))
    ranked = sorted(scores, key=lambda run: ranks[run].rank)
    cases = runs[0].scores.cases
    signature = signature_of(runs[0], reference, rules.nsd_tolerance_mm)
    standings = {
        run: LeaderboardStart(
            rank=ranks[run].rank,
            run=run,
            cohort=number,
            signature=signature,
            n_cases=len(cases),
            n_failed=int(scores[run].failed.sum()),
            dice=figures.mean(run, GeometricMean("dice")),
            hd_mm=figures.mean(run, GeometricMean("hd_mm")),
            mean_rank=ranks[run].mean_rank,
            rank_low=ranks[run].rank_low,
            rank_high=ranks[run].rank_high,
        )
        for run in ranked
    }
    against = rules.statistics.against
    pairs = pairs_to_test(ranked, RunKey(against or "", runs[0].key.view))
    n_patients = len({case.scan for case in cases})
    n_people = len(runs[0].scores.person_of[0])
    least_adjusted_p = min(1.0, least_wilcoxon_p(n_people) * len(pairs))
    facts = [reference.cases[case] for case in cases]
    flat = {case.scan for case, known in zip(cases, facts, strict=True) if not known.is_stack}
    with_volumes = (runs[0].measures.get(name, ()) for name in ("lv_edv", "lv_esv", "lv_ef"))
    in_planes = flat & set().union(*with_volumes)
    cohort = Cohort(
        number=number,
        signature=signature,
        runs=ranked,
        n_patients=n_patients,
        n_people=n_people,
        n_cases=len(cases),
        shows_published=rules.shows_published(cases, reference.dataset),
        marks=_marks(ranked, reference.dataset, rules.ranked_metrics, figures) if len(runs) > 1 else {},
        rank_shares=[ranks[run].rank_shares for run in ranked],
        least_adjusted_p=least_adjusted_p if least_adjusted_p > ALPHA else None,
        standings=standings,
        structures=runs[0].counted.structures,
        unlabelled=runs[0].unlabelled,
        phases=runs[0].scores.phases,
        n_flat_cases=sum(case.has_spacing and not case.has_volumes for case in facts),
        n_cases_without_spacing=sum(not case.has_spacing for case in facts),
        view=runs[0].key.view,
        n_biplane=len(in_planes & set(runs[0].biplane)),
        n_single_plane=len(in_planes - set(runs[0].biplane)),
        n_lost_cases={run: scores[run].n_lost_cases for run in ranked},
    )
    tests = pair_rows(scores, pairs, rules.tested_metrics, bootstrap)
    rows = sorted(tests, key=lambda test: rules.tested_metrics.index(test.metric))
    for errors in errors_of(runs):
        tests = pair_rows(dict(zip(scores, errors, strict=True)), pairs, errors[0].metrics, bootstrap)
        rows += (test for test in tests if test.structure != ALL)
    return cohort, rows


def tabled_cohorts(
    runs: Sequence[ScoredRun], reference: Reference, figures: Figures, rules: Rules
) -> Iterator[Cohort]:
    """The cohorts of the runs that have only clinical measures. They are not ranked."""
    tabled = (run for run in runs if run.true_measures and not run.scores.cases)
    by_patients, dataset = group_by(tabled, lambda run: tuple(run.scans)), reference.dataset
    for number, (patients, members) in enumerate(by_patients.items(), 1):
        cases, names = reference.cases_of(members[0]), [run.key for run in members]
        measured = {dataset.measures[name].structure for run in names for name in figures.measures[run]}
        yield Cohort(
            number=number,
            signature=signature_of(members[0], reference, rules.nsd_tolerance_mm),
            runs=names,
            n_patients=len(patients),
            n_cases=len(cases),
            shows_published=rules.shows_published(cases, reference.dataset),
            marks=_marks(names, dataset, (), figures) if len(names) > 1 else {},
            structures=[name for name in dataset.structures if name in measured],
        )


def _means(dataset: Dataset, metrics: Sequence[str]) -> list[GeometricMean]:
    places = itertools.product(dataset.structures, metrics, dataset.phases)
    return [GeometricMean(metric, structure, phase) for structure, metric, phase in places]


def leaderboard_columns(dataset: Dataset, rules: Rules) -> dict[str, GeometricMean | tuple[str, str]]:
    """The further columns of leaderboard.csv, each with its mean or its measure and statistic."""
    others = [metric for metric in rules.ranked_metrics if metric not in CHALLENGE_METRICS]
    statistics = itertools.product(dataset.measures_shown_for(*dataset.structures), CHALLENGE_STATISTICS)
    return {
        **{mean.column: mean for mean in _means(dataset, CHALLENGE_METRICS)},
        **{"_".join(statistic): statistic for statistic in statistics},
        **{mean.column: mean for mean in (*map(GeometricMean, others), *_means(dataset, others))},
        **{f"{name}_mae": (name, "mae") for name in rules.ranked_by if name not in METRICS},
    }


def leaderboard_rows(cohort: Cohort, dataset: Dataset, rules: Rules, figures: Figures) -> Iterator[Row]:
    columns = leaderboard_columns(dataset, rules).values()
    for run, standing in cohort.standings.items():
        numbers = (
            figures.mean(run, of) if isinstance(of, GeometricMean) else figures.statistic(run, *of)
            for of in columns
        )
        yield (*standing, *numbers)


def _marks(
    runs: Sequence[RunKey], dataset: Dataset, metrics: Sequence[str], figures: Figures
) -> dict[GeometricMean | str, dict[RunKey, Mark]]:
    every_mean = itertools.product(metrics, (*dataset.structures, ALL), (*dataset.phases, ALL))
    marks: dict[GeometricMean | str, dict[RunKey, Mark]] = {
        mean: geometric_marks(mean.metric, {run: figures.mean(run, mean) for run in runs})
        for mean in itertools.starmap(GeometricMean, every_mean)
    }
    for measure in dataset.measures_shown_for(*dataset.structures):
        covered = [run for run in runs if measure in figures.measures[run]]
        marks[measure] = clinical_marks({run: figures.measures[run][measure] for run in covered})
    return marks


def geometric_marks(metric: str, means: Mapping[RunKey, float]) -> dict[RunKey, Mark]:
    """Marks the best of one column's means, and those close to it."""
    merits = {run: METRICS[metric].better * mean for run, mean in means.items() if not math.isnan(mean)}
    best, allowance = max(merits.values(), default=0.0), METRICS[metric].close_within
    return {
        run: Mark.BEST if merit == best else Mark.CLOSE
        for run, merit in merits.items()
        if merit == best or (allowance and best - merit <= allowance + 1e-12)
    }


def clinical_marks(runs: Mapping[RunKey, Measured]) -> dict[RunKey, Mark]:
    """Marks the least absolute error, and those that a test cannot tell from it.

    A run with a failure behind it gets no mark: failures can cancel a bias.
    """
    errors = {run: measured.errors for run, measured in runs.items() if not measured.n_failed}
    best, marks = min(errors.values(), key=np.mean, default=np.empty(0)), {}
    for run, sizes in errors.items():
        if sizes.mean() == best.mean():
            marks[run] = Mark.BEST
        elif sizes.shape == best.shape and wilcoxon_p(np.divide(*runs[run].by_person(sizes - best))) >= ALPHA:
            marks[run] = Mark.CLOSE
    return marks
