"""What `measure` shows: the cohort's measures, the patients to review, and drift."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from acdc_score.core.keys import LONG_AXIS, views_of
from acdc_score.core.labels import Labels
from acdc_score.core.text import count_of
from acdc_score.datasets.dataset import Dataset
from acdc_score.report.cells import with_provisos
from acdc_score.report.exhibits import Column, Exhibit, Section, number, texts
from acdc_score.report.tables.leaderboard import simpson_note
from acdc_score.results.outcome import Outcome, of_view
from acdc_score.results.views import Part
from acdc_score.summary.cohort import MeasuredRun, MeasuredRuns
from acdc_score.summary.gates.drift import RATES, rate_name

MOST_LISTED = 200  # in a page or a document
_MOST_BRIEF_PATIENTS, _MOST_BRIEF_RUNS = 5, 3
NO_GUARANTEE = (
    "The order is a help and no guarantee: a map that looks like a heart can be wrong. review.csv has all."
)


@dataclass(frozen=True)
class MeasuredOutcome(Outcome):
    measured: MeasuredRuns = field(default_factory=lambda: MeasuredRuns([], Dataset("", Labels.of({})), {}))

    @property
    def parts(self) -> dict[str, Part]:
        views = ("", *views_of(self.patients.values()))
        return {
            of_view(run.name, view): Part(run.name, view, set(run.biplane))
            for run in self.measured.runs
            for view in views
        }


def measured_exhibits(outcome: Outcome, brief: bool) -> Iterator[Exhibit]:
    assert isinstance(outcome, MeasuredOutcome)
    yield from drift_tables(outcome)
    runs = outcome.measured.runs
    for run in runs[: _MOST_BRIEF_RUNS if brief else None]:
        yield from cohort_tables(outcome, run)
        rows = [row for row in outcome.results.tables["review"].rows if row.run == run.name]
        listed = rows[: _MOST_BRIEF_PATIENTS if brief else MOST_LISTED]
        sentences = [f"{row.rank}. {row.patient} (risk {row.risk:.2f}): {row.reasons}." for row in listed]
        yield from (
            [Exhibit(f"Review these first in {run.name}", [], [], [NO_GUARANTEE], sentences=sentences)]
            if rows
            else []
        )
    if brief and len(runs) > _MOST_BRIEF_RUNS:
        yield Exhibit(
            "", [], [], [f"The first {_MOST_BRIEF_RUNS} of {len(runs)} runs; the saved tables have all."]
        )


def cohort_tables(outcome: MeasuredOutcome, run: MeasuredRun) -> Iterator[Exhibit]:
    """One per view."""
    patients, views = outcome.patients, views_of(outcome.patients.values())
    for view in sorted({patients[key].view for key in run.reasons}):
        keys = [key for key in run.reasons if patients[key].view == view]
        rows = []
        for name, own in run.values.items():
            if (
                values := np.array([own[key] for key in keys if not math.isnan(own.get(key, math.nan))])
            ).size:
                spread = values.std(ddof=1) if values.size > 1 else math.nan
                figures = (values.mean(), spread, values.min(), np.median(values), values.max())
                rows.append(
                    texts(
                        outcome.dataset.measures[name].heading,
                        values.size,
                        *(number(each, 1) for each in figures),
                    )
                )
        title = f"{of_view(run.name, view if len(views) > 1 else '')}: {count_of(len(keys), 'patient')}"
        piece = outcome.results.manifest["runs"][run.name]["reading"]["keep_largest"]
        notes = [f"Only the largest piece of the {piece} was kept."] if piece else []
        if view in LONG_AXIS and "lv_ef" in run.values and rows:
            notes += simpson_note(n_two := len(set(keys) & set(run.biplane)), len(keys) - n_two)
        columns = [
            Column("Measure", is_name=True),
            *map(Column, ("n", "Mean", "Std", "Least", "Median", "Most")),
        ]
        if rows:
            yield with_provisos(outcome, Exhibit(title, columns, [Section(rows)], notes))


def drift_tables(outcome: MeasuredOutcome) -> Iterator[Exhibit]:
    titles = {rate_name(kind): f"{title} (%)" for kind, title in RATES.items()}
    titles |= {name: measure.heading for name, measure in outcome.dataset.measures.items()}
    for run in dict.fromkeys(row.run for row in outcome.measured.drift):
        found = [row for row in outcome.measured.drift if row.run == run]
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
