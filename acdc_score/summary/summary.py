"""All that follows from scored runs. Each part is worked out once, and only if a table or a gate needs it."""

import itertools
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from operator import attrgetter
from typing import TypeAlias

from acdc_score.core.findings import Finding, Note
from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import METRICS, GeometricMean
from acdc_score.core.text import folded
from acdc_score.options.parsing import Options
from acdc_score.options.quantities import ClinicalStatistic, Mean, Quantity, mean_behind
from acdc_score.parallel import process_count, run_tasks
from acdc_score.results.gates import MAX, MIN, Change, Gate
from acdc_score.results.outcome import Cohort
from acdc_score.results.rows import AcceptanceRow, ClinicalRow, DriftRow, GeometricRow, PairRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.scores import Scores
from acdc_score.stats.bootstrap import Bootstrap, NoBootstrap
from acdc_score.store.kept_answers import kept_or_new
from acdc_score.store.kept_work import KeptWork
from acdc_score.store.saved import Saved
from acdc_score.structs import Struct, field, replace
from acdc_score.summary.analysis import groups_of
from acdc_score.summary.clinical import Measured, agreement_rows, clinical_measures
from acdc_score.summary.cohort import Ranges
from acdc_score.summary.gates.acceptance import acceptance_row, with_share_within
from acdc_score.summary.gates.baseline import baseline_of
from acdc_score.summary.gates.changes import RunAndBaseline
from acdc_score.summary.gates.limits import regressions, requirement
from acdc_score.summary.groupings import REGION
from acdc_score.summary.means import geometric_rows
from acdc_score.summary.people import people_of
from acdc_score.summary.ranks.errors import with_errors
from acdc_score.summary.ranks.leaderboard import Figures, Rules, cohorts_of, rank_cohort
from acdc_score.summary.ranks.methods import methods_of, ranked_methods
from acdc_score.summary.ranks.pairs import error_rows
from acdc_score.summary.signature import unlabelled_structures

_CASES_PER_PLAIN_CASE = 5  # so many are summed up in the time that one is scored


_Run: TypeAlias = tuple[RunKey, Scores, Mapping[str, Measured]]
_Rows: TypeAlias = tuple[list[GeometricRow], list[ClinicalRow]]


def _rows_of_run(bootstrap: Bootstrap, run: _Run) -> _Rows:
    key, scores, measures = run
    return list(geometric_rows(key, scores, bootstrap)), list(agreement_rows(key, measures, bootstrap))


class Summary(Struct, dict=True):
    """Scored runs with all that was said of them so far, and what is derived from those."""

    whole_runs: Sequence[ScoredRun]  # each with all its views
    reference: Reference
    options: Options
    findings: Sequence[Finding] = ()
    notes: Sequence[Note] = ()
    baseline: Saved | None = None
    is_comparison: bool = False
    has_intervals: bool = True
    normal: Ranges = field(default_factory=dict)  # those of --normal that fit each patient
    kept: KeptWork | None = None

    def __post_init__(self) -> None:
        dataset = self.reference.dataset.with_thresholds(self.options.metrics.threshold)
        self.reference = replace(self.reference, dataset=dataset)

    @property
    def metrics(self) -> tuple[str, ...]:
        return self.whole_runs[0].scores.metrics

    @cached_property
    def bootstrap(self) -> Bootstrap:
        statistics = self.options.statistics
        return Bootstrap(statistics.resamples, statistics.seed) if self.has_intervals else NoBootstrap()

    @cached_property
    def runs_by_view(self) -> list[ScoredRun]:
        """If there are several views, each view's part of each run. A run without any case stays as it is."""
        parts = []
        for run in self.whole_runs:
            views = sorted({scan.view for scan in run.scans}) if self.reference.has_views else []
            for view in views:
                part = run.only({scan for scan in run.scans if scan.view == view})
                parts.append(replace(part, key=RunKey(run.name, view)))
            parts += [] if views else [run]
        return parts

    @cached_property
    def runs(self) -> list[ScoredRun]:
        """The runs as they count: with their people, and without what is unlabelled or was not read."""
        people, runs = people_of(self.reference.patients), []
        for run in self.runs_by_view:
            if run.is_withheld or (run.scores.cases and not run.scores.is_read.any()):
                run = run.only(())
            scores = replace(run.scores, people=people)
            interior = run.interior and replace(run.interior, people=people)
            unlabelled = unlabelled_structures(scores, self.reference)
            runs.append(replace(run, scores=scores, interior=interior, unlabelled=unlabelled))
        measures = self.options.metrics.ranked_measures
        return with_errors(runs, measures, self.reference.dataset) if measures else runs

    @cached_property
    def has_regions(self) -> bool:
        """Whether --by asks for the regions of the heart. A column of the metadata keeps that name."""
        return REGION in self.asked_groupings and not any(REGION in run.groupings for run in self.whole_runs)

    @cached_property
    def runs_with_rows(self) -> list[ScoredRun]:
        """A shard of which nothing was read keeps its rows, as they count once it is joined."""
        return [
            whole if whole.shard else run for whole, run in zip(self.runs_by_view, self.runs, strict=True)
        ]

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.reference, self.options)

    @cached_property
    def measures(self) -> dict[RunKey, dict[str, Measured]]:
        """The clinical measures beside the reference's, by run and then by measure."""
        return {run.key: clinical_measures(run, self.reference.dataset) for run in self.runs}

    def _rows_of(self, runs: list[_Run]) -> list[_Rows]:
        n_cases = sum(len(scores.cases) for _, scores, _ in runs)
        processes = process_count(self.options.work.jobs, 1 + n_cases // _CASES_PER_PLAIN_CASE)
        return run_tasks(partial(_rows_of_run, self.bootstrap), runs, processes)

    @cached_property
    def figures(self) -> Figures:
        runs: list[_Run] = [(run.key, run.counted, self.measures[run.key]) for run in self.runs]
        if self.kept and runs[1:]:  # for one run, keeping costs the plain command more than it saves
            draws = self.bootstrap.resamples, self.bootstrap.seed
            rows = kept_or_new(self.kept, draws, runs, self._rows_of)
        else:
            rows = self._rows_of(runs)
        means = {(row.run, row.metric, row.structure, row.phase): row for of_run, _ in rows for row in of_run}
        agreement = {(row.run, row.measure): row for _, of_run in rows for row in of_run}
        return Figures(means, agreement, self.measures)

    @cached_property
    def members(self) -> list[list[ScoredRun]]:
        """The runs of each cohort."""
        return cohorts_of(self.runs)

    @cached_property
    def methods(self) -> dict[RunKey, list[ScoredRun]]:
        return methods_of(self.runs)

    @cached_property
    def _ranked(self) -> list[tuple[Cohort, list[PairRow]]]:
        return [
            rank_cohort(number, runs, self.reference, self.figures, self.rules, self.bootstrap)
            for number, runs in enumerate(self.members, 1)
        ]

    @cached_property
    def cohorts(self) -> list[Cohort]:
        cohorts: list[Cohort] = []
        metrics, ranking = self.rules.ranked_by, self.rules.statistics.ranking
        for cohort, _ in self._ranked:
            cohort = replace(cohort, is_further=any(earlier.view == cohort.view for earlier in cohorts))
            present = {
                method: sorted(runs, key=lambda run: cohort.runs.index(run.key))
                for method, runs in self.methods.items()
                if runs[0].key in cohort.standings
            }
            if present:
                cohort = replace(cohort, methods=ranked_methods(present, metrics, ranking, self.bootstrap))
            cohorts.append(cohort)
        return cohorts

    @cached_property
    def pairs(self) -> list[PairRow]:
        rows = [row for _, rows in self._ranked for row in rows]
        for rival in (run for run in self.measures if run.name == self.options.statistics.against):
            in_view = {run: measures for run, measures in self.measures.items() if run.view == rival.view}
            ranked = {row[:4] for row in rows}
            rows += (row for row in error_rows(rival, in_view, self.bootstrap) if row[:4] not in ranked)
        return rows

    @cached_property
    def asked_groupings(self) -> list[str]:
        """Those that --by names, or else those of the metadata."""
        analysis = self.options.analysis
        of_metadata = (name for run in self.whole_runs for name in run.groupings if analysis.metadata)
        return unique(map(folded, analysis.by) if analysis.by else of_metadata)

    @cached_property
    def groups(self) -> dict[RunKey, dict[tuple[str, str], ScoredRun]]:
        """By run: its part in each grouping and level."""
        return {run.key: groups_of(run, self.reference.patients) for run in self.runs}

    def _judged_by(self, quantity: Quantity) -> list[RunKey]:
        """What a gate applies to: the views of each run that have the quantity, or else the run's first."""
        mean, views = mean_behind(quantity), group_by(self.measures, attrgetter("name"))
        if isinstance(mean, GeometricMean):
            having = {run for run in self.measures if (run, *mean) in self.figures.geometric}
        else:
            having = {run for run, measures in self.measures.items() if mean.measure in measures}
        return [run for keys in views.values() for run in [key for key in keys if key in having] or keys[:1]]

    @cached_property
    def beside_baseline(self) -> list[RunAndBaseline]:
        saved, reference, tolerance_mm = self.baseline, self.reference, self.options.metrics.nsd_tolerance
        return [
            RunAndBaseline(run, baseline_of(run, saved, reference, tolerance_mm), reference, self.bootstrap)
            for run in self.runs
            if saved and run.scans and run.true_measures is not None
        ]

    @cached_property
    def drift(self) -> list[DriftRow]:
        """The drift from the baseline, for the runs that have no reference."""
        runs = [run for run in self.whole_runs if run.scans and run.true_measures is None]
        if not (self.baseline and runs):
            return []
        from acdc_score.summary.gates.drift import drift_rows  # which a plain run does without

        saved, n_runs, seed = self.baseline, len(self.whole_runs), self.options.statistics.seed
        asked = saved.reference.dataset.measures_taken(self.options.metrics.measures)
        return [row for run in runs for row in drift_rows(run, self.reference, saved, n_runs, seed, asked)]

    @cached_property
    def changes(self) -> list[Change]:
        """The change since the baseline in each mean that is shown."""
        shown = unique(("dice", *self.rules.ranked_metrics, *self.options.metrics.also))
        metrics = [name for name in shown if METRICS[name].better]
        changes: list[Change] = []
        for both in self.beside_baseline:
            parts = (ALL, *both.now.structures) if len(both.now.structures) > 1 else (ALL,)
            means: list[Mean] = [GeometricMean(name, part) for name in metrics for part in parts]
            means += [ClinicalStatistic(name, "mae") for name in self.reference.dataset.main_measures()]
            changes += filter(None, map(both.change_in, means))
        return changes

    @cached_property
    def gates(self) -> list[Gate]:
        """The gates of --min, --max and --baseline."""
        options = self.options.gates
        gates = [
            requirement(run, kind, mean_behind(quantity), limit, self.figures)
            for kind, limits in ((MIN, options.min), (MAX, options.max))
            for quantity, limit in limits
            for run in self._judged_by(quantity)
        ]
        asked = self.reference.dataset.measures_taken(self.options.metrics.measures)
        judged = {margin: self._judged_by(margin.quantity) for margin in options.margin}
        for both in self.beside_baseline:
            gates += regressions(both, [margin for margin in judged if both.run in judged[margin]], asked)
        return gates

    @cached_property
    def acceptance(self) -> list[AcceptanceRow]:
        rows = []
        for run, (quantity, limit) in itertools.product(self.measures, self.options.gates.accept):
            assert isinstance(quantity, ClinicalStatistic)
            if run in self._judged_by(quantity):
                measured = self.measures[run].get(quantity.measure)
                agreement = self.figures.clinical.get((run, quantity.measure))
                row = acceptance_row(run, quantity, limit, agreement, measured)
                rows.append(
                    with_share_within(row, measured, people_of(self.reference.patients)) if measured else row
                )
        return rows
