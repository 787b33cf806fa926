"""Box plots of a metric over the cases: by run and phase, or by group of patients and run."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeAlias

from matplotlib.cbook import boxplot_stats
from matplotlib.patheffects import withStroke

from acdc_score.core.grouping import unique
from acdc_score.core.keys import SINGLE, Key, RunKey
from acdc_score.core.metrics import METRICS
from acdc_score.core.text import natural_order
from acdc_score.report.figures.canvas import Canvas
from acdc_score.report.figures.charts import PAGE_PT, Chart, Plate
from acdc_score.report.figures.styles import INK, SYMBOLS, WHITE, Link
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import MOST_PICTURED_RUNS

HOW_TO_READ_BOXES = (
    "A box holds the middle half of the cases, and its line is the median. Whiskers reach 1.5 box "
    "lengths at most, and each point beyond them is a case. A failure counts with the worst scores."
)
_BOX_PITCH_PT = 8
_BAR = [(-0.2, -1), (0.2, -1), (0.2, 1), (-0.2, 1), (-0.2, -1)]

_Box: TypeAlias = tuple[str | None, str]  # its row and its series
_Samples: TypeAlias = dict[_Box, list[tuple[float, Link]]]


def by_phase(outcome: Outcome, labels: Mapping[RunKey, str]) -> Iterator[Chart]:
    """For each ranked metric and structure, a box for each run and phase. `labels` holds the runs to draw."""
    cohort, rows = outcome.cohorts[0], unique(labels.values())
    series = {phase: "" if phase == SINGLE else phase for phase in cohort.phases}
    plate = Plate("spread", f"Scores by structure. {HOW_TO_READ_BOXES}", MOST_BRIEF_ROWS, PAGE_PT / 3)
    for metric in outcome.ranked_metrics:
        samples = _samples(outcome, metric, labels, lambda run, key: (labels[run], key.phase))
        for name in cohort.structures:
            draw = partial(_draw_boxes, name, metric, rows, series, samples.get(name, {}))
            description = f"Box plots of the {name}'s {METRICS[metric].heading}"
            yield Chart(f"spread {metric} {name}", description, draw, plate=plate, row=metric)


def by_level(outcome: Outcome, grouping: str, labels: Mapping[RunKey, str]) -> Iterator[Chart]:
    """For each ranked metric and structure, a box for each group of patients and run."""
    levels = {run: outcome.levels_of(run).get(grouping, {}) for run in labels}
    rows = sorted({level for run in labels for level in levels[run].values()}, key=natural_order)
    series = {label: label for label in labels.values()}
    caption = f"Scores by structure and {grouping}. {HOW_TO_READ_BOXES}"
    plate = Plate(f"by {grouping}", caption, MOST_PICTURED_RUNS, PAGE_PT / 3)
    for metric in outcome.ranked_metrics:
        samples = _samples(outcome, metric, labels, lambda run, key: (levels[run].get(key.scan), labels[run]))
        for name in outcome.cohorts[0].structures:
            draw = partial(_draw_boxes, f"{name}, by {grouping}", metric, rows, series, samples.get(name, {}))
            description = f"Box plots of the {name}'s {METRICS[metric].heading} by {grouping}"
            yield Chart(f"by {grouping} {metric} {name}", description, draw, plate=plate, row=metric)


def _samples(
    outcome: Outcome, metric: str, runs: Collection[RunKey], box_of: Callable[[RunKey, Key], _Box]
) -> dict[str, _Samples]:
    """The defined values of these runs' cases, by structure and then by box."""
    samples: dict[str, _Samples] = {}
    cases = outcome.tables["cases"].select("run", "patient", "phase", "structure", metric)
    for run, patient, phase, structure, value in cases.rows:
        if run in runs and math.isfinite(value):
            box = box_of(run, patient.scan.at(phase))
            samples.setdefault(structure, {}).setdefault(box, []).append((value, Link.to(patient, phase)))
    return samples


def _draw_boxes(
    title: str,
    metric: str,
    rows: Sequence[str],
    series: Mapping[str, str],
    samples: _Samples,
    canvas: Canvas,
) -> None:
    """Draws the box plots. `series` holds the label of each series in the key."""
    styles = {name: SYMBOLS[at % len(SYMBOLS)] for at, name in enumerate(series)}
    canvas.add_title(title)
    canvas.add_key([(label, styles[name]) for name, label in series.items() if label])
    axes = canvas.add_rows(METRICS[metric].heading, rows, len(series) * _BOX_PITCH_PT + 7)
    axes.grid(axis="x")
    pitch = _BOX_PITCH_PT / (len(series) * _BOX_PITCH_PT + 7)
    for at, (name, style) in enumerate(styles.items()):
        offset = (at - (len(series) - 1) / 2) * pitch
        drawn = {y + offset: samples[row, name] for y, row in enumerate(rows) if (row, name) in samples}
        if not drawn:
            continue
        boxes = [boxplot_stats([value for value, _ in sample])[0] for sample in drawn.values()]
        places, side = list(drawn), {key: [box[key] for box in boxes] for key in boxes[0]}
        # Three collections for all boxes: `bxp` makes five artists for each, and takes twice as long.
        axes.hlines(places, side["whislo"], side["whishi"], INK)
        edge = withStroke(linewidth=5.8, foreground=INK)
        axes.hlines(places, side["q1"], side["q3"], style.colour, linewidth=5, path_effects=[edge])
        axes.plot(side["med"], places, ls="", marker=_BAR, markersize=7, color=WHITE, markeredgewidth=0.5)
        outliers = [
            (value, place, link)
            for (place, sample), box in zip(drawn.items(), boxes, strict=True)
            for value, link in sample
            if not box["whislo"] <= value <= box["whishi"]
        ]
        canvas.add_points(axes, outliers, style)
