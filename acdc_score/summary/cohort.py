"""A cohort's own values: their means in groups of patients, and each beside its normal range."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from acdc_score.core.findings import Note
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import RunKey, Scan
from acdc_score.core.measures import MEASURES, NormalRange
from acdc_score.core.text import natural_order
from acdc_score.results.rows import GroupMeanRow, NormalRow, ScoredNormalRow
from acdc_score.results.runs import Reference, ScoredRun
from acdc_score.results.scores import people_among
from acdc_score.summary.people import people_of
from acdc_score.summary.ranks.methods import mean_and_std

LOW, NORMAL, HIGH = "low", "normal", "high"
_ROUNDING = 1e-9  # an EF of exactly 50% lies on a limit of 50, however its volumes were rounded

Ranges = Mapping[str, Mapping[Scan, NormalRange]]  # by measure


def spread_of(
    numbers: Mapping[Scan, float], people: Mapping[Scan, Scan]
) -> tuple[int, float, float, float, float]:
    """The count, the mean, the std and the mean's 95% interval, of the numbers that are defined."""
    from acdc_score.stats.intervals import student_interval  # which a plain run does without

    if not (defined := {scan: number for scan, number in numbers.items() if not math.isnan(number)}):
        return 0, math.nan, math.nan, math.nan, math.nan
    values, person = list(defined.values()), people_among(list(defined), people)[1]
    return len(values), *mean_and_std(values), *student_interval(np.array(values), person)


def group_rows(run: ScoredRun, reference: Reference, groupings: Collection[str]) -> Iterator[GroupMeanRow]:
    """A run's rows of `measure`'s breakdown.csv. Views are never pooled."""
    by_name, people = run.levels(reference.patients), people_of(reference.patients)
    for by in (name for name in groupings if name in by_name):
        members = group_by(by_name[by], lambda scan: (scan.view, by_name[by][scan]))  # noqa: B023
        for view, level in sorted(members, key=lambda group: (group[0], natural_order(group[1]))):
            whose = RunKey(run.name, view if reference.has_views else "")
            for name, values in run.measures.items():
                if numbers := {scan: values[scan].number for scan in members[view, level] if scan in values}:
                    unit = reference.dataset.measures[name].unit
                    yield GroupMeanRow(whose, by, level, name, unit, *spread_of(numbers, people))


def normal_rows(
    run: ScoredRun, reference: Reference, ranges: Ranges
) -> Iterator[NormalRow | ScoredNormalRow]:
    """A run's rows of normal.csv: one for each patient, and each measure that has a range for anyone."""
    names = [name for name in run.measures if name in ranges]
    for scan, name in ((scan, name) for scan in run.scans for name in names if scan in run.measures[name]):
        fitting, number = ranges[name].get(scan), run.measures[name][scan].number
        ends = (fitting.low, fitting.high) if fitting else (math.inf, math.inf)
        low, high = (end if math.isfinite(end) else math.nan for end in ends)
        row = NormalRow(run.key, reference.patients[scan], name, number, low, high, _verdict(number, fitting))
        true = run.true_measures
        yield row if true is None else ScoredNormalRow(*row, _verdict(true[name][scan].number, fitting))


def _verdict(number: float, fitting: NormalRange | None) -> str:
    if fitting is None or math.isnan(number):
        return ""
    return LOW if number < fitting.low - _ROUNDING else HIGH if number > fitting.high + _ROUNDING else NORMAL


def on_idle_ranges(runs: Sequence[ScoredRun], ranges: Ranges) -> Iterator[Note]:
    """A note on the measures of --normal that no run has."""
    if idle := [name for name in ranges if not any(name in run.measures for run in runs)]:
        why = " An indexed measure needs height and weight." * any(
            MEASURES[name].is_per_m2 for name in idle if name in MEASURES
        )
        yield Note(
            "These ranges of --normal are not used, as nobody has the measure: {names:few 12}." + why,
            names=idle,
        )
