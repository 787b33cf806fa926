"""What `agreement` shows: a table per structure, and the clinical agreement."""

from collections.abc import Iterator

from acdc_score.core.keys import ALL, SINGLE
from acdc_score.datasets.dataset import Dataset
from acdc_score.report.cells import NumberFormat, with_provisos
from acdc_score.report.exhibits import Cell, Column, Exhibit, Section, number, texts
from acdc_score.report.tables.clinical import bias_in_words
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import ClinicalAgreementRow


def agreement_exhibits(outcome: Outcome, _brief: bool) -> Iterator[Exhibit]:
    """The tables that `agreement` prints."""
    return (with_provisos(outcome, exhibit) for exhibit in _tables(outcome))


def _tables(outcome: Outcome) -> Iterator[Exhibit]:
    tables, readers = outcome.tables, Column("Readers a vs b", is_name=True)
    styles = {
        metric: NumberFormat.of(metric, outcome.display)
        for metric in (*outcome.ranked_metrics, *outcome.display.also)
    }
    for (structure,), table in tables["agreement"].grouped("structure").items():
        means = table.keyed("a", "b", "metric", "phase")
        phases = sorted({row.phase for row in table.rows} - {ALL})
        shown = [(metric, phase) for metric in styles for phase in phases]
        columns = [
            Column(styles[metric].heading) if phase == SINGLE else Column(phase, styles[metric].heading)
            for metric, phase in shown
        ]
        rows = []
        for a, b in table.grouped("a", "b"):
            found = (means.get((a, b, metric, phase)) for metric, phase in shown)
            cells = (styles[row.metric].plus_minus(row.mean, row.std) if row else "-" for row in found)
            rows.append(texts(f"{a.name} vs {b}", means[a, b, "dice", ALL].n, *cells))
        if structure != ALL:
            yield Exhibit(
                f"Agreement on the {structure}; mean ± std over cases",
                [readers, Column("Cases"), *columns],
                [Section(rows)],
            )
    measures = outcome.dataset.measures_shown_for(*outcome.dataset.structures)
    sections = [
        Section(
            [_clinical_cells(row, outcome.dataset) for row in table.rows if row.measure in measures],
            f"{a.name} vs {b}",
        )
        for (a, b), table in tables["clinical"].grouped("a", "b").items()
    ]
    if sections and measures:
        first = outcome.dataset.measures[measures[0]]
        columns = [
            Column("Measure", is_name=True),
            Column("n"),
            Column("Bias"),
            Column("low", "Limits"),
            Column("high", "Limits"),
            Column("MAE"),
            Column("ICC"),
        ]
        yield Exhibit(
            "Clinical agreement",
            columns,
            sections,
            ["Bias is a minus b, and the limits are bias ± 1.96 std."],
            sentences=[
                f"Beside {row.a.name}, {row.b}'s {first.title} {bias_in_words(row.bias, first)}."
                for row in tables["clinical"].rows
                if row.measure == measures[0]
            ],
        )


def _clinical_cells(row: ClinicalAgreementRow, dataset: Dataset) -> list[Cell]:
    figures = (number(value, 1) for value in (row.bias, row.loa_low, row.loa_high, row.mae))
    return texts(f"{dataset.measures[row.measure].title} ({row.unit})", row.n, *figures, number(row.icc, 3))
