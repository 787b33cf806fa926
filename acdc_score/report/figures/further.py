"""The figures that only some options bring: bullseyes, volume curves and reliability diagrams."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.patches import Wedge

from acdc_score.arrays import Floats
from acdc_score.core.keys import ED
from acdc_score.report.cells import mean_of
from acdc_score.report.exhibits import number
from acdc_score.report.figures.canvas import Canvas
from acdc_score.report.figures.charts import Chart, Gallery
from acdc_score.report.figures.styles import GREY, INK, SYMBOLS, WHITE, Link
from acdc_score.report.frames import MOST_CURVES, worst_curves
from acdc_score.results.rows import FrameRow, ReliabilityRow, SegmentRow

_RINGS = (range(1, 7), range(7, 13), range(13, 17))  # from the outside in
_BULLSEYE_PT = 170
_WALLS = {"anterior": (0, 3.75), "septum": (-4.3, 0), "inferior": (0, -3.8), "lateral": (4.25, 0)}


def bullseyes(run: str, rows: Sequence[SegmentRow]) -> Iterator[Chart]:
    """Means over the patients at ED: of the run's thickness and, with a reference, of its error."""
    at_ed = [row for row in rows if row.phase == ED]
    numbers = sorted({row.segment for row in at_ed})
    values = {at: mean_of(row.value for row in at_ed if row.segment == at) for at in numbers}
    errors = {at: mean_of(row.value - row.reference for row in at_ed if row.segment == at) for at in numbers}
    titles = {"value": "Wall thickness at ED (mm)", "error": "Reads thicker (+) or thinner (−) by (mm)"}
    for (kind, title), means in zip(titles.items(), (values, errors), strict=True):
        if not all(map(math.isnan, means.values())):
            draw = partial(_draw_bullseye, title, run, means, kind == "error")
            yield Chart(f"bullseye {kind} {run}", f"{title}, in the 16 AHA segments", draw)


def _draw_bullseye(title: str, run: str, means: Mapping[int, float], is_signed: bool, canvas: Canvas) -> None:
    canvas.add_title(title)
    canvas.add_note(f"{run}. The base is the outer ring.")
    axes = canvas.add_plot("", "", _BULLSEYE_PT, left_pt=12)
    canvas.height_pt -= 22  # it has no ticks
    axes.set(xlim=(-5, 5), ylim=(-4, 4), aspect="equal")
    axes.set_axis_off()
    largest = max(1.0, *(abs(mean) for mean in means.values() if not math.isnan(mean)))
    for ring, segments in enumerate(_RINGS):
        outer, width = 3.4 - ring, 360 / len(segments)
        for at, segment in enumerate(segments):
            mean, middle = means[segment], 90 + at * width
            share = mean / largest
            colour = colormaps["RdBu_r"](0.5 + 0.3 * share) if is_signed else colormaps["Blues"](0.55 * share)
            face = WHITE if math.isnan(mean) else colour
            angles = middle - width / 2, middle + width / 2
            axes.add_patch(Wedge((0, 0), outer, *angles, width=1, fc=face, ec=INK, lw=0.4))
            x, y = ((outer - 0.5) * turn(math.radians(middle)) for turn in (math.cos, math.sin))
            text = number(mean, 1, "+" if is_signed else "").replace("-", "−")
            axes.text(x, y, text, ha="center", va="center")
    for name, (x, y) in _WALLS.items():
        axes.text(x, y, name, ha="center", va="center", color=GREY)


def volume_curves(run: str, rows: Sequence[FrameRow]) -> Iterator[Chart]:
    """Charts of the worst curves. In the report, each point opens its frame."""
    for patient, curves in worst_curves(rows).items():
        draw = partial(_draw_curves, str(patient), run, curves)
        yield Chart(f"curve {patient} {run}", f"The volumes of {patient} in every frame", draw)


def _draw_curves(patient: str, run: str, curves: Mapping[str, Sequence[FrameRow]], canvas: Canvas) -> None:
    has_reference = any(not math.isnan(row.reference_volume_ml) for curve in curves.values() for row in curve)
    canvas.add_title(patient)
    canvas.add_note(f"Points: {run}. Dashed: the reference." if has_reference else run)
    canvas.add_key(list(zip(curves, SYMBOLS, strict=False)))
    axes = canvas.add_plot("Frame", "Volume (ml)", 120)
    for curve, symbol in zip(curves.values(), SYMBOLS, strict=False):
        frames, true_ml = [row.frame for row in curve], [row.reference_volume_ml for row in curve]
        axes.plot(frames, true_ml, color=symbol.colour, linestyle="--", linewidth=1)
        axes.plot(frames, [row.volume_ml for row in curve], color=symbol.colour)
        points = [(row.frame, row.volume_ml, Link.to(row.patient, row.frame)) for row in curve]
        canvas.add_points(axes, points, symbol, area_pt2=8)
    axes.set_ylim(bottom=0)


def further_galleries(
    label: str, segments: Sequence[SegmentRow], frames: Sequence[FrameRow]
) -> Iterator[Gallery]:
    if figures := list(bullseyes(label, segments)):
        yield Gallery(f"The wall of {label}", figures, "Means over the patients. segments.csv has each.")
    if figures := list(volume_curves(label, frames)):
        note = f"The worst curves, {MOST_CURVES} at most. frames.csv has all."
        yield Gallery(f"Volume curves of {label}", figures, note)


def reliability_diagrams(runs: Mapping[str, Sequence[ReliabilityRow]]) -> Iterator[Chart]:
    """One per structure, with the voxels of all cases pooled in each bin."""
    sums: dict[str, dict[str, dict[int, Floats]]] = {}
    for run, row in ((run, row) for run, rows in runs.items() for row in rows):
        bins = sums.setdefault(row.structure, {}).setdefault(run, {})
        bins[row.bin] = bins.get(row.bin, 0) + row.n_voxels * np.array([1, row.probability, row.share_true])
    for structure, by_run in sums.items():
        curves = {
            run: np.array([bins[at][1:] / bins[at][0] for at in sorted(bins)]) for run, bins in by_run.items()
        }
        description = f"How often the {structure} is there, by its predicted probability"
        yield Chart(f"reliability {structure}", description, partial(_draw_reliability, structure, curves))


def _draw_reliability(structure: str, curves: Mapping[str, Floats], canvas: Canvas) -> None:
    canvas.add_title(structure)
    canvas.add_key(list(zip(curves, SYMBOLS, strict=False)))
    axes = canvas.add_plot("Predicted probability", "Share of voxels that have it", 150)
    axes.plot([0, 1], [0, 1], color=INK, linestyle="--")
    for points, (colour, marker) in zip(curves.values(), SYMBOLS, strict=False):
        axes.plot(*points.T, color=colour, marker=marker, linewidth=1.1, markersize=3.4)
