"""Control charts: one mean over a series of results, between the limits beyond which it has moved."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from acdc_score.report.figures.canvas import Canvas, text_width_pt
from acdc_score.report.figures.charts import Chart
from acdc_score.report.figures.styles import GREY, INK, SYMBOLS
from acdc_score.report.wording import printable
from acdc_score.results.rows import DriftRow, TrendRow

_STEADY, _MOVED, _BAND = SYMBOLS[0], SYMBOLS[2], "#e3e9f0"
_MOST_LABELS, _MOST_LABEL_LETTERS = 12, 24


def control_charts(trends: Mapping[str, Sequence[TrendRow]], changes: Sequence[DriftRow]) -> Iterator[Chart]:
    """A chart for each of the `trends`, which are by heading."""
    by_place = {(row.run.name, row.run.view, row.measure): row for row in changes}
    for heading, rows in trends.items():
        limits = []
        for row in rows:
            change = by_place.get((*row.run, row.measure)) or by_place.get((row.run.name, "", row.measure))
            # A mean lies beyond these just if the interval of its change leaves out 0.
            limits.append(
                (row.mean - change.ci_high, row.mean - change.ci_low) if change else (math.nan,) * 2
            )
        name = f"trend {rows[0].run.view} {rows[0].measure}"
        yield Chart(name, f"{heading}: its mean in each result", partial(_draw, heading, rows, limits))


def _draw(
    heading: str, rows: Sequence[TrendRow], limits: Sequence[tuple[float, float]], canvas: Canvas
) -> None:
    canvas.add_title(heading)
    canvas.add_key([("no move detected", _STEADY), ("moved", _MOVED)])
    axes, places = canvas.add_plot("", "Mean", 110), np.arange(len(rows))
    edges = np.repeat(places, 2) + np.tile((-0.5, 0.5), len(rows))
    axes.fill_between(edges, *np.repeat(limits, 2, axis=0).T, color=_BAND, linewidth=0)
    axes.axhline(rows[0].mean, color=INK, linestyle="--")
    axes.plot(places, [row.mean for row in rows], color=GREY)
    for at, row in enumerate(rows):
        colour, marker = _MOVED if row.moved else _STEADY
        axes.plot([at, at], [row.ci_low, row.ci_high], color=colour, linewidth=0.9)
        axes.plot([at], [row.mean], color=colour, marker=marker, markersize=5 if row.moved else 3.6)
    axes.set_xlim(-0.5, len(rows) - 0.5)
    if rows[0].measure.endswith("_rate"):
        axes.set_ylim(max(axes.get_ylim()[0], -2), min(axes.get_ylim()[1], 102))
    ticks = places[:: math.ceil(len(rows) / _MOST_LABELS)]
    labels = [printable(rows[at].run.name)[-_MOST_LABEL_LETTERS:] for at in ticks]
    axes.set_xticks(ticks, labels, rotation=90)
    canvas.height_pt += max(map(text_width_pt, labels)) - 14
