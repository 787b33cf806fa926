"""The table that papers print, and the figures of each group of patients."""

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from acdc_score.core.keys import ALL, NO_LEVEL, RunKey
from acdc_score.core.metrics import GeometricMean, Mark
from acdc_score.core.text import count_of
from acdc_score.options.steps import TableKind
from acdc_score.report.cells import (
    NumberFormat,
    RankedError,
    clinical_cell,
    column_marks,
    mean_cells,
    ranked_errors,
)
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, headed, texts
from acdc_score.report.tables.leaderboard import (
    MOST_BRIEF_ROWS,
    caveats,
    close_rule,
    shown_entrants,
    unknown_seeds,
    without_failures,
)
from acdc_score.report.tables.leads import PairedTests
from acdc_score.report.titles import caption, name_column
from acdc_score.report.wording import cut_note, p_value
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.results.rows import BreakdownRow
from acdc_score.stats.paired_tests import ALPHA
from acdc_score.summary.clinical import clinical_measures
from acdc_score.summary.groupings import REGION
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


def spread_over(outcome: Outcome, cohort: Cohort) -> str:
    """What the ± of the paper's table is over: "runs", "folds" or "patients"."""
    folds = _by_level(outcome, FOLD) if FOLD in outcome.display.groupings else {}
    has_folds = all((run, GeometricMean("dice")) in folds for run in cohort.runs)
    return "runs" if cohort.methods else "folds" if has_folds else "patients"


def rival_in_paper(outcome: Outcome, cohort: Cohort) -> RunKey | None:
    """Whom the paper's table tests all against. None if that is the best of each column."""
    first, *others = cohort.entrants
    # Of many runs, each was tested only against the first.
    return PairedTests(outcome, cohort).rival or (first if len(others) >= MOST_RUNS_FOR_ALL_PAIRS else None)


def paper_table(outcome: Outcome, cohort: Cohort) -> Exhibit:
    """Mean ± std for each metric and structure, with a mark on what differs from the best."""
    columns = _columns(outcome, cohort, (*outcome.ranked_metrics, *outcome.display.also))
    over, rival = spread_over(outcome, cohort), rival_in_paper(outcome, cohort)
    folds = _by_level(outcome, FOLD) if over == "folds" else {}
    rows, tests = [texts(name) for name in cohort.entrants], PairedTests(outcome, cohort)

    def spread(run: RunKey, mean: GeometricMean) -> tuple[float, float]:
        if folds:
            return mean_and_std([row.mean for row in folds[run, mean].values()])
        return outcome.mean(run, *mean), outcome.means[(run, *mean)].std_patients

    by_column = {}
    for mean in columns:
        cells, style = mean_cells(outcome, cohort, mean), NumberFormat.of(mean.metric, outcome.display)
        if not cohort.methods:
            marks = column_marks(mean.metric, {run: spread(run, mean)[0] for run in cells})
            for run, cell in cells.items():
                cells[run] = Cell(style.plus_minus(*spread(run, mean)), marks.get(run), cell.failed)
        by_column[mean] = cells
    for error in ranked_errors(outcome, cohort):
        columns[error.mean] = Column(error.title, f"MAE ({error.measure.unit_of_difference})")
        by_column[error.mean] = _error_cells(outcome, cohort, error, over)
    for mean, cells in by_column.items():
        other = rival or next((name for name, cell in cells.items() if cell.mark == Mark.BEST), None)
        for row, (name, cell) in zip(rows, cells.items(), strict=True):
            lead = tests.lead(mean, name, other) if other else None
            text = cell.text + DIFFERS * bool(lead and lead.p_holm < ALPHA)
            row.append(cell._replace(text=text, mark=Mark.BEST if cell.mark == Mark.BEST else None))
    notes = [*caveats(cohort), *unknown_seeds(cohort), *without_failures(outcome, cohort)]
    title = caption(f"Results on {count_of(cohort.n_patients, 'patient')}", outcome, cohort, over)
    if len(rows) > 1:
        title += f". {DIFFERS} differs from {rival or 'the best'} at p < {ALPHA}, by {tests.name}"
    headings = [name_column(cohort), *columns.values()]
    return Exhibit(title, headings, [Section(rows)], notes, cohort.signature, is_one_piece=True)


def _error_cells(outcome: Outcome, cohort: Cohort, error: RankedError, over: str) -> dict[RunKey, Cell]:
    """A ranked measure's absolute error, with the same kind of ± as the other columns."""
    if over == "runs":
        return error.cells(outcome, cohort)
    cells, spreads = error.cells(outcome, cohort), {}
    for run in cells:
        if over == "folds":
            groups = (row for row in outcome.rows("clinical_breakdown", [run]) if row.measure == error.name)
            spreads[run] = mean_and_std(
                [row.mae for row in groups if row.by == FOLD and row.level != NO_LEVEL]
            )
        else:
            measured = clinical_measures(outcome.runs[run], outcome.dataset)[error.name]
            of_people = np.divide(*measured.by_person(measured.errors)).tolist()
            spreads[run] = outcome.agreement[run, error.name].mae, mean_and_std(of_people)[1]
    least = min((spreads[run][0] for run in cells if not cells[run].failed), default=None)
    marks = {run: Mark.BEST for run in cells if spreads[run][0] == least and len(cells) > 1}
    return {
        run: Cell(error.style.plus_minus(*spreads[run]), marks.get(run), cells[run].failed) for run in cells
    }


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
    """For each grouping, the means in each group of patients or in each region of the heart."""
    for grouping in groupings if cohort.structures else ():
        if (table := _group_table(outcome, cohort, grouping, brief)).sections:
            yield table


def is_of_heart(outcome: Outcome, grouping: str) -> bool:
    """Whether a grouping is into base, middle and apex, and not into groups of patients."""
    return grouping == REGION and not any(REGION in run.groupings for run in outcome.runs.values())


def _group_table(outcome: Outcome, cohort: Cohort, grouping: str, brief: bool) -> Exhibit:
    by_level, is_region = _by_level(outcome, grouping), is_of_heart(outcome, grouping)
    columns = _columns(outcome, cohort, ["dice"] if is_region else outcome.ranked_metrics)
    is_over_patients = not cohort.methods and (is_region or outcome.display.layout == TableKind.PAPER)
    tests = {row[:4]: row for row in outcome.rows("group_tests") if outcome.display.layout == TableKind.PAPER}

    def cell(mean: GeometricMean, rows: Sequence[BreakdownRow]) -> Cell:
        style, failed = NumberFormat.of(mean.metric, outcome.display), any(row.n_failed for row in rows)
        if not (is_over_patients and rows):
            return Cell(style.spread([row.mean for row in rows]), failed=failed)
        ends = style.interval(rows[0].ci_low, rows[0].ci_high) if is_region else ""
        return Cell(style.plus_minus(rows[0].mean, rows[0].std_patients), failed=failed, interval=ends)

    sections, notes, test_name = [], list[str](), ""
    for name, runs in shown_entrants(cohort, brief).items():
        places = outcome.runs[runs[0]].levels(outcome.patients, with_cases=True).get(grouping, {})
        sizes, rows = Counter(places.values()), []
        levels = by_level.get((runs[0], GeometricMean("dice")), {})
        for level in list(levels)[: MOST_BRIEF_ROWS if brief else None]:
            rows.append(texts(level, levels[level].n if is_region else sizes[level]))
            for mean in columns:
                of_runs = (by_level.get((run, mean), {}).get(level) for run in runs)
                rows[-1].append(cell(mean, list(filter(None, of_runs))))
        notes = cut_note(len(rows), len(levels), "groups", "breakdown.csv") or notes
        if grouping == FOLD and len(levels) > 1 and not cohort.methods:
            spreads = (cell(mean, list(by_level[runs[0], mean].values())).text for mean in columns)
            rows.append(texts("mean ± std", len({place[:2] for place in places}), *spreads))
        tested = [tests.get((name, grouping, mean.structure, mean.metric)) for mean in columns]
        if len(levels) > 1 and any(tested):
            rows.append(texts("p", "", *(p_value(test.p) if test else "-" for test in tested)))
            test_name = "Friedman's test" if is_region else "the Kruskal-Wallis test"
        sections += [Section(rows, str(name) if len(cohort.entrants) > 1 else "")] if rows else []
    over = "patients" if is_over_patients else "folds" if grouping == FOLD else ""
    title = caption(f"By {grouping}", outcome, cohort, over)
    if test_name:
        title += (
            f". p is whether the {'regions' if is_region else 'groups'} differ, by {test_name}, unadjusted"
        )
    if is_region:
        notes.append("A patient's value is the mean 2D Dice of its slices in that third of the heart.")
    return Exhibit(
        title, [*headed(grouping, "Patients"), *columns.values()], sections, notes, is_one_piece=bool(tests)
    )
