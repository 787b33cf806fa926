"""The table of formats, and the one reader of volumes. It gives the right voxels or raises a `Refusal`."""

import importlib
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import numpy as np

from acdc_score.core.findings import Refusal
from acdc_score.core.volumes import Header, Series, Volume
from acdc_score.formats.bounded import GZIP_START, Metered, OpenFile, refusing_damage
from acdc_score.formats.sources import Entry
from acdc_score.geometry.grids import Grid, without_spare_axes
from acdc_score.structs import Struct, replace

INFO_FILE = "info.cfg"
SEG, RTSTRUCT = "DICOM SEG", "DICOM RTSTRUCT"  # in capitals, so that no lower-cased file name matches them
_MOST_LABEL_VALUES = 32
_NO_PREDICTION = re.compile("(image|img|mri|raw|data|volume|input|scribble|weight|affine|label|gt|truth)s?")
_LFS_POINTER = b"version https://git-lfs"


class FileFormat(Struct, frozen=True):
    """How to read the files of one ending."""

    about: str  # for the manual
    read: Callable[[OpenFile], Volume]
    stream: Callable[[OpenFile], Series] | None = None  # if it can be read frame by frame
    list_arrays: Callable[[Entry], list[str]] | None = None  # if it can hold several
    is_first_choice: bool = False  # beside these, files of other formats are probabilities or previews
    beside: Callable[[Entry], Entry | None] | None = None  # finds another file that `read` opens


class _LazyModule:
    """A module that is imported when one of its functions is called: most runs need just one format."""

    def __init__(self, name: str) -> None:
        self._name = f"{__package__}.{name}"

    def __getattr__(self, function: str) -> Callable[[Any], Any]:
        return lambda file: getattr(importlib.import_module(self._name), function)(file)


_nifti, _itk = _LazyModule("images.nifti"), _LazyModule("images.itk_headers")
_arrays, _pictures = _LazyModule("images.arrays"), _LazyModule("images.pictures")
_seg, _rtstruct = _LazyModule("dicom.seg"), _LazyModule("dicom.rtstruct")

# An ending is listed before any shorter one that it ends in.
FORMATS = {
    ".nii.gz": FileFormat(
        "NIfTI-1 or 2, gzipped", _nifti.read_gzipped_nifti, _nifti.stream_gzipped_nifti, is_first_choice=True
    ),
    ".nii": FileFormat("NIfTI-1 or 2", _nifti.read_nifti, _nifti.stream_nifti, is_first_choice=True),
    ".mha": FileFormat("MetaImage", _itk.read_mha, is_first_choice=True),
    ".seg.nrrd": FileFormat(
        "3D Slicer's segments: read by name, with layers, and placed by the header if cropped", _itk.read_nrrd
    ),
    ".nrrd": FileFormat(
        "NRRD; read like `.seg.nrrd` if its segments name structures", _itk.read_nrrd, is_first_choice=True
    ),
    ".mhd": FileFormat(
        "MetaImage whose `.raw` or `.zraw` lies beside it", _itk.read_mhd, beside=_itk.raw_beside
    ),
    ".h5": FileFormat(
        "HDF5 arrays, with no header; needs the extra `h5`", _arrays.read_h5, list_arrays=_arrays.h5_names
    ),
    ".hdf5": FileFormat("the same", _arrays.read_h5, list_arrays=_arrays.h5_names),
    ".mat": FileFormat(
        "MATLAB's arrays, with no header; version 7.3 needs the extra `h5`",
        _arrays.read_mat,
        list_arrays=_arrays.mat_names,
    ),
    ".npz": FileFormat(
        "NumPy arrays, with no header; nothing is unpickled", _arrays.read_npz, list_arrays=_arrays.npz_names
    ),
    ".npy": FileFormat("one NumPy array", _arrays.read_npy),
    ".png": FileFormat(
        "a grey or palette picture whose rows are y; 0 with 255 or 65535 alone is a binary mask",
        _pictures.read_png,
    ),
    ".tif": FileFormat(
        "such pictures, a page per slice; a `.json` of the same name may give the `spacing` as z, y, x",
        _pictures.read_tiff,
        beside=_pictures.json_beside,
    ),
    ".tiff": FileFormat("the same", _pictures.read_tiff, beside=_pictures.json_beside),
    SEG: FileFormat("a segmentation, under any name; needs the extra `dicom`", _seg.read_seg),
    RTSTRUCT: FileFormat("contours, under any name; needs the extra `dicom`", _rtstruct.read_rtstruct),
}


@lru_cache(maxsize=1024)
def volume_extension(name: str) -> str:
    """The ending in `FORMATS` that a file name has, in lower case. Empty if the file is no volume."""
    last = name[-16:].lower()
    for ending in FORMATS:
        if last.endswith(ending):
            return ending
    return ""


def is_first_choice(name: str) -> bool:
    """Whether a file has a usual format of label maps, and so is preferred to a case's other files."""
    return (ending := volume_extension(name)) in FORMATS and FORMATS[ending].is_first_choice


def format_of(entry: Entry) -> FileFormat:
    if not (key := entry.format or volume_extension(entry.path)):
        seen = "It is none of {endings}"
        raise Refusal("unreadable-file", seen, "Save it in one of these.", endings=", ".join(FORMATS))
    return FORMATS[key]


@contextmanager
def _opened(entry: Entry, array: str | None, grid: Grid | None = None) -> Iterator[OpenFile]:
    with refusing_damage(), entry.open() as stored:
        meter = Metered(stored)
        stream = io.BufferedReader(meter)
        _refuse_impostor(stream.peek(len(_LFS_POINTER)), volume_extension(entry.path))
        yield OpenFile(stream, meter, entry, array, grid)


def read_volume(entry: Entry, array: str | None = None, grid: Grid | None = None) -> Volume:
    """Reads a whole file, or raises `Refusal`.

    `array` names one of several in the file. `grid` is the reference's, on which DICOM is placed.
    """
    kind = format_of(entry)
    with _opened(entry, array, grid) as file:
        return kind.read(file)


@contextmanager
def open_series(entry: Entry, array: str | None = None) -> Iterator[Series]:
    """Opens a file to read its frames in turn, and holds one at a time where the format allows."""
    kind = format_of(entry)
    with _opened(entry, array) as file:
        yield kind.stream(file) if kind.stream else _as_series(kind.read(file))


def _as_series(volume: Volume) -> Series:
    voxels = volume.voxels if volume.header else without_spare_axes(volume.voxels)
    if voxels.ndim != 4 or volume.segments:
        return Series(voxels.shape[:3] if volume.segments else voxels.shape, iter([volume]))
    # A slice has more pixels than there are slices and frames.
    is_reversed = math.prod(voxels.shape[:2]) < math.prod(voxels.shape[2:])
    if is_reversed and volume.header is None and not volume.axes_are_known:
        voxels = voxels.T
    header = volume.header and header_with_shape(volume.header, voxels.shape[:3])
    frames = (volume._replace(header=header, voxels=frame.copy("F")) for frame in np.moveaxis(voxels, 3, 0))
    return Series(voxels.shape, frames)


def header_with_shape(header: Header, shape: tuple[int, ...]) -> Header:
    """The header of one frame, layer or channel of a file."""
    return replace(header, grid=replace(header.grid, shape=shape))


def choose_array(entries: Iterable[Entry], preferred: Sequence[str], last_resort: str = "") -> str | None:
    """The name of the array that holds the labels, or None to take each file's only array.

    It is one name for all the files, so that a file which lost that array cannot fall back on another.
    `preferred` names are tried in order. `last_resort` is taken only if no other array could hold labels.
    """
    names: dict[str, Entry] = {}
    for entry in entries:
        if (list_arrays := format_of(entry).list_arrays) and preferred[0] not in names:
            with suppress(Refusal), refusing_damage():
                names = dict.fromkeys(map(array_name, list_arrays(entry)), entry) | names
    if chosen := next((name + end for name in preferred for end in ("", "s") if name + end in names), None):
        return chosen
    rivals = list(filter(could_be_prediction, names))
    if len(names) > 1 and len(rivals) + (last_resort not in names) > 1:
        rivals = [name for name in rivals if _could_be_labels(names[name], name)]
    rivals = rivals or [name for name in (last_resort, f"{last_resort}s") if name in names]
    return rivals[0] if len(rivals) == 1 and len(names) > (last_resort not in names) else None


def _could_be_labels(entry: Entry, array: str) -> bool:
    """Whether an array holds a few integers, and not an image's many values or fractions."""
    try:
        values = np.unique(read_volume(entry, array).voxels)
    except Refusal:
        return False
    return len(values) <= _MOST_LABEL_VALUES and bool(((values >= 0) & (values == np.rint(values))).all())


def array_name(path: str) -> str:
    """An array is known by the last part of its path, in any letter case."""
    return path.rpartition("/")[2].lower()


def could_be_prediction(path: str) -> bool:
    """False for an array whose name says that it is an image, the truth or the like."""
    return not _NO_PREDICTION.fullmatch(array_name(path))


def _refuse_impostor(start: bytes, extension: str) -> None:
    """Refuses a file whose first bytes show that it is not what its name says."""
    if not start:
        raise Refusal("unreadable-file", "It is empty")
    if start.startswith(_LFS_POINTER):
        raise Refusal("unreadable-file", "It is a Git LFS pointer, not the image", "Run `git lfs pull`.")
    if extension == ".nii.gz" and not GZIP_START.startswith(start[:2]):
        advice = "If it is a plain NIfTI file, gzip it or rename it to .nii."
        raise Refusal("unreadable-file", "It is not gzip, despite its name", advice)
    if extension != ".nii.gz" and start.startswith(GZIP_START):
        advice = "Unpack it, or rename it to .nii.gz." if extension == ".nii" else "Unpack it with gunzip."
        raise Refusal("unreadable-file", "It is gzip, despite its name", advice)
