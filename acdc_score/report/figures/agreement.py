"""Scatter and Bland-Altman plots of the clinical measures."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from acdc_score.core.keys import RunKey, Status
from acdc_score.core.measures import Measure
from acdc_score.report.cells import mean_of
from acdc_score.report.exhibits import number
from acdc_score.report.figures.canvas import Canvas
from acdc_score.report.figures.charts import Chart
from acdc_score.report.figures.styles import FAILED, INK, SYMBOLS, Link
from acdc_score.report.tables.clinical import bias_in_words
from acdc_score.results.outcome import Outcome
from acdc_score.results.rows import ClinicalRow, PatientRow

_PLOT_PT, _LONE_PLOT_PT = 125, 118


def agreement_plots(
    outcome: Outcome, label: str, runs: Sequence[RunKey], measures: Sequence[str], has_scatter: bool = True
) -> Iterator[Chart]:
    """Of several runs it has the points of all, and the means of their figures, as the table has."""
    by_measure = outcome.tables["patients"].grouped("run", "measure")
    for name in measures:
        if not (own := [row for run in runs if (row := outcome.agreement.get((run, name))) and row.n]):
            continue
        measure, rows = (
            outcome.dataset.measures[name],
            [row for each in own for row in by_measure[each.run, name].rows],
        )
        means: dict[str, Any] = {
            key: mean_of(getattr(row, key) for row in own) for key in ("corr", "bias", "loa_low", "loa_high")
        }
        yield Chart(
            f"{'agreement' if has_scatter else 'acceptance'} {name} {label}",
            f"{measure.title}: "
            f"{'prediction against reference, and ' if has_scatter else ''}Bland-Altman plot",
            partial(_draw, measure, rows, own[0]._replace(run=RunKey(label), **means), has_scatter),
        )


def _draw(
    measure: Measure, rows: Sequence[PatientRow], statistics: ClinicalRow, has_scatter: bool, canvas: Canvas
) -> None:
    unit, bias, low, high = statistics.unit, statistics.bias, statistics.loa_low, statistics.loa_high
    points = {
        series: [
            (row.reference, row.value, Link.to(row.patient))
            for row in rows
            if (row.status == Status.OK) == is_ok and not math.isnan(row.value)
        ]
        for series, is_ok in ((SYMBOLS[0], True), (FAILED, False))
    }
    canvas.add_title(measure.title)
    canvas.add_note(f"{statistics.run}: n = {statistics.n}, correlation {_signed(statistics.corr, 3)}")
    if points[FAILED]:
        canvas.add_key([("with a failed structure", FAILED)])
    if has_scatter:
        scatter = canvas.add_plot(f"Reference ({unit})", f"Prediction ({unit})", _PLOT_PT)
        values = [value for own in points.values() for point in own for value in point[:2]]
        scatter.plot(*[[min(values), max(values)]] * 2, color=INK)
        for series, own in points.items():
            canvas.add_points(scatter, own, series)

    limits = "" if math.isnan(low) else f"; limits {_signed(low, 1)} to {_signed(high, 1)}"
    canvas.add_note(f"It {bias_in_words(bias, measure)}{limits}")
    y_title = f"Reference − prediction ({unit})"
    differences = canvas.add_plot(
        f"Mean of both ({unit})", y_title, _PLOT_PT if has_scatter else _LONE_PLOT_PT
    )
    for level, dashes in ((low, "--"), (bias, "-"), (high, "--")):
        if not math.isnan(level):
            differences.axhline(level, color=INK, linestyle=dashes)
    for series, own in points.items():
        canvas.add_points(
            differences, [((true + drawn) / 2, true - drawn, link) for true, drawn, link in own], series
        )


def _signed(value: float, decimals: int) -> str:
    """With a true minus sign."""
    return "-" if math.isnan(value) else number(value, decimals).replace("-", "−")
