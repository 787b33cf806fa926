"""One label map's volume from its files: a file, a stack of slices, or structures joined by name."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from acdc_score.core.findings import Refusal
from acdc_score.core.grouping import group_by
from acdc_score.core.labels import Labels
from acdc_score.core.volumes import Header, Volume, in_colours
from acdc_score.formats.bounded import require_size
from acdc_score.formats.channels import arrays_beside, with_argmax, with_probabilities_beside
from acdc_score.formats.dicom_kinds import IMAGE
from acdc_score.formats.named import by_segments, is_scored, joined
from acdc_score.formats.readers import FORMATS, read_volume, volume_extension
from acdc_score.formats.sources import Entry, FilePart
from acdc_score.geometry.grids import Grid, holding, without_spare_axes
from acdc_score.structs import Struct, replace

CONTOUR_TEXT = "contour text"
_MOST_LIKELY_VALUES = 32


class Stored(Struct, frozen=True):
    """Where one label map or one series lies. It can be sent to another process and read there."""

    parts: tuple[FilePart, ...]
    array: str | None = None
    frame: int | None = None  # from 0, if it is one frame of a series
    is_clip: bool = False  # it shows one plane and names no phase, so a third axis is time

    @property
    def entry(self) -> Entry:
        return self.parts[0].entry

    @property
    def path(self) -> str:
        return self.entry.path


def files_read_with(entry: Entry, seeks_probabilities: bool) -> list[Entry]:
    """The file, and all others that reading it may open. Raises `Refusal` or `OSError`."""
    if entry.format or not (kind := FORMATS.get(volume_extension(entry.path))):
        return [entry]
    other = kind.beside and kind.beside(entry)
    return [entry, *filter(None, [other]), *(arrays_beside(entry) if seeks_probabilities else ())]


def load_volume(
    stored: Stored, labels: Labels, grid: Grid | None = None, seeks_probabilities: bool = False
) -> Volume:
    """Reads and joins the files of one label map. `grid` is the reference's, on which contours are drawn."""
    first = stored.parts[0]
    if first.entry.format == CONTOUR_TEXT:
        from acdc_score.formats.contour_text import read_contours

        return by_segments(read_contours(stored.parts), labels)
    if first.entry.format == IMAGE:
        from acdc_score.formats.dicom.images import read_images

        return read_images(stored.parts)
    if first.structure:
        return _joined(stored, labels)
    if first.slice is not None:
        return _stacked(stored.parts, stored.array, labels)
    if first.entry.format:
        return by_segments(read_volume(first.entry, None, grid), labels)
    volume = _read(first.entry, stored.array, labels)
    is_plain_nrrd = volume_extension(stored.path) == ".nrrd" and volume.voxels.shape[3:] == (1,)
    if is_plain_nrrd and not any(is_scored(segment.name, labels) for segment in volume.segments):
        return volume._replace(voxels=volume.voxels[..., 0], segments=())  # a label map, read by value
    if volume.segments:
        return by_segments(volume, labels)
    volume = with_argmax(volume, labels)
    if seeks_probabilities and not volume.channels:
        return with_probabilities_beside(volume, first.entry, labels)
    return volume


def _joined(stored: Stored, labels: Labels) -> Volume:
    """One volume from a binary file per structure."""
    by_name = group_by(stored.parts, lambda part: part.structure)
    # Files of other structures are not even read, unless one must give the grid.
    names = [name for name in by_name if is_scored(name, labels)] or list(by_name)[:1]
    first, masks = None, {}
    for name in names:
        volume = _stacked(by_name[name], stored.array, labels)
        first = first or volume
        if volume.voxels.shape != first.voxels.shape or not _lie_alike(volume.header, first.header):
            seen = "The files of {one} and {other} lie on different grids"
            raise Refusal(
                "shape-mismatch", seen, "Save all structures on one grid.", one=names[0], other=name
            )
        masks[name] = mask = volume.voxels != 0
        if (inside := volume.voxels[mask]).size and not (inside[0] >= 1 and (inside == inside[0]).all()):
            seen, path = "{path} should hold one structure, but is not binary", by_name[name][0].entry.path
            raise Refusal("unknown-label", seen, "Save 0 outside the structure and 1 inside.", path=path)

    assert first
    return joined(first, list(masks.items()), by_name, labels)


def _lie_alike(first: Header | None, second: Header | None) -> bool:
    return not (first and second) or bool(
        np.allclose(first.grid.affine_mm, second.grid.affine_mm, atol=1e-2, equal_nan=True)
    )


def _read(entry: Entry, array: str | None, labels: Labels) -> Volume:
    volume = read_volume(entry, array)
    return in_colours(volume) if labels.has_colours else volume


def _stacked(parts: Sequence[FilePart], array: str | None, labels: Labels) -> Volume:
    if parts[0].slice is None:
        return _read(parts[0].entry, array, labels)
    by_number = {part.slice or 0: part.entry for part in parts}
    expected = range(min(*by_number, 1), max(by_number) + 1)
    if len(by_number) < len(expected):
        lacking = list(itertools.islice((number for number in expected if number not in by_number), 5))
        seen = "Its slices go up to number {last}, but lack {lacking:few}"
        raise Refusal("missing-slice", seen, last=expected[-1], lacking=lacking)
    first = _read(by_number[expected[0]], array, labels)
    shape = _plane_of(first).shape
    require_size((*shape, len(expected)))
    planes = [_plane_of(first)]
    for number in expected[1:]:
        planes.append(_plane_of(_read(by_number[number], array, labels)))
        if planes[-1].shape != shape:
            seen = "Its slice {number} has the shape {shape:size}, but the first {first:size}"
            advice = "Save every slice on one grid."
            raise Refusal("shape-mismatch", seen, advice, number=number, shape=planes[-1].shape, first=shape)
    # Frameworks cut .h5 slices from arrays that are indexed z, y, x.
    is_transposed = volume_extension(parts[0].entry.path) in (".h5", ".hdf5")
    voxels = np.stack([plane.T if is_transposed else plane for plane in planes], -1)
    spacing_mm = first.header.grid.spacing_mm if first.header and not first.header.is_placeholder else None
    if spacing_mm and spacing_mm[2] in (0, 1):  # what a 2D image's header has in place of a thickness
        spacing_mm = (*spacing_mm[:2], math.nan)
    stack = Volume(None, voxels, axes_are_known=True, spacing_mm=spacing_mm)
    return stack._replace(is_picture=first.is_picture, rival_arrays=first.rival_arrays)


def _plane_of(volume: Volume) -> NDArray[Any]:
    voxels = without_spare_axes(volume.voxels)
    if voxels.ndim == 3 and 1 in (voxels.shape[0], voxels.shape[2]) and not volume.segments:
        voxels = voxels[:, :, 0] if voxels.shape[2] == 1 else voxels[0]
    if voxels.ndim != 2:
        seen = "It is named as one slice, but has the shape {shape:size}"
        raise Refusal("shape-mismatch", seen, "Save one 2D label map per slice.", shape=volume.voxels.shape)
    return voxels


def labels_in(volume: Volume, labels: Labels) -> Labels:
    """What a volume's values mean. In a picture, 0 and white alone are a binary mask."""
    if volume.labels or not volume.is_picture:
        return volume.labels or labels
    white = int(volume.voxels.max())
    is_unnamed = white not in (*labels.scored_values, *labels.background, *labels.ignored)
    if white not in (255, 65535) or not is_unnamed or not holding(volume.voxels, (0, white)).all():
        return labels
    inside = labels.scored_values[0] if len(labels.scored_values) == 1 else 1
    values = (tuple(white if value == inside else value for value in values) for values in labels.values)
    return replace(labels, values=tuple(values))


def looks_like_an_image(entry: Entry, labels: Labels) -> bool:
    """Whether a file holds more values than any label map, and no channel per class."""
    try:
        return np.unique(with_argmax(read_volume(entry), labels).voxels).size > _MOST_LIKELY_VALUES
    except Refusal:
        return False
