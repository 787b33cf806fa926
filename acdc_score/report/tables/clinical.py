"""The clinician's tables: agreement, who changes category, tolerances, and the second reader."""

import math
from collections.abc import Iterator, Sequence

from acdc_score.core.keys import RunKey
from acdc_score.core.measures import Measure
from acdc_score.core.text import count_of
from acdc_score.report.cells import NumberFormat, caption, clinical_cell, mean_of
from acdc_score.report.exhibits import Column, Exhibit, Section, number, texts
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS, caveats
from acdc_score.results.outcome import Cohort, Outcome
from acdc_score.results.rows import AcceptanceRow, PairRow, ReclassifiedRow
from acdc_score.summary.gates.acceptance import UNDECIDED, why_undecided
from acdc_score.summary.ranks.pairs import ERROR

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


def bias_in_words(bias: float, measure: Measure) -> str:
    """As in "reads 2.4 points lower". The bias is reference minus prediction."""
    if not round(bias, 1):
        return "reads the same"
    return f"reads {abs(bias):.1f} {measure.unit_of_difference} {'lower' if bias > 0 else 'higher'}"


def main_measures(outcome: Outcome, run: RunKey) -> list[str]:
    """The challenge's, and those that were asked for or have a tolerance."""
    shown = outcome.dataset.main_measures(outcome.cohort_of(run).structures)
    gated = [row.measure for row in outcome.rows("acceptance", [run])]
    return [name for name in dict.fromkeys((*shown, *gated)) if _has_values(outcome, run, name)]


def _has_values(outcome: Outcome, run: RunKey, measure: str) -> bool:
    return (run, measure) in outcome.agreement and outcome.agreement[run, measure].n > 0


def clinical_table(outcome: Outcome, cohort: Cohort, brief: bool, only_groups: bool = False) -> Exhibit:
    """`only_groups` leaves just the measures that --measures adds."""
    sections, sentences = [], []
    measures = {
        key: own for key, own in outcome.dataset.possible_measures.items() if own.group or not only_groups
    }
    for name, runs in list(cohort.entrants.items())[: MOST_BRIEF_ROWS if brief else None]:
        rows = [
            [
                *texts(measure.heading, outcome.agreement[runs[0], key].n),
                *(
                    clinical_cell(outcome, runs, key, statistic)._replace(shares_symbol=statistic != "bias")
                    for statistic in _COLUMNS
                ),
            ]
            for key, measure in measures.items()
            if (runs[0], key) in outcome.agreement
        ]
        sections += [Section(rows, str(name))] if rows else []
        directions = [
            f"{measures[key].title} {bias_in_words(_mean_bias(outcome, runs, key), measures[key])}"
            for key in main_measures(outcome, runs[0])
            if key in measures
        ]
        sentences += [f"{name}, on average: {'; '.join(directions)}."] if directions else []
    title = "Further measures" if only_groups else "Clinical agreement"
    title = caption(f"{title} on {count_of(cohort.n_patients, 'patient')}", outcome, cohort)
    if not sections:
        lack = "There is no clinical measure: each needs a volume, or an LV in a long-axis view."
        return Exhibit(title, [], [], list(caveats(cohort)), sentences=[lack])
    note = (
        "Bias is reference minus prediction, and the limits of agreement are bias ± 1.96 std. "
        "MAE is the mean absolute error, and ICC is ICC(2,1), for absolute agreement. "
        "The last column is the share of patients whose EF is off by under 5 points."
    )
    columns = [Column("Measure", is_name=True), Column("n"), *_COLUMNS.values()]
    return Exhibit(title, columns, sections, [note, *caveats(cohort)], cohort.signature, sentences=sentences)


def _mean_bias(outcome: Outcome, runs: Sequence[RunKey], measure: str) -> float:
    return mean_of(row.bias for run in runs if (row := outcome.agreement.get((run, measure))))


def category_changes(
    outcome: Outcome, runs: Sequence[RunKey], most_patients: int | None = None
) -> Iterator[Exhibit]:
    """A count for each run, and a row for each patient and line."""
    measures = outcome.dataset.possible_measures
    for run in runs:
        lined = {
            name: own for name, own in measures.items() if own.thresholds and _has_values(outcome, run, name)
        }
        if not lined:
            continue
        found: list[ReclassifiedRow] = outcome.rows("reclassified", [run])
        found.sort(key=lambda row: -abs(row.value - row.reference))
        n_patients = max(outcome.agreement[run, name].n for name in lined)
        title = (
            f"{run}: {len({row.patient for row in found})} of {count_of(n_patients, 'patient')} "
            "change category"
        )
        lines = (
            f"{own.title} {', '.join(f'{line:g}' for line in own.thresholds)} {own.unit}"
            for own in lined.values()
        )
        notes = [f"The lines: {'; '.join(lines)}."]
        rows = [
            texts(row.patient, lined[row.measure].heading, f"{row.threshold:g}", *_apart(row))
            for row in found[:most_patients]
        ]
        if len(rows) < len(found):
            notes.append(f"The {len(rows)} largest errors of {len(found)}; reclassified.csv has all.")
        columns = [
            *(Column(title, is_name=True) for title in ("Patient", "Measure")),
            *map(Column, ("Line", "Reference", "Read as")),
        ]
        yield Exhibit(title, columns if rows else [], [Section(rows)], notes)


def _apart(row: ReclassifiedRow) -> list[str]:
    """With enough decimals to show which value is under the line."""
    under = min(row.reference, row.value)
    decimals = next((places for places in (1, 2) if round(under, places) < row.threshold), 3)
    return [number(value, decimals) for value in (row.reference, row.value)]


def clinical_tables(outcome: Outcome, cohort: Cohort, brief: bool) -> Iterator[Exhibit]:
    yield clinical_table(outcome, cohort, brief)
    runs = cohort.runs[: MOST_BRIEF_ROWS if brief else None]
    yield from category_changes(outcome, runs, _MOST_BRIEF_PATIENTS if brief else None)
    yield from bias_by_group(outcome, cohort)


def tolerances(outcome: Outcome, runs: Sequence[RunKey]) -> Iterator[Exhibit]:
    sections, sentences = [], []
    for run in runs:
        found: list[AcceptanceRow] = outcome.rows("acceptance", [run])
        rows = []
        for row in found:
            measure, agreement = (
                outcome.dataset.measures.get(row.measure),
                outcome.agreement.get((run, row.measure)),
            )
            title, unit = (measure.title, measure.unit_of_difference) if measure else (row.measure, "")
            ends = "-" if math.isnan(row.ci_low) else f"{number(row.ci_low, 2)} to {number(row.ci_high, 2)}"
            name = f"{title}, {_STATISTICS[row.statistic]}"
            rows.append(
                texts(
                    name, f"±{row.limit:g} {unit}", number(row.value, 2), ends, row.verdict.replace("-", " ")
                )
            )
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
            "Values are reference minus prediction. Of the two limits of agreement, the worse is shown."
        )
        columns = [
            Column("Tolerance on", is_name=True),
            *map(Column, ("Within", "Value", "95% CI", "Verdict")),
        ]
        yield Exhibit("Acceptance", columns, sections, [note], sentences=list(dict.fromkeys(sentences)))


def against_reader(outcome: Outcome, brief: bool) -> Iterator[Exhibit]:
    """What the interval of the difference in absolute error allows.

    A brief one has the first two measures.
    """
    table, sentences = outcome.tables.get("pairs"), []
    tests: dict[RunKey, dict[str, PairRow]] = {}
    for row in (row for row in (table.rows if table else ()) if row.metric.endswith(ERROR)):
        tests.setdefault(row.run_b, {})[row.metric.removesuffix(ERROR)] = row
    for run, own in list(tests.items())[: MOST_BRIEF_ROWS if brief else None]:
        names = [name for name in main_measures(outcome, run) if name in own] or list(own)
        for name in names[: (2 if len(tests) == 1 else 1) if brief else None]:
            sentences.append(_on_errors(own[name], outcome.dataset.measures[name]))
    if sentences:
        yield Exhibit("Absolute errors beside those of the rival", [], [], sentences=sentences)


def _on_errors(test: PairRow, measure: Measure) -> str:
    def excess(difference: float) -> str:
        return f"{abs(difference):.1f} {measure.unit_of_difference} {'less' if difference > 0 else 'more'}"

    text = (
        f"{measure.title}: {test.run_b} is off by {excess(test.difference)} than {test.run_a}, over "
        f"{count_of(test.n, 'patient')}."
    )
    if math.isnan(test.ci_low):
        return text
    verdict = (
        "so it is better"
        if test.ci_low > 0
        else "so it is worse"
        if test.ci_high < 0
        else "so it may be better or worse"
    )
    return f"{text} The 95% interval allows from {excess(test.ci_high)} to {excess(test.ci_low)}, {verdict}."


def bias_by_group(outcome: Outcome, cohort: Cohort) -> Iterator[Exhibit]:
    measures = {name: outcome.dataset.measures[name] for name in main_measures(outcome, cohort.runs[0])}
    for grouping in outcome.display.groupings if measures else ():
        biases = {
            (row.run, row.level, row.measure): row.bias
            for row in outcome.tables["clinical_breakdown"].rows
            if row.by == grouping
        }
        sections, style = [], NumberFormat("", 1)
        for name, runs in cohort.entrants.items():
            rows = [
                texts(
                    level,
                    *(
                        style.spread([biases.get((run, level, key), math.nan) for run in runs])
                        for key in measures
                    ),
                )
                for level in dict.fromkeys(level for run, level, _ in biases if run == runs[0])
            ]
            sections += [Section(rows, str(name) if len(cohort.entrants) > 1 else "")] if rows else []
        columns = [
            Column(grouping, is_name=True),
            *(Column(f"{own.short_title} ({own.unit})", own.structure) for own in measures.values()),
        ]
        if sections:
            note = (
                "Where a bias is positive the run reads lower than the reference, and where it is "
                "negative higher."
            )
            yield Exhibit(caption(f"Bias by {grouping}", outcome, cohort), columns, sections, [note])
