"""The table that papers print, and the figures of each group of patients."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence

from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import METRICS, GeometricMean
from acdc_score.core.text import count_of
from acdc_score.formats.tables.metadata import NO_LEVEL
from acdc_score.report.cells import NumberFormat, caption, clinical_cell, mean_cells, name_column
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, texts
from acdc_score.report.tables.leaderboard import (
    MOST_BRIEF_ROWS,
    caveats,
    close_rule,
    unknown_seeds,
    without_failures,
)
from acdc_score.report.tables.leads import PairedTests
from acdc_score.results.outcome import Cohort, Mark, Outcome
from acdc_score.results.rows import BreakdownRow
from acdc_score.stats.paired_tests import ALPHA
from acdc_score.summary.ranks.leaderboard import geometric_marks
from acdc_score.summary.ranks.methods import mean_and_std
from acdc_score.summary.ranks.pairs import MOST_RUNS_FOR_ALL_PAIRS

FOLD, DIFFERS = "fold", "‡"


def _means_and_columns(
    outcome: Outcome, cohort: Cohort, metrics: Sequence[str]
) -> tuple[list[GeometricMean], list[Column]]:
    structures = (*cohort.structures, ALL) if len(cohort.structures) > 1 else cohort.structures
    means = list(itertools.starmap(GeometricMean, itertools.product(metrics, structures)))
    return means, [
        Column("Average" if name == ALL else name, NumberFormat.of(metric, outcome.display).heading)
        for metric, name, _ in means
    ]


def _by_level(outcome: Outcome, grouping: str) -> dict[tuple[RunKey, GeometricMean], dict[str, BreakdownRow]]:
    """By run and mean, then by level."""
    found: dict[tuple[RunKey, GeometricMean], dict[str, BreakdownRow]] = {}
    for row in outcome.tables["breakdown"].rows:
        if row.by == grouping and row.phase == ALL and (grouping, row.level) != (FOLD, NO_LEVEL):
            found.setdefault((row.run, GeometricMean(row.metric, row.structure)), {})[row.level] = row
    return found


def paper_table(outcome: Outcome, cohort: Cohort) -> Exhibit:
    means, columns = _means_and_columns(
        outcome, cohort, list(dict.fromkeys((*outcome.ranked_metrics, *outcome.display.also)))
    )
    folds = _by_level(outcome, FOLD) if FOLD in outcome.display.groupings else {}
    has_folds = all((run, mean) in folds for run in cohort.runs for mean in means[:1]) and bool(means)
    rows, tests = [texts(name) for name in cohort.entrants], PairedTests(outcome, cohort)
    for mean in means:
        cells, style = mean_cells(outcome, cohort, mean), NumberFormat.of(mean.metric, outcome.display)
        if not cohort.methods:
            spreads = {
                run: mean_and_std([row.mean for row in folds[run, mean].values()])
                if has_folds
                else (outcome.mean(run, *mean), outcome.means[(run, *mean)].std_patients)
                for run in cohort.runs
            }
            is_contest = len(spreads) > 1 and METRICS[mean.metric].better
            marks = (
                geometric_marks(mean.metric, {run: spread[0] for run, spread in spreads.items()})
                if is_contest
                else {}
            )
            cells = {
                run: Cell(style.plus_minus(*spreads[run]), marks.get(run), cells[run].failed)
                for run in spreads
            }
        best = next((name for name, cell in cells.items() if cell.mark == Mark.BEST), None)
        rival = tests.rival or (best if len(cells) <= MOST_RUNS_FOR_ALL_PAIRS else next(iter(cells)))
        for row, (name, cell) in zip(rows, cells.items(), strict=True):
            lead = tests.lead(mean, name, rival) if rival else None
            text = cell.text + DIFFERS * bool(lead and lead.p_holm < ALPHA)
            row.append(cell._replace(text=text, mark=Mark.BEST if cell.mark == Mark.BEST else None))
    notes = [*caveats(cohort), *unknown_seeds(cohort), *without_failures(outcome, cohort)]
    spread_over = "folds" if has_folds else "patients"
    title = caption(f"Results on {count_of(cohort.n_patients, 'patient')}", outcome, cohort, spread_over)
    if len(rows) > 1:
        whom = tests.rival or (
            "the best" if len(rows) <= MOST_RUNS_FOR_ALL_PAIRS else next(iter(cohort.entrants))
        )
        title += f". {DIFFERS} differs from {whom} at p < {ALPHA}, by {tests.name}"
    return Exhibit(
        title, [name_column(cohort), *columns], [Section(rows)], notes, cohort.signature, is_one_piece=True
    )


def by_structure(outcome: Outcome, cohort: Cohort) -> Iterator[Exhibit]:
    """The challenge's tables in one: each structure's means, and the error of the ejection fractions."""
    entrants = dict(list(cohort.entrants.items())[:MOST_BRIEF_ROWS])
    pairs = zip(*_means_and_columns(outcome, cohort, outcome.ranked_metrics), strict=True)
    cells = {column: mean_cells(outcome, cohort, mean) for mean, column in pairs if mean.structure != ALL}
    for name, measure in outcome.dataset.possible_measures.items():
        if measure.is_ejection_fraction and (cohort.runs[0], name) in outcome.agreement:
            own = {entrant: clinical_cell(outcome, runs, name, "mae") for entrant, runs in entrants.items()}
            cells[Column(measure.structure, "EF MAE")] = own
    rows = [[Cell(str(name)), *(column[name] for column in cells.values())] for name in entrants]
    if cells:
        yield Exhibit(
            caption("By structure", outcome, cohort),
            [name_column(cohort), *cells],
            [Section(rows)],
            mark_rule=close_rule(outcome),
        )


def group_tables(
    outcome: Outcome, cohort: Cohort, groupings: Sequence[str], brief: bool
) -> Iterator[Exhibit]:
    means, columns = _means_and_columns(outcome, cohort, outcome.ranked_metrics)
    styles = [NumberFormat.of(mean.metric, outcome.display) for mean in means]
    for grouping in groupings if means else ():
        found, sections, notes = _by_level(outcome, grouping), [], []
        for name, runs in list(cohort.entrants.items())[: MOST_BRIEF_ROWS if brief else None]:
            sizes, rows = Counter(outcome.levels_of(runs[0]).get(grouping, {}).values()), []
            levels = list(found.get((runs[0], means[0]), {}))
            for level in levels[: MOST_BRIEF_ROWS if brief else None]:
                of_runs = [
                    [found[run, mean][level] for run in runs if level in found.get((run, mean), {})]
                    for mean in means
                ]
                cells = (
                    Cell(
                        style.spread([row.mean for row in column]), failed=any(row.n_failed for row in column)
                    )
                    for style, column in zip(styles, of_runs, strict=True)
                )
                rows.append([*texts(level, sizes[level]), *cells])
            if len(rows) < len(levels):
                notes = [f"The first {len(rows)} of {len(levels)} groups; breakdown.csv has all."]
            if grouping == FOLD and len(levels) > 1 and not cohort.methods:
                spreads = (
                    style.spread([row.mean for row in found[runs[0], mean].values()])
                    for style, mean in zip(styles, means, strict=True)
                )
                rows.append(texts("mean ± std", sum(sizes[level] for level in levels), *spreads))
            sections += [Section(rows, str(name) if len(cohort.entrants) > 1 else "")] if rows else []
        if sections:
            title = caption(f"By {grouping}", outcome, cohort, "folds" if grouping == FOLD else "")
            yield Exhibit(
                title, [Column(grouping, is_name=True), Column("Patients"), *columns], sections, notes
            )
