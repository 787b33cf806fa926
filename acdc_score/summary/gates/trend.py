"""A series of results of `measure`: each mean with its interval, and whether it has moved from the first."""

import math
from collections.abc import Iterator, Sequence

from acdc_score.core.keys import RunKey
from acdc_score.results.rows import DriftRow, TrendRow
from acdc_score.stats.intervals import exact_interval
from acdc_score.store.saved import Saved
from acdc_score.summary.cohort import spread_of
from acdc_score.summary.gates.drift import RATES, drift_rows, rate_name, with_rates
from acdc_score.summary.people import people_of


def changes_in(series: Sequence[Saved], seed: int) -> list[DriftRow]:
    """Each later result against the first. They share one chance of a false alarm. Each holds one run."""
    first, *later = series
    # A measure that a result lacks has not moved, so none is asked for.
    return [
        row for each in later for row in drift_rows(each.runs[0], each.reference, first, len(later), seed)
    ]


def trend_rows(series: Sequence[Saved], changes: Sequence[DriftRow], has_views: bool) -> Iterator[TrendRow]:
    """A row for each result and each measure or rate that any of them has."""
    numbers = [with_rates(each.runs[0]) for each in series]
    columns = dict.fromkeys((name, scan.view) for table in numbers for name in table for scan in table[name])
    moved = {(row.run.name, row.measure, row.run.view) for row in changes if row.moved}
    rates = set(map(rate_name, RATES))
    for results, table in zip(series, numbers, strict=True):
        run, people = results.runs[0].name, people_of(results.reference.patients)
        for name, view in columns:
            values = {scan: number for scan, number in table.get(name, {}).items() if scan.view == view}
            n, mean, _, low, high = spread_of(values, people)
            if name in rates and not math.isnan(mean):
                low, high = (100 * end for end in exact_interval(round(n * mean / 100), n))
            has_moved = not moved.isdisjoint([(run, name, view), (run, name, "")])
            yield TrendRow(RunKey(run, view if has_views else ""), name, n, mean, low, high, has_moved)
