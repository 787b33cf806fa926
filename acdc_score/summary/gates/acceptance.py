"""--accept: whether the whole interval of an error lies within a tolerance that was stated beforehand."""

import bisect
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import RunKey, Scan
from acdc_score.options.quantities import ClinicalStatistic
from acdc_score.results.rows import AcceptanceRow, ClinicalRow
from acdc_score.stats.agreement_limits import LEAST_PEOPLE, limit_margins, mean_margins
from acdc_score.summary.clinical import Measured

MET, NOT_MET, UNDECIDED = "met", "not-met", "undecided"
_MOST_PATIENTS, _ROUNDING = 1_000_000, 1e-9


class _Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def lies_outside(self, limit: float) -> bool:
        return self.low > limit or self.high < -limit


def acceptance_row(
    run: RunKey,
    quantity: ClinicalStatistic,
    limit: float,
    agreement: ClinicalRow | None,
    measured: Measured | None,
) -> AcceptanceRow:
    """The verdict on one tolerance. Of the two limits of agreement, it shows the one that decides."""
    if not (agreement and agreement.n and measured):
        return AcceptanceRow(run, *quantity, limit, *_Estimate(), UNDECIDED, None)
    names = ("loa_low", "loa_high") if quantity.statistic == "loa" else (quantity.statistic,)
    ends = "", "_ci_low", "_ci_high"
    estimates = [_Estimate(*(getattr(agreement, name + end) for end in ends)) for name in names]
    if measured.n_people < LEAST_PEOPLE:
        value = max((estimate.value for estimate in estimates), key=abs)
        return AcceptanceRow(run, *quantity, limit, *_Estimate(value), UNDECIDED, LEAST_PEOPLE)
    shown = max(estimates, key=lambda ends: (ends.lies_outside(limit), max(-ends.low, ends.high)))
    if shown.lies_outside(limit):
        return AcceptanceRow(run, *quantity, limit, *shown, NOT_MET, None)
    if agreement.n_failed:  # failures can cancel a bias, and no number of patients mends that
        return AcceptanceRow(run, *quantity, limit, *shown, UNDECIDED, None)
    if -limit <= shown.low and shown.high <= limit:
        return AcceptanceRow(run, *quantity, limit, *shown, MET, None)
    n_needed = _n_needed(quantity.statistic, estimates, limit, measured)
    return AcceptanceRow(run, *quantity, limit, *shown, UNDECIDED, n_needed)


def with_share_within(row: AcceptanceRow, measured: Measured, people: Mapping[Scan, Scan]) -> AcceptanceRow:
    """Adds how many people's own errors lie within the tolerance. One with no value does not."""
    from acdc_score.stats.intervals import exact_interval  # which a plain run does without

    beyond = itertools.compress(measured.scans, measured.errors > row.limit + _ROUNDING)
    n, n_outside = (
        len({people.get(scan, scan) for scan in (*scans, *measured.lacking)})
        for scans in (measured.scans, beyond)
    )
    low, high = exact_interval(n - n_outside, n)
    return row._replace(n=n, n_within=n - n_outside, within_ci_low=low, within_ci_high=high)


def _n_needed(statistic: str, estimates: Sequence[_Estimate], limit: float, measured: Measured) -> int | None:
    """About how many people would settle it. One value beyond the limit fails, but all must pass."""
    values = np.array([[estimate.value] for estimate in estimates])
    errors = measured.errors if statistic == "mae" else measured.reference - measured.predicted
    margins = limit_margins if statistic == "loa" else mean_margins

    def is_settled(n_people: int) -> bool:
        ends = values + margins(n_people, errors, measured.person) * (-1, 1)
        return bool(np.abs(ends).max() <= limit or ends[:, 0].max() > limit or ends[:, 1].min() < -limit)

    counts = range(measured.n_people + 1, _MOST_PATIENTS)
    return next(iter(counts[bisect.bisect(counts, False, key=is_settled) :]), None)


def why_undecided(row: AcceptanceRow, n_failed: int) -> str:
    """A sentence without its full stop. `n_failed` counts the patients in whom the run failed."""
    if math.isnan(row.value) and not row.n_needed:
        return "No patient has this measure"
    if math.isnan(row.ci_low):
        return f"It takes {LEAST_PEOPLE} patients or more"
    if n_failed:
        return f"The run failed in {n_failed} of the patients, and failures can cancel a bias"
    return f"About {row.n_needed:,} patients may settle it" if row.n_needed else "It lies on the limit"


def findings_on(row: AcceptanceRow, agreement: ClinicalRow | None) -> Iterator[Finding]:
    """An error, unless the tolerance is met."""
    if row.verdict != MET:
        seen = "{measure}.{statistic} within ±{limit:g} is {verdict}"
        if not math.isnan(row.ci_low):
            seen += ": it is {value:.3g}, with a 95% interval of {ci_low:.3g} to {ci_high:.3g}"
        facts = row._asdict() | {"verdict": row.verdict.replace("-", " ")}
        if row.verdict == UNDECIDED:
            seen, facts["why"] = seen + ". {why}", why_undecided(row, agreement.n_failed if agreement else 0)
        yield Problem("not-accepted", seen, **facts).at(row.run)
