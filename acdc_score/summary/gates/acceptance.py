"""--accept: whether the whole interval of an error lies within a tolerance that was stated beforehand."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.keys import RunKey
from acdc_score.options.quantities import ClinicalStatistic
from acdc_score.results.rows import AcceptanceRow, ClinicalRow
from acdc_score.stats.agreement_limits import LEAST_PEOPLE

MET, NOT_MET, UNDECIDED = "met", "not-met", "undecided"
_MOST_PATIENTS = 1_000_000


class _Estimate(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan

    def lies_outside(self, limit: float) -> bool:
        return self.low > limit or self.high < -limit

    def growth_to_settle(self, limit: float) -> float:
        """How many times the patients would put the interval on one side, if the value stayed."""
        value, low, high = self
        if abs(value) == limit:
            return math.inf
        if abs(value) > limit:
            return ((value - low if value > 0 else high - value) / (abs(value) - limit)) ** 2
        return max((high - value) / (limit - value), (value - low) / (limit + value)) ** 2


def acceptance_row(
    run: RunKey, quantity: ClinicalStatistic, limit: float, agreement: ClinicalRow | None, n_people: int
) -> AcceptanceRow:
    """The verdict on one tolerance. Of the two limits of agreement, it shows the one that decides."""
    if agreement is None or not agreement.n:
        return AcceptanceRow(run, *quantity, limit, *_Estimate(), UNDECIDED, None)
    names = ("loa_low", "loa_high") if quantity.statistic == "loa" else (quantity.statistic,)
    ends = "", "_ci_low", "_ci_high"
    estimates = [_Estimate(*(getattr(agreement, name + end) for end in ends)) for name in names]
    if n_people < LEAST_PEOPLE:
        value = max((estimate.value for estimate in estimates), key=abs)
        return AcceptanceRow(run, *quantity, limit, *_Estimate(value), UNDECIDED, LEAST_PEOPLE)
    shown = max(estimates, key=lambda ends: (ends.lies_outside(limit), max(-ends.low, ends.high)))
    if shown.lies_outside(limit):
        return AcceptanceRow(run, *quantity, limit, *shown, NOT_MET, None)
    if agreement.n_failed:  # failures can cancel a bias, and no number of patients mends that
        return AcceptanceRow(run, *quantity, limit, *shown, UNDECIDED, None)
    if -limit <= shown.low and shown.high <= limit:
        return AcceptanceRow(run, *quantity, limit, *shown, MET, None)
    return AcceptanceRow(run, *quantity, limit, *shown, UNDECIDED, _n_needed(estimates, limit, n_people))


def _n_needed(estimates: Sequence[_Estimate], limit: float, n_people: int) -> int | None:
    """About how many people would settle it. One value beyond the limit fails, but all must pass."""
    growth = {estimate: estimate.growth_to_settle(limit) for estimate in estimates}
    beyond = [times for estimate, times in growth.items() if abs(estimate.value) > limit]
    needed = n_people * (min(beyond) if beyond else max(growth.values()))
    return max(n_people + 1, math.ceil(needed)) if needed <= _MOST_PATIENTS else None


def why_undecided(row: AcceptanceRow, n_failed: int) -> str:
    """A sentence without its full stop. `n_failed` counts the patients in whom the run failed."""
    if math.isnan(row.value) and not row.n_needed:
        return "No patient has this measure"
    if math.isnan(row.ci_low):
        return f"It takes {LEAST_PEOPLE} patients or more"
    if n_failed:
        return f"The run failed in {n_failed} of the patients, and failures can cancel a bias"
    return f"About {row.n_needed:,} patients would settle it" if row.n_needed else "It lies on the limit"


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
