"""The table of formats, and the one reader of volumes. It gives the right voxels or raises a `Refusal`."""

import importlib
import io
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NamedTuple

from acdc_score.formats.bounded import GZIP_START, Metered, OpenFile, refusing_damage
from acdc_score.formats.sources import Entry
from acdc_score.model.findings import Refusal
from acdc_score.model.volumes import Series, Volume, without_spare_axes

INFO_FILE = "info.cfg"
_NO_PREDICTION = re.compile("(image|img|mri|raw|data|volume|input|scribble|weight|affine|label|gt)s?")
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
        _in("nifti", "read_gzipped_nifti"),
        _in("nifti", "stream_gzipped_nifti"),
        is_first_choice=True,
    ),
    ".nii": FileFormat(
        "NIfTI-1 or 2", _in("nifti", "read_nifti"), _in("nifti", "stream_nifti"), is_first_choice=True
    ),
    ".mha": FileFormat("MetaImage", _in("itk_headers", "read_mha"), is_first_choice=True),
    ".seg.nrrd": FileFormat(
        "3D Slicer's segments: read by name, with layers, and placed by the header if cropped",
        _in("itk_headers", "read_nrrd"),
    ),
    ".nrrd": FileFormat(
        "NRRD; read like `.seg.nrrd` if its segments name structures",
        _in("itk_headers", "read_nrrd"),
        is_first_choice=True,
    ),
    ".mhd": FileFormat("MetaImage whose `.raw` or `.zraw` lies beside it", _in("itk_headers", "read_mhd")),
    ".h5": FileFormat(
        "HDF5 arrays, with no header; needs the extra `h5`",
        _in("arrays", "read_h5"),
        list_arrays=_in("arrays", "h5_names"),
    ),
    ".npz": FileFormat(
        "NumPy arrays, with no header; nothing is unpickled",
        _in("arrays", "read_npz"),
        list_arrays=_in("arrays", "npz_names"),
    ),
    ".npy": FileFormat("one NumPy array", _in("arrays", "read_npy")),
    ".png": FileFormat(
        "a grey or palette picture whose rows are y; 0 and 255 alone are a binary mask",
        _in("png", "read_png"),
    ),
}


def volume_extension(name: str) -> str:
    """The extension in lower case, or nothing if the file is no volume. A longer one is listed first."""
    last = name[-16:].lower()
    for ending in FORMATS:
        if last.endswith(ending):
            return ending
    return ""


def format_of(name: str) -> FileFormat:
    if not volume_extension(name):
        raise Refusal(
            "unreadable-file", f"Its name ends in none of {', '.join(FORMATS)}", "Save it in one of these."
        )
    return FORMATS[volume_extension(name)]


@contextmanager
def _opened(entry: Entry, array: str | None) -> Iterator[OpenFile]:
    with refusing_damage(), entry.open() as stored:
        meter = Metered(stored)
        stream = io.BufferedReader(meter)
        _refuse_impostor(stream.peek(len(_LFS_POINTER)), volume_extension(entry.path))
        yield OpenFile(stream, meter, entry, array)


def read_volume(entry: Entry, array: str | None = None) -> Volume:
    kind = format_of(entry.path)
    with _opened(entry, array) as file:
        return kind.read(file)


@contextmanager
def open_series(entry: Entry, array: str | None = None) -> Iterator[Series]:
    kind = format_of(entry.path)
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
    names: set[str] = set()
    for entry in entries:
        if (listed := format_of(entry.path).list_arrays) and preferred[0] not in names:
            with suppress(Refusal), refusing_damage():
                names.update(map(array_name, listed(entry)))
    chosen = next((name for name in preferred if name in names), None)
    if chosen or last_resort not in names:
        return chosen
    rivals = list(filter(could_be_prediction, names)) or [last_resort]
    return rivals[0] if len(rivals) == 1 else None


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
