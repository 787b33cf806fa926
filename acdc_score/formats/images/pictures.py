"""PNG pictures and TIFF stacks, whose labels are numbers or flat colours. Their rows are y."""

import io
import json
import struct
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence
from PIL.PngImagePlugin import PngImageFile
from PIL.TiffImagePlugin import TiffImageFile

from acdc_score.core.findings import Refusal
from acdc_score.core.labels import COLOUR
from acdc_score.core.volumes import Volume, in_colours
from acdc_score.formats.bounded import ALLOWANCE_BYTES, OpenFile, require_size, seekable
from acdc_score.formats.sources import Entry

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
        return _as_volume(picture)
    except _DAMAGE as error:
        raise Refusal("unreadable-file", "It is truncated or corrupt ({cause})", cause=str(error)) from None


def read_tiff(file: OpenFile) -> Volume:
    """Reads a TIFF that has a page for each slice."""
    planes: list[Volume] = []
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
                planes.append(_as_volume(page))
            volume = _stacked(planes)
        except (*_DAMAGE, Image.DecompressionBombError) as error:
            seen = "It is truncated, corrupt or no TIFF stack ({cause})"
            raise Refusal("unreadable-file", seen, cause=str(error)) from None
    return volume._replace(spacing_mm=_spacing_beside(file))


def _stacked(planes: Sequence[Volume]) -> Volume:
    """Among pages in colour, one that is blank or grey is read as colours too."""
    if not all(plane.palette for plane in planes):
        planes = list(map(in_colours, planes))
    return planes[0]._replace(voxels=np.concatenate([plane.voxels for plane in planes], -1))


def json_beside(entry: Entry) -> Entry | None:
    """The .json of the same name as a picture."""
    return entry.beside(entry.path.rpartition("/")[2].rpartition(".")[0] + ".json")


def _spacing_beside(file: OpenFile) -> tuple[float, ...] | None:
    """The voxel size that nnU-Net keeps in a .json of the same name, in the order z, y, x."""
    if (entry := json_beside(file.entry)) is None:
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
        raise Refusal("unreadable-file", seen, advice, file=entry.path.rpartition("/")[2]) from None
    return None if x == y == z == 1 else (x, y, z)  # scripts write 1 when they do not know


def _as_volume(picture: Image.Image) -> Volume:
    """Its pixels as [x, y, 1]. In a picture with colours or transparency they are values of colours."""
    pixels, palette = np.asarray(picture), ()
    if pixels.ndim == 3:
        pixels = np.asarray(picture.convert("RGBA"))
        if (pixels[..., :3] != pixels[..., :1]).any() or pixels[..., 3].min() < 255:
            pixels = _values_of_colours(pixels[..., :3]) * (pixels[..., 3] > 0)
        else:
            pixels = pixels[..., 0]
    if pixels.dtype in (np.uint8, np.bool_):
        greys = np.repeat([0, 255] if pixels.dtype == np.bool_ else range(256), 3)
        colours = np.reshape(picture.getpalette() or greys, (-1, 3))
        pixels, palette = pixels.astype(np.uint8), tuple(_values_of_colours(colours).tolist())
    return Volume(None, pixels.T[:, :, None], axes_are_known=True, is_picture=True, palette=palette)


def _values_of_colours(rgb: NDArray[Any]) -> NDArray[np.int32]:
    """Black is the background."""
    packed = rgb.astype(np.int32) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    return np.where(packed, packed + COLOUR, 0).astype(np.int32)
