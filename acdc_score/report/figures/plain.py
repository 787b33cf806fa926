"""`show --plain`: a paper's figure, with a row per case and slice and a column per run."""

from collections.abc import Sequence
from functools import partial

from matplotlib.transforms import Bbox

from acdc_score.report.figures.canvas import EDGE_PT, LINE_PT, Canvas
from acdc_score.report.figures.charts import COLUMN_PT, PAGE_PT, Chart
from acdc_score.report.figures.slices import Panel, outlines_in, structure_colour
from acdc_score.report.figures.styles import Symbol
from acdc_score.results.pictures import CasePicture

_LABELS_PT = EDGE_PT + 2 * LINE_PT + 2  # on the left, for the case and the slice
_GAP_PT, _CASE_GAP_PT, _LEAST_PANEL_PT = 1.5, 4, 40
_MOST_ROWS_PT = 520  # which leaves room on a page for the headings and a caption


def plain_figure(pictures: Sequence[CasePicture], runs: Sequence[str]) -> Chart:
    """As wide as a journal's page, or as its column if the rows would else be too tall for one page."""
    has_image = any(shown.image for picture in pictures for shown in picture.slices)
    headings = ["Image"] * has_image + ["Reference"] * any(picture.reference for picture in pictures)
    n_columns, n_rows = len(headings) + len(runs), sum(len(picture.slices) for picture in pictures)
    tallest_pt = max((_MOST_ROWS_PT - _CASE_GAP_PT * len(pictures)) / n_rows - _GAP_PT, _LEAST_PANEL_PT)
    in_column_pt, in_page_pt = (
        min((width_pt - _LABELS_PT - EDGE_PT) / n_columns - _GAP_PT, tallest_pt)
        for width_pt in (COLUMN_PT, PAGE_PT)
    )
    panel_pt, width_pt = (
        (in_column_pt, COLUMN_PT) if in_column_pt > 0.7 * in_page_pt else (in_page_pt, PAGE_PT)
    )
    description = f"The outlines in {', '.join(picture.title for picture in pictures)}"
    return Chart("slices", description, partial(_draw, pictures, headings, runs, panel_pt), width_pt)


def _draw(
    pictures: Sequence[CasePicture],
    headings: Sequence[str],
    runs: Sequence[str],
    panel_pt: float,
    canvas: Canvas,
) -> None:
    step_pt, names = panel_pt + _GAP_PT, [canvas.wrapped(name, panel_pt + 4) for name in (*headings, *runs)]
    left_pt = (canvas.width_pt + _LABELS_PT - EDGE_PT - len(names) * step_pt) / 2
    top_pt = canvas.height_pt + max(map(len, names)) * LINE_PT
    for at, lines in enumerate(names):
        canvas.write(lines, left_pt + (at + 0.5) * step_pt, top_pt - len(lines) * LINE_PT, ha="center")
    top_pt += 2
    for picture in pictures:
        by_heading = {"Image": None, "Reference": picture.reference}
        by_run = {run.run: run.layer for run in picture.runs}
        layers = [*map(by_heading.get, headings), *map(by_run.get, runs)]
        height_pt = len(picture.slices) * step_pt
        title = canvas.wrapped(picture.title, height_pt + _CASE_GAP_PT)
        has_rows = bool(picture.slices[1:]) or bool(picture.slices[0].part and not title[1:])
        canvas.write_upwards(title, left_pt - 2 - LINE_PT * has_rows, top_pt + height_pt / 2)
        for row, shown in enumerate(picture.slices):
            if has_rows:
                label = f"{shown.part} ({shown.number})" if shown.part else f"slice {shown.number}"
                canvas.write_upwards([label], left_pt - 2, top_pt + panel_pt / 2)
            for at, layer in enumerate(layers):
                square = Bbox.from_bounds(left_pt + at * step_pt, top_pt, panel_pt, panel_pt)
                panel = Panel(canvas, picture, shown, square)
                panel.add_structures(outlines_in(layer, shown.number), line_pt=min(0.8, panel_pt / 120))
                if (row, at) == (len(picture.slices) - 1, 0):  # each case has a scale, and an apex has room
                    panel.add_scale_bar()
            top_pt += step_pt
        top_pt += _CASE_GAP_PT
    canvas.height_pt = top_pt - _CASE_GAP_PT
    key = canvas.panel(left_pt - EDGE_PT, canvas.width_pt - left_pt, "")
    key.add_key([(name, Symbol(structure_colour(at))) for at, name in enumerate(pictures[0].structures)])
    canvas.height_pt = key.height_pt + EDGE_PT
