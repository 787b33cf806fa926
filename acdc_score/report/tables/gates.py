"""What an engineer reads first: pass or fail, each gate, and what has changed since the baseline."""

from collections.abc import Iterator, Sequence

from acdc_score.core.codes import ERROR
from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import METRICS, GeometricMean
from acdc_score.options.quantities import ClinicalStatistic, Mean, WorstPatient
from acdc_score.report.cells import STATISTICS, NumberFormat
from acdc_score.report.exhibits import Column, Exhibit, Section, texts
from acdc_score.report.findings import grouped, tally
from acdc_score.results.gates import MARGIN, MIN, Change, Gate
from acdc_score.results.outcome import Outcome
from acdc_score.summary.gates.limits import movers

_MOST_BRIEF_RUNS, _PATIENTS_NAMED = 4, 3


def _described(mean: Mean, outcome: Outcome) -> tuple[str, NumberFormat]:
    """Its title with its unit, and how it is written."""
    if isinstance(mean, GeometricMean):
        style = NumberFormat.of(mean.metric, outcome.display)
        part = " ".join(each for each in mean[1:] if each != ALL)
        return f"{style.heading}, {part}" if part else style.heading, style._replace(
            decimals=style.decimals + 1
        )
    measure, style = outcome.dataset.measures.get(mean.measure), STATISTICS[mean.statistic]
    title = measure.title.replace("ejection fraction", "EF") if measure else mean.measure
    unit = f" ({measure.unit_of_difference})" if measure and style.decimals == 1 else ""
    return f"{title}, {style.heading}{unit}", style._replace(decimals=style.decimals + 1)


def _gate_cells(gate: Gate, outcome: Outcome) -> list[str]:
    verdict = "pass" if gate.passed else "FAIL"
    if isinstance(gate.quantity, str):
        return ["Structures that newly fail", f"{gate.value:.0f}", "at most 0", verdict]
    is_of_patient = isinstance(gate.quantity, WorstPatient)
    title, style = _described(
        gate.quantity.of if isinstance(gate.quantity, WorstPatient) else gate.quantity, outcome
    )
    if gate.kind == MARGIN:
        title = f"Worst patient's {title.replace(', MAE', ' error')}" if is_of_patient else title
        value = style.number(abs(gate.value)) + " worse" * (gate.value > 0) + " better" * (gate.value < 0)
        return [title, value, f"{gate.limit * style.scale:g} worse", verdict]
    return [
        title,
        style.number(gate.value),
        f"at {'least' if gate.kind == MIN else 'most'} {gate.limit * style.scale:g}",
        verdict,
    ]


def verdict_exhibits(outcome: Outcome, brief: bool, tells_errors: bool = False) -> Iterator[Exhibit]:
    """Nothing without a gate. `tells_errors` is for a document that is read without standard error."""
    findings = outcome.findings
    if not (
        outcome.gates
        or outcome.baseline
        or "acceptance" in outcome.tables
        or (tells_errors and not outcome.ok)
    ):
        return
    failing = {gate.run for gate in outcome.gates if not gate.passed}
    runs = sorted(dict.fromkeys(gate.run for gate in outcome.gates), key=lambda run: run not in failing)
    shown = runs[: _MOST_BRIEF_RUNS if brief else None]
    sections = [
        Section(
            [texts(*_gate_cells(gate, outcome)) for gate in outcome.gates if gate.run == run],
            str(run) if runs[1:] else "",
        )
        for run in shown
    ]
    told = [found for found in findings if found.severity == ERROR or outcome.settings["strict"]]
    groups = grouped(told, len(outcome.manifest["runs"]) > 1)
    sentences = (
        [f"{group.code}: {line}" for group in groups for line in group.examples] if tells_errors else []
    )
    against = f" against the baseline {outcome.baseline}" if outcome.baseline else ""
    title = f"Passed{against}" if outcome.ok else f"Failed{against}, with {tally(findings, outcome.ok)}"
    notes = (
        [f"The first {len(shown)} of {len(runs)} runs; gates.csv has all."] if len(shown) < len(runs) else []
    )
    columns = [Column("Gate", is_name=True), *map(Column, ("Value", "Limit", "Verdict"))]
    yield Exhibit(title, columns if sections else [], sections, notes, sentences=sentences)
    for run in shown:
        if changes := [change for change in outcome.changes if change.run == run]:
            yield _changes(run, changes, outcome)


def _changes(run: RunKey, changes: Sequence[Change], outcome: Outcome) -> Exhibit:
    rows, sentences = [], list[str]()
    for change in changes:
        title, style = _described(change.quantity, outcome)
        style = style._replace(decimals=style.decimals - 1)
        ends = style.number(change.ci_low, "+"), style.number(change.ci_high, "+")
        figures = style.number(change.baseline), style.number(change.value), style.number(change.change, "+")
        rows.append(texts(title, *figures, "-" if "-" in ends else " to ".join(ends)))
        if change.quantity in (GeometricMean("dice"), ClinicalStatistic("lv_ef", "mae")):
            sentences += _who_changed(change, style)
    columns = [Column("Mean", is_name=True), *map(Column, ("Baseline", "Now", "Change", "95% CI"))]
    note = "MAE is the mean absolute error. changes.csv has every case and patient."
    return Exhibit(f"What changed in {run}", columns, [Section(rows)], [note], sentences=sentences)


def _who_changed(change: Change, style: NumberFormat) -> Iterator[str]:
    what = (
        METRICS[change.quantity.metric].title if isinstance(change.quantity, GeometricMean) else "LV EF error"
    )
    for verb, patients in (("Lost", movers(change)), ("Gained", movers(change, +1))):
        if named := [f"{name} ({style.number(own, '+')})" for name, own in patients[:_PATIENTS_NAMED]]:
            yield f"{verb} most in {what}: {', '.join(named)}."
