"""What `measure` shows: the cohort's measures, the patients to review, and drift."""

import math
from collections.abc import Iterator
from operator import attrgetter

import numpy as np

from acdc_score.core.grouping import group_by
from acdc_score.core.keys import RunKey, Status
from acdc_score.core.text import count_of
from acdc_score.core.views import LONG_AXIS
from acdc_score.report.cells import with_provisos
from acdc_score.report.exhibits import Exhibit, Section, headed, texts
from acdc_score.report.tables.cohort import group_means, normal_tables
from acdc_score.report.tables.leaderboard import simpson_note
from acdc_score.report.wording import interval_in_words, number, with_hint
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_LISTED
from acdc_score.results.runs import ScoredRun
from acdc_score.summary.gates.drift import RATES, rate_name
from acdc_score.summary.ranks.methods import mean_and_std

_MOST_BRIEF_PATIENTS, _MOST_BRIEF_RUNS = 5, 3
NO_GUARANTEE = with_hint(
    "The order is a help and no guarantee: a map that looks like a heart can be wrong.", "review.csv has all."
)


def measured_exhibits(outcome: Outcome, brief: bool) -> Iterator[Exhibit]:
    """All that `measure` shows, in order."""
    yield from drift_tables(outcome)
    runs = list(outcome.runs.values())
    for run in runs[: _MOST_BRIEF_RUNS if brief else None]:
        yield from cohort_tables(outcome, run, brief)
        doubted = [row for row in outcome.rows("review", [run.key]) if row.risk]
        if rows := doubted[: _MOST_BRIEF_PATIENTS if brief else MOST_LISTED]:
            sentences = [f"{row.rank}. {row.patient} (risk {row.risk:.2f}): {row.reasons}." for row in rows]
            yield Exhibit(f"Review these first in {run.name}", notes=[NO_GUARANTEE], sentences=sentences)
    if brief and len(runs) > _MOST_BRIEF_RUNS:
        note = f"The first {_MOST_BRIEF_RUNS} of {len(runs)} runs; the saved tables have all."
        yield Exhibit("", notes=[note])


def cohort_tables(outcome: Outcome, run: ScoredRun, brief: bool = False) -> Iterator[Exhibit]:
    """The spread of each measure over the patients and in their groups, and who lies outside its range."""
    groups, normal = group_means(outcome, run.name, brief), normal_tables(outcome, [run.key], brief)
    yield from (with_provisos(outcome, exhibit) for exhibit in (*_spreads(outcome, run), *groups, *normal))


def _spreads(outcome: Outcome, run: ScoredRun) -> Iterator[Exhibit]:
    """One table per view."""
    columns = headed("Measure", "n", "Mean", "Std", "Least", "Median", "Most")
    piece = outcome.kept_largest(run.key)
    for view in sorted({scan.view for scan in run.scans}):
        scans, rows = {scan for scan in run.scans if scan.view == view}, []
        for name, by_scan in run.measures.items():
            values = (value for scan, value in by_scan.items() if scan in scans)
            if numbers := [value.number for value in values if value.status == Status.OK]:
                figures = np.array([*mean_and_std(numbers), min(numbers), np.median(numbers), max(numbers)])
                heading = outcome.dataset.measures[name].heading
                rows.append(texts(heading, len(numbers), *(number(figure, 1) for figure in figures)))
        key = RunKey(run.name, view if outcome.reference.has_views else "")
        title = f"{key}: {count_of(len(scans), 'patient')}"
        notes = [f"Only the largest piece of the {piece} was kept."] if piece else []
        if view in LONG_AXIS and "lv_ef" in run.measures:
            notes += simpson_note(n_biplane := len(scans.intersection(run.biplane)), len(scans) - n_biplane)
        if rows:
            yield Exhibit(title, columns, [Section(rows)], notes)


def headings_of(outcome: Outcome) -> dict[str, str]:
    """By name, the heading of each fault's rate and of each measure."""
    titles = {rate_name(kind): f"{title} (%)" for kind, title in RATES.items()}
    return titles | {name: measure.heading for name, measure in outcome.dataset.measures.items()}


def drift_tables(outcome: Outcome) -> Iterator[Exhibit]:
    """For each run, how its measures and the rates of its faults have moved since the baseline."""
    titles = headings_of(outcome)
    columns = headed("Measure", "Before", "Now", "Change", "Interval", "Moved")
    for run, changes in group_by(outcome.rows("drift"), attrgetter("run")).items():
        rows = []
        for row in (row for row in changes if row.baseline or row.value):
            figures = number(row.baseline, 1), number(row.value, 1), number(row.change, 1, "+")
            ends = interval_in_words(number(row.ci_low, 1, "+"), number(row.ci_high, 1, "+"))
            rows.append(
                texts(
                    titles.get(row.measure, row.measure),
                    *figures,
                    ends,
                    ("yes" if row.n else "lost") if row.moved else "",
                )
            )
        is_open = all(math.isnan(row.ci_low) for row in changes)
        verdict = "too few patients to tell" if is_open else "none detected"
        if n_moved := sum(row.moved for row in changes):
            verdict = f"{n_moved} of {len(changes)} moved"
        how = "differ, so a change may be theirs"
        if any(row.paired for row in changes):
            how = "are the same, so changes are paired"
        note = f"The patients {how}. The intervals hold all together at least 95 times in 100."
        yield Exhibit(f"Drift of {run} from the baseline: {verdict}", columns, [Section(rows)], [note])
