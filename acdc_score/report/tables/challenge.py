"""The challenge's three tables, with the published entries apart and unranked."""

import itertools
from collections.abc import Iterator, Sequence

from acdc_score.core.keys import LV, MYO, PHASES, RV, RunKey
from acdc_score.core.measures import CHALLENGE_STATISTICS
from acdc_score.core.metrics import CHALLENGE_METRICS, GeometricMean
from acdc_score.datasets.dataset import Published, PublishedEntry
from acdc_score.report.cells import NumberFormat, clinical_cell, mean_cells, n_failed_in, phase_column
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, texts, under
from acdc_score.report.tables.leaderboard import close_rule, shown_entrants
from acdc_score.report.titles import caption, measure_column, name_column
from acdc_score.report.wording import cut_note, number, with_hint
from acdc_score.results.outcome import Cohort, Display, Outcome
from acdc_score.structs import replace

_TITLES = {LV: "Left ventricle (LV)", RV: "Right ventricle (RV)", MYO: "Myocardium (MYO)"}
_DECIMALS = {"corr": 3, "bias": 1, "std": 1, "mae": 1}

_GEOMETRIC = list(itertools.product(CHALLENGE_METRICS, PHASES))  # the order of an entry's figures
_RULE = "for mae, the mean absolute error, no difference detected"


def challenge_tables(outcome: Outcome, cohort: Cohort, brief: bool) -> Iterator[Exhibit]:
    """A table for each structure: its metrics by phase, and its clinical measures."""
    dataset, display, entrants = outcome.dataset, outcome.display, shown_entrants(cohort, brief)
    published = dataset.published if cohort.shows_published else None
    terms = ["HD is the Hausdorff distance."] * cohort.has_maps
    notes = [" ".join(terms + ["Bias is reference minus prediction."] * bool(outcome.agreement))]
    notes += cut_note(len(entrants), len(cohort.entrants), "runs", "leaderboard.csv")
    if published:
        short_note = with_hint(published.short_note, "--published shows all entries.")
        notes.append(published.note if display.all_published else short_note)
    # Among several runs the least mae is marked, so it is shown.
    statistics = (*CHALLENGE_STATISTICS, *(["mae"] if cohort.marks or not cohort.has_maps else []))
    measured = {measure for run, measure in outcome.agreement if run in cohort.runs}
    for structure in cohort.structures:
        places = itertools.product(outcome.ranked_metrics, [structure], cohort.phases)
        means = list(itertools.starmap(GeometricMean, places))
        measures = [name for name in dataset.measures_shown_for(structure) if name in measured]
        clinical = list(itertools.product(measures, statistics))
        if not (means or clinical):
            continue
        dice = GeometricMean("dice", structure)
        n_failed = {name: n_failed_in(outcome, runs, dice) for name, runs in entrants.items()}
        columns = [name_column(cohort), *([Column("Failed")] if any(n_failed.values()) else [])]
        n_leading = len(columns)
        columns += [phase_column(NumberFormat.of(mean.metric, display), mean.phase) for mean in means]
        for name in measures:
            columns += under(measure_column(dataset.measures[name]).title, *statistics)
        cells, rows = [mean_cells(outcome, cohort, mean) for mean in means], []
        for entrant, runs in entrants.items():
            row = texts(entrant, n_failed[entrant])[:n_leading] + [column[entrant] for column in cells]
            rows.append([*row, *_clinical_cells(outcome, cohort, runs, clinical)])
        sections = [Section(rows)]
        for heading, entries in _published_sections(published, display, brief) if published else ():
            rows = [
                texts(entry.name, "")[:n_leading] + _published_cells(entry, means, clinical, display)
                for entry in entries
                if structure in entry.geometric and (means or entry.clinical)
            ]
            sections.append(Section(rows, heading))
        title = caption(_TITLES.get(structure, structure), outcome, cohort)
        needs_terms = "hd_mm" in outcome.ranked_metrics or clinical or published
        rules = filter(None, (close_rule(outcome) if means else "", _RULE if outcome.agreement else ""))
        shown_notes = notes if needs_terms else notes[1:]
        yield Exhibit(title, columns, sections, shown_notes, mark_rule="; ".join(rules))


def _clinical_cells(
    outcome: Outcome, cohort: Cohort, runs: Sequence[RunKey], clinical: Sequence[tuple[str, str]]
) -> Iterator[Cell]:
    for measure, name in clinical:
        mark = cohort.marks.get(measure, {}).get(runs[0]) if name == "mae" and not cohort.methods else None
        cell = clinical_cell(outcome, runs, measure, name)
        yield cell._replace(mark=mark, shares_symbol=name != clinical[-1][1])


def _published_sections(
    published: Published, display: Display, brief: bool
) -> list[tuple[str, Sequence[PublishedEntry]]]:
    if display.all_published:
        return [(published.heading, published.entries), ("Agreement between experts", published.observers)]
    best = [replace(entry, name=f"{entry.name} (2017)") for entry in published.entries[:1]]
    experts = [replace(entry, name=f"Experts {entry.name}") for entry in published.observers[:1]]
    return [("" if brief else "Published, and not ranked", best + experts)]


def _published_cells(
    entry: PublishedEntry, means: list[GeometricMean], clinical: list[tuple[str, str]], display: Display
) -> list[Cell]:
    row = []
    for metric, structure, phase in means:
        geometric = dict(zip(_GEOMETRIC, entry.geometric[structure], strict=True))
        row += texts(NumberFormat.of(metric, display).number(geometric.get((metric, phase))))
    for measure, name in clinical:
        values = dict(zip(_DECIMALS, entry.clinical.get(measure, ()), strict=False))
        row += texts(number(values.get(name), _DECIMALS[name]))
    return row
