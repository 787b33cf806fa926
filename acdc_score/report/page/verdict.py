"""What the page says first: who leads, with what, and why it is no better."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean, median
from typing import TypeAlias

from acdc_score.core.keys import HEART, RunKey
from acdc_score.core.metrics import GeometricMean
from acdc_score.core.text import count_of
from acdc_score.report.cells import mean_cells
from acdc_score.report.figures.styles import Link
from acdc_score.report.page.parts import Reason
from acdc_score.report.page.weakest import weakest_groups, weakest_part
from acdc_score.report.tables.causes import Cause, Explainer
from acdc_score.report.tables.clinical import bias_in_words
from acdc_score.report.tables.leaderboard import caveats
from acdc_score.report.tables.leads import metric_in_words, on_the_lead
from acdc_score.report.tables.scores import post_processing
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.results.rows import PatientRow

Sentence: TypeAlias = Sequence[str | Link]  # a link shows as its patient's name
_MOST_WORST_PATIENTS, _MOST_LINKS = 3, 5


def headlines(outcome: Outcome) -> Iterator[Sentence]:
    """About the first run or method of the largest cohort."""
    if not outcome.cohorts:
        yield [
            "There are volumes alone, so there is no Dice and no rank."
            if outcome.tabled
            else "No case could be scored."
        ]
        for cohort in outcome.tabled[:1]:
            yield from _on_measures(outcome, cohort.runs[:1])
        return
    cohort = outcome.cohorts[0]
    (name, runs), *others = cohort.entrants.items()
    place = ""
    if others:
        second = others[0][0]
        is_tied = (cohort.methods[second] if cohort.methods else cohort.standings[second]).rank == 1
        kind = "methods" if cohort.methods else "runs"
        place = f" {'shares first place among' if is_tied else 'ranks first of'} {1 + len(others)} {kind}. It"
    means = " and ".join(_mean(outcome, name, metric) for metric in outcome.ranked_metrics)
    over = count_of(cohort.n_patients, "patient") + (f" and {len(runs)} runs" if runs[1:] else "")
    sentences = [f"{name}{place} has {means}, over {over}."]
    sentences += [f"Post-processing: {words}."] if (words := post_processing(outcome)) else []
    sentences += caveats(cohort)
    if n_failed := sum(cohort.standings[run].n_failed for run in runs):
        n_rows = len(cohort.structures) * cohort.n_cases * len(runs)
        sentences.append(f"{n_failed} of its {n_rows} structures failed, and count with the worst scores.")
    sentences += [*on_the_lead(outcome, cohort), *_faults(outcome, cohort, runs)]
    yield [" ".join(sentences)]
    wholes = {run.name for run in runs}
    yield from _on_measures(outcome, [run for run in outcome.ranked_runs if run.name in wholes])


def _on_measures(outcome: Outcome, runs: Sequence[RunKey]) -> Iterator[Sentence]:
    """How far EF and volumes are off, by the median and at worst, and who changes category."""
    rows: list[PatientRow] = [row for row in outcome.rows("patients", runs) if not math.isnan(row.value)]
    measures = outcome.dataset.possible_measures
    for is_fraction in (True, False):
        alike: dict[str, list[PatientRow]] = {}
        for row in rows:
            measure = measures[row.measure]
            is_volume = measure.unit == "ml" and len(measure.phases) == 1
            if not measure.group and (measure.is_ejection_fraction if is_fraction else is_volume):
                alike.setdefault(measure.structure, []).append(row)
        parts: list[str | Link] = []
        for structure, own in list(alike.items())[:2]:
            errors = [abs(row.value - row.reference) for row in own]
            measure, worst = measures[own[0].measure], own[errors.index(max(errors))]
            what = f"{structure} EF is" if is_fraction else f"{structure} volumes are"
            parts += [
                f"{what} typically off by {median(errors):.1f} {measure.unit_of_difference}, and at "
                f"worst by {max(errors):.1f} (",
                Link.to(worst.patient),
                f"). It {bias_in_words(fmean(row.reference - row.value for row in own), measure)} on "
                "average. "
                if is_fraction
                else "). ",
            ]
        if parts:
            yield parts
    if lined := {row.patient for row in rows if measures[row.measure].thresholds}:
        moved = sorted(outcome.rows("reclassified", runs), key=lambda row: -abs(row.value - row.reference))
        names = list(dict.fromkeys(row.patient for row in moved))
        links = [part for name in names[:_MOST_LINKS] for part in (", ", Link.to(name))][1:]
        rest = (
            f" and {len(names) - _MOST_LINKS} more, under Clinical agreement" if names[_MOST_LINKS:] else ""
        )
        count = f"{len(names)} of {count_of(len(lined), 'patient')} change category"
        yield [
            count + (" in some run" if len({row.run for row in moved}) > 1 else "") + ": " * bool(names),
            *links,
            f"{rest}.",
        ]


def weaknesses(outcome: Outcome, run: RunKey) -> list[str]:
    return [*weakest_part(outcome, run), *weakest_groups(outcome, run)]


def reasons(outcome: Outcome, run: RunKey) -> tuple[list[Reason], list[Reason]]:
    """What costs the run most, and its worst patients."""
    if "causes" not in outcome.tables or not outcome.cohort_of(run).structures:
        return [], []
    explainer = Explainer(outcome, run)
    return (
        [_reason(outcome, run, cause) for cause in (explainer.strays(), explainer.volume_error()) if cause],
        [_reason(outcome, run, cause) for cause in explainer.worst_patients(_MOST_WORST_PATIENTS)],
    )


def _reason(outcome: Outcome, run: RunKey, cause: Cause) -> Reason:
    """A cause that names no slice is seen best where the run is farthest from the reference."""
    number_of_slice = cause.slice
    if picture := outcome.pictures.cases.get(cause.case):
        ends = [end for drawn in picture.runs if drawn.run == run.name for end in drawn.farthest]
        if len(picture.slices) == 1:
            number_of_slice = picture.slices[0].number
        elif number_of_slice is None and ends:
            number_of_slice = max(ends, key=lambda end: end.distance).slice
    return Reason(
        cause.text, Link.to(outcome.patients[cause.case.scan], cause.case.phase, number_of_slice), cause.case
    )


def _mean(outcome: Outcome, entrant: RunKey, metric: str) -> str:
    mean, (name, unit) = (
        mean_cells(outcome, outcome.cohorts[0], GeometricMean(metric))[entrant],
        metric_in_words(metric),
    )
    ends = "" if mean.interval in ("", "-") else f" (95% CI {mean.interval})"
    return f"a mean {name} of {mean.text}{unit}{ends}"


def _faults(outcome: Outcome, cohort: Cohort, runs: Sequence[RunKey]) -> Iterator[str]:
    if "anatomy" in outcome.tables and set(HEART) & set(cohort.structures):
        patients = {fault.patient for fault in outcome.rows("anatomy", runs) if not fault.in_reference}
        yield (
            "It draws an anatomical fault that the reference does not have "
            f"in {len(patients)} of {count_of(cohort.n_patients, 'patient')}."
        )
