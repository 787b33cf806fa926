"""Gates: limits that a run must meet, and margins by which it may fall behind a baseline."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from acdc_score.core.findings import Finding, Note, Problem
from acdc_score.core.keys import RunKey, in_natural_order
from acdc_score.core.metrics import HIGHER, LOWER, METRICS, GeometricMean
from acdc_score.core.patients import Patient
from acdc_score.options.limits import Limit
from acdc_score.options.quantities import ClinicalStatistic, Mean, WorstPatient, mean_behind
from acdc_score.options.steps import GateOptions
from acdc_score.results.gates import LOST_MEASURES, MARGIN, MAX, MIN, NEW_FAILURES, Change, Gate
from acdc_score.results.rows import DriftRow
from acdc_score.summary.gates.changes import RunAndBaseline
from acdc_score.summary.ranks.leaderboard import Figures

DEFAULT_MARGINS = (
    Limit(GeometricMean("dice"), 0.005),
    Limit(GeometricMean("hd_mm"), 1.0),
    Limit(WorstPatient(GeometricMean("dice")), 0.1),
    Limit(WorstPatient(ClinicalStatistic("lv_ef", "mae")), 10.0),
)
_VOLUME_MARGIN = 0.05  # of the reference's mean
_RESTORE = "Restore it; if it is no longer wanted, save a new baseline."
_PATIENTS_NAMED = 3
_FAILURES_CANCEL = "a structure failed in {n_failed:count patient} and failures can cancel a bias"
_IN_PERCENT = "{quantity} is never above 1: for {limit:g}%, write {quantity}={share:.10g}."


def requirement(run: RunKey, kind: str, quantity: Mean, limit: float, figures: Figures) -> Gate:
    """The gate of one --min or --max for one run. `kind` is MIN or MAX."""
    value, n_failed = _value_of(quantity, run, figures)
    gate = Gate(run, kind, quantity, value, limit)
    if math.isnan(value):
        seen = "{quantity} is undefined for these patients, so it cannot meet"
    elif value < limit if kind == MIN else value > limit:
        seen = "{quantity} is {digits}, " + ("above" if kind == MAX else "below")
    elif n_failed:
        seen = "{quantity} is {value:.4g}, but " + _FAILURES_CANCEL + ", so it cannot meet"
    else:
        return gate
    advice = _IN_PERCENT if _looks_like_percent(quantity, limit) else ""
    facts = gate._asdict() | {"digits": _apart(value, limit), "n_failed": n_failed, "share": limit / 100}
    problem = Problem("requirement-failed", seen + " --{kind} {limit:.10g}", advice, **facts)
    return gate._replace(findings=[problem.at(run)])


def _looks_like_percent(quantity: Mean, limit: float) -> bool:
    """Whether the quantity is a share, for which the limit makes sense only as a percentage."""
    if isinstance(quantity, GeometricMean):
        return METRICS[quantity.metric].better == HIGHER and 1 < limit <= 100
    return quantity.statistic in ("corr", "within_5", "icc") and 1 < limit <= 100


def idle_gates(options: GateOptions) -> Iterator[Note]:
    """Notes on the gates that nothing can fail."""
    for flag, limits in (("--max", options.max), ("--margin", options.margin)):
        for gated, limit in limits:
            if _looks_like_percent(quantity := mean_behind(gated), limit):
                facts = {"gated": gated, "quantity": quantity, "limit": limit, "share": limit / 100}
                yield Note(flag + " {gated}={limit:g} cannot fail. " + _IN_PERCENT, **facts)


def _value_of(quantity: Mean, run: RunKey, figures: Figures) -> tuple[float, int]:
    """The value, and the number of failures that could flatter it."""
    if isinstance(quantity, GeometricMean):
        return figures.mean(run, quantity), 0
    value = figures.statistic(run, quantity.measure, quantity.statistic.removeprefix("abs_"))
    agreement = figures.clinical.get((run, quantity.measure))
    return abs(value) if quantity.statistic == "abs_bias" else value, agreement.n_failed if agreement else 0


def _apart(value: float, limit: float) -> str:
    """The value in enough digits to show on which side of the limit it lies."""
    texts = (f"{value:.{digits}g}" for digits in range(4, 18))
    return next((text for text in texts if (float(text) - limit) * (value - limit) > 0), repr(value))


def direction_of(mean: Mean) -> int:
    """HIGHER or LOWER, whichever is better."""
    return METRICS[mean.metric].better if isinstance(mean, GeometricMean) else LOWER


def regressions(both: RunAndBaseline, margins: Sequence[Limit], asked: Collection[str]) -> Iterator[Gate]:
    """The gates of --baseline. A default margin holds only where there is what it names.

    `asked` holds the measures that this command takes, if the run gives them.
    """
    now, before, findings = both.now, both.before, []
    for row, column in np.argwhere(now.failed & ~before.failed) if now.cases else ():
        key, statuses = now.cases[row], [str(side.statuses[row, column]) for side in (now, before)]
        seen = "{structure} is now {statuses[0]}; in the baseline it was {statuses[1]}"
        problem = Problem("regression", seen, structure=now.structures[column], statuses=statuses)
        findings.append(problem.at(both.run, both.patients[key.scan], key.phase))
    if now.cases:
        yield Gate(both.run, MARGIN, NEW_FAILURES, len(findings), 0, findings)
    # A value that is lost because a structure newly fails has its finding already.
    failing = {finding.patient.scan for finding in findings if finding.patient}
    lost = {name: scans - failing if name in both.measures else scans for name, scans in both.lost.items()}
    lost = {name: scans for name, scans in lost.items() if scans and name in asked}
    if lost or not now.cases:
        seen = "The baseline has {measure}, and the run has none for {patients:few}"
        names = {
            name: [both.patients[scan] for scan in sorted(scans, key=in_natural_order)]
            for name, scans in lost.items()
        }
        findings = [
            Problem("regression", seen, _RESTORE, measure=name, patients=names[name]).at(both.run)
            for name in lost
        ]
        yield Gate(both.run, MARGIN, LOST_MEASURES, len(lost), 0, findings)
    of_volumes = {} if now.cases else dict(_margins_of_volumes(both))
    defaults = (
        limit for limit in (*DEFAULT_MARGINS, *of_volumes.items()) if both.change_in(mean_behind(limit[0]))
    )
    for quantity, margin in dict((*defaults, *margins)).items():
        change = both.change_in(mean_behind(quantity))
        if change and quantity in of_volumes and quantity not in dict(margins):
            change = change._replace(
                n_failed=0
            )  # a new failure is a lost value, and an old one no regression
        if change is None:
            seen = "{quantity} is undefined for these patients, so its margin of {margin:g} cannot be checked"
            worse_by, faults = math.nan, [Problem("regression", seen)]
        elif isinstance(quantity, WorstPatient):
            worse_by, faults = _of_worst_patient(both, change, margin)
        else:
            worse_by, faults = _of_mean(change, margin)
        findings = [fault.reworded(quantity=quantity, margin=margin).at(both.run) for fault in faults]
        yield Gate(both.run, MARGIN, quantity, worse_by, margin, findings)


def _margins_of_volumes(both: RunAndBaseline) -> Iterator[Limit]:
    """Where there is no Dice, these stand in for its margin."""
    for name, (_, now) in both.measures.items():
        if now.measure.is_from_volumes and now.measure.unit != "%" and now.scans:
            margin = _VOLUME_MARGIN * abs(float(now.reference.mean()))
            yield Limit(ClinicalStatistic(name, "mae"), float(f"{margin:.4g}"))


def movers(change: Change, direction: int = -1) -> list[tuple[Patient, float]]:
    """The patients who got worse, or with +1 better, each with its change. The largest is first."""
    sign = direction * direction_of(change.quantity)
    moved = [(patient, step) for patient, step in change.by_patient.items() if sign * step > 0]
    return sorted(moved, key=lambda mover: -abs(mover[1]))


def _listed(patients: Iterable[tuple[Patient, float]]) -> list[str]:
    return [f"{patient} ({change:+.3g})" for patient, change in patients]


def _of_mean(change: Change, margin: float) -> tuple[float, list[Problem]]:
    """By how much it is worse, and the problem if that fails."""
    worse_by = -direction_of(change.quantity) * change.change
    if change.n_failed:
        seen = "{quantity} cannot be held to its margin of {margin:g}: " + _FAILURES_CANCEL
        return worse_by, [Problem("regression", seen, n_failed=change.n_failed)]
    seen = "{quantity} went from {of.baseline:.4g} to {of.value:.4g}, a change of {of.change:+.3g}"
    seen += "" if math.isnan(change.ci_low) else " (95% interval {of.ci_low:+.3g} to {of.ci_high:+.3g})"
    seen += ", past the margin of {margin:g}. Lost most: {losers:few}"
    problem = Problem("regression", seen, of=change, losers=_listed(movers(change)[:_PATIENTS_NAMED]))
    return worse_by, [problem] if worse_by > margin else []


def _of_worst_patient(both: RunAndBaseline, change: Change, margin: float) -> tuple[float, list[Problem]]:
    if isinstance(change.quantity, ClinicalStatistic):
        before, now = both.measures[change.quantity.measure]
        if gone := sorted({*now.lacking} - {*before.lacking}, key=in_natural_order):
            seen = "{quantity} cannot be held to its margin: there is no value now for {patients:few}"
            return math.nan, [Problem("regression", seen, patients=[both.patients[scan] for scan in gone])]
    losers = movers(change)
    past = _listed((patient, step) for patient, step in losers if abs(step) > margin)
    seen = "{quantity} is past its margin of {margin:g} in {n:count patient}: {patients:few}"
    problems = [Problem("regression", seen, n=len(past), patients=past)] if past else []
    return abs(losers[0][1]) if losers else 0.0, problems


def drift_findings(rows: Iterable[DriftRow], code: str = "drift") -> Iterator[Finding]:
    """A finding for each mean that has moved."""
    seen = (
        "{measure} went from {baseline:.4g} to {value:.4g} {unit}, "
        "a change of {change:+.3g} ({ci_low:+.3g} to {ci_high:+.3g}) over {n:count patient}"
    )
    for row in (row for row in rows if row.moved):
        lost = "The baseline has {measure}"
        lost += " for {n_baseline:count patient}, and the run for {n}" if row.n else ", and the run has none"
        yield Problem(code, *((lost, _RESTORE) if math.isnan(row.change) else (seen,)), **row._asdict()).at(
            row.run
        )
