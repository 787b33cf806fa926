"""Slices of a case, the reference and each run side by side: `show`'s picture, and the viewer's words."""

import colorsys
import io
import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from contourpy import contour_generator
from matplotlib.colors import Normalize, to_rgba
from matplotlib.image import BboxImage
from matplotlib.patches import PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox, Transform, TransformedBbox
from PIL import Image

from acdc_score.geometry.grids import holding
from acdc_score.report.figures.canvas import EDGE_PT, LINE_PT, TEXT_PT, Canvas, text_width_pt
from acdc_score.report.figures.charts import COLUMN_PT, Chart, Plate
from acdc_score.report.figures.styles import GREY, WHITE, Symbol
from acdc_score.report.wording import number
from acdc_score.results.pictures import CasePicture, Crop, Layer, RunPicture, SlicePicture

GROUND = "#1a1a1a"
HOW_TO_READ = (
    "A white line is the reference's outline. A diamond marks where a Hausdorff distance (HD) is reached. "
    "Dice is the slice's own. A slice is cropped wider where a run draws far from the heart."
)
_CAUSES = Plate("causes", f"The slices that cost the leading run most. {HOW_TO_READ}", None, COLUMN_PT)
_COLOURS = ("#f2600c", "#56b4e9", "#f0e442", "#00b386", "#e58fc0", "#8f7bff")
_GOLDEN_TURN = 0.381966
_PANEL_PT, _LONE_SLICE_PANEL_PT, _PANEL_GAP_PT, _SLICE_GAP_PT, _MARK_PT = 130, 260, 2, 12, 7
_MARGIN_PT = _MARK_PT + 2  # a mark at a panel's edge stays on the sheet
_PANELS_PER_ROW = 6
_DIAMOND = np.array([(0, -1), (1, 0), (0, 1), (-1, 0), (0, -1)])


def structure_colour(at: int) -> str:
    """The colour of the structure at that place in the list of structures."""
    if at < len(_COLOURS):
        return _COLOURS[at]
    channels = colorsys.hsv_to_rgb(at * _GOLDEN_TURN % 1, 0.45 + 0.2 * (at % 3), 1)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)


def slice_title(picture: CasePicture, shown: SlicePicture) -> str:
    if len(picture.slices) == 1 and not (shown.part or shown.number):
        return ""
    return f"Slice {shown.number}, {shown.part}" if shown.part else f"Slice {shown.number}"


def captions(picture: CasePicture, run: RunPicture, shown: SlicePicture) -> Iterator[str]:
    """What stands under a run's slice."""
    if run.unread:
        yield f"The file is {run.unread}."
    elif dice := run.dice.get(shown.number):
        yield "Dice " + " ".join(f"{name}\xa0{number(value, 2)}" for name, value in dice.items())
    unit = "mm" if picture.has_spacing else "voxels"
    for end in run.farthest:
        if end.slice == shown.number:
            yield f"◇ {end.structure} HD {number(end.distance, 1)} {unit}"


def longer_side(picture: CasePicture, crop: Crop) -> float:
    """The length of a crop's longer side, in the unit of the picture's pixel size."""
    return max(crop.width * picture.pixel_size[0], crop.height * picture.pixel_size[1])


def scale_bar_mm(picture: CasePicture, crop: Crop) -> float | None:
    """A round length of at most a quarter of the panel."""
    if not picture.has_spacing:
        return None
    most_mm = longer_side(picture, crop) / 4
    power = 10.0 ** math.floor(math.log10(most_mm))
    return max((factor * power for factor in (2, 5) if factor * power <= most_mm), default=power)


def case_sheet(pictures: Sequence[CasePicture], note: str) -> Chart:
    """Every slice of the cases, one case under another."""
    description = f"The slices of {', '.join(picture.title for picture in pictures)}"
    width_pt = max(_Panels.of(picture).width_pt for picture in pictures)
    return Chart("slices", description, partial(_draw_sheet, pictures, note), width_pt)


def _draw_sheet(pictures: Sequence[CasePicture], note: str, canvas: Canvas) -> None:
    for picture in pictures:
        panel_pt, slice_pt, slices_per_row = _Panels.of(picture)
        _add_heading(canvas, picture)
        canvas.add_note(f"{HOW_TO_READ if picture.reference else ''} {note}".strip())
        for start in range(0, len(picture.slices), slices_per_row):
            top_pt, step_pt = canvas.height_pt + 5, slice_pt + _SLICE_GAP_PT
            canvas.height_pt = max(
                _add_slice(canvas, picture, shown, _MARGIN_PT + at * step_pt, top_pt, panel_pt)
                for at, shown in enumerate(picture.slices[start : start + slices_per_row])
            )
        canvas.height_pt += _SLICE_GAP_PT


def one_slice(name: str, picture: CasePicture, run: RunPicture, shown: SlicePicture) -> Chart:
    """A figure of one slice of one run beside the reference, as wide as a journal's column."""
    description = f"The outlines in {picture.title}. {slice_title(picture, shown)}"
    return Chart(name, description, partial(_draw_slice, picture._replace(runs=[run]), shown), plate=_CAUSES)


def _draw_slice(picture: CasePicture, shown: SlicePicture, canvas: Canvas) -> None:
    shown = _narrowed(shown, picture.runs[0].crops[shown.number])
    _add_heading(canvas, picture)
    panel_pt = (canvas.width_pt - _PANEL_GAP_PT) / 2 - _MARGIN_PT
    canvas.height_pt = _add_slice(canvas, picture, shown, _MARGIN_PT, canvas.height_pt, panel_pt) + EDGE_PT


def _narrowed(shown: SlicePicture, crop: Crop) -> SlicePicture:
    """The slice with its image cut down to a smaller crop."""
    if shown.image is None or crop == shown.crop:
        return shown._replace(crop=crop)
    image, stream = Image.open(io.BytesIO(shown.image)), io.BytesIO()
    across, down = image.width / shown.crop.width, image.height / shown.crop.height
    left, top = crop.left - shown.crop.left, crop.top - shown.crop.top
    right = min((left + crop.width) * across, image.width)
    bottom = min((top + crop.height) * down, image.height)
    size = min(crop.width, image.width), min(crop.height, image.height)
    image.resize(size, box=(left * across, top * down, right, bottom)).save(stream, "JPEG", quality=90)
    return shown._replace(crop=crop, image=stream.getvalue())


class _Panels(NamedTuple):
    """The sizes on a sheet: of one panel, and of a slice's row of panels."""

    panel_pt: float
    slice_pt: float
    slices_per_row: int

    @classmethod
    def of(cls, picture: CasePicture) -> "_Panels":
        n_panels, n_slices = bool(picture.reference) + len(picture.runs), len(picture.slices)
        panel_pt = _PANEL_PT if n_slices > 1 else _LONE_SLICE_PANEL_PT
        slice_pt = n_panels * (panel_pt + _PANEL_GAP_PT) - _PANEL_GAP_PT
        return cls(panel_pt, slice_pt, min(max(_PANELS_PER_ROW // n_panels, 1), n_slices))

    @property
    def width_pt(self) -> float:
        return 2 * _MARGIN_PT + self.slices_per_row * (self.slice_pt + _SLICE_GAP_PT) - _SLICE_GAP_PT


def _add_heading(canvas: Canvas, picture: CasePicture) -> None:
    canvas.add_title(picture.title)
    canvas.add_key([(name, Symbol(structure_colour(at))) for at, name in enumerate(picture.structures)])


def _add_slice(
    canvas: Canvas, picture: CasePicture, shown: SlicePicture, left_pt: float, top_pt: float, panel_pt: float
) -> float:
    """Draws a slice's panels side by side, the reference first. Returns the height at which they end."""
    if title := slice_title(picture, shown):
        top_pt = canvas.write([title], left_pt, top_pt, weight="bold")
    sides = [None, *picture.runs] if picture.reference else picture.runs
    names = [canvas.wrapped(run.run if run else "Reference", panel_pt) for run in sides]
    panels_top = top_pt + max(map(len, names)) * LINE_PT + 1
    true_outlines, bottom_pt = outlines_in(picture.reference, shown.number), panels_top + panel_pt
    for at, (name, run) in enumerate(zip(names, sides, strict=True)):
        left = left_pt + at * (panel_pt + _PANEL_GAP_PT)
        canvas.write(name, left, top_pt, color=GREY)
        panel = Panel(canvas, picture, shown, Bbox.from_bounds(left, panels_top, panel_pt, panel_pt))
        panel.add_structures(outlines_in(run.layer, shown.number) if run else true_outlines)
        if at == 0:
            panel.add_scale_bar()
        if run is None:
            continue
        for outline in true_outlines.values():
            panel.add_path(outline, fill=False, edgecolor=WHITE, linewidth=0.35)
        for end in (end for end in run.farthest if end.slice == shown.number):
            panel.add_mark(end.x, end.y, structure_colour(picture.structures.index(end.structure)))
        lines = [line for text in captions(picture, run, shown) for line in canvas.wrapped(text, panel_pt)]
        bottom_pt = max(bottom_pt, canvas.write(lines, left, panels_top + panel_pt + 1))
    return bottom_pt


def outlines_in(layer: Layer | None, slice_number: int) -> dict[int, Path]:
    """The outline of each structure in a slice, by its place in the list. Pixels' centres are integers."""
    if layer is None or not 0 <= slice_number - layer.corner[2] < layer.shape[2]:
        return {}
    # A blank margin closes the outlines at the box's edge.
    plane = np.pad(layer.voxels()[:, :, slice_number - layer.corner[2]], 1).T
    outlines = {}
    for at, codes in enumerate(layer.codes):
        rings: Any = contour_generator(z=holding(plane, codes), line_type="Separate").lines(0.5)
        if rings:
            paths = (Path(ring + layer.corner[:2] - 1, closed=True) for ring in rings)
            outlines[at] = Path.make_compound_path(*paths)
    return outlines


class Panel:
    """A square that shows a crop in true proportions.

    It is no `Axes`, of which a sheet would need hundreds.
    """

    def __init__(self, canvas: Canvas, picture: CasePicture, shown: SlicePicture, square: Bbox) -> None:
        crop, self._canvas, self._square = shown.crop, canvas, square
        self._pt_per_unit = square.width / longer_side(picture, crop)
        self._bar_mm = scale_bar_mm(picture, crop)
        self._to_points = (
            Affine2D()
            .translate(0.5 - crop.left - crop.width / 2, 0.5 - crop.top - crop.height / 2)
            .scale(*np.multiply(picture.pixel_size, self._pt_per_unit))
            .translate(*square.get_points().mean(axis=0))
        )
        self._pixels: Transform = self._to_points + canvas.points
        self._add_rectangle(*square.bounds, color=GROUND)
        if shown.image:
            box = Bbox.from_bounds(crop.left - 0.5, crop.top - 0.5, crop.width, crop.height)
            place = TransformedBbox(box, self._pixels)
            image = BboxImage(place, cmap="gray", norm=Normalize(0, 255), interpolation="bilinear", zorder=1)
            image.set_data(np.asarray(Image.open(io.BytesIO(shown.image))))
            canvas.figure.add_artist(image)

    def _add_rectangle(self, left: float, top: float, width: float, height: float, **paint: Any) -> None:
        rectangle = Rectangle((left, top), width, height, linewidth=0, transform=self._canvas.points, **paint)
        self._canvas.figure.add_artist(rectangle)

    def add_path(self, path: Path, **paint: Any) -> None:
        self._canvas.figure.add_artist(PathPatch(path, transform=self._pixels, joinstyle="round", **paint))

    def add_structures(self, outlines: dict[int, Path], line_pt: float = 0.8) -> None:
        # The ventricles share their outlines with the myocardium, so the first structures are drawn on top.
        for at, outline in reversed(outlines.items()):
            colour = structure_colour(at)
            self.add_path(outline, facecolor=to_rgba(colour, 0.25), edgecolor=colour, linewidth=line_pt)

    def add_mark(self, x: int, y: int, colour: str) -> None:
        """Marks a pixel with a diamond, since a ring could be taken for a ventricle."""
        corners = self._to_points.transform((x, y)) + _MARK_PT * _DIAMOND
        diamond = Path(self._to_points.inverted().transform(corners), closed=True)
        for edge, width_pt in ((GROUND, 2.2), (colour, 1.1)):
            self.add_path(diamond, fill=False, edgecolor=edge, linewidth=width_pt)

    def add_scale_bar(self) -> None:
        """Draws the scale. It belongs on the reference's panel, where it can hide no stray voxel."""
        if self._bar_mm is None:
            return
        label, length_pt = f"{self._bar_mm:g} mm", self._bar_mm * self._pt_per_unit
        left, top = self._square.x0, self._square.y1 - TEXT_PT - 6
        width_pt = max(length_pt, text_width_pt(label)) + 6
        self._add_rectangle(left, top, width_pt, TEXT_PT + 6, color=GROUND, alpha=0.6)
        self._add_rectangle(left + 3, top + TEXT_PT + 2.4, length_pt, 1.2, color=WHITE)
        self._canvas.write([label], left + 3, top + 0.5, color=WHITE)
