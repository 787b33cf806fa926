"""Sunnybrook's contours: a text file per image and wall, with a line "column row" per point."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from acdc_score.arrays import Floats, Mask
from acdc_score.core.findings import Refusal
from acdc_score.core.text import finite_number
from acdc_score.core.volumes import Segment, Volume, Wall
from acdc_score.formats.bounded import ALLOWANCE_BYTES, refusing_damage
from acdc_score.formats.images.nifti import header_from_grid
from acdc_score.formats.sources import Entry, FilePart
from acdc_score.formats.tables.sheets import SheetError, as_text
from acdc_score.geometry.grids import Grid
from acdc_score.geometry.polygons import inside

WALLS = {"i": "endocardium", "o": "epicardium"}


def read_points(entry: Entry) -> Floats:
    """The [point, (column, row)] of one contour file. Raises `Refusal` unless it has three or more."""
    with refusing_damage(), entry.open() as stream:
        data = stream.read(ALLOWANCE_BYTES + 1)
    if len(data) > ALLOWANCE_BYTES:
        seen = "{file} is larger than the limit of 1 MiB for a contour"
        raise Refusal("too-large", seen, file=entry.path)
    advice, points = "Write a line 'column row' for each of three or more points.", []
    try:
        lines = as_text(data, entry.path).splitlines()
    except SheetError:
        lines = []
    for number, line in enumerate(lines, 1):
        words = line.replace(";", " ").replace(", ", " ").split()
        point = list(map(finite_number, words[0].split(",") if len(words) == 1 else words))
        if point and (len(point) != 2 or not all(value is not None and abs(value) < 1e5 for value in point)):
            seen = "Line {line} of {file} is no point"
            raise Refusal("unreadable-file", seen, advice, line=number, file=entry.path)
        points += [point] if point else []
    if len(points) < 3:
        raise Refusal("unreadable-file", "{file} holds no contour", advice, file=entry.path)
    return np.array(points)


def read_contours(parts: Sequence[FilePart]) -> Volume:
    """Draws a case's contour files as two segments, the endocardium and the epicardium.

    Each part names its slice and its wall, and its entry has the grid of the images.
    """
    grid = parts[0].entry.series
    assert isinstance(grid, Grid)

    def mask_of(wall: str) -> Mask:
        mask = np.zeros(grid.shape, np.bool_, order="F")
        for part in (part for part in parts if part.structure == wall):
            mask[:, :, part.slice] = inside([read_points(part.entry)], grid.shape)
        return mask

    with_wall = {part.slice for part in parts if part.structure == WALLS["o"]}
    segments = tuple(Segment(wall, partial(mask_of, wall)) for wall in WALLS.values())
    undrawn = tuple(at for at in range(grid.shape[2]) if at not in with_wall)
    blank = np.broadcast_to(np.uint8(0), grid.shape)
    return Volume(header_from_grid(grid), blank, is_placed=True, segments=segments, wall=Wall(undrawn))
