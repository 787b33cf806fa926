"""The table that papers print, and the figures of each group of patients."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import GeometricMean
from acdc_score.core.text import count_of
from acdc_score.formats.tables.metadata import NO_LEVEL
from acdc_score.report.cells import (
    NumberFormat,
    caption,
    clinical_cell,
    column_marks,
    mean_cells,
    name_column,
)
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, cut_note, headed, texts
from acdc_score.report.tables.leaderboard import (
    MOST_BRIEF_ROWS,
    caveats,
    close_rule,
    shown_entrants,
    unknown_seeds,
    without_failures,
)
from acdc_score.report.tables.leads import PairedTests
from acdc_score.results.outcome import Cohort, Mark, Outcome
from acdc_score.results.rows import BreakdownRow
from acdc_score.stats.paired_tests import ALPHA
from acdc_score.summary.ranks.methods import mean_and_std
from acdc_score.summary.ranks.pairs import MOST_RUNS_FOR_ALL_PAIRS

FOLD, DIFFERS = "fold", "‡"


def _columns(outcome: Outcome, cohort: Cohort, metrics: Iterable[str]) -> dict[GeometricMean, Column]:
    """A column for each metric and structure, and for the average of several structures."""
    structures = (*cohort.structures, ALL) if len(cohort.structures) > 1 else cohort.structures
    columns = {}
    for metric, name in itertools.product(metrics, structures):
        heading = NumberFormat.of(metric, outcome.display).heading
        columns[GeometricMean(metric, name)] = Column("Average" if name == ALL else name, heading)
    return columns


def _by_level(outcome: Outcome, grouping: str) -> dict[tuple[RunKey, GeometricMean], dict[str, BreakdownRow]]:
    """The rows of breakdown.csv for one grouping, by run and mean, then by level."""
    by_level: dict[tuple[RunKey, GeometricMean], dict[str, BreakdownRow]] = {}
    for row in outcome.tables["breakdown"].rows:
        if row.by == grouping and row.phase == ALL and (grouping, row.level) != (FOLD, NO_LEVEL):
            by_level.setdefault((row.run, GeometricMean(row.metric, row.structure)), {})[row.level] = row
    return by_level


def paper_table(outcome: Outcome, cohort: Cohort) -> Exhibit:
    """Mean ± std for each metric and structure, with a mark on what differs from the best."""
    columns = _columns(outcome, cohort, (*outcome.ranked_metrics, *outcome.display.also))
    folds = _by_level(outcome, FOLD) if FOLD in outcome.display.groupings else {}
    has_folds = bool(columns) and all((run, next(iter(columns))) in folds for run in cohort.runs)
    rows, tests = [texts(name) for name in cohort.entrants], PairedTests(outcome, cohort)
    # Of many runs, each was tested only against the first.
    rival = tests.rival or (next(iter(cohort.entrants)) if len(rows) > MOST_RUNS_FOR_ALL_PAIRS else None)

    def spread(run: RunKey, mean: GeometricMean) -> tuple[float, float]:
        if has_folds:
            return mean_and_std([row.mean for row in folds[run, mean].values()])
        return outcome.mean(run, *mean), outcome.means[(run, *mean)].std_patients

    for mean in columns:
        cells, style = mean_cells(outcome, cohort, mean), NumberFormat.of(mean.metric, outcome.display)
        if not cohort.methods:
            marks = column_marks(mean.metric, {run: spread(run, mean)[0] for run in cells})
            for run, cell in cells.items():
                cells[run] = Cell(style.plus_minus(*spread(run, mean)), marks.get(run), cell.failed)
        other = rival or next((name for name, cell in cells.items() if cell.mark == Mark.BEST), None)
        for row, (name, cell) in zip(rows, cells.items(), strict=True):
            lead = tests.lead(mean, name, other) if other else None
            text = cell.text + DIFFERS * bool(lead and lead.p_holm < ALPHA)
            row.append(cell._replace(text=text, mark=Mark.BEST if cell.mark == Mark.BEST else None))
    notes = [*caveats(cohort), *unknown_seeds(cohort), *without_failures(outcome, cohort)]
    spread_over = "folds" if has_folds else "patients"
    title = caption(f"Results on {count_of(cohort.n_patients, 'patient')}", outcome, cohort, spread_over)
    if len(rows) > 1:
        title += f". {DIFFERS} differs from {rival or 'the best'} at p < {ALPHA}, by {tests.name}"
    headings = [name_column(cohort), *columns.values()]
    return Exhibit(title, headings, [Section(rows)], notes, cohort.signature, is_one_piece=True)


def by_structure(outcome: Outcome, cohort: Cohort) -> Iterator[Exhibit]:
    """The challenge's tables in one: each structure's means, and the error of the ejection fractions."""
    entrants = shown_entrants(cohort, brief=True)
    columns = _columns(outcome, cohort, outcome.ranked_metrics)
    cells = {columns[mean]: mean_cells(outcome, cohort, mean) for mean in columns if mean.structure != ALL}
    for name, measure in outcome.dataset.possible_measures.items():
        if measure.is_ejection_fraction and (cohort.runs[0], name) in outcome.agreement:
            errors = {entrant: clinical_cell(outcome, entrants[entrant], name, "mae") for entrant in entrants}
            cells[Column(measure.structure, "EF MAE")] = errors
    rows = [[Cell(str(name)), *(column[name] for column in cells.values())] for name in entrants]
    if cells:
        title = caption("By structure", outcome, cohort)
        yield Exhibit(title, [name_column(cohort), *cells], [Section(rows)], mark_rule=close_rule(outcome))


def group_tables(
    outcome: Outcome, cohort: Cohort, groupings: Iterable[str], brief: bool
) -> Iterator[Exhibit]:
    """For each grouping, the means in each group of patients."""
    columns = _columns(outcome, cohort, outcome.ranked_metrics)

    def cell(mean: GeometricMean, rows: Collection[BreakdownRow]) -> Cell:
        text = NumberFormat.of(mean.metric, outcome.display).spread([row.mean for row in rows])
        return Cell(text, failed=any(row.n_failed for row in rows))

    for grouping in groupings if columns else ():
        by_level, sections, notes = _by_level(outcome, grouping), [], list[str]()
        for name, runs in shown_entrants(cohort, brief).items():
            places = outcome.runs[runs[0]].levels(outcome.patients, with_cases=True).get(grouping, {})
            sizes, rows = Counter(places.values()), []
            levels = list(by_level.get((runs[0], next(iter(columns))), {}))
            for level in levels[: MOST_BRIEF_ROWS if brief else None]:
                rows.append(texts(level, sizes[level]))
                for mean in columns:
                    of_runs = (by_level.get((run, mean), {}).get(level) for run in runs)
                    rows[-1].append(cell(mean, list(filter(None, of_runs))))
            notes = cut_note(len(rows), len(levels), "groups", "breakdown.csv") or notes
            if grouping == FOLD and len(levels) > 1 and not cohort.methods:
                spreads = (cell(mean, by_level[runs[0], mean].values()).text for mean in columns)
                rows.append(texts("mean ± std", len({place[:2] for place in places}), *spreads))
            sections += [Section(rows, str(name) if len(cohort.entrants) > 1 else "")] if rows else []
        if sections:
            title = caption(f"By {grouping}", outcome, cohort, "folds" if grouping == FOLD else "")
            yield Exhibit(title, [*headed(grouping, "Patients"), *columns.values()], sections, notes)
