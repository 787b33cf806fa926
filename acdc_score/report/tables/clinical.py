"""The clinician's tables: agreement, who changes category, tolerances, and the second reader."""

import math
from collections.abc import Iterator, Sequence
from operator import attrgetter

from acdc_score.core.grouping import group_by, unique
from acdc_score.core.keys import RunKey
from acdc_score.core.measures import Measure
from acdc_score.core.metrics import ERROR
from acdc_score.core.text import count_of
from acdc_score.report.cells import STATISTICS, clinical_cell, mean_of
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, headed, texts, under
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS, caveats, shown_entrants
from acdc_score.report.titles import caption, measure_column
from acdc_score.report.wording import hint, interval_in_words, number
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.results.rows import PairRow, ReclassifiedRow
from acdc_score.summary.gates.acceptance import UNDECIDED, why_undecided

_COLUMNS = {
    "bias": Column("Bias"),
    "loa_low": Column("low", "Limits"),
    "loa_high": Column("high", "Limits"),
    "mae": Column("MAE"),
    "icc": Column("ICC"),
    "within_5": Column("points (%)", "Within 5"),
}
_STATISTICS = {"bias": "bias", "loa": "limits of agreement", "mae": "mean absolute error"}
_MOST_BRIEF_PATIENTS = 10
_WHY_WIDER = (
    "A limit's interval is wider than the textbook's, and may reach beyond the largest error seen. That "
    "formula takes errors for normal. A model's few large errors are not, and on real ones it held the true "
    "limit in only about 3 samples of 4."
)


def bias_in_words(bias: float, measure: Measure) -> str:
    """As in "reads 2.4 points lower". The bias is reference minus prediction."""
    if not round(bias, 1):
        return "reads the same"
    return f"reads {abs(bias):.1f} {measure.unit_of_difference} {'lower' if bias > 0 else 'higher'}"


def main_measures(outcome: Outcome, run: RunKey) -> list[str]:
    """The measures to show for a run: the challenge's, and those asked for or given a tolerance."""
    shown = outcome.dataset.main_measures(outcome.cohort_of(run).structures)
    gated = [row.measure for row in outcome.rows("acceptance", [run])]
    return [name for name in dict.fromkeys((*shown, *gated)) if _has_values(outcome, run, name)]


def _has_values(outcome: Outcome, run: RunKey, measure: str) -> bool:
    return (run, measure) in outcome.agreement and outcome.agreement[run, measure].n > 0


def clinical_table(outcome: Outcome, cohort: Cohort, brief: bool, only_groups: bool = False) -> Exhibit:
    """The agreement of each clinical measure. `only_groups` leaves just those that --measures adds."""
    sections, sentences = [], []
    possible = outcome.dataset.possible_measures
    measures = {name: measure for name, measure in possible.items() if measure.group or not only_groups}
    for entrant, runs in shown_entrants(cohort, brief).items():
        rows = []
        for name in (name for name in measures if (runs[0], name) in outcome.agreement):
            cells = (clinical_cell(outcome, runs, name, statistic) for statistic in _COLUMNS)
            rows.append([*texts(measures[name].heading, outcome.agreement[runs[0], name].n), next(cells)])
            rows[-1] += [cell._replace(shares_symbol=True) for cell in cells]  # the bias alone shows it
        sections += [Section(rows, str(entrant))] if rows else []
        directions = [
            f"{measures[name].title} {bias_in_words(_mean_bias(outcome, runs, name), measures[name])}"
            for name in main_measures(outcome, runs[0])
            if name in measures
        ]
        sentences += [f"{entrant}, on average: {'; '.join(directions)}."] if directions else []
    title = "Further measures" if only_groups else "Clinical agreement"
    title = caption(f"{title} on {count_of(cohort.n_patients, 'patient')}", outcome, cohort)
    if not sections:
        lack = "There is no clinical measure: each needs a volume, or an LV in a long-axis view."
        return Exhibit(title, notes=list(caveats(cohort)), sentences=[lack])
    note = (
        "Bias is reference minus prediction, and the limits of agreement are bias ± 1.96 std. "
        "MAE is the mean absolute error, and ICC is ICC(2,1), for absolute agreement. "
        "The last column is the share of patients whose EF is off by under 5 points."
    )
    columns = [*headed("Measure", "n"), *_COLUMNS.values()]
    return Exhibit(title, columns, sections, [note, *caveats(cohort)], cohort.signature, sentences=sentences)


def _mean_bias(outcome: Outcome, runs: Sequence[RunKey], measure: str) -> float:
    return mean_of(row.bias for run in runs if (row := outcome.agreement.get((run, measure))))


def category_changes(
    outcome: Outcome, runs: Sequence[RunKey], most_rows: int | None = None
) -> Iterator[Exhibit]:
    """For each run, the patients whom it puts on the other side of a threshold, the largest error first."""
    columns = headed("Patient") + headed("Measure", "Line", "Reference", "Read as")
    measures = outcome.dataset.possible_measures
    for run in runs:
        names = [name for name in measures if measures[name].thresholds and _has_values(outcome, run, name)]
        if not names:
            continue
        moved = sorted(outcome.rows("reclassified", [run]), key=lambda row: -abs(row.value - row.reference))
        everyone = count_of(max(outcome.agreement[run, name].n for name in names), "patient")
        title = f"{run}: {len({row.patient for row in moved})} of {everyone} change category"
        notes = [f"The lines: {'; '.join(_thresholds_of(measures[name]) for name in names)}."]
        rows = [_moved_cells(row, measures[row.measure]) for row in moved[:most_rows]]
        if len(rows) < len(moved):
            notes.append(hint(f"The {len(rows)} largest errors of {len(moved)}; reclassified.csv has all."))
        yield Exhibit(title, columns if rows else [], [Section(rows)], notes)


def _thresholds_of(measure: Measure) -> str:
    return f"{measure.title} {', '.join(f'{line:g}' for line in measure.thresholds)} {measure.unit}"


def _moved_cells(row: ReclassifiedRow, measure: Measure) -> list[Cell]:
    """A patient's row, with enough decimals to show which value is under the threshold."""
    lower = min(row.reference, row.value)
    decimals = next((places for places in (1, 2) if round(lower, places) < row.threshold), 3)
    values = (number(value, decimals) for value in (row.reference, row.value))
    return texts(row.patient, measure.heading, f"{row.threshold:g}", *values)


def clinical_tables(outcome: Outcome, cohort: Cohort, brief: bool) -> Iterator[Exhibit]:
    yield clinical_table(outcome, cohort, brief)
    runs = cohort.runs[: MOST_BRIEF_ROWS if brief else None]
    yield from category_changes(outcome, runs, _MOST_BRIEF_PATIENTS if brief else None)
    yield from bias_by_group(outcome, cohort)


def tolerances(outcome: Outcome, runs: Sequence[RunKey], in_full: bool = False) -> Iterator[Exhibit]:
    """The verdict on each tolerance of --accept. `in_full` is for the note that is signed."""
    sections, sentences = [], []
    for run in runs:
        rows = []
        for row in outcome.rows("acceptance", [run]):
            measure = outcome.dataset.measures.get(row.measure)
            agreement = outcome.agreement.get((run, row.measure))
            title, unit = (measure.title, measure.unit_of_difference) if measure else (row.measure, "")
            ends = interval_in_words(number(row.ci_low, 2), number(row.ci_high, 2))
            name, verdict = f"{title}, {_STATISTICS[row.statistic]}", row.verdict.replace("-", " ")
            rows.append(texts(name, f"±{row.limit:g} {unit}", number(row.value, 2), ends, verdict))
            if in_full:
                share = f"{row.within_ci_low:.0%} to {row.within_ci_high:.0%}"
                rows[-1] += texts(f"{row.n_within} of {row.n}", share) if row.n else texts("-", "-")
            whose = f"{run}: " if len(runs) > 1 else ""
            if measure and agreement and agreement.n:
                sentences.append(f"{whose}{title} {bias_in_words(agreement.bias, measure)} on average.")
            if row.verdict == UNDECIDED:
                why = why_undecided(row, agreement.n_failed if agreement else 0)
                sentences.append(f"{whose}{name}: undecided. {why}.")
        sections += [Section(rows, str(run) if len(runs) > 1 else "")] if rows else []
    if sections:
        note = (
            "A tolerance is met if the whole interval lies within it, and not met if it lies wholly outside. "
            "Values are reference minus prediction. "
            "Of the two limits of agreement, the one is shown whose interval lies furthest out."
        )
        columns = headed("Tolerance on", "Within", "Value", "95% CI", "Verdict")
        notes = [note]
        if in_full:
            columns += under("Patients within it", "n", "exact 95% CI")
            notes += [_WHY_WIDER] * any(row.statistic == "loa" for row in outcome.rows("acceptance", runs))
        yield Exhibit("Acceptance", columns, sections, notes, sentences=unique(sentences))


def against_reader(outcome: Outcome, brief: bool) -> Iterator[Exhibit]:
    """Each run's absolute errors beside those of the rival of --against. A brief one has few measures."""
    rival = outcome.settings["against"]
    of_errors = (
        row for row in outcome.rows("pairs") if row.metric.endswith(ERROR) and row.run_a.name == rival
    )
    tests, sentences = group_by(of_errors, attrgetter("run_b")), []
    for run, rows in list(tests.items())[: MOST_BRIEF_ROWS if brief else None]:
        by_measure = {row.metric.removesuffix(ERROR): row for row in rows}
        names = [name for name in main_measures(outcome, run) if name in by_measure] or list(by_measure)
        for name in names[: (2 if len(tests) == 1 else 1) if brief else None]:
            sentences.append(_on_errors(by_measure[name], outcome.dataset.measures[name]))
    if sentences:
        yield Exhibit("Absolute errors beside those of the rival", sentences=sentences)


def _on_errors(test: PairRow, measure: Measure) -> str:
    def excess(difference: float) -> str:
        return f"{abs(difference):.1f} {measure.unit_of_difference} {'less' if difference > 0 else 'more'}"

    text = f"{measure.title}: {test.run_b} is off by {excess(test.difference)} than {test.run_a}, "
    text += f"over {count_of(test.n, 'patient')}."
    if math.isnan(test.ci_low):
        return text
    allowed = f"from {excess(test.ci_high)} to {excess(test.ci_low)}"
    verdict = "is better" if test.ci_low > 0 else "is worse" if test.ci_high < 0 else "may be better or worse"
    return f"{text} The 95% interval allows {allowed}, so it {verdict}."


def bias_by_group(outcome: Outcome, cohort: Cohort) -> Iterator[Exhibit]:
    """For each grouping, the bias of the main measures in each group of patients."""
    names = main_measures(outcome, cohort.runs[0])
    columns = [measure_column(outcome.dataset.measures[name]) for name in names]
    note = "Where a bias is positive the run reads lower than the reference, and where it is negative higher."
    for grouping in outcome.display.groupings if names else ():
        breakdown = (row for row in outcome.rows("clinical_breakdown") if row.by == grouping)
        biases = {(row.run, row.level, row.measure): row.bias for row in breakdown}
        sections = []
        for entrant, runs in cohort.entrants.items():
            rows = []
            for level in unique(level for run, level, _ in biases if run == runs[0]):
                by_measure = ([biases.get((run, level, name), math.nan) for run in runs] for name in names)
                rows.append(texts(level, *map(STATISTICS["bias"].spread, by_measure)))
            sections += [Section(rows, str(entrant) if len(cohort.entrants) > 1 else "")] if rows else []
        if sections:
            title = caption(f"Bias by {grouping}", outcome, cohort)
            yield Exhibit(title, headed(grouping) + columns, sections, [note])
