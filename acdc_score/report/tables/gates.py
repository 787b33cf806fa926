"""What an engineer reads first: pass or fail, each gate, and what has changed since the baseline."""

from collections.abc import Iterator, Sequence
from operator import attrgetter

from acdc_score.core.findings import passes
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ALL, RunKey
from acdc_score.core.metrics import GeometricMean
from acdc_score.options.quantities import ClinicalStatistic, Mean, WorstPatient, mean_behind
from acdc_score.report.cells import STATISTICS, NumberFormat
from acdc_score.report.exhibits import Exhibit, Section, headed, texts
from acdc_score.report.findings import grouped, heading
from acdc_score.report.wording import cut_note, interval_in_words, with_hint
from acdc_score.results.gates import LOST_MEASURES, MARGIN, MIN, Change, Gate
from acdc_score.results.outcome import Outcome
from acdc_score.summary.gates.limits import movers

_MOST_BRIEF_RUNS, _PATIENTS_NAMED = 4, 3


def _described(mean: Mean, outcome: Outcome) -> tuple[str, NumberFormat]:
    """A mean's title with its unit, and how its numbers are written."""
    if isinstance(mean, GeometricMean):
        style = NumberFormat.of(mean.metric, outcome.display)
        part = " ".join(word for word in mean[1:] if word != ALL)
        return f"{style.heading}, {part}" if part else style.heading, style
    measure, style = outcome.dataset.measures.get(mean.measure), STATISTICS[mean.statistic]
    title = measure.title.replace("ejection fraction", "EF") if measure else mean.measure
    unit = f" ({measure.unit_of_difference})" if measure and style.decimals == 1 else ""
    return f"{title}, {style.heading}{unit}", style


def _gate_cells(gate: Gate, outcome: Outcome) -> list[str]:
    verdict = "pass" if gate.passed else "FAIL"
    if isinstance(gate.quantity, str):
        title = "Measures that are lost" if gate.quantity == LOST_MEASURES else "Structures that newly fail"
        return [title, f"{gate.value:.0f}", "at most 0", verdict]
    title, style = _described(mean_behind(gate.quantity), outcome)
    style = style._replace(decimals=style.decimals + 1)
    if isinstance(gate.quantity, WorstPatient):
        title = f"Worst patient's {title.replace(', MAE', ' error')}"
    if gate.kind == MARGIN:
        value = style.number(abs(gate.value)) + " worse" * (gate.value > 0) + " better" * (gate.value < 0)
        return [title, value, f"{gate.limit * style.scale:g} worse", verdict]
    limit = f"at {'least' if gate.kind == MIN else 'most'} {gate.limit * style.scale:g}"
    return [title, style.number(gate.value), limit, verdict]


def verdict_exhibits(outcome: Outcome, brief: bool, tells_errors: bool = False) -> Iterator[Exhibit]:
    """Pass or fail, if there is a gate. `tells_errors` lists the errors too, for a document."""
    is_gated = outcome.gates or outcome.baseline or "acceptance" in outcome.tables
    if not (is_gated or (tells_errors and not outcome.ok)):
        return
    gates = group_by(outcome.gates, attrgetter("run"))
    runs = sorted(gates, key=lambda run: all(gate.passed for gate in gates[run]))
    shown, sections = runs[: _MOST_BRIEF_RUNS if brief else None], []
    for run in shown:
        rows = [texts(*_gate_cells(gate, outcome)) for gate in gates[run]]
        sections.append(Section(rows, str(run) if runs[1:] else ""))
    failing = [finding for finding in outcome.findings if not passes([finding], outcome.settings["strict"])]
    groups = grouped(failing, len(outcome.manifest["runs"]) > 1) if tells_errors else []
    sentences = [f"{group.code}: {line}" for group in groups for line in group.examples]
    against = f" against the baseline {outcome.baseline}" if outcome.baseline else ""
    title = (
        f"Passed{against}" if outcome.ok else heading(outcome.findings, outcome.settings["strict"], against)
    )
    notes = cut_note(len(shown), len(runs), "runs", "gates.csv")
    columns = headed("Gate", "Value", "Limit", "Verdict") if sections else []
    yield Exhibit(title, columns, sections, notes, sentences=sentences)
    for run in shown:
        if changes := [change for change in outcome.changes if change.run == run]:
            yield _changes(run, changes, outcome)


def _changes(run: RunKey, changes: Sequence[Change], outcome: Outcome) -> Exhibit:
    rows, sentences = [], list[str]()
    for change in changes:
        title, style = _described(change.quantity, outcome)
        ends = interval_in_words(style.number(change.ci_low, "+"), style.number(change.ci_high, "+"))
        figures = style.number(change.baseline), style.number(change.value), style.number(change.change, "+")
        rows.append(texts(title, *figures, ends))
        if change.quantity in (GeometricMean("dice"), ClinicalStatistic("lv_ef", "mae")):
            sentences += _who_changed(change, style)
    columns = headed("Mean", "Baseline", "Now", "Change", "95% CI")
    note = with_hint("MAE is the mean absolute error.", "changes.csv has every case and patient.")
    return Exhibit(f"What changed in {run}", columns, [Section(rows)], [note], sentences=sentences)


def _who_changed(change: Change, style: NumberFormat) -> Iterator[str]:
    what = "LV EF error" if isinstance(change.quantity, ClinicalStatistic) else "Dice"
    for verb, patients in (("Lost", movers(change)), ("Gained", movers(change, +1))):
        if named := [f"{name} ({style.number(step, '+')})" for name, step in patients[:_PATIENTS_NAMED]]:
            yield f"{verb} most in {what}: {', '.join(named)}."
