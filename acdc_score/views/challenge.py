"""The challenge's three tables, with the published entries apart and unranked."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from acdc_score.model.cases import ALL, PHASES, STRUCTURES
from acdc_score.model.measures import (
    CHALLENGE_MEASURES,
    CHALLENGE_STATISTICS,
    MEASURES,
    RANKED_METRICS,
    mean_column,
)
from acdc_score.model.outcome import Cohort, Outcome
from acdc_score.model.published import CITATION, ENTRIES_2017, OBSERVERS, Entry
from acdc_score.model.table import Row
from acdc_score.views.exhibits import Cell, Column, Exhibit, Section, interval, number, texts
from acdc_score.views.leaderboard import CLOSE_RULE, MOST_BRIEF_ROWS, decimals_of, in_cohort, title_of

TITLES = {"LV": "Left ventricle (LV)", "RV": "Right ventricle (RV)", "MYO": "Myocardium (MYO)"}
_SHORT_TITLES = {"ef": "EF", "edv": "ED volume", "esv": "ES volume", "mass": "ED mass"}
_DECIMALS = {"corr": 3, "bias": 1, "std": 1}
_MEANS = list(itertools.product(RANKED_METRICS, PHASES))
_RULE = f"{CLOSE_RULE}; for a clinical measure, no difference detected in absolute errors"


def challenge_tables(
    outcome: Outcome, cohort: Cohort, means: Mapping[Row, Mapping[str, Any]], brief: bool
) -> Iterator[Exhibit]:
    clinical = outcome.results.tables["clinical"].keyed("run", "measure")
    runs = cohort.runs[: MOST_BRIEF_ROWS if brief else None]
    notes = ["HD is the Hausdorff distance. Bias is reference minus prediction."]
    if len(runs) < len(cohort.runs):
        notes.append(f"The first {len(runs)} of {len(cohort.runs)} runs; leaderboard.csv has all.")
    if cohort.shows_published:
        notes.append(
            f"Published figures ({CITATION}) are for patients 101-150. "
            "Their Hausdorff came from the challenge "
            "server's own code. O1a and O1b are one expert twice, O2 another."
        )
    for structure in STRUCTURES:
        n_failed = {run: means[run, "dice", structure, ALL]["n_failed"] for run in runs}
        counts_failures = any(n_failed.values())
        rows = [
            texts(run)
            + texts(n_failed[run]) * counts_failures
            + _run_cells(run, structure, cohort, means, clinical)
            for run in runs
        ]
        sections = [Section(rows)]
        if cohort.shows_published:
            sections.append(_published("2017 entries, unranked", ENTRIES_2017, structure, counts_failures))
            sections.append(_published("Agreement between experts", OBSERVERS, structure, counts_failures))
        columns = [Column("Run", is_name=True), *[Column("Failed")] * counts_failures, *_columns(structure)]
        yield Exhibit(
            TITLES[structure] + in_cohort(outcome, cohort), columns, sections, notes, mark_rule=_RULE
        )


def _columns(structure: str) -> list[Column]:
    return [Column(phase, title_of(metric)) for metric, phase in _MEANS] + [
        Column(statistic, f"{_SHORT_TITLES[measure.partition('_')[2]]} ({MEASURES[measure].unit})")
        for measure in CHALLENGE_MEASURES[structure]
        for statistic in CHALLENGE_STATISTICS
    ]


def _run_cells(
    run: str,
    structure: str,
    cohort: Cohort,
    means: Mapping[Row, Mapping[str, Any]],
    clinical: Mapping[Row, Mapping[str, Any]],
) -> list[Cell]:
    cells = []
    for metric, phase in _MEANS:
        mean = means.get((run, metric, structure, phase), {})
        mark = cohort.marks.get(mean_column(metric, structure, phase), {}).get(run)
        decimals = decimals_of(metric)
        ends = interval(mean.get("ci_low"), mean.get("ci_high"), decimals)
        cells.append(
            Cell(number(mean.get("mean"), decimals), mark, bool(mean.get("n_failed")), interval=ends)
        )
    for measure in CHALLENGE_MEASURES[structure]:
        agreement, mark = clinical.get((run, measure), {}), cohort.marks.get(measure, {}).get(run)
        cells += [
            Cell(
                number(agreement.get(name), _DECIMALS[name]),
                mark,
                bool(agreement.get("n_failed")),
                shares_symbol=name != "std",
                interval=interval(agreement.get(f"{name}_ci_low"), agreement.get(f"{name}_ci_high"), 1),
            )
            for name in CHALLENGE_STATISTICS
        ]
    return cells


def _published(heading: str, entries: Sequence[Entry], structure: str, counts_failures: bool) -> Section:
    rows = []
    for entry in (entry for entry in entries if structure in entry.geometric):
        row = texts(entry.name) + texts("") * counts_failures
        row += texts(
            *(
                number(value, decimals_of(metric))
                for value, (metric, _) in zip(entry.geometric[structure], _MEANS, strict=True)
            )
        )
        for measure in CHALLENGE_MEASURES[structure]:
            values = entry.clinical.get(measure, (math.nan,) * len(_DECIMALS))
            row += texts(*map(number, values, _DECIMALS.values()))
        rows.append(row)
    return Section(rows, heading)
