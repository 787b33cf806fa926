"""Scatter and Bland-Altman plots of the clinical measures."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from acdc_score.core.keys import RunKey, Status
from acdc_score.core.measures import Measure
from acdc_score.report.cells import mean_of
from acdc_score.report.figures.canvas import Canvas
from acdc_score.report.figures.charts import Chart, Plate
from acdc_score.report.figures.styles import FAILED, INK, SYMBOLS, Link, Symbol
from acdc_score.report.tables.clinical import bias_in_words
from acdc_score.report.wording import number
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_PICTURED_RUNS
from acdc_score.results.rows import ClinicalRow, PatientRow

_PLOT_PT, _LONE_PLOT_PT, _PANEL_PLOT_PT = 125, 118, 80
_DRAWN = ("corr", "bias", "loa_low", "loa_high")


def agreement_plots(
    outcome: Outcome, label: str, runs: Sequence[RunKey], measures: Sequence[str], has_scatter: bool = True
) -> Iterator[Chart]:
    """A chart for each measure. Several runs give all their points, and the means of their statistics."""
    by_measure = outcome.tables["patients"].grouped("run", "measure")
    kind, scatter = ("agreement", "prediction against reference, and ") if has_scatter else ("acceptance", "")
    for name in measures:
        if not (of_runs := [row for run in runs if (row := outcome.agreement.get((run, name))) and row.n]):
            continue
        measure = outcome.dataset.measures[name]
        rows = [row for statistics in of_runs for row in by_measure[statistics.run, name].rows]
        means: dict[str, Any] = {key: mean_of(getattr(row, key) for row in of_runs) for key in _DRAWN}
        draw = partial(_draw, measure, rows, of_runs[0]._replace(run=RunKey(label), **means), has_scatter)
        description, plate = (
            f"{measure.title}: {scatter}Bland-Altman plot",
            _plate(kind, measure, has_scatter),
        )
        yield Chart(f"{kind} {name} {label}", description, draw, plate=plate, row=name)


def _plate(kind: str, measure: Measure, has_scatter: bool) -> Plate:
    """The plots of a structure, or of a group of --measures, share a file."""
    subject = measure.group or measure.structure
    plots = "prediction against reference with the line of identity, above a" if has_scatter else "a"
    caption = (
        f"Agreement of the {subject} measures with the reference. Each panel has {plots} "
        "Bland-Altman plot with "
        "the bias and the limits of agreement (bias ± 1.96 standard deviations). A point is a "
        "patient, and each "
        "panel has its own scale."
    )
    return Plate(f"{kind} {subject}", caption, MOST_PICTURED_RUNS, most_rows=2 if has_scatter else 4)


def _draw(
    measure: Measure, rows: Sequence[PatientRow], statistics: ClinicalRow, has_scatter: bool, canvas: Canvas
) -> None:
    unit, bias, low, high = statistics.unit, statistics.bias, statistics.loa_low, statistics.loa_high
    points: dict[Symbol, list[tuple[float, float, Link]]] = {SYMBOLS[0]: [], FAILED: []}
    for row in (row for row in rows if not math.isnan(row.value)):
        series = SYMBOLS[0] if row.status == Status.OK else FAILED
        points[series].append((row.reference, row.value, Link.to(row.patient)))
    canvas.add_title(measure.title)
    canvas.add_note(f"{statistics.run}: n = {statistics.n}, correlation {_signed(statistics.corr, 3)}")
    if points[FAILED]:
        canvas.add_key([("with a failed structure", FAILED)])
    if has_scatter:
        scatter = canvas.add_plot(
            f"Reference ({unit})", f"Prediction ({unit})", _PANEL_PLOT_PT if canvas.letter else _PLOT_PT
        )
        values = [value for pairs in points.values() for point in pairs for value in point[:2]]
        scatter.plot(*[[min(values), max(values)]] * 2, color=INK)
        for series, pairs in points.items():
            canvas.add_points(scatter, pairs, series)

    limits = "" if math.isnan(low) else f"; limits {_signed(low, 1)} to {_signed(high, 1)}"
    canvas.add_note(f"It {bias_in_words(bias, measure)}{limits}")
    height_pt = _PLOT_PT if has_scatter else _LONE_PLOT_PT
    differences = canvas.add_plot(f"Mean of both ({unit})", f"Reference − prediction ({unit})", height_pt)
    for level, dashes in ((low, "--"), (bias, "-"), (high, "--")):
        if not math.isnan(level):
            differences.axhline(level, color=INK, linestyle=dashes)
    for series, pairs in points.items():
        turned = [((true + drawn) / 2, true - drawn, link) for true, drawn, link in pairs]
        canvas.add_points(differences, turned, series)


def _signed(value: float, decimals: int) -> str:
    """With a true minus sign."""
    return "-" if math.isnan(value) else number(value, decimals).replace("-", "−")
