"""The figures that only some options bring: bullseyes, volume curves and reliability diagrams."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.patches import Wedge

from acdc_score.arrays import Floats
from acdc_score.core.grouping import group_by
from acdc_score.core.keys import ED, PHASES
from acdc_score.report.cells import mean_of
from acdc_score.report.figures.canvas import Canvas
from acdc_score.report.figures.charts import COLUMN_PT, PAGE_PT, Chart, Gallery, Plate
from acdc_score.report.figures.styles import GREY, INK, SYMBOLS, WHITE, Link
from acdc_score.report.frames import MOST_CURVES, worst_curves
from acdc_score.report.wording import number
from acdc_score.results.pictures import MOST_PICTURED_RUNS
from acdc_score.results.rows import FrameRow, ReliabilityRow, SegmentRow

_RINGS = (range(1, 7), range(7, 13), range(13, 17))  # from the outside in
_SECTORS = ("anterior", "anteroseptal", "inferoseptal", "inferior", "inferolateral", "anterolateral")
_SEGMENTS = (
    *(f"{ring} {sector}" for ring in ("basal", "mid") for sector in _SECTORS),
    *(f"apical {sector}" for sector in ("anterior", "septal", "inferior", "lateral")),
)
_BULLSEYES = Plate(
    "bullseye",
    "Wall thickness in the 16 AHA segments, as means over the patients.",
    MOST_PICTURED_RUNS,
    COLUMN_PT,
    most_rows=2,
)
_CURVES = Plate("curves", "The volume in every frame, for the worst curves.", MOST_PICTURED_RUNS, PAGE_PT / 3)
_RELIABILITY = Plate(
    "reliability",
    "Reliability diagrams. A point is a bin of all voxels, and the dashed line is perfect calibration.",
    MOST_PICTURED_RUNS,
    PAGE_PT / 3,
)
_BULLSEYE_PT = 176
_WALLS = {"anterior": (0, 3.75), "septum": (-4.3, 0), "inferior": (0, -3.8), "lateral": (4.25, 0)}


def _mean_errors_mm(rows: Sequence[SegmentRow]) -> dict[tuple[str, int], float]:
    """By phase and segment, the mean size of the error. A signed mean would hide errors that cancel."""
    by_place = group_by(rows, lambda row: (row.phase, row.segment))
    means = {place: mean_of(abs(row.value - row.reference) for row in by_place[place]) for place in by_place}
    return {place: mean for place, mean in means.items() if not math.isnan(mean)}


def bullseyes(run: str, rows: Sequence[SegmentRow]) -> Iterator[Chart]:
    """Means over the patients: of the run's thickness at ED and, with a reference, of its error by phase."""
    at_ed = group_by((row for row in rows if row.phase == ED), lambda row: row.segment)
    values = {segment: mean_of(row.value for row in at_ed[segment]) for segment in at_ed}
    panels, errors = {"value": ("Wall thickness at ED (mm)", values, "Blues")}, _mean_errors_mm(rows)
    for phase in PHASES:
        of_phase = {segment: error for (of, segment), error in errors.items() if of == phase}
        panels[f"error {phase}"] = f"Mean absolute error at {phase} (mm)", of_phase, "Oranges"
    for kind, (title, means, colours) in panels.items():
        if means := {segment: mean for segment, mean in means.items() if not math.isnan(mean)}:
            darkest_mm = max(1.0, *(means if kind == "value" else errors).values())
            draw = partial(_draw_bullseye, title, run, means, colours, darkest_mm)
            yield Chart(
                f"bullseye {kind} {run}", f"{title}, in the 16 AHA segments", draw, plate=_BULLSEYES, row=run
            )


def _on_the_worst_segment(rows: Sequence[SegmentRow]) -> str:
    errors = _mean_errors_mm(rows)
    if not round(max(errors.values(), default=0), 1):
        return ""
    phase, segment = place = max(errors, key=errors.__getitem__)
    shift_mm = mean_of(row.value - row.reference for row in rows if (row.phase, row.segment) == place)
    lean = f"reads {abs(shift_mm):.1f} mm {'thicker' if shift_mm > 0 else 'thinner'}"
    return (
        f"The worst is segment {segment} ({_SEGMENTS[segment - 1]}) at {phase}: it is off by "
        f"{errors[place]:.1f} mm, "
        f"and on average {lean if round(shift_mm, 1) else 'reads neither thicker nor thinner'}. "
    )


def _draw_bullseye(
    title: str, run: str, means: Mapping[int, float], colours: str, darkest_mm: float, canvas: Canvas
) -> None:
    canvas.add_title(title)
    canvas.add_note(f"{run}. The base is the outer ring, and each segment has its number in grey.")
    axes = canvas.add_plot("", "", _BULLSEYE_PT, left_pt=12)
    canvas.height_pt -= 22  # it has no ticks
    axes.set(xlim=(-5, 5), ylim=(-4, 4), aspect="equal")
    axes.set_axis_off()
    for ring, segments in enumerate(_RINGS):
        outer, width = 3.4 - ring, 360 / len(segments)
        for at, segment in enumerate(segments):
            mean, middle = means.get(segment), 90 + at * width
            face = WHITE if mean is None else colormaps[colours](0.55 * mean / darkest_mm)
            angles = middle - width / 2, middle + width / 2
            axes.add_patch(Wedge((0, 0), outer, *angles, width=1, fc=face, ec=INK, lw=0.4))
            x, y = ((outer - 0.5) * turn(math.radians(middle)) for turn in (math.cos, math.sin))
            axes.text(x, y + 0.2, str(segment), ha="center", va="center", color=GREY, style="italic")
            axes.text(x, y - 0.22, number(mean, 1), ha="center", va="center")
    for name, (x, y) in _WALLS.items():
        axes.text(x, y, name, ha="center", va="center", color=GREY)


def volume_curves(run: str, rows: Sequence[FrameRow]) -> Iterator[Chart]:
    """Charts of the worst curves. In the report, each point opens its frame."""
    for patient, curves in worst_curves(rows).items():
        draw = partial(_draw_curves, str(patient), run, curves)
        yield Chart(
            f"curve {patient} {run}", f"The volumes of {patient} in every frame", draw, plate=_CURVES, row=run
        )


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
        yield Gallery(
            f"The wall of {label}",
            figures,
            f"{_on_the_worst_segment(segments)}Means over the patients. segments.csv has each.",
        )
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
        yield Chart(
            f"reliability {structure}",
            description,
            partial(_draw_reliability, structure, curves),
            plate=_RELIABILITY,
        )


def _draw_reliability(structure: str, curves: Mapping[str, Floats], canvas: Canvas) -> None:
    canvas.add_title(structure)
    canvas.add_key(list(zip(curves, SYMBOLS, strict=False)))
    axes = canvas.add_plot("Predicted probability", "Share of voxels that have it", 150)
    axes.plot([0, 1], [0, 1], color=INK, linestyle="--")
    for points, (colour, marker) in zip(curves.values(), SYMBOLS, strict=False):
        axes.plot(*points.T, color=colour, marker=marker, linewidth=1.1, markersize=3.4)
