"""What `agreement` shows: a table per structure, and the clinical agreement."""

import itertools
from collections.abc import Iterator

from acdc_score.core.keys import ALL
from acdc_score.report.cells import NumberFormat, phase_column, with_provisos
from acdc_score.report.exhibits import Exhibit, Section, headed, texts, under
from acdc_score.report.tables.clinical import bias_in_words
from acdc_score.report.wording import interval_in_words, number
from acdc_score.results.files import VIEW
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import RepeatabilityRow


def agreement_exhibits(outcome: Outcome, _brief: bool) -> Iterator[Exhibit]:
    """The tables that `agreement` prints."""
    if "repeatability" in outcome.tables:
        return _repeatability_table(outcome)
    exhibits = *_geometric_tables(outcome), *_clinical_table(outcome)
    return (with_provisos(outcome, exhibit) for exhibit in exhibits)


def _geometric_tables(outcome: Outcome) -> Iterator[Exhibit]:
    metrics = (*outcome.ranked_metrics, *outcome.display.also)
    styles = {metric: NumberFormat.of(metric, outcome.display) for metric in metrics}
    for (structure,), table in outcome.tables["agreement"].grouped("structure").items():
        means = table.keyed("a", "b", "metric", "phase")
        shown = list(itertools.product(styles, sorted({row.phase for row in table.rows} - {ALL})))
        columns = headed("Readers a vs b", "Cases")
        columns += [phase_column(styles[metric], phase) for metric, phase in shown]
        rows = []
        for a, b in table.grouped("a", "b"):
            of_pair = (means.get((a, b, metric, phase)) for metric, phase in shown)
            cells = (styles[row.metric].plus_minus(row.mean, row.std) if row else "-" for row in of_pair)
            rows.append(texts(f"{a.name} vs {b}", means[a, b, "dice", ALL].n, *cells))
        if structure != ALL:
            yield Exhibit(f"Agreement on the {structure}; mean ± std over cases", columns, [Section(rows)])


def _clinical_table(outcome: Outcome) -> Iterator[Exhibit]:
    dataset = outcome.dataset
    shown, sections, sentences = dataset.measures_shown_for(*dataset.structures), [], []
    for (a, b), table in outcome.tables["clinical"].grouped("a", "b").items():
        rows = []
        for row in (row for row in table.rows if row.measure in shown):
            measure = dataset.measures[row.measure]
            figures = (number(value, 1) for value in (row.bias, row.loa_low, row.loa_high, row.mae))
            rows.append(texts(f"{measure.title} ({row.unit})", row.n, *figures, number(row.icc, 3)))
            if row.measure == shown[0]:
                direction = bias_in_words(row.bias, measure)
                sentences.append(f"Beside {a.name}, {b}'s {measure.title} {direction}.")
        sections.append(Section(rows, f"{a.name} vs {b}"))
    if sections and shown:
        columns = [*headed("Measure", "n", "Bias"), *under("Limits", "low", "high"), *under("", "MAE", "ICC")]
        note = "Bias is a minus b, and the limits are bias ± 1.96 std."
        yield Exhibit("Clinical agreement", columns, sections, [note], sentences=sentences)


def _repeatability_table(outcome: Outcome) -> Iterator[Exhibit]:
    """The table that `agreement --rescan` prints, and what it means for the main measures."""
    dataset, rows, sentences = outcome.dataset, [], []
    for row in outcome.tables["repeatability"].records():
        measure, view = dataset.measures[row["measure"]], f"{row[VIEW]}: " if VIEW in row else ""
        sd, cov, rc, low, high = (number(row[name], 1) for name in RepeatabilityRow._fields[3:])
        rows.append(texts(view + measure.heading, row["n"], sd, cov, rc, interval_in_words(low, high)))
        if row["measure"] in dataset.main_measures():
            title = measure.title.replace("ejection fraction", "EF").replace("Myocardial", "myocardial")
            least = f"{rc} {measure.unit_of_difference}"
            sentences.append(f"{view}A change in {title} of under {least} may be the measurement's.")
    note = (
        "SD is the within-subject std, and CoV is that over the mean. RC, the repeatability coefficient, is "
        "2.77 SD: two scans of an unchanged heart differ by less 19 times in 20."
    )
    columns = headed("Measure", "n", "SD", "CoV (%)", "RC", "95% CI")
    if rows:
        yield with_provisos(
            outcome, Exhibit("Repeatability", columns, [Section(rows)], [note], sentences=sentences)
        )
