"""What `measure` shows: the cohort's measures, the patients to review, and drift."""

import math
from collections.abc import Iterator

import numpy as np

from acdc_score.core.keys import LONG_AXIS, RunKey, Status
from acdc_score.core.text import count_of
from acdc_score.report.cells import with_provisos
from acdc_score.report.exhibits import Column, Exhibit, Section, number, texts
from acdc_score.report.tables.leaderboard import simpson_note
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_LISTED
from acdc_score.results.runs import ScoredRun
from acdc_score.summary.gates.drift import RATES, rate_name

_MOST_BRIEF_PATIENTS, _MOST_BRIEF_RUNS = 5, 3
NO_GUARANTEE = (
    "The order is a help and no guarantee: a map that looks like a heart can be wrong. review.csv has all."
)


def measured_exhibits(outcome: Outcome, brief: bool) -> Iterator[Exhibit]:
    """All that `measure` shows, in order."""
    yield from drift_tables(outcome)
    runs = list(outcome.runs.values())
    for run in runs[: _MOST_BRIEF_RUNS if brief else None]:
        yield from cohort_tables(outcome, run)
        if rows := outcome.rows("review", [run.key])[: _MOST_BRIEF_PATIENTS if brief else MOST_LISTED]:
            sentences = [f"{row.rank}. {row.patient} (risk {row.risk:.2f}): {row.reasons}." for row in rows]
            yield Exhibit(f"Review these first in {run.name}", [], [], [NO_GUARANTEE], sentences=sentences)
    if brief and len(runs) > _MOST_BRIEF_RUNS:
        yield Exhibit(
            "", [], [], [f"The first {_MOST_BRIEF_RUNS} of {len(runs)} runs; the saved tables have all."]
        )


def cohort_tables(outcome: Outcome, run: ScoredRun) -> Iterator[Exhibit]:
    """The spread of each measure over the patients, in one table per view."""
    columns = [Column("Measure", is_name=True), *map(Column, ("n", "Mean", "Std", "Least", "Median", "Most"))]
    for view in sorted({scan.view for scan in run.scans}):
        scans, rows = {scan for scan in run.scans if scan.view == view}, []
        for name, values in run.measures.items():
            numbers = np.array(
                [
                    value.number
                    for scan, value in values.items()
                    if scan in scans and value.status == Status.OK
                ]
            )
            if numbers.size:
                spread = numbers.std(ddof=1) if numbers.size > 1 else math.nan
                figures = numbers.mean(), spread, numbers.min(), np.median(numbers), numbers.max()
                rows.append(
                    texts(
                        outcome.dataset.measures[name].heading,
                        numbers.size,
                        *(number(each, 1) for each in figures),
                    )
                )
        key = RunKey(run.name, view if outcome.reference.has_views else "")
        title = f"{key}: {count_of(len(scans), 'patient')}"
        notes = (
            [f"Only the largest piece of the {piece} was kept."]
            if (piece := outcome.kept_largest(run.key))
            else []
        )
        if view in LONG_AXIS and "lv_ef" in run.measures:
            notes += simpson_note(n_biplane := len(scans.intersection(run.biplane)), len(scans) - n_biplane)
        if rows:
            yield with_provisos(outcome, Exhibit(title, columns, [Section(rows)], notes))


def drift_tables(outcome: Outcome) -> Iterator[Exhibit]:
    titles = {rate_name(kind): f"{title} (%)" for kind, title in RATES.items()}
    titles |= {name: measure.heading for name, measure in outcome.dataset.measures.items()}
    for (run,), table in outcome.tables["drift"].grouped("run").items() if "drift" in outcome.tables else ():
        found = table.rows
        rows = [
            texts(
                titles[row.measure],
                number(row.baseline, 1),
                number(row.value, 1),
                number(row.change, 1, "+"),
                "-"
                if math.isnan(row.ci_low)
                else f"{number(row.ci_low, 1, '+')} to {number(row.ci_high, 1, '+')}",
                "yes" if row.moved else "",
            )
            for row in found
            if row.baseline or row.value
        ]
        n_moved = sum(row.moved for row in found)
        is_open = all(math.isnan(row.ci_low) for row in found)
        verdict = (
            f"{n_moved} of {len(found)} moved"
            if n_moved
            else "too few patients to tell"
            if is_open
            else "none detected"
        )
        how = (
            "The patients are the same, so changes are paired."
            if found[0].paired
            else "The patients differ, so a change may be theirs."
        )
        columns = [
            Column("Measure", is_name=True),
            *map(Column, ("Before", "Now", "Change", "Interval", "Moved")),
        ]
        note = f"{how} The intervals hold all together at least 95 times in 100."
        yield Exhibit(f"Drift of {run} from the baseline: {verdict}", columns, [Section(rows)], [note])
