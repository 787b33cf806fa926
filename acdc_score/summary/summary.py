"""All that follows from scored runs.

Each part is worked out once, and only if a table or a gate asks for it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial

from acdc_score.core.keys import ALL
from acdc_score.core.metrics import METRICS, GeometricMean
from acdc_score.core.table import Table
from acdc_score.options.parsing import Options
from acdc_score.parallel import process_count, run_tasks
from acdc_score.results.gates import MAX, MIN, Change, ClinicalStatistic, Mean, mean_behind
from acdc_score.results.outcome import Cohort, ReferenceFacts, RunAnalysis, ScoredRun
from acdc_score.results.rows import AcceptanceRow, ClinicalRow, GeometricRow, PairRow
from acdc_score.results.scores import Scores
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.store.saved import Saved
from acdc_score.summary.analysis import groups_of
from acdc_score.summary.by_view import by_view
from acdc_score.summary.clinical import Measured, agreement_rows, clinical_measures
from acdc_score.summary.gates.acceptance import acceptance_row
from acdc_score.summary.gates.baseline import rows_of_baseline
from acdc_score.summary.gates.changes import RunAndBaseline
from acdc_score.summary.gates.limits import Judged, regressions, requirement
from acdc_score.summary.means import geometric_rows
from acdc_score.summary.people import people_of
from acdc_score.summary.ranks.leaderboard import Figures, Rules, cohorts_of, rank_cohort, tabled_cohorts
from acdc_score.summary.ranks.methods import methods_of, ranked_methods
from acdc_score.summary.ranks.pairs import error_rows
from acdc_score.summary.signature import unlabelled_structures

_CASES_PER_PLAIN_CASE = 5  # so many are summed up in the time that one is scored


def _rows_of_run(
    bootstrap: Bootstrap, run: tuple[str, Scores, Mapping[str, Measured]]
) -> tuple[list[GeometricRow], list[ClinicalRow]]:
    name, scores, measures = run
    return list(geometric_rows(name, scores, bootstrap)), list(agreement_rows(name, measures, bootstrap))


class Summary:
    def __init__(
        self,
        runs: Sequence[ScoredRun],
        reference: ReferenceFacts,
        options: Options,
        bootstrap: Bootstrap,
        compares_rules: bool = False,
        baseline: Saved | None = None,
    ) -> None:
        self._baseline = baseline
        reference = replace(reference, dataset=reference.dataset.with_thresholds(options.metrics.threshold))
        self.reference, self.options, self.bootstrap = reference, options, bootstrap
        runs = by_view(runs, reference)
        self.compares_rules = compares_rules or options.analysis.is_asked
        self.people, self.metrics = people_of(reference.patients), runs[0].scores.metrics
        self.every_row = {run.name: run.scores for run in runs}
        self.runs = [self._as_counted(run) for run in runs]

    def _as_counted(self, run: ScoredRun) -> ScoredRun:
        """With its people and its unlabelled structures.

        A run in which no case could be read has no figure.
        """
        scores, analysis = run.scores, run.analysis
        if run.is_withheld or (scores.cases and not scores.is_read.any()):
            scores = scores.only(patients=())
            analysis = analysis and RunAnalysis({}, {}, scores, None if analysis.causes is None else {})
        return replace(
            run,
            details=run.details if scores.patients else {},
            scores=replace(scores, people=self.people),
            analysis=analysis and replace(analysis, interior=replace(analysis.interior, people=self.people)),
            unlabelled=unlabelled_structures(scores, self.reference),
        )

    @cached_property
    def rules(self) -> Rules:
        return Rules.of(self.reference, self.options)

    @cached_property
    def measures(self) -> dict[str, dict[str, Measured]]:
        """By run, then by measure."""
        return {run.name: clinical_measures(run.counted, self.reference) for run in self.runs}

    @cached_property
    def _rows_of_runs(self) -> list[tuple[list[GeometricRow], list[ClinicalRow]]]:
        n_cases = sum(len(run.scores.cases) for run in self.runs)
        processes = process_count(self.options.work.jobs, 1 + n_cases // _CASES_PER_PLAIN_CASE)
        tasks = [(run.name, run.counted, self.measures[run.name]) for run in self.runs]
        return run_tasks(partial(_rows_of_run, self.bootstrap), tasks, processes)

    @cached_property
    def geometric(self) -> Table[GeometricRow]:
        return Table.of(GeometricRow, (row for rows, _ in self._rows_of_runs for row in rows))

    @cached_property
    def clinical(self) -> Table[ClinicalRow]:
        return Table.of(ClinicalRow, (row for _, rows in self._rows_of_runs for row in rows))

    @cached_property
    def figures(self) -> Figures:
        means = self.geometric.keyed("run", "metric", "structure", "phase")
        return Figures(means, self.clinical.keyed("run", "measure"), self.measures)

    @cached_property
    def members(self) -> list[list[ScoredRun]]:
        """Of each cohort."""
        return cohorts_of(self.runs)

    @cached_property
    def methods(self) -> dict[str, list[ScoredRun]]:
        return methods_of(self.runs)

    @cached_property
    def _ranked(self) -> list[tuple[Cohort, list[PairRow]]]:
        return [
            rank_cohort(number, runs, self.reference, self.figures, self.rules, self.bootstrap)
            for number, runs in enumerate(self.members, 1)
        ]

    @cached_property
    def pairs(self) -> list[PairRow]:
        rows = [row for _, rows in self._ranked for row in rows]
        for rival in (run for run in self.runs if run.whole == self.options.statistics.against):
            alike = {run.name: self.measures[run.name] for run in self.runs if run.view == rival.view}
            rows += error_rows(rival.name, alike, self.bootstrap)
        return rows

    def judged_by(self, quantity: Mean) -> list[ScoredRun]:
        """The runs that a gate applies to.

        Of a run's views those are the ones that have the quantity, if any.
        """

        def has_it(run: ScoredRun) -> bool:
            if isinstance(quantity, GeometricMean):
                return (run.name, *quantity) in self.figures.geometric
            return quantity.measure in self.measures[run.name]

        wholes: dict[str, list[ScoredRun]] = {}
        for run in self.runs:
            wholes.setdefault(run.whole, []).append(run)
        return [run for parts in wholes.values() for run in list(filter(has_it, parts)) or parts[:1]]

    @cached_property
    def beside_baseline(self) -> list[RunAndBaseline]:
        tolerance_mm = self.options.metrics.nsd_tolerance
        return [
            RunAndBaseline(
                run,
                rows_of_baseline(self._baseline, run, self.reference, tolerance_mm),
                self.reference,
                self.bootstrap,
            )
            for run in self.runs
            if self._baseline and run.scores.patients
        ]

    @cached_property
    def changes(self) -> list[Change]:
        """From the baseline, in each mean that is shown."""
        dataset, found = self.reference.dataset, []
        for both in self.beside_baseline:
            structures = (ALL, *both.now.structures) if len(both.now.structures) > 1 else (ALL,)
            metrics = dict.fromkeys(("dice", *self.rules.ranked_metrics, *self.options.metrics.also))
            asked = [name for name, measure in dataset.possible_measures.items() if measure.group]
            means: list[Mean] = [
                GeometricMean(name, part) for name in metrics if METRICS[name].better for part in structures
            ]
            means += [
                ClinicalStatistic(name, "mae")
                for name in (*dataset.measures_shown_for(*dataset.structures), *asked)
            ]
            found += list(filter(None, map(both.change_in, means)))
        return found

    @cached_property
    def gates(self) -> list[Judged]:
        """All but those of --accept."""
        options = self.options.gates
        judged = [
            requirement(run.name, kind, mean_behind(quantity), limit, self.figures)
            for kind, limits in ((MIN, options.min), (MAX, options.max))
            for quantity, limit in limits
            for run in self.judged_by(mean_behind(quantity))
        ]
        names = {
            limit: {run.name for run in self.judged_by(mean_behind(limit.quantity))}
            for limit in options.margin
        }
        for both in self.beside_baseline:
            judged += regressions(
                both, [limit for limit in names if both.name in names[limit]], self.reference
            )
        return judged

    @cached_property
    def acceptance(self) -> list[AcceptanceRow]:
        rows, order = [], [run.name for run in self.runs]
        for quantity, limit in self.options.gates.accept:
            assert isinstance(quantity, ClinicalStatistic)
            for run in (run.name for run in self.judged_by(quantity)):
                measured = self.measures[run].get(quantity.measure)
                agreement = self.figures.clinical.get((run, quantity.measure))
                rows.append(
                    acceptance_row(run, quantity, limit, agreement, measured.n_people if measured else 0)
                )
        return sorted(rows, key=lambda row: order.index(row.run))

    @cached_property
    def cohorts(self) -> list[Cohort]:
        cohorts, rules = list[Cohort](), self.rules
        for cohort, _ in self._ranked:
            cohort = replace(cohort, is_further=any(earlier.view == cohort.view for earlier in cohorts))
            if present := {
                name: sorted(runs, key=lambda run: cohort.runs.index(run.name))
                for name, runs in self.methods.items()
                if runs[0].name in cohort.standings
            }:
                cohort = replace(
                    cohort,
                    methods=ranked_methods(
                        present, rules.ranked_metrics, rules.statistics.ranking, self.bootstrap
                    ),
                )
            cohorts.append(cohort)
        return cohorts

    @cached_property
    def tabled(self) -> list[Cohort]:
        return list(tabled_cohorts(self.runs, self.reference, self.figures, self.rules))

    @cached_property
    def groups(self) -> dict[str, dict[tuple[str, str], Scores]]:
        """By run: its rows of each grouping and level."""
        return {run.name: groups_of(run, self.reference.patients) for run in self.runs}

    @cached_property
    def analyses(self) -> dict[str, RunAnalysis]:
        """By run. None unless they are asked for; runs that were saved without one have none either."""
        return {
            run.name: run.analysis for run in self.runs if run.analysis and self.options.analysis.is_asked
        }
