"""The challenge's three tables, with the published entries apart and unranked."""

import itertools
from collections.abc import Iterator, Sequence

from acdc_score.core.keys import LV, MYO, PHASES, RV, SINGLE, RunKey
from acdc_score.core.measures import CHALLENGE_STATISTICS
from acdc_score.core.metrics import CHALLENGE_METRICS, GeometricMean
from acdc_score.datasets.dataset import Published, PublishedEntry
from acdc_score.report.cells import NumberFormat, caption, clinical_cell, mean_cells, n_failed_in, name_column
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, number, texts
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS, close_rule
from acdc_score.results.outcome import Cohort, Display, Outcome

_TITLES = {LV: "Left ventricle (LV)", RV: "Right ventricle (RV)", MYO: "Myocardium (MYO)"}
_DECIMALS = {"corr": 3, "bias": 1, "std": 1, "mae": 1}
_RULE = "for mae, the mean absolute error, no difference detected"


def challenge_tables(outcome: Outcome, cohort: Cohort, brief: bool) -> Iterator[Exhibit]:
    entrants, dataset = (
        dict(list(cohort.entrants.items())[: MOST_BRIEF_ROWS if brief else None]),
        outcome.dataset,
    )
    published = dataset.published if cohort.shows_published else None
    notes = [
        ("HD is the Hausdorff distance. " if cohort.has_maps else "") + "Bias is reference minus prediction."
    ]
    if len(entrants) < len(cohort.entrants):
        notes.append(f"The first {len(entrants)} of {len(cohort.entrants)} runs; leaderboard.csv has all.")
    if published:
        notes.append(
            published.note
            if outcome.display.all_published
            else published.short_note + " --published shows all entries."
        )
    # Among several runs the least mae is marked, so it is shown.
    statistics = (
        (*CHALLENGE_STATISTICS, "mae") if cohort.marks or not cohort.has_maps else CHALLENGE_STATISTICS
    )
    has_clinical = bool(outcome.agreement)
    for structure in cohort.structures:
        means = [
            GeometricMean(metric, structure, phase)
            for metric in outcome.ranked_metrics
            for phase in cohort.phases
        ]
        measures = [
            name
            for name in dataset.measures_shown_for(structure)
            if any((run, name) in outcome.agreement for run in cohort.runs)
        ]
        clinical = list(itertools.product(measures, statistics))
        if not (means or clinical):
            continue
        n_failed = {
            name: n_failed_in(outcome, runs, GeometricMean("dice", structure))
            for name, runs in entrants.items()
        }
        columns = [name_column(cohort), *([Column("Failed")] if any(n_failed.values()) else [])]
        n_leading = len(columns)
        columns += [_column_of(mean, outcome.display) for mean in means]
        for name, statistic in clinical:
            measure = dataset.measures[name]
            columns.append(Column(statistic, f"{measure.short_title} ({measure.unit})"))
        cells = [mean_cells(outcome, cohort, mean) for mean in means]
        rows = [
            [
                *texts(name, n_failed[name])[:n_leading],
                *(column[name] for column in cells),
                *_clinical_cells(outcome, cohort, runs, clinical),
            ]
            for name, runs in entrants.items()
        ]
        sections = [Section(rows)]
        for heading, entries in _published_sections(published, outcome.display, brief) if published else ():
            known = (entry for entry in entries if structure in entry.geometric and (means or entry.clinical))
            sections.append(
                Section(
                    [
                        texts(entry.name, "")[:n_leading]
                        + _published_cells(entry, means, clinical, outcome.display)
                        for entry in known
                    ],
                    heading,
                )
            )
        has_columns = "hd_mm" in outcome.ranked_metrics or clinical or published
        yield Exhibit(
            caption(_TITLES.get(structure, structure), outcome, cohort),
            columns,
            sections,
            notes if has_columns else notes[1:],
            mark_rule="; ".join(
                filter(None, (close_rule(outcome) if means else "", _RULE if has_clinical else ""))
            ),
        )


def _column_of(mean: GeometricMean, display: Display) -> Column:
    heading = NumberFormat.of(mean.metric, display).heading
    return Column(heading) if mean.phase == SINGLE else Column(mean.phase, heading)


def _clinical_cells(
    outcome: Outcome, cohort: Cohort, runs: Sequence[RunKey], clinical: Sequence[tuple[str, str]]
) -> Iterator[Cell]:
    for measure, name in clinical:
        mark = cohort.marks.get(measure, {}).get(runs[0]) if name == "mae" and not cohort.methods else None
        yield clinical_cell(outcome, runs, measure, name)._replace(
            mark=mark, shares_symbol=name != clinical[-1][1]
        )


def _published_sections(
    published: Published, display: Display, brief: bool
) -> list[tuple[str, Sequence[PublishedEntry]]]:
    if display.all_published:
        return [(published.heading, published.entries), ("Agreement between experts", published.observers)]
    best = [entry._replace(name=f"{entry.name} (2017)") for entry in published.entries[:1]]
    return [
        (
            "" if brief else "Published, and not ranked",
            best + [entry._replace(name=f"Experts {entry.name}") for entry in published.observers[:1]],
        )
    ]


def _published_cells(
    entry: PublishedEntry,
    means: Sequence[GeometricMean],
    clinical: Sequence[tuple[str, str]],
    display: Display,
) -> list[Cell]:
    row = []
    for metric, structure, phase in means:
        geometric = dict(
            zip(itertools.product(CHALLENGE_METRICS, PHASES), entry.geometric[structure], strict=True)
        )
        row += texts(NumberFormat.of(metric, display).number(geometric.get((metric, phase))))
    for measure, name in clinical:
        values = dict(zip(_DECIMALS, entry.clinical.get(measure, ()), strict=False))
        row += texts(number(values.get(name), _DECIMALS[name]))
    return row
