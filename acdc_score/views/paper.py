"""The table that papers print, the clinician's table, and the figures of each group of patients."""

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence

from acdc_score.formats.metadata import NO_LEVEL
from acdc_score.model.cases import ALL
from acdc_score.model.metrics import METRICS, GeometricMean
from acdc_score.model.outcome import Cohort, Mark, Outcome
from acdc_score.model.rows import BreakdownRow
from acdc_score.model.text import count_of, first_few
from acdc_score.summary.leaderboard import geometric_marks
from acdc_score.summary.methods import mean_and_std
from acdc_score.views.cells import NumberFormat, caption, clinical_cell, mean_cells, name_column
from acdc_score.views.exhibits import Cell, Column, Exhibit, Section, texts
from acdc_score.views.leaderboard import MOST_BRIEF_ROWS, caveats, unknown_seeds, without_failures

FOLD = "fold"
_CLINICAL_COLUMNS = {
    "bias": Column("Bias"),
    "loa_low": Column("low", "Limits"),
    "loa_high": Column("high", "Limits"),
    "mae": Column("MAE"),
    "icc": Column("ICC"),
    "within_5": Column("5 (%)", "Within"),
}


def _means_and_columns(
    outcome: Outcome, cohort: Cohort, metrics: Sequence[str]
) -> tuple[list[GeometricMean], list[Column]]:
    structures = (*cohort.structures, ALL) if len(cohort.structures) > 1 else cohort.structures
    means = list(itertools.starmap(GeometricMean, itertools.product(metrics, structures)))
    return means, [
        Column("Average" if name == ALL else name, NumberFormat.of(metric, outcome.display).heading)
        for metric, name, _ in means
    ]


def _by_level(outcome: Outcome, grouping: str) -> dict[tuple[str, GeometricMean], dict[str, BreakdownRow]]:
    """By run and mean, then by level."""
    found: dict[tuple[str, GeometricMean], dict[str, BreakdownRow]] = {}
    for row in outcome.results.tables["breakdown"].rows:
        if row.by == grouping and row.phase == ALL and (grouping, row.level) != (FOLD, NO_LEVEL):
            found.setdefault((row.run, GeometricMean(row.metric, row.structure)), {})[row.level] = row
    return found


def paper_table(outcome: Outcome, cohort: Cohort) -> Exhibit:
    means, columns = _means_and_columns(
        outcome, cohort, list(dict.fromkeys((*outcome.ranked_metrics, *outcome.display.also)))
    )
    folds = _by_level(outcome, FOLD) if FOLD in outcome.display.groupings else {}
    has_folds = all((run, mean) in folds for run in cohort.runs for mean in means[:1]) and bool(means)
    rows = [texts(name) for name in cohort.entrants]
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
        for row, cell in zip(rows, cells.values(), strict=True):
            row.append(cell._replace(mark=Mark.BEST if cell.mark == Mark.BEST else None))
    notes = [*caveats(cohort), *unknown_seeds(cohort), *without_failures(outcome, cohort)]
    title = caption(
        f"Results on {count_of(cohort.n_patients, 'patient')}",
        outcome,
        cohort,
        "folds" if has_folds else "patients",
    )
    return Exhibit(title, [name_column(cohort), *columns], [Section(rows)], notes, cohort.signature)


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
            sections += [Section(rows, name if len(cohort.entrants) > 1 else "")] if rows else []
        if sections:
            title = caption(f"By {grouping}", outcome, cohort, "folds" if grouping == FOLD else "")
            yield Exhibit(
                title, [Column(grouping, is_name=True), Column("Patients"), *columns], sections, notes
            )


def clinical_table(outcome: Outcome, cohort: Cohort, brief: bool) -> Exhibit:
    sections, sentences = [], []
    for name, runs in list(cohort.entrants.items())[: MOST_BRIEF_ROWS if brief else None]:
        rows = [
            [
                *texts(f"{measure.title} ({measure.unit})", outcome.agreement[runs[0], key].n),
                *(
                    clinical_cell(outcome, runs, key, statistic)._replace(shares_symbol=statistic != "bias")
                    for statistic in _CLINICAL_COLUMNS
                ),
            ]
            for key, measure in outcome.dataset.possible_measures.items()
            if (runs[0], key) in outcome.agreement
        ]
        sections += [Section(rows, name)] if rows else []
        sentences += [
            sentence for run in runs for sentence in reclassified(outcome, run, 10 if brief else 1000)
        ]
    title = caption(f"Clinical agreement on {count_of(cohort.n_patients, 'patient')}", outcome, cohort)
    if not sections:
        return Exhibit(
            title,
            [],
            [],
            list(caveats(cohort)),
            sentences=[
                "There is no clinical measure: each needs the volume of an LV, RV or myocardium at ED or ES."
            ],
        )
    note = (
        "Bias is reference minus prediction, and the limits of agreement are bias ± 1.96 std. "
        "ICC is ICC(2,1), "
        "for absolute agreement. Within 5: the share of patients whose EF is off by under 5 points."
    )
    columns = [Column("Measure", is_name=True), Column("n"), *_CLINICAL_COLUMNS.values()]
    return Exhibit(title, columns, sections, [note, *caveats(cohort)], cohort.signature, sentences=sentences)


def reclassified(outcome: Outcome, run: str, most_patients: int) -> Iterator[str]:
    table = outcome.results.tables.get("reclassified")
    for name, measure in outcome.dataset.possible_measures.items():
        if table and measure.thresholds and (run, name) in outcome.agreement:
            crossings = [
                f"{row.patient} at {row.threshold}{measure.unit} ({row.reference:.1f} read as "
                f"{row.value:.1f})"
                for row in table.rows
                if (row.run, row.measure) == (run, name)
            ]
            lines = ", ".join(map(str, measure.thresholds)) + measure.unit
            yield (
                f"{run} puts the {measure.title} on the other side of a line for "
                f"{first_few(crossings, most_patients)}."
                if crossings
                else f"{run} puts no {measure.title} on the other side of {lines}."
            )


def clinical_group_tables(outcome: Outcome, cohort: Cohort, groupings: Sequence[str]) -> Iterator[Exhibit]:
    measures = [
        name
        for name in outcome.dataset.measures_shown_for(*cohort.structures)
        if (cohort.runs[0], name) in outcome.agreement
    ]
    for grouping in groupings if measures else ():
        biases = {
            (row.run, row.level, row.measure): row.bias
            for row in outcome.results.tables["clinical_breakdown"].rows
            if row.by == grouping
        }
        sections = []
        for name, runs in cohort.entrants.items():
            rows = [
                texts(
                    level,
                    *(
                        NumberFormat("", 1).spread([biases.get((run, level, key), math.nan) for run in runs])
                        for key in measures
                    ),
                )
                for level in dict.fromkeys(level for run, level, _ in biases if run == runs[0])
            ]
            sections += [Section(rows, name if len(cohort.entrants) > 1 else "")] if rows else []
        known = (outcome.dataset.measures[name] for name in measures)
        columns = [
            Column(grouping, is_name=True),
            *(Column(f"{measure.short_title} ({measure.unit})", measure.structure) for measure in known),
        ]
        if sections:
            yield Exhibit(caption(f"Bias by {grouping}", outcome, cohort), columns, sections)
