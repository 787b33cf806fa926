"""Where runs fail, from base to apex and by kind of fault, and how stable their ranks are."""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from statistics import fmean

import numpy as np
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import MaxNLocator

from acdc_score.core.keys import RunKey
from acdc_score.core.table import Table
from acdc_score.report.figures.canvas import Canvas
from acdc_score.report.figures.charts import COLUMN_PT, Chart, runs_by_label
from acdc_score.report.figures.styles import INK, SYMBOLS, WHITE
from acdc_score.report.tables.analysis import N_BINS, POOR_DICE, dice_by_bin
from acdc_score.report.tables.leaderboard import MOST_BRIEF_ROWS
from acdc_score.results.outcome import Cohort
from acdc_score.results.rows import FaultRow, SliceRow

_BAR_PT = 8.5
_MOST_RANKS_IN_ONE_COLUMN = 8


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
        yield Chart(f"base to apex {name}", description, partial(_draw_curves, name, curves))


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
        yield Chart("faults", description, partial(_draw_bars, kinds, bars))


def _draw_bars(kinds: Sequence[str], bars: Mapping[str, Sequence[float]], canvas: Canvas) -> None:
    canvas.add_title("Faults that the reference does not have")
    canvas.add_key(list(zip(bars, SYMBOLS, strict=False)))
    axes, pitch = canvas.add_rows("Slices", kinds, len(bars) * _BAR_PT + 5), 0.8 / len(bars)
    for at, (counts, series) in enumerate(zip(bars.values(), SYMBOLS, strict=False)):
        places = np.arange(len(kinds)) + (at - (len(bars) - 1) / 2) * pitch
        drawn = axes.barh(places, counts, pitch * 0.9, color=series.colour, edgecolor=INK, linewidth=0.4)
        axes.bar_label(drawn, padding=2)
    axes.margins(x=0.12)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def rank_stability(cohort: Cohort) -> Chart:
    """A heat map of how often each run or method takes each rank in the bootstrap."""
    size, names = min(len(cohort.entrants), MOST_BRIEF_ROWS), list(map(str, cohort.entrants))
    by_entrant = [method.rank_shares for method in cohort.methods.values()] or cohort.rank_shares
    return Chart(
        f"rank stability cohort {cohort.number}",
        "The share of bootstrap resamples in which each takes each rank",
        partial(_draw_shares, names[:size], [shares[:size] for shares in by_entrant[:size]]),
        COLUMN_PT if size <= _MOST_RANKS_IN_ONE_COLUMN else 2 * COLUMN_PT,
    )


def _draw_shares(runs: Sequence[str], shares: Sequence[Sequence[float]], canvas: Canvas) -> None:
    canvas.add_title("% of resamples")
    axes, ranks = canvas.add_rows("Rank", runs, 15), np.arange(1, len(runs) + 1)
    blues = LinearSegmentedColormap.from_list("", [WHITE, SYMBOLS[0].colour])
    axes.pcolormesh(ranks, ranks - 1, np.array(shares), cmap=blues, vmin=0, vmax=1, edgecolors=WHITE)
    axes.set_xticks(ranks)
    for row, column in np.argwhere(np.array(shares) >= 0.005):
        share = shares[row][column]
        colour = WHITE if share > 0.55 else INK
        axes.text(column + 1, row, f"{100 * share:.0f}", ha="center", va="center", color=colour)
