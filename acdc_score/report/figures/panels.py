"""The files of --figures: the page's charts of one kind, as the panels of one figure."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from string import ascii_lowercase

from acdc_score.core.grouping import group_by, unique
from acdc_score.report.figures.canvas import EDGE_PT, Canvas
from acdc_score.report.figures.charts import PAGE_PT, Chart, Plate


def as_plates(charts: Iterable[Chart]) -> Iterator[Chart]:
    """A figure for each plate, and for each chart that belongs to none."""
    for plate, panels in group_by(charts, lambda chart: chart.plate or chart.name).items():
        if not isinstance(plate, Plate):
            yield from panels
            continue
        rows, notes = _rows(panels, plate), unique(note for panel in panels for note in panel.notes)
        for start in range(0, len(rows), plate.most_rows):
            part = rows[start : start + plate.most_rows]
            width_pt = PAGE_PT if panels[1:] else panels[0].width_pt
            yield Chart(plate.name, plate.caption, partial(_draw, part, len(rows[0])), width_pt, notes, plate)


def _rows(panels: Sequence[Chart], plate: Plate) -> list[Sequence[Chart]]:
    """Panels with one `row` stand side by side. Where no two share one, they fill the rows in turn."""
    groups = sorted(group_by(panels, lambda panel: panel.row).values(), key=len, reverse=True)
    groups = groups if len(groups) < len(panels) else [list(panels)]
    least_pt = max(plate.least_panel_pt, *(panel.width_pt * (panel.width_pt == PAGE_PT) for panel in panels))
    n_rows = -(-len(groups[0]) // int(PAGE_PT // least_pt))
    n_columns = -(-len(groups[0]) // n_rows)
    return [group[at : at + n_columns] for group in groups for at in range(0, len(group), n_columns)]


def _draw(rows: Sequence[Sequence[Chart]], n_columns: int, canvas: Canvas) -> None:
    letters = iter(ascii_lowercase) if rows[1:] or rows[0][1:] else itertools.repeat("")
    width_pt = canvas.width_pt / n_columns
    for row in rows:
        panels = [canvas.panel(at * width_pt, width_pt, next(letters)) for at in range(len(row))]
        for chart, panel in zip(row, panels, strict=True):
            chart.draw(panel)
        canvas.height_pt = max(panel.height_pt for panel in panels) + EDGE_PT
