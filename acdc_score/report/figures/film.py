"""The frames of `show`'s GIF. Every slice keeps its place and its scale, so that only the heart moves.

They are painted with Pillow: matplotlib would take a second for each.
"""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from acdc_score.arrays import Codes, Mask
from acdc_score.geometry.grids import holding
from acdc_score.report.figures.slices import GROUND, longer_side, scale_bar_mm, structure_colour
from acdc_score.report.wording import printable
from acdc_score.results.pictures import CasePicture, Crop, Layer, SlicePicture

_PANEL_PIXELS, _LONE_PANEL_PIXELS, _GAP_PIXELS, _LINE_PIXELS, _PANELS_PER_ROW = 200, 480, 6, 18, 6
_FILL_SHARE = 0.25


def film_frames(pictures: Sequence[CasePicture], note: str) -> Iterator[Image.Image]:
    """One image per frame, with a panel for each slice and side."""
    fullest = max(pictures, key=lambda picture: sum(bool(shown.part) for shown in picture.slices))
    numbers = [shown.number for shown in fullest.slices]
    crop = _common_crop(pictures)
    runs = list(dict.fromkeys(run.run for picture in pictures for run in picture.runs))
    sides = [None, *runs] if any(picture.reference for picture in pictures) else runs
    side_pixels = _PANEL_PIXELS if numbers[1:] else _LONE_PANEL_PIXELS
    scale = side_pixels / longer_side(fullest, crop)
    size = (
        round(crop.width * fullest.pixel_size[0] * scale),
        round(crop.height * fullest.pixel_size[1] * scale),
    )
    per_row = min(max(_PANELS_PER_ROW // len(sides), 1), len(numbers))
    across, down, top = side_pixels + _GAP_PIXELS, size[1] + 2 * _LINE_PIXELS + _GAP_PIXELS, 3 * _LINE_PIXELS
    font = ImageFont.truetype(str(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")), 13)
    for picture in pictures:
        n_rows = -(-len(numbers) // per_row)
        sheet = Image.new("RGB", (per_row * len(sides) * across + _GAP_PIXELS, top + n_rows * down), "black")
        pen = ImageDraw.Draw(sheet)
        pen.font = font
        _write_heading(pen, picture, note)
        layers = {None: picture.reference} | {run.run: run.layer for run in picture.runs}
        by_number = {shown.number: shown for shown in picture.slices}
        for at, number in enumerate(numbers):
            for column, side in enumerate(sides, at % per_row * len(sides)):
                x, y = _GAP_PIXELS + column * across, top + at // per_row * down
                pen.text((x, y), f"Slice {number}" if numbers[1:] and side == sides[0] else "")
                pen.text((x, y + _LINE_PIXELS), printable(side or "Reference")[-side_pixels // 8 :])
                outline = picture.reference if side else None
                panel = _panel(by_number[number], layers.get(side), outline, crop, size)
                sheet.paste(panel, (x, y + 2 * _LINE_PIXELS))
        if bar_mm := scale_bar_mm(fullest, crop):
            x, y = 2 * _GAP_PIXELS, top + 2 * _LINE_PIXELS + size[1] - _GAP_PIXELS
            pen.line((x, y, x + bar_mm * scale, y), width=2)
            pen.text((x, y - _LINE_PIXELS), f"{bar_mm:g} mm")
        yield sheet.quantize(method=Image.Quantize.FASTOCTREE)


def _write_heading(pen: ImageDraw.ImageDraw, picture: CasePicture, note: str) -> None:
    pen.text((_GAP_PIXELS, _GAP_PIXELS), f"{printable(picture.title)}   {note}")
    left = float(_GAP_PIXELS)
    for at, name in enumerate(picture.structures):
        pen.text((left, _GAP_PIXELS + _LINE_PIXELS), entry := f"■ {printable(name)}   ", structure_colour(at))
        left += pen.textlength(entry)


def _common_crop(pictures: Sequence[CasePicture]) -> Crop:
    """One that holds all that any frame draws. A blank frame has no say."""
    drawn = [each for each in pictures if all((each.reference or each.runs[0].layer).shape)]
    crops = [shown.crop for picture in drawn or pictures for shown in picture.slices]
    left, top = min(crop.left for crop in crops), min(crop.top for crop in crops)
    right = max(crop.left + crop.width for crop in crops)
    return Crop(left, top, right - left, max(crop.top + crop.height for crop in crops) - top)


def _panel(
    shown: SlicePicture, layer: Layer | None, reference: Layer | None, crop: Crop, size: tuple[int, int]
) -> Image.Image:
    ground = Image.new("RGB", (crop.width, crop.height), GROUND)
    if shown.image:
        ground.paste(
            Image.open(io.BytesIO(shown.image)), (shown.crop.left - crop.left, shown.crop.top - crop.top)
        )
    pixels = np.array(ground.resize(size, Image.Resampling.BILINEAR))
    for at, mask in reversed(list(enumerate(_masks(layer, shown.number, crop, size)))):
        colour = np.array(ImageColor.getrgb(structure_colour(at)))
        pixels[mask] = (1 - _FILL_SHARE) * pixels[mask] + _FILL_SHARE * colour
        pixels[_edge(mask, 2)] = colour
    for mask in _masks(reference, shown.number, crop, size):
        pixels[_edge(mask, 1)] = 255
    return Image.fromarray(pixels)


def _masks(layer: Layer | None, number: int, crop: Crop, size: tuple[int, int]) -> list[Mask]:
    """Each structure in one slice, as [row, column] of the panel."""
    if not (layer and all(layer.shape) and 0 <= number - layer.corner[2] < layer.shape[2]):
        return []
    plane = Image.new("L", (crop.width, crop.height))
    corner = layer.corner[0] - crop.left, layer.corner[1] - crop.top
    plane.paste(Image.fromarray(layer.voxels()[:, :, number - layer.corner[2]].T), corner)
    codes: Codes = np.array(plane.resize(size, Image.Resampling.NEAREST))
    return [holding(codes, members) for members in layer.codes]


def _edge(mask: Mask, width: int) -> Mask:
    inner = [np.roll(mask, step, axis) for axis in (0, 1) for step in (width, -width)]
    return np.asarray(mask & ~np.logical_and.reduce(inner))
