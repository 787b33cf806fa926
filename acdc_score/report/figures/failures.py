"""Where runs fail, from base to apex and by kind of fault."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean

import numpy as np
from matplotlib.ticker import MaxNLocator

from acdc_score.core.keys import RunKey
from acdc_score.core.table import Table
from acdc_score.report.figures.canvas import Canvas
from acdc_score.report.figures.charts import PAGE_PT, Chart, Plate, runs_by_label
from acdc_score.report.figures.styles import INK, SYMBOLS
from acdc_score.report.tables.analysis import FAULTS, N_BINS, POOR_DICE, dice_by_bin
from acdc_score.results.pictures import MOST_PICTURED_RUNS
from acdc_score.results.rows import FaultRow, SliceRow

_BAR_PT = 8.5
_CURVES = Plate(
    "base to apex",
    "Mean 2D Dice of the slices in each tenth of the heart, from base to apex. The dashed line is "
    f"{POOR_DICE:.2f}.",
    MOST_PICTURED_RUNS,
    PAGE_PT / 3,
)
_FAULTS = Plate(
    "faults",
    "The number of slices with each anatomical fault that the reference's slice does not have.",
    MOST_PICTURED_RUNS,
)


def base_to_apex(
    slices: Table[SliceRow], structures: Sequence[str], labels: Mapping[RunKey, str]
) -> Iterator[Chart]:
    """For each structure, the mean Dice in each tenth of the heart. `labels` holds the runs to draw."""
    binned, groups = dice_by_bin(slices), runs_by_label(labels)
    for name in structures:
        curves: dict[str, dict[float, float]] = {label: {} for label in groups}
        for (label, runs), at in itertools.product(groups.items(), range(N_BINS)):
            if dice := [value for run in runs if (run, name) in binned for value in binned[run, name][at]]:
                curves[label][(at + 0.5) / N_BINS] = fmean(dice)
        description = f"The {name}'s mean Dice per slice, from base to apex"
        yield Chart(f"base to apex {name}", description, partial(_draw_curves, name, curves), plate=_CURVES)


def _draw_curves(title: str, curves: Mapping[str, Mapping[float, float]], canvas: Canvas) -> None:
    canvas.add_title(title)
    canvas.add_key(list(zip(curves, SYMBOLS, strict=False)))
    axes = canvas.add_plot("Position of the slice", "Mean 2D Dice", 120)
    axes.set(xlim=(0, 1), ylim=(-0.05, 1.05), xticks=(0, 0.5, 1), xticklabels=("base", "middle", "apex"))
    axes.axhline(POOR_DICE, color=INK, linestyle="--")
    for curve, (colour, marker) in zip(curves.values(), SYMBOLS, strict=False):
        axes.plot([*curve], [*curve.values()], color=colour, marker=marker, linewidth=1.1, markersize=3.8)


def faults_by_kind(anatomy: Table[FaultRow], labels: Mapping[RunKey, str]) -> Iterator[Chart]:
    """A bar chart of the faults that the reference's slice lacks, if there is any."""
    faults = (row for row in anatomy.rows if row.run in labels and not row.in_reference)
    counts = Counter((row.run, row.fault) for row in faults)
    kinds = sorted({kind for _, kind in counts})
    kinds.sort(key=lambda kind: [-counts[run, kind] for run in labels])
    bars = {}
    for label, runs in runs_by_label(labels).items():
        bars[label] = [round(fmean(counts[run, kind] for run in runs), 1) for kind in kinds]
    if kinds:
        description = "The number of slices with each anatomical fault"
        yield Chart("faults", description, partial(_draw_bars, kinds, bars), plate=_FAULTS)


def _draw_bars(kinds: Sequence[str], bars: Mapping[str, Sequence[float]], canvas: Canvas) -> None:
    canvas.add_title("Faults that the reference does not have")
    canvas.add_key(list(zip(bars, SYMBOLS, strict=False)))
    axes, pitch = (
        canvas.add_rows(
            "Slices", [FAULTS[kind].removeprefix("The ") for kind in kinds], len(bars) * _BAR_PT + 5
        ),
        0.8 / len(bars),
    )
    for at, (counts, series) in enumerate(zip(bars.values(), SYMBOLS, strict=False)):
        places = np.arange(len(kinds)) + (at - (len(bars) - 1) / 2) * pitch
        drawn = axes.barh(places, counts, pitch * 0.9, color=series.colour, edgecolor=INK, linewidth=0.4)
        axes.bar_label(drawn, padding=2)
    axes.margins(x=0.12)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
