"""PNG pictures and TIFF stacks, with one number per pixel. Their rows are y."""

import io
import json
import struct
import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile

from acdc_score.core.findings import Refusal
from acdc_score.core.volumes import Volume
from acdc_score.formats.bounded import ALLOWANCE_BYTES, OpenFile, require_size, seekable

_START = struct.Struct(">8s8xII")
_MOST_BYTES_PER_PIXEL = 8
_MOST_PAGES = 10_000
_COMPRESSION_TAG, _JPEG_CODES = 259, (6, 7)
_DAMAGE = (OSError, SyntaxError, ValueError, LookupError, TypeError, EOFError, struct.error, UserWarning)


def read_png(file: OpenFile) -> Volume:
    start = file.stream.read(_START.size)
    signature, *shape = _START.unpack(start.ljust(_START.size))
    if signature != b"\x89PNG\r\n\x1a\n" or len(start) < _START.size:
        raise Refusal("unreadable-file", "It is no PNG, or is truncated inside its header")
    require_size(shape)
    file.meter.allow(shape[0] * shape[1] * _MOST_BYTES_PER_PIXEL)
    data = start + file.stream.read()
    try:
        PngImageFile(io.BytesIO(data)).verify()  # decoding alone skips the checksums
        picture = PngImageFile(io.BytesIO(data))
        require_size(picture.size)
        return Volume(None, _labels_of(picture)[:, :, None], axes_are_known=True, is_picture=True)
    except _DAMAGE as error:
        raise Refusal("unreadable-file", "It is truncated or corrupt ({cause})", cause=str(error)) from None


def read_tiff(file: OpenFile) -> Volume:
    """Reads a TIFF that has a page for each slice."""
    planes: list[NDArray[Any]] = []
    with seekable(file.entry) as stream, warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # Pillow only warns of a file that ends early
        try:
            for page in ImageSequence.Iterator(TiffImageFile(stream)):
                require_size((*page.size, len(planes) + 1))
                if len(planes) == _MOST_PAGES:
                    seen = "It has more pages than the limit of {limit:,}"
                    raise Refusal("too-large", seen, limit=_MOST_PAGES)
                if page.tag_v2.get(_COMPRESSION_TAG) in _JPEG_CODES:  # type: ignore[attr-defined]
                    seen = "It is compressed as JPEG, which changes labels"
                    raise Refusal("unreadable-file", seen, "Save it losslessly.")
                planes.append(_labels_of(page))
            volume = Volume(None, np.stack(planes, -1), axes_are_known=True, is_picture=True)
        except (*_DAMAGE, Image.DecompressionBombError) as error:
            seen = "It is truncated, corrupt or no TIFF stack ({cause})"
            raise Refusal("unreadable-file", seen, cause=str(error)) from None
    return replace(volume, spacing_mm=_spacing_beside(file))


def _spacing_beside(file: OpenFile) -> tuple[float, ...] | None:
    """The voxel size that nnU-Net keeps in a .json of the same name, in the order z, y, x."""
    name = file.entry.path.rpartition("/")[2].rpartition(".")[0] + ".json"
    if (entry := file.entry.beside(name)) is None:
        return None
    try:
        with entry.open() as stream:
            spacing = json.loads(stream.read(ALLOWANCE_BYTES)).get("spacing")
        if spacing is None:
            return None
        z, y, x = np.array(spacing, np.float32).tolist()
    except (ValueError, TypeError, AttributeError, RecursionError):
        advice = 'Write the voxel size in mm as {{"spacing": [Z, Y, X]}}.'
        seen = "The {file} beside it gives no voxel size"
        raise Refusal("unreadable-file", seen, advice, file=name) from None
    return None if x == y == z == 1 else (x, y, z)  # scripts write 1 when they do not know


def _labels_of(picture: Image.Image) -> NDArray[Any]:
    """A picture's pixels as [x, y]. A colour picture is accepted if it is all grey and opaque."""
    pixels = np.asarray(picture)
    if pixels.ndim == 3:
        has_alpha = picture.mode.endswith("A")
        colours = pixels[..., :-1] if has_alpha else pixels
        if (colours != colours[..., :1]).any() or (has_alpha and pixels[..., -1].min() < 255):
            seen = (
                "It is a picture in colour or with transparency ({mode}), "
                "where labels are one number per pixel"
            )
            advice = "Save the labels as a grey or palette picture."
            raise Refusal("unreadable-file", seen, advice, mode=picture.mode)
        pixels = pixels[..., 0]
    return (pixels.astype(np.uint8) if pixels.dtype == np.bool_ else pixels).T
