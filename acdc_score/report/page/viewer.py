"""Patients and their slices, as the page's script reads them. All words and numbers are made here."""

import base64
from collections.abc import Mapping
from typing import Any

from acdc_score.core.keys import frame_name
from acdc_score.core.patients import Patient
from acdc_score.report.figures import slices
from acdc_score.report.wording import printable
from acdc_score.results.outcome import Outcome
from acdc_score.results.pictures import CasePicture, Crop, Layer, SlicePicture

TextTable = list[list[str]]  # its headings first


def patient_data(
    outcome: Outcome, patient: Patient, scores: Mapping[str | int, TextTable], clinical: TextTable
) -> dict[str, Any]:
    """One patient. `scores` holds a table for each phase and frame. An empty `clinical` is left out."""
    cases = []
    for phase, table in scores.items():
        picture = outcome.pictures.cases.get(patient.scan.at(phase))
        case = {"phase": frame_name(phase), "scores": table, "picture": picture and _picture(picture)}
        cases.append(case | ({"frame": phase} if isinstance(phase, int) else {}))
    return {"name": printable(str(patient)), "cases": cases, "clinical": clinical if clinical[1:] else []}


def _picture(picture: CasePicture) -> dict[str, Any]:
    layers = []
    if picture.reference:
        layers.append(_layer("Reference", picture.reference) | {"marks": [], "isReference": True})
    for run in picture.runs:
        marks = [[picture.structures.index(end.structure), end.x, end.y, end.slice] for end in run.farthest]
        doubt = run.uncertainty and _layer("", run.uncertainty)
        layers.append(_layer(run.run, run.layer) | {"marks": marks, "uncertainty": doubt})
    colours = [[printable(name), slices.structure_colour(at)] for at, name in enumerate(picture.structures)]
    return {
        "structures": colours,
        "pixel": picture.pixel_size,
        "heart": _crop(picture, picture.heart),
        "layers": layers,
        "slices": [_slice(picture, shown) for shown in picture.slices],
    }


def _slice(picture: CasePicture, shown: SlicePicture) -> dict[str, Any]:
    captions = ["\n".join(map(printable, slices.captions(picture, run, shown))) for run in picture.runs]
    return {
        "number": shown.number,
        "title": slices.slice_title(picture, shown),
        "crop": _crop(picture, shown.crop),
        "image": f"data:image/jpeg;base64,{base64.b64encode(shown.image).decode()}" if shown.image else None,
        "captions": ["", *captions] if picture.reference else captions,
    }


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
