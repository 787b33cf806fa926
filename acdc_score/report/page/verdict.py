"""What the page says first: who leads, with what, and why it is no better."""

import math
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from statistics import fmean, median

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import HEART, RunKey
from acdc_score.core.measures import Measure
from acdc_score.core.metrics import GeometricMean
from acdc_score.core.text import count_of, ranges_text
from acdc_score.report.cells import mean_cells
from acdc_score.report.figures.styles import Link
from acdc_score.report.frames import failing_frames
from acdc_score.report.overlap import on_overlap
from acdc_score.report.page.anatomy import fault_sentences
from acdc_score.report.page.parts import Reason, Sentence
from acdc_score.report.tables.causes import Cause, Explainer
from acdc_score.report.tables.clinical import bias_in_words
from acdc_score.report.tables.leaderboard import caveats
from acdc_score.report.tables.leads import metric_in_words, on_the_lead
from acdc_score.report.tables.scores import post_processing_note
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.results.rows import PatientRow

_MOST_WORST_PATIENTS, _MOST_LINKS = 3, 5


def score_headlines(outcome: Outcome) -> Iterator[Sentence]:
    """The verdict on the first run or method of the largest cohort."""
    if not (outcome.cohorts or outcome.tabled):
        yield ["No case could be scored."]
        return
    if not outcome.cohorts:
        yield ["There are volumes alone, so there is no Dice and no rank."]
        yield from _on_measures(outcome, outcome.tabled[0].runs[:1])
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
    sentences += [*post_processing_note(outcome), *caveats(cohort)]
    if n_failed := sum(cohort.standings[run].n_failed for run in runs):
        n_rows = len(cohort.structures) * cohort.n_cases * len(runs)
        sentences.append(f"{n_failed} of its {n_rows} structures failed, and count with the worst scores.")
    sentences += [*on_overlap(outcome), *on_the_lead(outcome, cohort), *_faults(outcome, cohort, runs)]
    commonest = next(fault_sentences(outcome, runs), ())
    yield [" ".join(sentences), *([" The commonest: ", *commonest] if commonest else [])]
    names = {run.name for run in runs}
    yield from _on_measures(outcome, [run for run in outcome.ranked_runs if run.name in names])
    yield from on_failing_frames(outcome, runs[0])


def on_failing_frames(outcome: Outcome, run: RunKey) -> Iterator[Sentence]:
    """The cines in which frames fail, each with a link to its worst frame."""
    if not (failing := failing_frames(outcome, run)):
        return
    sentence: list[str | Link] = [f"In {run}, frames fail in {count_of(len(failing), 'cine')}"]
    for at, (patient, reasons_by_frame) in enumerate(list(failing.items())[:_MOST_LINKS]):
        (worst, why), *others = reasons_by_frame.items()
        also = f", and {ranges_text(sorted(frame for frame, _ in others))}" if others else ""
        sentence += ["; " if at else ": ", Link.to(patient, worst), f" frame {worst} ({why}){also}"]
    yield [*sentence, "; the table of patients has the rest." if len(failing) > _MOST_LINKS else "."]


def _on_measures(outcome: Outcome, runs: Sequence[RunKey]) -> Iterator[Sentence]:
    """How far EF and volumes are off, by the median and at worst, and who changes category."""
    rows: list[PatientRow] = [row for row in outcome.rows("patients", runs) if not math.isnan(row.value)]
    measures = outcome.dataset.possible_measures
    for is_of_kind in (attrgetter("is_ejection_fraction"), _is_volume):
        alike = (row for row in rows if not measures[row.measure].group and is_of_kind(measures[row.measure]))
        by_structure = list(group_by(alike, lambda row: measures[row.measure].structure).values())
        if by_structure:
            yield [part for rows in by_structure[:2] for part in _off_by(rows, measures)]
    if lined := {row.patient for row in rows if measures[row.measure].thresholds}:
        moved = sorted(outcome.rows("reclassified", runs), key=lambda row: -abs(row.value - row.reference))
        names = unique(row.patient for row in moved)
        links = [
            part
            for name in names[:_MOST_LINKS]
            for part in (", ", Link.to(name)._replace(shows_measures=True))
        ][1:]
        n_more = len(names[_MOST_LINKS:])
        rest = f" and {n_more} more, under Clinical agreement." if n_more else "."
        where = " in some run" if len({row.run for row in moved}) > 1 else ""
        count = f"{len(names)} of {count_of(len(lined), 'patient')} change category{where}"
        yield [f"{count}: " if names else count, *links, rest]


def _is_volume(measure: Measure) -> bool:
    return measure.unit == "ml" and len(measure.phases) == 1


def _off_by(rows: Sequence[PatientRow], measures: Mapping[str, Measure]) -> Iterator[str | Link]:
    """The median and the largest error of one structure's EF, or of its volumes."""
    errors = [abs(row.value - row.reference) for row in rows]
    worst = rows[errors.index(max(errors))]
    measure, unit = measures[worst.measure], measures[worst.measure].unit_of_difference
    what = f"{measure.structure} {'EF is' if measure.is_ejection_fraction else 'volumes are'}"
    if not round(max(errors), 1):
        yield f"{what} {'right to 0.1 ' + unit if max(errors) else 'exact'} in every patient. "
        return
    yield f"{what} typically off by {median(errors):.1f} {unit}, and at worst by {max(errors):.1f} ("
    # A volume is among the scores of its phase, and an EF among the clinical measures.
    link = Link.to(worst.patient, "" if measure.is_ejection_fraction else measure.phases[0])
    yield from (link._replace(shows_measures=measure.is_ejection_fraction), "). ")
    if measure.is_ejection_fraction:
        yield f"It {bias_in_words(fmean(row.reference - row.value for row in rows), measure)} on average. "


def reasons(outcome: Outcome, run: RunKey) -> tuple[list[Reason], list[Reason]]:
    """What costs the run most, and its worst patients."""
    if "causes" not in outcome.tables or not outcome.cohort_of(run).structures:
        return [], []
    explainer = Explainer(outcome, run)
    costs = filter(None, (explainer.strays(), explainer.volume_error()))
    worst = explainer.worst_patients(_MOST_WORST_PATIENTS)
    return [_reason(outcome, run, cost) for cost in costs], [_reason(outcome, run, cause) for cause in worst]


def _reason(outcome: Outcome, run: RunKey, cause: Cause) -> Reason:
    """A cause with its link. Without a slice, that leads to where the run is farthest from the reference."""
    number_of_slice = cause.slice
    if picture := outcome.pictures.cases.get(cause.case):
        ends = [end for drawn in picture.runs if drawn.run == run.name for end in drawn.farthest]
        if len(picture.slices) == 1:
            number_of_slice = picture.slices[0].number
        elif number_of_slice is None and ends:
            number_of_slice = max(ends, key=lambda end: end.distance).slice
    link = Link.to(outcome.patients[cause.case.scan], cause.case.phase, number_of_slice)
    return Reason(cause.text, link, cause.case)


def _mean(outcome: Outcome, entrant: RunKey, metric: str) -> str:
    mean = mean_cells(outcome, outcome.cohorts[0], GeometricMean(metric))[entrant]
    name, unit = metric_in_words(metric)
    ends = "" if mean.interval in ("", "-") else f" (95% CI {mean.interval})"
    return f"a mean {name} of {mean.text}{unit}{ends}"


def _faults(outcome: Outcome, cohort: Cohort, runs: Sequence[RunKey]) -> Iterator[str]:
    if "anatomy" in outcome.tables and set(HEART) & set(cohort.structures):
        patients = {fault.patient for fault in outcome.rows("anatomy", runs) if not fault.in_reference}
        where = f"{len(patients)} of {count_of(cohort.n_patients, 'patient')}"
        yield f"It draws an anatomical fault that the reference does not have in {where}."
