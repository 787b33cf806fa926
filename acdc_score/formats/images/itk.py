"""What SimpleITK reads for us. It only ever sees a private copy, so it can open nothing beside the file."""

import locale
import shutil
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from acdc_score.core.findings import Refusal
from acdc_score.core.volumes import Volume
from acdc_score.formats.images.nifti import header_from_grid
from acdc_score.formats.readers import volume_extension
from acdc_score.formats.sources import Entry
from acdc_score.geometry.grids import Grid, spatial_shape

_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0])


class PlainFile(NamedTuple):
    """A header and its uncompressed voxels, rewritten so that SimpleITK can read them safely."""

    header: str
    data: bytes | memoryview
    mm_per_unit: tuple[float, ...] = (1.0, 1.0, 1.0)  # per axis
    has_space_units: bool = False  # if so, the axes are the world's, and not the array's
    notes: Mapping[str, str] = MappingProxyType({})  # the header's other fields
    has_spacing: bool = True  # if not, ITK would make up 1 mm


def read_with_itk(plain: PlainFile, extension: str) -> Volume:
    import SimpleITK as sitk  # it takes more memory than all the rest, so a refused header never loads it

    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "volume" + extension)
        with copy.open("wb") as stream:
            stream.write(plain.header.encode())
            stream.write(plain.data)
        try:
            image = _read_quietly(copy)
        except RuntimeError as error:
            cause = _reason(error, copy)
            raise Refusal("unreadable-file", "SimpleITK refuses it: {cause}", cause=cause) from None
    voxels = sitk.GetArrayFromImage(image).T
    if voxels.ndim > image.GetDimension():  # components, of which there may be just one
        voxels = np.moveaxis(voxels, 0, -1)
    shape = spatial_shape(voxels.shape)
    header = header_from_grid(_grid_of(image, shape, plain)) if plain.has_spacing else None
    return Volume(header, voxels.reshape(shape, order="F"), axes_are_known=True)


def why_itk_refuses(entry: Entry) -> str | None:
    """Why SimpleITK cannot read a NIfTI file, or None if it can.

    SimpleITK keeps to no limits, so the file must already have passed our own reader.
    """
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "volume" + volume_extension(entry.path))
        with entry.open() as original, copy.open("wb") as stream:
            shutil.copyfileobj(original, stream)
        try:
            _read_quietly(copy)
        except RuntimeError as error:
            return _reason(error, copy)
    return None


def _read_quietly(path: Path) -> Any:
    import SimpleITK as sitk

    settings = sitk.ProcessObject
    with ExitStack() as restoring:
        restoring.callback(settings.SetGlobalWarningDisplay, settings.GetGlobalWarningDisplay())
        settings.SetGlobalWarningDisplay(False)
        # ITK gives Windows the path in UTF-8, and the temporary folder lies under the user's name.
        if sys.platform == "win32" and not str(path).isascii():
            with suppress(locale.Error):
                restoring.callback(locale.setlocale, locale.LC_CTYPE, locale.setlocale(locale.LC_CTYPE))
                locale.setlocale(locale.LC_CTYPE, ".UTF-8")
        return sitk.ReadImage(str(path))


def _reason(error: RuntimeError, copy: Path) -> str:
    """The gist of ITK's error, without the paths and addresses that would differ from run to run."""
    last_line = str(error).strip().splitlines()[-1].replace(str(copy), "the file")
    words = last_line.rpartition("ERROR:")[2].rpartition("):")[2].split()
    return " ".join(words).rstrip(".!").replace(". ", "; ")


def _grid_of(image: Any, shape: tuple[int, ...], plain: PlainFile) -> Grid:
    n_axes = image.GetDimension()
    shared = min(n_axes, 3)
    directions = np.eye(3)
    directions[:shared, :shared] = np.reshape(image.GetDirection(), (n_axes, n_axes))[:shared, :shared]
    spacing = np.array([*image.GetSpacing(), 1.0][:3])
    origin, mm_per_unit = np.array([*image.GetOrigin(), 0.0][:3]), np.array(plain.mm_per_unit)
    to_mm = mm_per_unit[:, None] if plain.has_space_units else mm_per_unit
    affine = _LPS_TO_RAS @ np.c_[directions * spacing * to_mm, origin * mm_per_unit]
    is_uniform = len(set(plain.mm_per_unit)) == 1
    exact_mm = spacing * mm_per_unit if is_uniform else np.linalg.norm(affine[:, :3], axis=0)
    # In single precision, as NIfTI-1 holds it, so that one reference gives one score in every format.
    spacing_mm = exact_mm.astype(np.float32)
    return Grid(shape, tuple(spacing_mm.tolist()), tuple(map(tuple, affine.tolist())))
