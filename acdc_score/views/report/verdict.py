"""What the page says first: who leads, with what, and why it is no better."""

from collections.abc import Iterator

from acdc_score.model.cases import ALL, HEART, SINGLE
from acdc_score.model.metrics import METRICS, GeometricMean
from acdc_score.model.outcome import Cohort, Outcome
from acdc_score.model.text import count_of
from acdc_score.views.causes import Cause, Explainer
from acdc_score.views.cells import NumberFormat, mean_cell
from acdc_score.views.exhibits import p_value
from acdc_score.views.leaderboard import caveats
from acdc_score.views.report.charts import Link
from acdc_score.views.report.parts import Reason
from acdc_score.views.report.weakest import weakest_groups, weakest_part
from acdc_score.views.scores import post_processing


def headlines(outcome: Outcome) -> Iterator[str]:
    """About the first run of the largest cohort."""
    if not outcome.cohorts:
        yield (
            "There are volumes alone, so there is no Dice and no rank."
            if outcome.tabled
            else "No case could be scored."
        )
        return
    cohort = outcome.cohorts[0]
    run, place = cohort.runs[0], ""
    if len(cohort.runs) > 1:
        is_tied = cohort.standings[cohort.runs[1]].rank == 1
        place = f" {'shares first place among' if is_tied else 'ranks first of'} {len(cohort.runs)} runs. It"
    means = " and ".join(_mean(outcome, run, metric) for metric in outcome.ranked_metrics)
    yield f"{run}{place} has {means}, over {count_of(cohort.n_patients, 'patient')}."
    if words := post_processing(outcome):
        yield f"Post-processing: {words}."
    yield from caveats(cohort)
    if n_failed := cohort.standings[run].n_failed:
        n_rows = len(cohort.structures) * cohort.n_cases
        yield f"{n_failed} of its {n_rows} structures failed, and count with the worst scores."
    yield from _lead(outcome, cohort)
    yield from _faults(outcome, cohort)


def weaknesses(outcome: Outcome, run: str) -> list[str]:
    return [*weakest_part(outcome, run), *weakest_groups(outcome, run)]


def reasons(outcome: Outcome, run: str) -> tuple[list[Reason], list[Reason]]:
    """What costs the run most, and its worst patients."""
    if "causes" not in outcome.results.tables or not outcome.cohort_of(run).structures:
        return [], []
    explainer = Explainer(outcome, run)
    return (
        [_reason(outcome, run, cause) for cause in (explainer.strays(), explainer.volume_error()) if cause],
        [_reason(outcome, run, cause) for cause in explainer.worst_patients()],
    )


def _reason(outcome: Outcome, run: str, cause: Cause) -> Reason:
    """A cause that names no slice is seen best where the run is farthest from the reference."""
    number_of_slice = cause.slice
    if picture := outcome.pictures.cases.get((cause.patient, cause.phase)):
        ends = [
            end for drawn in picture.runs if drawn.run == outcome.runs[run].whole for end in drawn.farthest
        ]
        if len(picture.slices) == 1:
            number_of_slice = picture.slices[0].number
        elif number_of_slice is None and ends:
            number_of_slice = max(ends, key=lambda end: end.distance).slice
    return Reason(
        cause.text, Link(cause.patient, "" if cause.phase == SINGLE else cause.phase, number_of_slice)
    )


def _words(metric: str) -> tuple[str, str]:
    """Its name in a sentence, and what follows its value."""
    title, unit = METRICS[metric].title, METRICS[metric].unit
    return "Hausdorff distance" if metric == "hd_mm" else title, f" {unit}" if unit else ""


def _mean(outcome: Outcome, run: str, metric: str) -> str:
    mean, (name, unit) = mean_cell(outcome, run, GeometricMean(metric), outcome.cohorts[0]), _words(metric)
    ends = "" if mean.interval in ("", "-") else f" (95% CI {mean.interval})"
    return f"a mean {name} of {mean.text}{unit}{ends}"


def _lead(outcome: Outcome, cohort: Cohort) -> Iterator[str]:
    """The first run against the best that it was tested with. --against may put either first in a pair."""
    if len(cohort.runs) < 2 or not cohort.structures:
        return
    tests = outcome.results.tables["pairs"].keyed("metric", "structure", "run_a", "run_b")
    leader = cohort.runs[0]
    for rival in cohort.runs[1:]:
        parts = []
        for metric in outcome.ranked_metrics:
            if test := tests.get((metric, ALL, leader, rival)):
                difference, n_better, n_worse = test.difference, test.n_a_better, test.n_b_better
            elif test := tests.get((metric, ALL, rival, leader)):
                difference, n_better, n_worse = -test.difference, test.n_b_better, test.n_a_better
            else:
                continue
            name, unit = _words(metric)
            parts.append(
                f"{name} {NumberFormat.of(metric, outcome.display).number(difference, '+')}{unit} "
                f"(better in {n_better} and worse in {n_worse} patients, adjusted p {p_value(test.p_holm)})"
            )
        if parts:
            yield f"Against {'the next, ' if rival == cohort.runs[1] else ''}{rival}: {', '.join(parts)}."
            return


def _faults(outcome: Outcome, cohort: Cohort) -> Iterator[str]:
    if "anatomy" in outcome.results.tables and set(HEART) & set(cohort.structures):
        faults = outcome.results.tables["anatomy"].rows
        patients = {
            fault.patient for fault in faults if fault.run == cohort.runs[0] and not fault.in_reference
        }
        yield (
            "It draws an anatomical fault that the reference does not have "
            f"in {len(patients)} of {count_of(cohort.n_patients, 'patient')}."
        )
