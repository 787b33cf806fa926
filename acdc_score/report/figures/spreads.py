"""Box plots of a metric over the cases: by run and phase, or by group of patients and run."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from matplotlib.cbook import boxplot_stats
from matplotlib.patheffects import withStroke

from acdc_score.core.keys import SINGLE, Key, RunKey, Scan
from acdc_score.core.table import Row, Table
from acdc_score.core.text import natural_order
from acdc_score.report.figures.canvas import Canvas
from acdc_score.report.figures.charts import Chart
from acdc_score.report.figures.styles import INK, SYMBOLS, WHITE, Link
from acdc_score.report.tables.leaderboard import title_of

_BOX_PITCH_PT = 8
_BAR = [(-0.2, -1), (0.2, -1), (0.2, 1), (-0.2, 1), (-0.2, -1)]

_Sample: TypeAlias = list[tuple[float, Link]]
_Samples: TypeAlias = dict[tuple[str, str], _Sample]  # by row and series


def by_phase(
    cases: Table[Row],
    structures: Sequence[str],
    phases: Sequence[str],
    metrics: Sequence[str],
    labels: Mapping[RunKey, str],
) -> Iterator[Chart]:
    """`labels` holds the runs to draw."""
    for metric in metrics:
        samples: dict[str, _Samples] = {structure: {} for structure in structures}
        for run, structure, key, value, link in _values(cases, metric):
            if run in labels and structure in samples:
                samples[structure].setdefault((labels[run], key.phase), []).append((value, link))
        series = {phase: "" if phase == SINGLE else phase for phase in phases}
        for structure in structures:
            draw = partial(_draw_boxes, structure, metric, _names(labels), series, samples[structure])
            yield Chart(
                f"spread {metric} {structure}", f"Box plots of the {structure}'s {title_of(metric)}", draw
            )


def by_level(
    cases: Table[Row],
    structures: Sequence[str],
    metrics: Sequence[str],
    name: str,
    levels_by_run: Mapping[RunKey, Mapping[Scan, str]],
    labels: Mapping[RunKey, str],
) -> Iterator[Chart]:
    """`labels` holds the runs to draw, and `levels_by_run` the level of each of their patients."""
    levels = sorted({level for run in labels for level in levels_by_run[run].values()}, key=natural_order)
    for metric in metrics:
        samples: dict[str, _Samples] = {structure: {} for structure in structures}
        for run, structure, key, value, link in _values(cases, metric):
            level = levels_by_run[run].get(key.scan) if run in labels else None
            if level and structure in samples:
                samples[structure].setdefault((level, labels[run]), []).append((value, link))
        for structure in structures:
            description = f"Box plots of the {structure}'s {title_of(metric)} by {name}"
            rows = {level: level for level in levels}
            draw = partial(
                _draw_boxes, f"{structure}, by {name}", metric, rows, _names(labels), samples[structure]
            )
            yield Chart(f"by {name} {metric} {structure}", description, draw)


def _names(labels: Mapping[RunKey, str]) -> dict[str, str]:
    return {label: label for label in labels.values()}


def _values(cases: Table[Row], metric: str) -> Iterator[tuple[RunKey, str, Key, float, Link]]:
    for run, patient, phase, structure, value in cases.select(
        "run", "patient", "phase", "structure", metric
    ).rows:
        if math.isfinite(value):
            yield run, structure, patient.scan.at(phase), value, Link.to(patient, phase)


def _draw_boxes(
    title: str,
    metric: str,
    rows: Mapping[str, str],
    series: Mapping[str, str],
    samples: _Samples,
    canvas: Canvas,
) -> None:
    """`rows` and `series` hold the label of each."""
    styles = {name: SYMBOLS[at % len(SYMBOLS)] for at, name in enumerate(series)}
    canvas.add_title(title)
    canvas.add_key([(label, styles[name]) for name, label in series.items() if label])
    axes = canvas.add_rows(title_of(metric), list(rows.values()), len(series) * _BOX_PITCH_PT + 7)
    axes.grid(axis="x")
    pitch = _BOX_PITCH_PT / (len(series) * _BOX_PITCH_PT + 7)
    for at, (name, style) in enumerate(styles.items()):
        offset = (at - (len(series) - 1) / 2) * pitch
        drawn = {
            number + offset: samples[row, name] for number, row in enumerate(rows) if (row, name) in samples
        }
        if not drawn:
            continue
        boxes = [boxplot_stats([value for value, _ in sample])[0] for sample in drawn.values()]
        places, side = list(drawn), {key: [box[key] for box in boxes] for key in boxes[0]}
        # Three collections for all boxes: `bxp` makes five artists for each, and takes twice as long.
        axes.hlines(places, side["whislo"], side["whishi"], INK)
        axes.hlines(
            places,
            side["q1"],
            side["q3"],
            style.colour,
            linewidth=5,
            path_effects=[withStroke(linewidth=5.8, foreground=INK)],
        )
        axes.plot(
            side["med"], places, linestyle="", marker=_BAR, markersize=7, color=WHITE, markeredgewidth=0.5
        )
        outliers = [
            (value, place, link)
            for (place, sample), box in zip(drawn.items(), boxes, strict=True)
            for value, link in sample
            if not box["whislo"] <= value <= box["whishi"]
        ]
        canvas.add_points(axes, outliers, style)
