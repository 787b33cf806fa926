"""Gates: limits that a run must meet, and regressions against a baseline."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from acdc_score.model.findings import Finding, Problem
from acdc_score.model.metrics import HIGHER, METRICS, GeometricMean
from acdc_score.model.outcome import ReferenceFacts, ScoredRun
from acdc_score.model.scores import Scores, on_equal_terms, people_among
from acdc_score.model.text import count_of
from acdc_score.model.volumes import Floats
from acdc_score.options.limits import ClinicalStatistic, Limit
from acdc_score.options.steps import GateOptions
from acdc_score.stats.bootstrap import Bootstrap
from acdc_score.summary.clinical import clinical_measures
from acdc_score.summary.leaderboard import Figures
from acdc_score.summary.summary import Summary

DEFAULT_MARGINS = (Limit(GeometricMean("dice"), 0.005), Limit(GeometricMean("hd_mm"), 1.0))
_PATIENTS_NAMED = 3


def failed_requirements(summary: Summary) -> Iterator[Finding]:
    options, figures = summary.options.gates, summary.figures
    for flag, limits, sign in (("--min", options.min, 1), ("--max", options.max, -1)):
        for quantity, limit, run in (
            (*gate, run.name) for gate in limits for run in summary.judged_by(gate.quantity)
        ):
            value, n_failed = _value_of(quantity, run, figures)
            if math.isnan(value):
                seen = f"{quantity} is undefined for these patients, so it cannot meet {flag} {limit:.10g}"
            elif sign * value < sign * limit:
                seen = (
                    f"{quantity} is {_apart(value, limit)}, "
                    f"{'below' if sign > 0 else 'above'} {flag} {limit:.10g}"
                )
            elif n_failed:
                seen = (
                    f"{quantity} is {value:.4g}, but {_behind(n_failed)}, "
                    f"so it cannot meet {flag} {limit:.10g}"
                )
            else:
                continue
            yield Problem("requirement-failed", seen, _if_in_percent(quantity, limit)).at(run)


def _if_in_percent(quantity: GeometricMean | ClinicalStatistic, number: float) -> str:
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
        if (advice := _if_in_percent(quantity, number))
    ]


def _behind(n_failed: int) -> str:
    return f"a structure failed in {count_of(n_failed, 'patient')} and failures can cancel a bias"


def _value_of(quantity: GeometricMean | ClinicalStatistic, run: str, figures: Figures) -> tuple[float, int]:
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


class _PerPatient(NamedTuple):
    patients: list[str]
    sums: Floats
    counts: Floats
    n_failed: int  # that could flatter the mean


def regressions(
    run: ScoredRun,
    baseline: Scores,
    reference: ReferenceFacts,
    margins: Sequence[Limit],
    bootstrap: Bootstrap,
) -> Iterator[Finding]:
    """The baseline must have the run's cases, and the structures that count."""
    scores, patients = run.counted, reference.patients
    for row, column in np.argwhere(scores.failed & ~baseline.failed) if scores.cases else ():
        case, structure = scores.cases[row], scores.structures[column]
        now, before = scores.statuses[row, column], baseline.statuses[row, column]
        problem = Problem("regression", f"{structure} is now {now}; in the baseline it was {before}")
        yield problem.at(run.name, patients[case.patient].name, case.phase)
    defaults = DEFAULT_MARGINS[: 0 if not scores.cases else 2 if reference.has_spacing else 1]
    for quantity, margin in dict((*defaults, *margins)).items():
        seen = _regression_of_mean(quantity, margin, scores, baseline, reference, bootstrap)
        if seen:
            yield Problem("regression", seen).at(run.name)


def _regression_of_mean(
    quantity: GeometricMean | ClinicalStatistic,
    margin: float,
    scores: Scores,
    baseline: Scores,
    reference: ReferenceFacts,
    bootstrap: Bootstrap,
) -> str | None:
    now, before = (_per_patient(quantity, run, reference) for run in on_equal_terms([scores, baseline]))
    patients = reference.patients
    if now is None or before is None:
        return f"{quantity} is undefined for these patients, so its margin of {margin:g} cannot be checked"
    if now.n_failed:
        return f"{quantity} cannot be held to its margin of {margin:g}: {_behind(now.n_failed)}"
    better = METRICS[quantity.metric].better if isinstance(quantity, GeometricMean) else -1
    changes = now.sums - before.sums
    change = changes.sum() / now.counts.sum()
    if -better * change <= margin:
        return None
    (low,), (high,) = bootstrap.mean_interval(changes[:, None], now.counts)
    interval = "" if math.isnan(low) else f" (95% interval {low:+.3g} to {high:+.3g})"
    per_patient = changes / now.counts
    worst = [at for at in np.argsort(better * per_patient, kind="stable") if better * per_patient[at] < 0]
    names = [patients[key].name if key in patients else key for key in now.patients]
    losers = (f"{names[at]} ({per_patient[at]:+.3g})" for at in worst[:_PATIENTS_NAMED])
    old, new = before.sums.sum() / before.counts.sum(), now.sums.sum() / now.counts.sum()
    return (
        f"{quantity} went from {old:.4g} to {new:.4g}, a change of {change:+.3g}{interval}, "
        f"past the margin of {margin:g}. Lost most: {', '.join(losers)}"
    )


def _per_patient(
    quantity: GeometricMean | ClinicalStatistic, scores: Scores, reference: ReferenceFacts
) -> _PerPatient | None:
    if isinstance(quantity, GeometricMean):
        rows = scores.only(metrics=[quantity.metric]).select(quantity.structure, quantity.phase)
        return (
            _PerPatient(rows.people, rows.sums[:, 0], rows.counts, 0)
            if rows and rows.people and np.isfinite(rows.sums).all()
            else None
        )
    measured = clinical_measures(scores, reference).get(quantity.measure)
    if measured is None:
        return None
    people = people_among(measured.patients, scores.people)[0]
    return _PerPatient(people, *measured.by_person(measured.errors), measured.n_failed)
