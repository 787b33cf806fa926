"""Gates: limits that a run must meet, and margins by which it may fall behind a baseline."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from acdc_score.core.findings import Finding, Problem
from acdc_score.core.metrics import HIGHER, LOWER, METRICS, GeometricMean
from acdc_score.core.text import count_of, first_few
from acdc_score.options.limits import Limit
from acdc_score.options.steps import GateOptions
from acdc_score.results.gates import (
    MARGIN,
    MAX,
    MIN,
    NEW_FAILURES,
    Change,
    ClinicalStatistic,
    Gate,
    Mean,
    Quantity,
    WorstPatient,
    mean_behind,
)
from acdc_score.results.outcome import ReferenceFacts
from acdc_score.summary.gates.changes import RunAndBaseline
from acdc_score.summary.ranks.leaderboard import Figures

DEFAULT_MARGINS = (
    Limit(GeometricMean("dice"), 0.005),
    Limit(GeometricMean("hd_mm"), 1.0),
    Limit(WorstPatient(GeometricMean("dice")), 0.1),
    Limit(WorstPatient(ClinicalStatistic("lv_ef", "mae")), 10.0),
)
_PATIENTS_NAMED = 3


class Judged(NamedTuple):
    gate: Gate
    findings: Sequence[Finding]


def _judged(
    run: str, kind: str, quantity: Quantity | str, value: float, limit: float, *findings: Finding
) -> Judged:
    return Judged(Gate(run, kind, quantity, value, limit, not findings), findings)


def requirement(run: str, kind: str, quantity: Mean, limit: float, figures: Figures) -> Judged:
    """`kind` is MIN or MAX."""
    (value, n_failed), stated = _value_of(quantity, run, figures), f"--{kind} {limit:.10g}"
    if math.isnan(value):
        seen = f"{quantity} is undefined for these patients, so it cannot meet {stated}"
    elif value < limit if kind == MIN else value > limit:
        seen = f"{quantity} is {_apart(value, limit)}, {'above' if kind == MAX else 'below'} {stated}"
    elif n_failed:
        seen = f"{quantity} is {value:.4g}, but {_behind(n_failed)}, so it cannot meet {stated}"
    else:
        return _judged(run, kind, quantity, value, limit)
    finding = Problem("requirement-failed", seen, _if_in_percent(quantity, limit)).at(run)
    return _judged(run, kind, quantity, value, limit, finding)


def _if_in_percent(quantity: Mean, number: float) -> str:
    """Advice for a number that suits a share only as a percentage."""
    is_share = (
        METRICS[quantity.metric].better == HIGHER
        if isinstance(quantity, GeometricMean)
        else quantity.statistic in ("corr", "within_5", "icc")
    )
    if not is_share or not 1 < number <= 100:
        return ""
    return f"{quantity} is never above 1: for {number:g}%, write {quantity}={number / 100:.10g}."


def idle_gates(options: GateOptions) -> list[str]:
    """Notes on the gates that nothing can fail."""
    return [
        f"{flag} {quantity}={number:g} cannot fail. {advice}"
        for flag, limits in (("--max", options.max), ("--margin", options.margin))
        for quantity, number in limits
        if (advice := _if_in_percent(mean_behind(quantity), number))
    ]


def _behind(n_failed: int) -> str:
    return f"a structure failed in {count_of(n_failed, 'patient')} and failures can cancel a bias"


def _value_of(quantity: Mean, run: str, figures: Figures) -> tuple[float, int]:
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


def regressions(
    both: RunAndBaseline, margins: Sequence[Limit], reference: ReferenceFacts
) -> Iterator[Judged]:
    """A default margin holds only where there is what it names."""
    now, before, findings = both.now, both.before, []
    for row, column in np.argwhere(now.failed & ~before.failed) if now.cases else ():
        case, structure = now.cases[row], now.structures[column]
        seen = (
            f"{structure} is now {now.statuses[row, column]}; in the baseline it was "
            f"{before.statuses[row, column]}"
        )
        findings.append(
            Problem("regression", seen).at(both.name, reference.patients[case.patient].name, case.phase)
        )
    if now.cases:
        yield _judged(both.name, MARGIN, NEW_FAILURES, len(findings), 0, *findings)
    defaults = (limit for limit in DEFAULT_MARGINS if both.change_in(mean_behind(limit.quantity)))
    for quantity, margin in dict((*defaults, *margins)).items():
        change, worse_by = both.change_in(mean_behind(quantity)), math.nan
        if change is None:
            seen = (
                f"{quantity} is undefined for these patients, so its margin of {margin:g} cannot be checked"
            )
        elif isinstance(quantity, WorstPatient):
            worse_by, seen = _of_worst_patient(both, quantity, change, margin, reference)
        else:
            worse_by, seen = _of_mean(change, margin)
        yield _judged(
            both.name,
            MARGIN,
            quantity,
            worse_by,
            margin,
            *([Problem("regression", seen).at(both.name)] if seen else []),
        )


def losers(change: Change) -> list[tuple[str, float]]:
    """The patients who got worse, the worst first, each with its change."""
    better = direction_of(change.quantity)
    return sorted(
        (each for each in change.by_patient.items() if better * each[1] < 0),
        key=lambda each: better * each[1],
    )


def _listed(patients: Sequence[tuple[str, float]], most: int) -> str:
    return first_few((f"{name} ({change:+.3g})" for name, change in patients), most)


def _of_mean(change: Change, margin: float) -> tuple[float, str]:
    """By how much it is worse, and what to say if that fails."""
    worse_by = -direction_of(change.quantity) * change.change
    if change.n_failed:
        return (
            worse_by,
            f"{change.quantity} cannot be held to its margin of {margin:g}: {_behind(change.n_failed)}",
        )
    interval = (
        "" if math.isnan(change.ci_low) else f" (95% interval {change.ci_low:+.3g} to {change.ci_high:+.3g})"
    )
    seen = (
        f"{change.quantity} went from {change.baseline:.4g} to {change.value:.4g}, a change of "
        f"{change.change:+.3g}{interval}, past the margin of {margin:g}. "
        f"Lost most: {_listed(losers(change)[:_PATIENTS_NAMED], _PATIENTS_NAMED)}"
    )
    return worse_by, seen if worse_by > margin else ""


def _of_worst_patient(
    both: RunAndBaseline, quantity: WorstPatient, change: Change, margin: float, reference: ReferenceFacts
) -> tuple[float, str]:
    lost = losers(change)
    worse_by, past = abs(lost[0][1]) if lost else 0.0, [each for each in lost if abs(each[1]) > margin]
    if isinstance(quantity.of, ClinicalStatistic):
        before, now = both.measures[quantity.of.measure]
        if gone := [reference.patients[key].name for key in now.lacking if key not in before.lacking]:
            return (
                math.nan,
                f"{quantity} cannot be held to its margin: there is no value now for {first_few(gone)}",
            )
    seen = (
        f"{quantity} is past its margin of {margin:g} in {count_of(len(past), 'patient')}: {_listed(past, 5)}"
    )
    return worse_by, seen if past else ""
