"""Scatter and Bland-Altman plots of the clinical measures."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

from acdc_score.model.measures import Status
from acdc_score.model.outcome import Outcome
from acdc_score.model.rows import ClinicalRow, PatientRow
from acdc_score.views.exhibits import number
from acdc_score.views.report.canvas import Canvas
from acdc_score.views.report.charts import FAILED, INK, SERIES, Chart, Link

_PLOT_PT = 125


def agreement_plots(outcome: Outcome, run: str) -> Iterator[Chart]:
    by_measure = outcome.results.tables["patients"].grouped("run", "measure")
    for measure in outcome.dataset.measures_shown_for(*outcome.cohort_of(run).structures):
        if (run, measure) in by_measure:
            title = outcome.dataset.measures[measure].title
            yield Chart(
                f"agreement {measure} {run}",
                f"{title}: prediction against reference, and Bland-Altman plot",
                partial(_draw, title, by_measure[run, measure].rows, outcome.agreement[run, measure]),
            )


def _draw(title: str, rows: Sequence[PatientRow], statistics: ClinicalRow, canvas: Canvas) -> None:
    rows = [row for row in rows if not math.isnan(row.value)]
    unit, bias, low, high = statistics.unit, statistics.bias, statistics.loa_low, statistics.loa_high
    canvas.add_title(title)
    canvas.add_note(f"{statistics.run}: n = {statistics.n}, corr {_signed(statistics.corr, 3)}")
    if statistics.n_failed:
        canvas.add_key([("with a failed structure", FAILED)])
    scatter = canvas.add_plot(f"Reference ({unit})", f"Prediction ({unit})", _PLOT_PT)
    values = [value for row in rows for value in (row.value, row.reference)]
    scatter.plot(*[[min(values), max(values)]] * 2, color=INK)

    canvas.add_note(
        f"Bias {_signed(bias, 1)}"
        + ("" if math.isnan(low) else f", limits {_signed(low, 1)} to {_signed(high, 1)}")
    )
    differences = canvas.add_plot(f"Mean of both ({unit})", f"Reference − prediction ({unit})", _PLOT_PT)
    for level, dashes in ((low, "--"), (bias, "-"), (high, "--")):
        if not math.isnan(level):
            differences.axhline(level, color=INK, linestyle=dashes)

    for series, is_ok in ((SERIES[0], True), (FAILED, False)):
        points = [
            (row.reference, row.value, Link(row.patient))
            for row in rows
            if (row.status == Status.OK) == is_ok
        ]
        canvas.add_points(scatter, points, series)
        canvas.add_points(
            differences, [((true + drawn) / 2, true - drawn, link) for true, drawn, link in points], series
        )


def _signed(value: float, decimals: int) -> str:
    """With a true minus sign."""
    return "-" if math.isnan(value) else number(value, decimals).replace("-", "−")
