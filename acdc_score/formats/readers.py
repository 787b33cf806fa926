"""The table of formats, and the one reader of volumes. It gives the right voxels or raises a `Refusal`."""

import importlib
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from acdc_score.core.findings import Refusal
from acdc_score.core.volumes import Series, Volume
from acdc_score.formats.bounded import GZIP_START, Metered, OpenFile, refusing_damage
from acdc_score.formats.sources import Entry
from acdc_score.geometry.grids import Grid, without_spare_axes

INFO_FILE = "info.cfg"
SEG, RTSTRUCT = "DICOM SEG", "DICOM RTSTRUCT"  # no name ends in capitals once it is in lower case
_MOST_LABEL_VALUES = 32
_NO_PREDICTION = re.compile("(image|img|mri|raw|data|volume|input|scribble|weight|affine|label|gt|truth)s?")
_LFS_POINTER = b"version https://git-lfs"


class FileFormat(NamedTuple):
    about: str  # for the manual
    read: Callable[[OpenFile], Volume]
    stream: Callable[[OpenFile], Series] | None = None  # if it can be read frame by frame
    list_arrays: Callable[[Entry], list[str]] | None = None  # if it can hold several
    is_first_choice: bool = False  # beside these, files of other formats are probabilities or previews


def _in(module: str, name: str) -> Callable[[Any], Any]:
    """A function that is imported when it is called: most runs need just one format."""
    return lambda file: getattr(importlib.import_module(f"{__package__}.{module}"), name)(file)


FORMATS = {
    ".nii.gz": FileFormat(
        "NIfTI-1 or 2, gzipped",
        _in("images.nifti", "read_gzipped_nifti"),
        _in("images.nifti", "stream_gzipped_nifti"),
        is_first_choice=True,
    ),
    ".nii": FileFormat(
        "NIfTI-1 or 2",
        _in("images.nifti", "read_nifti"),
        _in("images.nifti", "stream_nifti"),
        is_first_choice=True,
    ),
    ".mha": FileFormat("MetaImage", _in("images.itk_headers", "read_mha"), is_first_choice=True),
    ".seg.nrrd": FileFormat(
        "3D Slicer's segments: read by name, with layers, and placed by the header if cropped",
        _in("images.itk_headers", "read_nrrd"),
    ),
    ".nrrd": FileFormat(
        "NRRD; read like `.seg.nrrd` if its segments name structures",
        _in("images.itk_headers", "read_nrrd"),
        is_first_choice=True,
    ),
    ".mhd": FileFormat(
        "MetaImage whose `.raw` or `.zraw` lies beside it", _in("images.itk_headers", "read_mhd")
    ),
    ".h5": FileFormat(
        "HDF5 arrays, with no header; needs the extra `h5`",
        _in("images.arrays", "read_h5"),
        list_arrays=_in("images.arrays", "h5_names"),
    ),
    ".hdf5": FileFormat(
        "the same", _in("images.arrays", "read_h5"), list_arrays=_in("images.arrays", "h5_names")
    ),
    ".mat": FileFormat(
        "MATLAB's arrays, with no header; version 7.3 needs the extra `h5`",
        _in("images.arrays", "read_mat"),
        list_arrays=_in("images.arrays", "mat_names"),
    ),
    ".npz": FileFormat(
        "NumPy arrays, with no header; nothing is unpickled",
        _in("images.arrays", "read_npz"),
        list_arrays=_in("images.arrays", "npz_names"),
    ),
    ".npy": FileFormat("one NumPy array", _in("images.arrays", "read_npy")),
    ".png": FileFormat(
        "a grey or palette picture whose rows are y; 0 with 255 or 65535 alone is a binary mask",
        _in("images.pictures", "read_png"),
    ),
    ".tif": FileFormat(
        "such pictures, a page per slice; a `.json` of the same name may give the `spacing` as z, y, x",
        _in("images.pictures", "read_tiff"),
    ),
    ".tiff": FileFormat("the same", _in("images.pictures", "read_tiff")),
    SEG: FileFormat("a segmentation, under any name; needs the extra `dicom`", _in("dicom.seg", "read_seg")),
    RTSTRUCT: FileFormat(
        "contours, under any name; needs the extra `dicom`", _in("dicom.rtstruct", "read_rtstruct")
    ),
}


def volume_extension(name: str) -> str:
    """The extension in lower case, or nothing if the file is no volume. A longer one is listed first."""
    last = name[-16:].lower()
    for ending in FORMATS:
        if last.endswith(ending):
            return ending
    return ""


def is_first_choice(name: str) -> bool:
    return (ending := volume_extension(name)) in FORMATS and FORMATS[ending].is_first_choice


def format_of(entry: Entry) -> FileFormat:
    if not (key := entry.format or volume_extension(entry.path)):
        raise Refusal("unreadable-file", f"It is none of {', '.join(FORMATS)}", "Save it in one of these.")
    return FORMATS[key]


@contextmanager
def _opened(entry: Entry, array: str | None) -> Iterator[OpenFile]:
    with refusing_damage(), entry.open() as stored:
        meter = Metered(stored)
        stream = io.BufferedReader(meter)
        _refuse_impostor(stream.peek(len(_LFS_POINTER)), volume_extension(entry.path))
        yield OpenFile(stream, meter, entry, array)


def read_volume(entry: Entry, array: str | None = None, grid: Grid | None = None) -> Volume:
    kind = format_of(entry)
    with _opened(entry, array) as file:
        return kind.read(file._replace(grid=grid))


@contextmanager
def open_series(entry: Entry, array: str | None = None) -> Iterator[Series]:
    kind = format_of(entry)
    with _opened(entry, array) as file:
        yield kind.stream(file) if kind.stream else _as_series(kind.read(file))


def _as_series(volume: Volume) -> Series:
    voxels = volume.voxels if volume.header else without_spare_axes(volume.voxels)
    if voxels.ndim != 4 or volume.segments:
        return Series(voxels.shape[:3] if volume.segments else voxels.shape, iter([volume]))
    # A slice has more pixels than there are slices and frames.
    if (
        volume.header is None
        and not volume.axes_are_known
        and math.prod(voxels.shape[:2]) < math.prod(voxels.shape[2:])
    ):
        voxels = voxels.T
    header = volume.header and replace(
        volume.header, grid=replace(volume.header.grid, shape=voxels.shape[:3])
    )
    frames = (
        replace(volume, header=header, voxels=voxels[..., at].copy("F")) for at in range(voxels.shape[3])
    )
    return Series(voxels.shape, frames)


def choose_array(entries: Iterable[Entry], preferred: Sequence[str], last_resort: str = "") -> str | None:
    """One name for all the files, so that a file which lost that array cannot fall back on another.

    `last_resort` is taken only if no other array could hold labels. None leaves it to a file's only array.
    """
    names: dict[str, Entry] = {}
    for entry in entries:
        if (listed := format_of(entry).list_arrays) and preferred[0] not in names:
            with suppress(Refusal), refusing_damage():
                names = dict.fromkeys(map(array_name, listed(entry)), entry) | names
    if chosen := next((name + end for name in preferred for end in ("", "s") if name + end in names), None):
        return chosen
    rivals = list(filter(could_be_prediction, names))
    if len(names) > 1 and len(rivals) + (last_resort not in names) > 1:
        rivals = [name for name in rivals if _could_be_labels(names[name], name)]
    rivals = rivals or [name for name in (last_resort, f"{last_resort}s") if name in names]
    return rivals[0] if len(rivals) == 1 and len(names) > (last_resort not in names) else None


def _could_be_labels(entry: Entry, array: str) -> bool:
    """An image has many values, or fractions."""
    try:
        values = np.unique(read_volume(entry, array).voxels)
    except Refusal:
        return False
    return len(values) <= _MOST_LABEL_VALUES and bool(((values >= 0) & (values == np.rint(values))).all())


def array_name(path: str) -> str:
    """An array is known by the last part of its path, in any letter case."""
    return path.rpartition("/")[2].lower()


def could_be_prediction(path: str) -> bool:
    """Whether an array's name leaves that open."""
    return not _NO_PREDICTION.fullmatch(array_name(path))


def _refuse_impostor(start: bytes, extension: str) -> None:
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
