"""A case's slices as the page's script reads them."""

import base64
from typing import Any

from acdc_score.report.exhibits import printable
from acdc_score.report.figures import slices
from acdc_score.results.pictures import CasePicture, Crop, Layer


def picture_data(picture: CasePicture | None) -> dict[str, Any] | None:
    if picture is None:
        return None
    layers = (
        [_layer("Reference", picture.reference) | {"marks": [], "isReference": True}]
        if picture.reference
        else []
    )
    for run in picture.runs:
        marks = [[picture.structures.index(end.structure), end.x, end.y, end.slice] for end in run.farthest]
        doubt = run.uncertainty and _layer("", run.uncertainty)
        layers.append(_layer(run.run, run.layer) | {"marks": marks, "uncertainty": doubt})
    return {
        "structures": [
            [printable(name), slices.structure_colour(at)] for at, name in enumerate(picture.structures)
        ],
        "pixel": picture.pixel_size,
        "heart": _crop(picture, picture.heart),
        "layers": layers,
        "slices": [
            {
                "number": shown.number,
                "title": slices.slice_title(picture, shown),
                "crop": _crop(picture, shown.crop),
                "image": _data_uri(shown.image) if shown.image else None,
                "captions": [""] * bool(picture.reference)
                + ["\n".join(map(printable, slices.captions(picture, run, shown))) for run in picture.runs],
            }
            for shown in picture.slices
        ],
    }


def _data_uri(jpeg: bytes) -> str:
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _crop(picture: CasePicture, crop: Crop) -> list[float | None]:
    return [*crop, slices.scale_bar_mm(picture, crop)]


def _layer(name: str, layer: Layer) -> dict[str, Any]:
    return {
        "name": printable(name),
        "corner": layer.corner,
        "shape": layer.shape,
        "codes": layer.codes,
        "deflated": base64.b64encode(layer.deflated).decode(),
    }
